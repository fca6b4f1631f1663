#include "sender/store/sweeper.hpp"

#include <algorithm>
#include <utility>

#include "common/base/text.hpp"
#include "common/checkpoint/layout.hpp"
#include "common/fs/path.hpp"

namespace ptx::sender {
namespace {

using store::Entitlement;
using store::Known;
using store::KnownPtr;
using store::Record;
using store::RecordedFile;
using store::RecordKind;
using store::StoredFile;
using store::Validity;

/// The one assumption about time: no request lands, and no process wakes up, so long after its look.
constexpr std::chrono::hours kDropLifetime{30 * 24};

bool has_content(const Record& record) {
  return std::ranges::any_of(record.files, [](const StoredFile& file) { return file.content.has_value(); });
}

/// Whether these bytes under their plain name go with the record. Since a drop was written, another tool may have put
/// them there. So it takes only copies, and what would pass for a member of another save.
bool owns_plain_name(const store::View& view, const Known& record, const StoredFile& file) {
  if (record.is(RecordKind::commit)) return true;
  if (file.content->version == kUsersVersion) return false;
  if (record.is(RecordKind::claim)) return !file.content->is_hidden;
  const auto has_it = [&](const RecordedFile& use) { return use.file->has_data_of(file); };
  if (std::ranges::any_of(view.versions_of(file.entry.path), has_it)) return false;
  for (std::string_view above = fs::parent_of(file.entry.path); !above.empty(); above = fs::parent_of(above)) {
    if (std::ranges::any_of(view.versions_of(above), [](const RecordedFile& use) { return bool(use.record->row); }))
      return true;
  }
  return record.targets.empty();
}

/// What deleters may have left under plain names for the sake of a claim. It goes with the claim, since it would pass
/// for another tool's file once its drop had expired.
std::vector<const StoredFile*> find_spared_for(const store::View& view, const Known& claim) {
  const auto is_committed = [](const RecordedFile& use) { return use.record->is_visible() && has_plain_home(use); };
  std::vector<const StoredFile*> spared;
  for (const StoredFile& claimed : claim.files) {
    const std::vector<RecordedFile> uses = view.at(claimed.entry.path);
    if (!has_plain_home({&claim, &claimed}) || std::ranges::any_of(uses, is_committed)) continue;
    for (const auto& [record, file] : uses) {
      if (record->is(RecordKind::drop) && !record->targets.empty() && file->content->version != kUsersVersion)
        spared.push_back(file);
    }
  }
  return spared;
}

}  // namespace

int rank_of(const Entry& entry) {
  if (checkpoint::is_pointer(fs::name_of(entry.path))) return 2;
  return entry.role == Role::marker || checkpoint::layout_marked_by(fs::name_of(entry.path)) != nullptr ? 1 : 0;
}

void Sweeper::unless_refused(const std::function<void()>& work) {
  try {
    if (may_delete_) work();
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::remote) throw;
    may_delete_ = error.code() != ErrorCode::access_denied;
    journal_.store().session().notice_once(
        Severity::warning, NoticeCode::leftovers,
        cat("what was sent is safe, but old versions and small records will pile up in the store, and plain names may "
            "not have the newest versions: ",
            error.what()));
  }
}

void Sweeper::erase(const Known& record) {
  unless_refused([&] { journal_.erase(record, stop_); });
}

void Sweeper::close(const Claim& claim) {
  if (!claim.is_live() || (claim.is_spent() && !find_spared_for(journal_.view(), *claim.record()).empty())) {
    // Its dropper may not have seen all that was uploaded. The commits stay, since another sender may rely on them.
    unless_refused([&] { sweep({&claim.record(), 1}); });
  } else if (claim.is_quiet() && claim.is_spent()) {
    erase(*claim.record());
  } else if (claim.is_quiet()) {
    abandoned_.insert(claim.record()->id());
  }
}

