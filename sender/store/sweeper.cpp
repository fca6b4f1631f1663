#include "sender/store/sweeper.hpp"

#include <algorithm>
#include <utility>

#include "common/base/text.hpp"
#include "common/checkpoint/layout.hpp"
#include "common/fs/path.hpp"

namespace ptx::sender {
namespace {

using store::Known;
using store::KnownPtr;
using store::Naming;
using store::Record;
using store::RecordKind;
using store::Standing;
using store::StoredFile;
using store::Use;

/// The one assumption about time: no request lands, and no process wakes up, so long after its look.
constexpr std::chrono::hours kDropLifetime{30 * 24};
/// Up to this size a copy may pass through this machine in the middle of a watch.
constexpr std::uint64_t kLargestQuickCopy = 16 * kMiB;

template <typename Range, typename Test>
bool any(const Range& range, Test test) {
  return std::any_of(range.begin(), range.end(), test);
}

bool has_content(const Record& record) {
  return any(record.files, [](const StoredFile& file) { return file.content.has_value(); });
}

/// Markers are deleted before other files and copied after them, and pointers likewise with respect to markers.
int rank_of(const Entry& entry) {
  if (checkpoint::is_pointer(fs::name_of(entry.path))) return 2;
  return entry.role == Role::marker || checkpoint::layout_marked_by(fs::name_of(entry.path)) != nullptr ? 1 : 0;
}

bool has_plain_home(const Use& use) { return use.file->content && !use.file->content->is_hidden; }

}  // namespace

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
  if (!claim.is_live()) {
    // Its dropper may not have seen all that was uploaded, nor the commits.
    std::vector<KnownPtr> targets{claim.record()};
    for (const auto& [id, record] : journal_.view().records()) {
      if (record->claim == claim.record()->id() && record->standing == Standing::doubtful) targets.push_back(record);
    }
    unless_refused([&] { sweep(targets); });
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
        record->standing == Standing::dropped || (record->standing == Standing::replaced && !unsure.contains(id));
    if (record->is(RecordKind::claim) && !goes) {
      const bool is_old =
          has_content(*record) && journal_.age_of(*record) > kClaimLifetime && !journal_.store().lists_lag();
      const bool is_overtaken = !any(record->files, [&, claim = record.get()](const StoredFile& file) {
        return !journal_.view().is_overtaken({claim, &file});
      });
      goes = is_old || (abandoned_.contains(id) && is_overtaken) || (gives_up && gives_up(*record));
    }
    if (goes && (record->is_read || record->is(RecordKind::claim))) garbage.push_back(record);
  }
  return garbage;
}

/// A claim whose files have all been committed would otherwise keep their objects for a day.
void Sweeper::add_settled_claims(std::vector<KnownPtr>& targets) const {
  const store::View& view = journal_.view();
  std::set<KnownPtr> claims;
  for (const KnownPtr& target : targets) {
    for (const StoredFile& file : target->is(RecordKind::commit) ? std::span(target->files) : std::span<StoredFile>()) {
      for (const Use& use : view.at(file.entry.path)) {
        if (use.record->is(RecordKind::claim) && use.file->content && use.file->has_data_of(file))
          claims.insert(use.record->shared_from_this());
      }
    }
  }
  const auto is_uncommitted = [&](const StoredFile& file) {
    return !any(view.at(file.entry.path),
                [&](const Use& use) { return use.record->is(RecordKind::commit) && use.file->has_data_of(file); });
  };
  for (const KnownPtr& claim : claims) {
    if (!any(claim->files, is_uncommitted) && std::find(targets.begin(), targets.end(), claim) == targets.end())
      targets.push_back(claim);
  }
}

void Sweeper::expire_drops() {
  const store::View::Records records = journal_.view().records();
  for (const auto& [id, drop] : records) {
    const auto hangs_on_it = [&, &targets = drop->targets](const auto& named) {
      const Known& record = *named.second;
      const store::Tag& needed = record.standing == Standing::doubtful ? record.claim : record.id();
      return std::find(targets.begin(), targets.end(), needed) != targets.end();
    };
    if (drop->is(RecordKind::drop) && !journal_.is_anothers(*drop) && journal_.age_of(*drop) > kDropLifetime &&
        !any(records, hangs_on_it))
      journal_.erase(*drop, stop_);
  }
}

void Sweeper::read_clock() {
  if (!any(journal_.view().records(), [](const auto& named) { return !named.second->is(RecordKind::commit); })) return;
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
  expire_drops();
}

