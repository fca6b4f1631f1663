#include "sender/store/uploader.hpp"

#include <algorithm>
#include <utility>

#include "common/base/text.hpp"
#include "common/base/thread_group.hpp"
#include "common/fs/path.hpp"
#include "common/store/compare.hpp"
#include "sender/store/copied_file.hpp"
#include "sender/store/sealed_body.hpp"

namespace ptx::sender {
namespace {

using store::RecordedFile;
using store::RecordKind;
using store::StoredFile;

/// Each race with another sender or a deleter takes a plan or two.
constexpr int kMostPlans = 16;
constexpr std::uint64_t kSmallestEarlyStart = 16 * kMiB;

bool is_cut(const Outgoing& member) {
  try {
    return member.file->wholeness(fs::name_of(member.entry().path)) == checkpoint::Wholeness::cut;
  } catch (const fs::SystemError&) {
    return false;  // Its reader will say why.
  }
}

/// Turns what concerns one file into its failure.
void catch_failure(Outgoing& member, bool may_relist, const std::function<void()>& work) {
  try {
    if (const std::optional<Trouble> trouble = member.file->trouble()) throw Unreadable(*trouble);
    work();
  } catch (const Unreadable& error) {
    member.failure = {FileStatus::undelivered, error.trouble.problem, error.trouble.relist && may_relist};
  } catch (const store::Refusal& refusal) {
    if (refusal.cause() != store::Refusal::Cause::unfit) throw;
    member.failure = {FileStatus::undelivered, {Reason::unwritable, refusal.what()}};
  }
}

std::vector<Outgoing*> members_of(Batch& batch) {
  std::vector<Outgoing*> members;
  for (Parcel& parcel : batch.parcels) {
    for (Outgoing& member : parcel.members) members.push_back(&member);
  }
  return members;
}

/// With this machine's parts in place of the saves that they join, where another's version of a file may win.
std::vector<RecordedFile> own_versions_of(const store::Journal& journal, std::string_view path) {
  std::vector<RecordedFile> uses = journal.view().versions_of(path);
  if (!journal.sends_parts()) return uses;
  std::erase_if(uses, [](const RecordedFile& use) { return !use.record->parts.empty(); });
  for (const RecordedFile& use : journal.view().at(path)) {
    if (use.record->is_part() && use.record->is_visible() && !journal.is_anothers(*use.record)) uses.push_back(use);
  }
  return uses;
}

void give_up_as_disturbed(Batch& batch) {
  const Problem problem{Reason::disturbed,
                        "something else keeps changing its place in the store; stop that, and send it again"};
  for (Outgoing* member : members_of(batch)) {
    if (is_held(member->outcome.status)) member->outcome = {FileStatus::undelivered, problem, batch.may_relist};
  }
}

/// Those at which another tool had put the right bytes. Once those have gone, what takes their place is an upload.
std::set<std::string_view> find_users_paths(Batch& batch) {
  std::set<std::string_view> paths;
  for (const Outgoing* member : members_of(batch)) {
    if (member->is_users && member->occupant == Occupant::same) paths.insert(member->entry().path);
  }
  return paths;
}

void warn_of_kept(Session& session, std::span<const std::string> paths) {
  for (const std::string& path : paths) {
    session.notice(Severity::warning, NoticeCode::version_kept,
                   cat("the store had another ", quote(path), ", which may be its only copy. It is kept as ",
                       quote(cat(fs::name_of(path), ".replaced-TIME")), ", which `ptx ls` shows"));
  }
}

/// Whether a record explains the object that has the member's plain name.
bool accounts_for(const RecordedFile& use, const store::Object& object, const Outgoing& member) {
  if (use.record->is(RecordKind::commit) || use.record->is_own)
    return use.file->content && use.file->content->may_fit(object) && !member.is_same_as(*use.file);
  return use.file->entry.size == object.size && (use.file->content || use.record->seat == store::Tag());
}

}  // namespace

Uploader::Uploader(store::Journal& journal, Sweeper& sweeper, const SendOptions& options)
    : journal_(journal),
      sweeper_(sweeper),
      options_(options),
      session_(journal.store().session()),
      branches_(journal.view().highest()) {}

/// Whatever is found out or goes wrong, the answer is a new plan. One is carried out only if it still stands after its
/// claim and a look.
void Uploader::send(Batch& batch, const Round& round) {
  const Stop& stop = session_.stop();
  const bool prunes = options_.watch && options_.watch->prune != 0;
  const auto depth = prunes ? store::Journal::Depth::all : store::Journal::Depth::news;
  std::unique_ptr<Claim> claim;
  for (int plans = 1;; ++plans) {
    const bool has_objects = inspect(batch, round);
    // What seems to be another tool's object may be that of a sender whose claim has not been seen yet.
    const std::vector<Outgoing*> members = members_of(batch);
    const auto is_foreign = [](const Outgoing* member) { return member->occupant == Occupant::foreign; };
    if (plans < kMostPlans && std::any_of(members.begin(), members.end(), is_foreign) &&
        journal_.look_closely(store::Journal::Depth::news, stop))
      continue;
    Plan plan = make_plan(batch, journal_, branches_, own_);
    if (plan.commits.empty() || options_.dry_run) break;
    if (plans >= kMostPlans) {
      give_up_as_disturbed(batch);
      break;
    }
    bool is_up = false;
    if (claim && claim->covers(plan.commits)) {
      note_earlier_uploads(plan);
      is_up = claim->can_build_on(plan.builds_on, stop) && upload(batch, plan, *claim, round, nullptr, stop);
    } else {
      if (claim) sweeper_.close(*std::exchange(claim, nullptr));
      claim = std::make_unique<Claim>(journal_, plan.commits, find_users_paths(batch), stop);
      // An object may have gone before the claim could protect it. But no sender fills a name without a record.
      if (plans > 1 || has_objects) {
        journal_.look_closely(store::Journal::Depth::news, stop);
        continue;
      }
      is_up = upload_unless_news(batch, plan, *claim, round);
    }
    if (!is_up) continue;
    const bool is_confirmed = claim->commit(std::move(plan.commits), depth, stop);
    branches_ = std::move(plan.branches);  // A commit that is not confirmed may stand all the same.
    if (is_confirmed) {
      warn_of_kept(session_, plan.kept);
      break;
    }
    sweeper_.close(*std::exchange(claim, nullptr));
    for (Outgoing* member : members) member->uploaded = {};
  }
  if (claim) sweeper_.close(*claim);
  note_held(batch);
}

bool Uploader::inspect(Batch& batch, const Round& round) {
  const store::StoredRoot& root = journal_.root();
  const std::vector<Outgoing*> members = members_of(batch);
  std::vector<std::string> names;
  for (const Outgoing* member : members) {
    const Entry& entry = member->entry();
    bool is_recorded = false;
    for (const RecordedFile& use : root.view.versions_of(entry.path)) {
      is_recorded = is_recorded || (!member->file && member->is_same_as(*use.file));
      if (use.file->content && use.file->entry.size == entry.size) names.push_back(root.home_of(*use.file));
    }
    // Asking about a save's folders would cost each save a request, and a reader names such a clash anyway.
    if (!root.seal && !is_recorded && entry.kind != EntryKind::skipped && !(entry.is_folder() && member->is_in_save))
      names.push_back(root.layout.plain_name(entry.path));
  }
  const store::Objects objects = journal_.find(std::move(names), session_.stop());
  store::run_in_lanes(session_, session_.stop(), members.size(), [&](std::size_t i, const Stop& stop) {
    Outgoing& member = *members[i];
    member.reusable = {};
    member.occupant = Occupant::none;
    if (member.file && !member.failure) {
      catch_failure(member, batch.may_relist, [&] { inspect_file(member, objects, round, stop); });
    } else if (const auto found = objects.find(root.layout.plain_name(member.entry().path)); found != objects.end()) {
      // Some tools mark a folder with an empty object of its name.
      if (!member.entry().is_folder() || found->second.size != 0) member.occupant = Occupant::foreign;
    }
  });
  return !objects.empty();
}

/// A claim says what it is for, so a file is read through before it goes up.
void Uploader::measure(Outgoing& member, FileBody& body, const Round& round) const {
  store::Content content{.chunk_size = round.chunk_size, .size = body.size()};
  store::ChunkTable table;
  if (journal_.root().seal) {
    table = SealedBody::measure(body, options_.compression, member.coded);
    content.size = table.frame_ends.empty() ? 0 : table.frame_ends.back();
  } else {
    body.check();
    table.hashes = body.hashes();
    member.coded = fingerprint_of(table.hashes);
    content.crc32c = body.crc32c();
  }
  content.fingerprint = fingerprint_of(table.hashes);
  content.table = std::make_shared<const store::ChunkTable>(std::move(table));
  member.fingerprints[{body.size(), round.chunk_size}] = content.fingerprint;
  member.stored.content = std::move(content);
}

void Uploader::read_first(Outgoing& member, FileBody& body, bool may_be_stored, const Round& round, const Stop& stop) {
  const bool is_sealed = journal_.root().seal.has_value();
  const std::pair whole(member.entry().size, round.chunk_size);
  session_.meter().set_file(member.entry().path);
  round.will_send(member.index);
  member.stored.is_cut = is_cut(member);
  if (CopiedFile* copied = CopiedFile::of(member.file)) {
    const store::Content content = copied->measure(stop);
    member.coded = member.fingerprints[whole] = content.fingerprint;
    if (!is_sealed) member.stored.content = content;
  } else if (is_sealed && may_be_stored) {
    body.check();  // Coding it is wasted if the store has it.
    member.fingerprints[whole] = fingerprint_of(body.hashes());
  } else {
    measure(member, body, round);
  }
}

void Uploader::inspect_file(Outgoing& member, const store::Objects& objects, const Round& round, const Stop& stop) {
  const store::StoredRoot& root = journal_.root();
  const Entry& entry = member.entry();
  const std::vector<RecordedFile> uses = root.view.at(entry.path);
  const auto has_its_size = [&](const RecordedFile& use) {
    return use.record->is_visible() && use.file->content && use.file->entry.size == entry.size;
  };
  const bool is_first = member.fingerprints.empty();
  // Only a file that may be there already counts as progress while it is read.
  const bool may_be_stored = is_first && std::any_of(uses.begin(), uses.end(), has_its_size);
  member.is_counted = member.is_counted || may_be_stored;
  FileBody body(member.file, round.chunk_size, session_.clock(), stop, round.progress, may_be_stored);
  if (is_first) read_first(member, body, may_be_stored, round, stop);
  for (const RecordedFile& use : uses) {
    const std::uint64_t size = use.file->entry.size;
    if (!use.file->content || size > entry.size || (size < entry.size && !member.file->is_log())) continue;
    const std::pair key(size, use.file->content->chunk_size);
    if (!member.fingerprints.contains(key)) member.fingerprints[key] = body.fingerprint(key.first, key.second);
    if (member.reusable.file == nullptr && use.record->is_firm() && use.record->label.share.is_like(member.share) &&
        member.is_same_as(*use.file) && is_sound(member, *use.file, body, objects, stop))
      member.reusable = use;
  }
  if (!member.stored.content && member.reusable.file == nullptr) {
    FileBody again(member.file, round.chunk_size, session_.clock(), stop, round.progress, false);
    measure(member, again, round);
  }
  const auto is_converted_claim = [](const RecordedFile& use) {
    return use.record->is(RecordKind::claim) && use.record->seat == store::Tag();
  };
  if (root.seal && is_first && member.stored.content && std::any_of(uses.begin(), uses.end(), is_converted_claim))
    member.old_id = store::migrate::old_sealed_id(*root.seal, member.stored);

  const auto found = objects.find(root.layout.plain_name(entry.path));
  if (root.seal || found == objects.end()) return;
  judge_occupant(member, found->second, body, stop);
  if (is_first && member.occupant == Occupant::same)
    member.is_users = std::none_of(uses.begin(), uses.end(), [](const RecordedFile& use) { return use.file->content; });
}

void Uploader::judge_occupant(Outgoing& member, const store::Object& object, FileBody& body, const Stop& stop) {
  const std::vector<RecordedFile> uses = journal_.view().at(member.entry().path);
  const auto is_its_record = [&](const RecordedFile& use) { return accounts_for(use, object, member); };
  member.occupant = std::ranges::any_of(uses, is_its_record) ? Occupant::known : Occupant::foreign;
  const auto is_its_home = [&](const RecordedFile& use) {
    return use.record->is_firm() && member.is_same_as(*use.file) && !use.file->content->is_hidden &&
           use.file->content->version == object.version;
  };
  if (member.occupant == Occupant::foreign && std::ranges::any_of(uses, is_its_home))
    member.occupant = Occupant::damaged;
  if (holds(member, object, body, stop)) member.occupant = Occupant::same;
}

/// Whether a plain object has the member's bytes. A checksum cannot tell: all files that end in their own have the
/// same.
bool Uploader::holds(Outgoing& member, const store::Object& object, FileBody& body, const Stop& stop) {
  const auto known = member.proven.find(object.name);
  if (known != member.proven.end() && known->second.version == object.version) return true;
  try {
    const store::Content& content = *member.stored.content;
    store::ObjectStore& store = journal_.store();
    if (!content.may_fit(object)) return false;
    // A disk has no digest to offer, so the source need not be read again.
    if (store.location().kind == store::Kind::folder
            ? !store::has_hashes(store, object, content.chunk_size, content.table->hashes, stop)
            : !store::has_same_bytes(store, object, body.reader(), stop))
      return false;
  } catch (const store::Refusal& refusal) {
    if (refusal.cause() != store::Refusal::Cause::gone) throw;
    return false;
  }
  journal_.note_proven(*member.stored.content, object);
  member.proven[object.name] = object;
  return true;
}

bool Uploader::is_sound(Outgoing& member, const StoredFile& stored, FileBody& body, const store::Objects& objects,
                        const Stop& stop) {
  const auto found = objects.find(journal_.root().home_of(stored));
  if (found == objects.end() || !stored.content->may_fit(found->second)) return false;
  store::Object object = found->second;
  const auto known = member.proven.find(object.name);
  const bool is_known = known != member.proven.end() && known->second.version == object.version;
  try {
    const std::string table = journal_.root().layout.table_name(stored.content->id);
    if (!member.proven.contains(table)) store::fetch_table(journal_.store(), journal_.root(), stored, stop);
    member.proven[table];
  } catch (const Malformed&) {
    return false;
  }
  if (!is_known && (object.version != stored.content->version || !journal_.store().versions_follow_content())) {
    store::Content unversioned = *stored.content;
    unversioned.version.clear();
    if (journal_.root().seal ? !journal_.proves(unversioned, object, stop) : !holds(member, object, body, stop))
      return false;
  }
  member.proven[object.name] = std::move(object);
  return true;
}

void Uploader::note_earlier_uploads(const Plan& plan) const {
  const auto is_anothers = [](const RecordedFile& use) { return !use.record->is_own; };
  for (const auto& [member, commit, index] : plan.uploads) {
    const StoredFile& file = plan.commits[commit].files[index];
    member->may_be_begun =
        member->may_be_begun || member->old_id ||
        (file.content->is_hidden ? journal_.view().with_id(file.content->id).size() > 1
                                 : std::ranges::any_of(journal_.view().at(file.entry.path), is_anothers));
  }
}

/// Takes the look that follows the claim. Large files start meanwhile, but no object appears without its last chunk,
/// which waits for the look. Returns false if that shows anything new, or if the plan fails.
bool Uploader::upload_unless_news(Batch& batch, Plan& plan, Claim& claim, const Round& round) {
  const Stop& stop = session_.stop();
  const auto stands = [&] {
    return !journal_.look_closely(store::Journal::Depth::news, stop) && claim.can_build_on(plan.builds_on, stop);
  };
  note_earlier_uploads(plan);
  // Where machines send parts there is mostly news, and a start that is broken off wastes bytes.
  if (!journal_.store().is_bucket() || options_.streams == 1 || journal_.sends_parts())
    return stands() && upload(batch, plan, claim, round, nullptr, stop);
  Stop looked;
  bool is_up = false;
  ThreadGroup early(stop);
  early.spawn([&] { is_up = upload(batch, plan, claim, round, &looked, early.stop()); });
  if (!stands()) {
    early.stop_and_wait();
    for (const Plan::Upload& one : plan.uploads) one.member->may_be_begun = true;
    return false;
  }
  looked.request();
  early.join();
  stop.check();
  return is_up;
}

/// Markers go up after their files, since trainers read a store without its records. Returns false if the plan fails.
bool Uploader::upload(Batch& batch, Plan& plan, Claim& claim, const Round& round, const Stop* looked,
                      const Stop& parent) {
  std::vector<Plan::Upload> rest = plan.uploads;
  while (!rest.empty()) {
    std::set<EntryIndex> to_do;
    for (const Plan::Upload& one : rest) to_do.insert(one.member->index);
    const auto later = std::stable_partition(rest.begin(), rest.end(), [&](const Plan::Upload& one) {
      const std::vector<EntryIndex>& files = one.member->vouches_for;
      return std::none_of(files.begin(), files.end(), [&](EntryIndex file) { return to_do.contains(file); });
    });
    std::atomic<bool> is_done = true;
    store::run_in_lanes(session_, parent, later - rest.begin(), [&](std::size_t i, const Stop& stop) {
      Outgoing& member = *rest[i].member;
      bool is_up = false;
      const auto await_look = [&] {
        while (looked != nullptr && !looked->wait_for(50ms)) stop.check();
      };
      if (member.entry().size < kSmallestEarlyStart) await_look();
      claim.note_upload(member.entry().path);
      catch_failure(member, batch.may_relist, [&] {
        is_up = upload_file(member, plan.commits[rest[i].commit].files[rest[i].file], claim, round, await_look, stop);
      });
      if (member.failure) claim.note_no_upload(member.entry().path);
      if (!is_up) is_done = false;
    });
    if (!is_done) return false;
    rest.erase(rest.begin(), later);
  }
  return true;
}

/// Completes the file's content. Returns false if something else has taken its plain name.
bool Uploader::upload_file(Outgoing& member, StoredFile& file, Claim& claim, const Round& round,
                           const std::function<void()>& await_look, const Stop& stop) {
  const store::StoredRoot& root = journal_.root();
  store::Content& content = *file.content;
  const std::string name = root.home_of(file);
  bool has_table = false;
  // A hidden object that it has only seen may have been deleted since, before the claim could protect it.
  if (content.is_hidden ? member.uploaded.name != name : member.occupant != Occupant::same) {
    if (std::exchange(member.is_counted, true)) round.progress.move(file.entry.size, 0);
    session_.meter().set_file(file.entry.path);
    FileBody body(member.file, round.chunk_size, session_.clock(), stop, round.progress, true);
    const store::Attributes attributes{file.entry.mtime_ns, file.entry.mode, member.folder_modes};
    body.before_last_chunk(await_look);
    // Any earlier, the table would be left behind each time that the source changes under an upload.
    ThreadGroup beside(stop);
    const auto put_table_beside = [&] {
      claim.note_upload(file.entry.path);
      has_table = true;
      beside.spawn([&] { store::put_table(journal_.store(), root, file, beside.stop()); });
    };
    if (file.has_table_apart() && options_.streams != 1) body.when_sent(put_table_beside);
    std::optional<store::Object> object;
    if (root.seal) {
      SealedBody sealed(body, options_.compression, *content.table, {*root.seal, content.id});
      object = store::put_own(journal_.store(), name, sealed, member.may_be_begun, stop);
      object->crc32c = sealed.crc32c();
    } else if (content.is_hidden) {
      object = store::put_own(journal_.store(), name, body, member.may_be_begun, stop, attributes);
    } else {
      object = journal_.store().put({name, "", attributes, member.may_be_begun}, body, stop);
    }
    beside.join();
    stop.check();
    member.unsent = body.unsent();
    member.is_new = member.is_new || (member.occupant == Occupant::none &&
                                      !store::is_substitute_name(root.layout.plain_name(file.entry.path)));
    if (!object) return false;
    member.proven[name] = member.uploaded = *std::move(object);
  }
  await_look();
  const store::Object& object = content.is_hidden ? member.uploaded : member.proven.at(name);
  content.version = object.version;
  if (root.seal) content.crc32c = object.crc32c.value();
  if (!has_table) store::put_table(journal_.store(), root, file, stop);
  return true;
}

void Uploader::note_held(const Batch& batch) {
  for (const Parcel& parcel : batch.parcels) {
    for (const Outgoing& member : parcel.members) {
      for (const RecordedFile& use : is_held(member.outcome.status) ? own_versions_of(journal_, member.entry().path)
                                                                    : std::vector<RecordedFile>()) {
        if (!use.file->has_data() || !member.is_same_as(*use.file)) continue;
        own_.add(*use.file);
        if (parcel.row && use.file->content) held_[member.entry().path] = use.file->content->fingerprint;
        break;
      }
    }
  }
}

RecordedFile Uploader::find_held(const std::string& path) const {
  const auto held = held_.find(path);
  for (const RecordedFile& use : held == held_.end() ? std::vector<RecordedFile>() : own_versions_of(journal_, path)) {
    if (use.file->content && use.file->content->fingerprint == held->second) return use;
  }
  return {};
}

}  // namespace ptx::sender