std::vector<KnownPtr> Sweeper::find_garbage(const GivesUp& gives_up) const {
  std::set<store::Tag> unsure;  // What a commit replaces that may yet turn out doubtful.
  for (const auto& [id, record] : journal_.view().records()) {
    if (record->is(RecordKind::commit) && !record->is_checked)
      unsure.insert(record->targets.begin(), record->targets.end());
  }
  std::vector<KnownPtr> garbage;
  for (const auto& [id, record] : journal_.view().records()) {
    bool goes =
        record->standing == Validity::dropped || (record->standing == Validity::replaced && !unsure.contains(id));
    if (record->is(RecordKind::claim) && !goes) {
      const bool is_old =
          has_content(*record) && journal_.age_of(*record) > kClaimLifetime && !journal_.store().lists_lag();
      const bool is_overtaken = !std::ranges::any_of(record->files, [&, claim = record.get()](const StoredFile& file) {
        return !journal_.view().is_overtaken({claim, &file});
      });
      goes = is_old || (abandoned_.contains(id) && is_overtaken) || (gives_up && gives_up(*record));
    }
    // Its objects are looked for once more, since an upload may have landed after it.
    if (record->is(RecordKind::drop) && journal_.age_of(*record) > kDropLifetime)
      goes = !std::ranges::any_of(record->targets,
                                  [&](const store::Tag& target) { return journal_.view().records().contains(target); });
    // One that has all its objects may have been confirmed, just before its claim was dropped.
    if (record->standing == Validity::doubtful && record->parts.empty())
      goes = !journal_.has_objects_of(record->files, stop_);
    if (goes && (record->is_read || record->is(RecordKind::claim))) garbage.push_back(record);
  }
  return garbage;
}

/// A claim whose files have all been committed would otherwise keep their objects for a day.
void Sweeper::add_settled_claims(std::vector<KnownPtr>& targets) const {
  const store::View& view = journal_.view();
  store::KnownSet claims;
  for (const KnownPtr& target : targets) {
    for (const StoredFile& file : target->is(RecordKind::commit) ? std::span(target->files) : std::span<StoredFile>()) {
      for (const RecordedFile& use : view.at(file.entry.path)) {
        if (use.record->is(RecordKind::claim) && use.file->content && use.file->has_data_of(file))
          claims.insert(use.record->shared_from_this());
      }
    }
  }
  const auto is_uncommitted = [&](const StoredFile& file) {
    return !std::ranges::any_of(view.at(file.entry.path), [&](const RecordedFile& use) {
      return use.record->is(RecordKind::commit) && use.file->has_data_of(file);
    });
  };
  for (const KnownPtr& claim : claims) {
    if (!std::ranges::any_of(claim->files, is_uncommitted) &&
        std::find(targets.begin(), targets.end(), claim) == targets.end())
      targets.push_back(claim);
  }
}

void Sweeper::read_clock() {
  if (!std::ranges::any_of(journal_.view().records(),
                           [](const auto& named) { return !named.second->is(RecordKind::commit); }))
    return;
  const KnownPtr probe = announce({}, {});
  journal_.erase(*probe, stop_);
}

void Sweeper::tidy(const GivesUp& gives_up, const std::vector<KnownPtr>& outdone) {
  unless_refused([&] { drop(outdone, gives_up); });
}

void Sweeper::drop(std::vector<KnownPtr> commits, const GivesUp& gives_up) {
  for (KnownPtr& record : find_garbage(gives_up)) {
    if (record->is(RecordKind::claim) && record->is_read && !record->files.empty() && !has_content(*record)) {
      journal_.prepare_to_write(stop_);
      journal_.erase(*record, stop_);
    } else if (std::find(commits.begin(), commits.end(), record) == commits.end()) {
      commits.push_back(std::move(record));
    }
  }
  add_settled_claims(commits);
  std::erase_if(commits, [this](const KnownPtr& record) { return journal_.is_anothers(*record); });
  if (!commits.empty()) sweep(commits);
}