std::vector<Sweeper::Doomed> Sweeper::find_doomed(std::span<const KnownPtr> targets) const {
  std::vector<Doomed> doomed;
  for (const KnownPtr& target : targets) {
    const std::size_t before = doomed.size();
    std::vector<Doomed> markers;
    for (const StoredFile& file : target->files) {
      const auto carries_it_on = [&](const Use& use) {
        const std::vector<store::Tag>& replaced = use.record->targets;
        return use.record->is_firm() && use.file->content->is_hidden == file.content->is_hidden &&
               std::find(replaced.begin(), replaced.end(), target->id()) != replaced.end();
      };
      if (!file.content) continue;
      const bool is_carried = any(journal_.view().with_id(file.content->id), carries_it_on);
      if (is_carried && !(target->row && file.content->is_hidden && rank_of(file.entry) == 1)) continue;
      const bool is_its_own =
          target->is(RecordKind::commit) || (!file.content->is_hidden && file.content->version.empty());
      (is_carried ? markers : doomed).push_back({file, is_its_own && !journal_.root().seal && !target->is_part()});
    }
    // The copy of a marker must not outlast those of its files.
    if (doomed.size() > before) doomed.insert(doomed.end(), markers.begin(), markers.end());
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
  if (!targets.empty() && !any(targets, is_unlike)) drop.label.share = targets.front()->label.share;
  for (const auto& [id, record] : journal_.view().records()) {
    const bool is_under = std::find(drop.targets.begin(), drop.targets.end(), record->claim) != drop.targets.end();
    if (is_under && record->standing != Standing::doubtful) drop.spares.push_back(id);
  }
  for (const Doomed& one : doomed) drop.files.push_back(one.file);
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
  // A claim's sender may be alive. So may that of a commit whose claim is still there, or that was converted.
  const bool may_be_written_again = any(targets, [&](const KnownPtr& target) {
    if (target->is(RecordKind::claim)) return !abandoned_.contains(target->id());
    return target->seat == store::Tag() || journal_.view().records().contains(target->claim);
  });
  const KnownPtr drop = announce(targets, doomed);
  const bool is_done = delete_objects(doomed, {});
  for (const Doomed& one : doomed) {
    if (one.has_plain_name && rank_of(one.file.entry) == 1) vacated_.insert(one.file.entry.path);
  }
  for (const KnownPtr& target : targets) {
    for (const StoredFile& file : target->is(RecordKind::claim) ? std::span(target->files) : std::span<StoredFile>()) {
      if (!file.content) continue;
      const std::vector<Use> uses =
          file.content->is_hidden ? journal_.view().with_id(file.content->id) : journal_.view().at(file.entry.path);
      if (!any(uses,
               [](const Use& use) {
                 return use.record->is(RecordKind::claim) && use.record->protects() && use.file->content;
               }) &&
          file.content->size > kMiB)
        journal_.store().discard_unfinished(journal_.root().home_of(file), stop_);
    }
  }
  store::run_in_lanes(session, stop_, targets.size(),
                      [&](std::size_t i, const Stop& lane) { journal_.erase(*targets[i], lane); });
  if (is_done && !may_be_written_again && session.unanswered_writes() == unanswered) journal_.erase(*drop, stop_);
}

/// Sets `is_claimed` if it is only for a claim, which may never be committed.
bool Sweeper::is_spared(const std::vector<Use>& users, bool& is_claimed) {
  std::vector<KnownPtr> commits;
  bool has_claim = false;
  for (const Use& use : users) {
    if (!use.record->protects()) continue;
    has_claim = has_claim || use.record->is(RecordKind::claim);
    if (use.record->is(RecordKind::commit)) commits.push_back(use.record->shared_from_this());
  }
  if (any(commits, [&](const KnownPtr& commit) { return !commit->is_checked || journal_.recheck(*commit, stop_); }))
    return true;
  is_claimed = is_claimed || has_claim;
  return has_claim;
}

/// A plain name goes only if it has the recorded bytes, or its path is `replaceable`. Returns false if a claim has kept
/// something from going.
bool Sweeper::delete_objects(std::span<const Doomed> doomed, const std::set<std::string>& replaceable) {
  const store::Root& root = journal_.root();
  std::multimap<std::string, const StoredFile*> plain;
  std::vector<std::string> names;
  bool is_claimed = false;
  for (const auto& [file, has_plain_name] : doomed) {
    std::vector<Use> users = root.view.with_id(file.content->id);
    if (file.has_table_apart() && !is_spared(users, is_claimed)) {
      for (std::string& name : root.tables_of(file)) names.push_back(std::move(name));
    }
    users = root.view.with_id(file.content->id);
    std::erase_if(users, has_plain_home);
    if (file.content->is_hidden && !is_spared(users, is_claimed)) names.push_back(root.home_of(file));
    users = root.view.at(file.entry.path);
    std::erase_if(users, [&, &old = file](const Use& use) {
      // A copy stays for as long as a commit that has the name wants those bytes there, unless it is a marker.
      const bool is_its_copy = use.record->is_visible() && use.file->has_data_of(old) && rank_of(old.entry) != 1 &&
                               root.view.naming_of(use) == Naming::own && !replaceable.contains(old.entry.path);
      return !has_plain_home(use) && !is_its_copy;
    });
    if (!has_plain_name || is_spared(users, is_claimed)) continue;
    names.push_back(plain.emplace(root.layout.plain_name(file.entry.path), &file)->first);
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
  const store::Root& root = journal_.root();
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
    const auto is_risky = [&](const Use& use) {
      if (file.content->is_hidden) return use.record->is(RecordKind::drop) && use.file->content->is_hidden;
      return use.record->is(RecordKind::drop) || (has_plain_home(use) && !use.file->has_data_of(file));
    };
    if (any(file.content->is_hidden ? root.view.with_id(file.content->id) : root.view.at(file.entry.path), is_risky))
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

void Sweeper::make_copies(std::set<std::string>& paths, bool is_last) {
  paths.merge(std::exchange(vacated_, {}));
  unless_refused([&] {
    copy_out(paths, is_last);
    if (is_last && !journal_.store().lists_lag()) move_home(std::exchange(copied_, {}));
  });
}

std::vector<Sweeper::Unit> Sweeper::find_units(std::set<std::string>& paths, bool is_last) const {
  const store::View& view = journal_.view();
  std::vector<Unit> units;
  std::set<const Known*> saves;
  std::erase_if(paths, [&](const std::string& path) {
    const std::vector<Use> versions = view.versions_of(path);
    if (versions.empty() || !versions.front().file->content || has_plain_home(versions.front())) return true;
    const Use& current = versions.front();
    if (!current.record->parts.empty()) return true;
    if (current.record->row && !saves.insert(current.record).second) return false;
    if (view.naming_of(current) != Naming::own) return true;
    Unit unit{current};
    for (const StoredFile& file : current.record->row ? std::span(current.record->files) : std::span<StoredFile>()) {
      if (file.content && file.content->is_hidden && &file != current.file) unit.push_back({current.record, &file});
    }
    const bool is_slow = !journal_.store().copies_by_itself() &&
                         any(unit, [](const Use& use) { return use.file->entry.size > kLargestQuickCopy; });
    if ((is_last || !is_slow) && !is_claimed(unit)) units.push_back(std::move(unit));
    return false;
  });
  return units;
}

bool Sweeper::is_claimed(const Unit& unit) const {
  return any(unit, [&](const Use& mine) {
    return any(journal_.view().at(mine.file->entry.path), [&](const Use& use) {
      return use.record->is(RecordKind::claim) && use.record->protects() && has_plain_home(use) &&
             !use.file->has_data_of(*mine.file);
    });
  });
}

/// The commits that have lost one of its names.
std::set<KnownPtr> Sweeper::find_in_the_way(const Unit& unit) const {
  std::set<KnownPtr> others;
  const Known& commit = *unit.front().record;
  for (const StoredFile& file : commit.row ? std::span(commit.files) : std::span(unit.front().file, 1)) {
    for (const Use& use : journal_.view().versions_of(file.entry.path)) {
      if (journal_.view().naming_of(use) == Naming::displaced) others.insert(use.record->shared_from_this());
    }
  }
  return others;
}

void Sweeper::copy_out(std::set<std::string>& paths, bool is_last) {
  const store::View& view = journal_.view();
  std::set<KnownPtr> others;
  for (const Unit& unit : find_units(paths, is_last)) others.merge(find_in_the_way(unit));
  for (const KnownPtr& other : others) {
    std::vector<StoredFile> files = other->files;
    bool moves = false;
    for (std::size_t i = 0; i < files.size(); ++i) {
      const Use use{other.get(), &other->files[i]};
      if (!has_plain_home(use) || view.naming_of(use) != Naming::displaced) continue;
      moves = files[i].content->is_hidden = true;
    }
    if (moves && other->is_firm() && rewrite(other, std::move(files))) drop({});
  }

  std::vector<Doomed> doomed;
  std::set<std::string> replaceable;
  std::set<std::string> announced;
  for (const Unit& unit : find_units(paths, is_last)) {
    for (const Use& use : unit) {
      announced.insert(use.file->entry.path);
      paths.erase(use.file->entry.path);
      // Any version that ptx knows of may have been copied there.
      for (const Use& version : view.at(use.file->entry.path)) {
        if (version.file->content) doomed.push_back({*version.file, true});
      }
    }
    for (const KnownPtr& other : find_in_the_way(unit)) {
      for (const StoredFile& file : other->row ? std::span(other->files) : std::span<StoredFile>()) {
        if (file.content) doomed.push_back({file, true});
      }
    }
  }
  if (doomed.empty()) return;
  if (journal_.store().session().options().overwrite) replaceable = announced;
  for (Doomed& one : doomed) {
    // Only their plain names are at stake.
    one.file.content->is_hidden = false;
    one.file.content->id = {};
  }
  const unsigned unanswered = journal_.store().session().unanswered_writes();
  const KnownPtr drop = announce({}, doomed);
  delete_objects(doomed, replaceable);
  std::set<std::string> still_current = announced;
  std::vector<Unit> units = find_units(still_current, is_last);
  std::erase_if(units, [&](const Unit& unit) {
    return any(unit, [&](const Use& use) { return !announced.contains(use.file->entry.path); });
  });
  std::stable_sort(units.begin(), units.end(), [](const Unit& a, const Unit& b) {
    return (rank_of(a.front().file->entry) * (a.size() == 1 ? 1 : 0)) <
           (rank_of(b.front().file->entry) * (b.size() == 1 ? 1 : 0));
  });
  for (const Unit& unit : units) copy_unit(unit);
  if (journal_.store().session().unanswered_writes() == unanswered) journal_.erase(*drop, stop_);
}

void Sweeper::copy_unit(const Unit& unit) {
  const store::Root& root = journal_.root();
  std::vector<std::string> names;
  for (const Use& use : unit)
    names.insert(names.end(), {root.home_of(*use.file), root.layout.plain_name(use.file->entry.path)});
  const store::Objects objects = journal_.find(std::move(names), stop_);
  std::array<std::vector<const StoredFile*>, 3> by_rank;
  for (const auto& [record, file] : unit) {
    const auto occupant = objects.find(root.layout.plain_name(file->entry.path));
    if (occupant == objects.end() && objects.contains(root.home_of(*file))) {
      by_rank.at(rank_of(file->entry)).push_back(file);
    } else if (occupant == objects.end() || !journal_.proves(*file->content, occupant->second, stop_)) {
      journal_.store().session().notice_once(
          Severity::warning, NoticeCode::version_kept,
          cat("ptx can fetch ", quote(file->entry.path),
              ", but other tools will not find it under that name, which something else has"));
      return;
    }
  }
  for (const std::vector<const StoredFile*>& files : by_rank) {
    std::atomic<bool> is_whole = true;
    store::run_in_lanes(journal_.store().session(), stop_, files.size(), [&](std::size_t i, const Stop& lane) {
      try {
        const std::string name = root.layout.plain_name(files[i]->entry.path);
        const std::optional<store::Object> copy =
            journal_.store().copy(objects.at(root.home_of(*files[i])), name, lane);
        if (copy) journal_.note_proven(*files[i]->content, *copy);
      } catch (const store::Refusal& refusal) {
        if (refusal.cause() != store::Refusal::Cause::gone) throw;
        is_whole = false;  // It has been replaced or pruned meanwhile.
      }
    });
    if (!is_whole) return;
  }
  for (const Use& use : unit) copied_.insert(use.file->entry.path);
}

/// Makes the copies the homes, so that a send that has ended takes no more room than its files.
void Sweeper::move_home(const std::set<std::string>& paths) {
  const store::View& view = journal_.view();
  std::map<KnownPtr, std::set<const StoredFile*>> moving;
  for (const std::string& path : paths) {
    const std::vector<Use> versions = view.versions_of(path);
    const bool is_at_stake = any(view.at(path), [](const Use& use) { return !use.record->is(RecordKind::commit); });
    if (!versions.empty() && !is_at_stake && versions.front().file->content && !has_plain_home(versions.front()))
      moving[versions.front().record->shared_from_this()].insert(versions.front().file);
  }
  for (const auto& [commit, moved] : moving) {
    std::vector<StoredFile> files = commit->files;
    for (const StoredFile* file : moved) files[file - commit->files.data()].content->is_hidden = false;
    if (commit->is_firm() && commit->parts.empty()) rewrite(commit, std::move(files));
  }
  drop({});
}

}  // namespace ptx::sender