std::vector<Sweeper::Doomed> Sweeper::find_doomed(std::span<const KnownPtr> targets) const {
  std::vector<Doomed> doomed;
  for (const KnownPtr& target : targets) {
    const std::size_t before = doomed.size();
    std::vector<Doomed> markers;
    for (const StoredFile& file : target->files) {
      const auto carries_it_on = [&](const RecordedFile& use) {
        const std::vector<store::Tag>& replaced = use.record->targets;
        return use.record->is_firm() && use.file->content->is_hidden == file.content->is_hidden &&
               std::find(replaced.begin(), replaced.end(), target->id()) != replaced.end();
      };
      if (!file.content) continue;
      const bool is_carried = std::ranges::any_of(journal_.view().with_id(file.content->id), carries_it_on);
      const bool is_copied_marker = target->row && file.content->is_hidden && rank_of(file.entry) == 1;
      if (is_carried && !is_copied_marker) continue;
      const bool is_its_own = owns_plain_name(journal_.view(), *target, file);
      (is_carried ? markers : doomed).push_back({file, is_its_own && !journal_.root().seal && !target->is_part()});
    }
    // The copy of a marker must not outlast those of its files.
    if (doomed.size() > before) doomed.insert(doomed.end(), markers.begin(), markers.end());
    if (!target->is(RecordKind::claim)) continue;
    for (const StoredFile* file : find_spared_for(journal_.view(), *target)) doomed.push_back({*file, true});
  }
  return doomed;
}

/// Steps 1 and 2.
KnownPtr Sweeper::announce(std::span<const KnownPtr> targets, std::span<const Doomed> doomed) {
  journal_.prepare_to_write(stop_);
  Record drop = journal_.start(RecordKind::drop);
  for (const KnownPtr& target : targets) drop.targets.push_back(target->id());
  const auto is_unlike = [&](const KnownPtr& target) {
    return !target->label.share.is_like(targets.front()->label.share);
  };
  if (!targets.empty() && !std::ranges::any_of(targets, is_unlike)) drop.label.share = targets.front()->label.share;
  for (const auto& [id, record] : journal_.view().records()) {
    const bool is_under = std::find(drop.targets.begin(), drop.targets.end(), record->claim) != drop.targets.end();
    if (is_under && record->standing != Validity::doubtful) drop.spares.push_back(id);
  }
  // A drop takes in what earlier ones name, so with repeats each would be as large as all of those together.
  std::set<std::tuple<std::string_view, Hash, Hash, bool, std::string_view, std::uint64_t>> named;
  for (const auto& [file, has_plain_name] : doomed) {
    const store::Content& content = *file.content;
    if (named.emplace(file.entry.path, content.fingerprint, content.id, content.is_hidden, content.version, file.age)
            .second)
      drop.files.push_back(file);
  }
  KnownPtr written;
  try {
    written = journal_.write(drop, stop_);
  } catch (const Error& error) {
    // Some providers say that they are full by denying access.
    if (error.kind() != ErrorKind::remote || !journal_.spend_reserve(stop_)) throw;
    written = journal_.write(std::move(drop), stop_);
  }
  journal_.look(store::Journal::Depth::news, stop_);
  return written;
}

void Sweeper::sweep(std::span<const KnownPtr> targets) {
  Session& session = journal_.store().session();
  const unsigned unanswered = session.unanswered_writes();
  const std::vector<Doomed> doomed = find_doomed(targets);
  // A claim's sender may be alive. So may that of a commit whose claim was not closed, or that was converted.
  const bool may_be_written_again = std::ranges::any_of(targets, [&](const KnownPtr& target) {
    if (target->is(RecordKind::claim)) return !abandoned_.contains(target->id());
    const auto is_its_claim_or_drops_it = [&](const auto& named) {
      return named.first == target->claim || std::ranges::count(named.second->targets, target->claim) != 0;
    };
    return target->seat == store::Tag() || std::ranges::any_of(journal_.view().records(), is_its_claim_or_drops_it);
  });
  const KnownPtr drop = announce(targets, doomed);
  const bool is_done = delete_objects(doomed, std::exchange(damaged_, {}));
  for (const Doomed& one : doomed) {
    if (one.has_plain_name && rank_of(one.file.entry) == 1) vacated_.insert(one.file.entry.path);
  }
  for (const KnownPtr& target : targets) {
    for (const StoredFile& file : target->is(RecordKind::claim) ? std::span(target->files) : std::span<StoredFile>()) {
      // Only on a disk does a small upload leave anything.
      if (!file.content || (file.content->size <= kMiB && journal_.root().layout.kind != store::Kind::folder)) continue;
      const std::vector<RecordedFile> uses =
          file.content->is_hidden ? journal_.view().with_id(file.content->id) : journal_.view().at(file.entry.path);
      const auto is_claimed = [](const RecordedFile& use) {
        return use.record->is(RecordKind::claim) && use.record->protects() && use.file->content;
      };
      if (std::ranges::none_of(uses, is_claimed))
        journal_.store().discard_unfinished(journal_.root().home_of(file), stop_);
    }
  }
  store::run_in_lanes(session, stop_, targets.size(),
                      [&](std::size_t i, const Stop& lane) { journal_.erase(*targets[i], lane); });
  if (is_done && !may_be_written_again && session.unanswered_writes() == unanswered) journal_.erase(*drop, stop_);
}

/// Sets `is_claimed` if it is only for a claim, which may never be committed.
bool Sweeper::is_spared(const std::vector<RecordedFile>& users, bool& is_claimed) {
  std::vector<KnownPtr> commits;
  bool has_claim = false;
  for (const RecordedFile& use : users) {
    if (!use.record->protects()) continue;
    has_claim = has_claim || use.record->is(RecordKind::claim);
    if (use.record->is(RecordKind::commit)) commits.push_back(use.record->shared_from_this());
  }
  if (std::ranges::any_of(
          commits, [&](const KnownPtr& commit) { return !commit->is_checked || journal_.recheck(*commit, stop_); }))
    return true;
  is_claimed = is_claimed || has_claim;
  return has_claim;
}

/// A plain name goes only if it has the recorded bytes, or its path is `replaceable`. Returns false if a claim has kept
/// something from going.
bool Sweeper::delete_objects(std::span<const Doomed> doomed, const std::set<std::string>& replaceable) {
  const store::StoredRoot& root = journal_.root();
  std::multimap<std::string, const StoredFile*> plain;
  std::vector<std::string> names;
  bool is_claimed = false;
  const std::size_t records = root.view.records().size();
  for (const auto& [file, has_plain_name] : doomed) {
    std::vector<RecordedFile> users = root.view.with_id(file.content->id);
    if (file.has_table_apart() && !is_spared(users, is_claimed)) {
      for (std::string& name : root.tables_of(file)) names.push_back(std::move(name));
    }
    users = root.view.with_id(file.content->id);
    std::erase_if(users, has_plain_home);
    if (file.content->is_hidden && !is_spared(users, is_claimed)) names.push_back(root.home_of(file));
    users = root.view.at(file.entry.path);
    std::erase_if(users, [&, &old = file](const RecordedFile& use) {
      // A copy stays for as long as a commit that has the name wants those bytes there, unless it is a marker.
      const bool is_its_copy = use.record->is_visible() && use.file->has_data_of(old) && rank_of(old.entry) != 1 &&
                               root.view.naming_of(use) == Entitlement::own && !replaceable.contains(old.entry.path);
      return !has_plain_home(use) && !is_its_copy;
    });
    if (!has_plain_name || is_spared(users, is_claimed)) continue;
    names.push_back(plain.emplace(root.layout.plain_name(file.entry.path), &file)->first);
  }
  // A commit that has gone since the look may have handed its objects on to one that the look did not show.
  if (root.view.records().size() != records) {
    journal_.look(store::Journal::Depth::news, stop_);
    return delete_objects(doomed, replaceable);
  }
  std::array<std::vector<store::Object>, 3> by_rank;
  for (auto& [name, object] : journal_.find(std::move(names), stop_)) {
    const auto found = plain.find(name);
    by_rank.at(found == plain.end() ? 0 : rank_of(found->second->entry)).push_back(std::move(object));
  }
  for (auto objects = by_rank.rbegin(); objects != by_rank.rend(); ++objects) {
    store::run_in_lanes(journal_.store().session(), stop_, objects->size(), [&](std::size_t i, const Stop& lane) {
      const store::Object& object = (*objects)[i];
      const auto [begin, end] = plain.equal_range(object.name);
      const auto is_it = [&](const auto& named) {
        return replaceable.contains(named.second->entry.path) || journal_.proves(*named.second->content, object, lane);
      };
      if (begin == end || std::any_of(begin, end, is_it)) journal_.store().remove(object, lane);
    });
  }
  return !is_claimed;
}

bool Sweeper::rewrite(const KnownPtr& old, std::vector<StoredFile> files) {
  const store::StoredRoot& root = journal_.root();
  Record commit = *old;
  commit.files = std::move(files);
  commit.targets = {old->id()};
  commit.label.phase = root.view.phase();
  Claim claim(journal_, {&commit, 1}, {}, stop_);
  journal_.look_closely(store::Journal::Depth::news, stop_);
  const Record fresh = journal_.start(RecordKind::commit);
  commit.label.id = fresh.id();
  commit.label.number = fresh.label.number + 1;
  commit.seat = old->row && old->seat != store::Tag() ? old->seat : fresh.seat;

  const auto move = [&](StoredFile& file) {
    const auto was = std::find_if(old->files.begin(), old->files.end(), [&](const StoredFile& one) {
      return file.content && one.content && one.content->id == file.content->id;
    });
    if (was == old->files.end() || was->content->is_hidden == file.content->is_hidden) return true;
    const auto is_risky = [&](const RecordedFile& use) {
      if (file.content->is_hidden) return use.record->is(RecordKind::drop) && use.file->content->is_hidden;
      return use.record->is(RecordKind::drop) || (has_plain_home(use) && !use.file->has_data_of(file));
    };
    if (std::ranges::any_of(
            file.content->is_hidden ? root.view.with_id(file.content->id) : root.view.at(file.entry.path), is_risky))
      return false;
    const std::optional<store::Object> from = journal_.store().stat(root.home_of(*was), stop_);
    std::optional<store::Object> to;
    if (file.content->is_hidden && from && journal_.proves(*was->content, *from, stop_)) {
      claim.note_upload(file.entry.path);
      to = journal_.store().copy(*from, root.home_of(file), stop_);
      if (to) journal_.note_proven(*file.content, *to);
    }
    if (!to) to = journal_.store().stat(root.home_of(file), stop_);
    if (!to || !journal_.proves(*file.content, *to, stop_)) return false;
    file.content->version = to->version;
    return true;
  };
  const bool is_done = claim.is_live() && claim.can_build_on({old}, stop_) &&
                       std::all_of(commit.files.begin(), commit.files.end(), move) &&
                       claim.commit({std::move(commit)}, store::Journal::Depth::news, stop_);
  close(claim);
  return is_done;
}

void Sweeper::clear_names(std::vector<Doomed> doomed, const std::set<std::string>& replaceable,
                          const std::function<bool()>& fill) {
  for (Doomed& one : doomed) {
    // Only their plain names are at stake.
    one.file.content->is_hidden = false;
    one.file.content->id = {};
  }
  const unsigned unanswered = journal_.store().session().unanswered_writes();
  const KnownPtr drop = announce({}, doomed);
  delete_objects(doomed, replaceable);
  if (fill() && journal_.store().session().unanswered_writes() == unanswered) journal_.erase(*drop, stop_);
}

}  // namespace ptx::sender
