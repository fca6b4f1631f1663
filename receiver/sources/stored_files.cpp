#include "receiver/sources/stored_files.hpp"

#include "common/base/text.hpp"
#include "common/checkpoint/find_saves.hpp"
#include "common/checkpoint/selection.hpp"
#include "common/fs/path.hpp"
#include "common/model/filter.hpp"
#include "common/store/file_reader.hpp"
#include "common/store/stored_saves.hpp"

namespace ptx::receiver {
namespace {

/// `count` gets the bytes as they are found to be right.
Problem find_problem(store::ObjectStore& store, const Entry& entry, const Catalog::Storage& place, const Stop& stop,
                     const std::function<void(std::size_t)>& count) {
  if (entry.kind == EntryKind::skipped) return entry.problem();
  if (place.recorded == nullptr)
    return {Reason::unrecorded, "nothing records it, so there is nothing to compare it with"};
  if (place.object == nullptr) return {};
  try {
    store::FileReader reader(store, *place.object, *place.root, *place.recorded, stop);
    for (std::uint64_t offset = 0; offset < reader.size();) {
      const std::size_t size = reader.read(offset).size();
      offset += size;
      count(size);
    }
    return {};
  } catch (const store::Damaged& damage) {
    return {Reason::damaged, damage.what()};
  } catch (const store::Refusal& refusal) {
    if (refusal.cause() == store::Refusal::Cause::signed_out) throw;
    return {refusal.cause() == store::Refusal::Cause::gone ? Reason::object_changed : Reason::unreadable,
            refusal.what()};
  }
}

/// What is wrong with the records of the selected files, though they can still be read.
std::set<std::string> find_flaws(StoredFiles& files) {
  std::set<std::string> flaws;
  for (const Catalog::Storage& place : files.catalog().places) {
    const store::Known* save = files.commit_of(place);
    if (save == nullptr) continue;
    for (const store::KnownPtr& commit : save->parts.empty() ? std::vector{save->shared_from_this()} : save->parts) {
      if (commit->objects.empty()) continue;  // It is of an earlier format.
      if (place.root->id == RunId()) flaws.insert(cat(quote(place.root->layout.head()), " is lost"));
      if (!commit->fault.empty()) flaws.insert(commit->fault);
      if (place.root->seal && commit->objects.size() == 1)
        flaws.insert(cat("the other copy of ", quote(commit->objects.front().name), " is lost"));
    }
  }
  return flaws;
}

}  // namespace

StoredFiles::StoredFiles(store::ObjectStore& store, bool may_be_empty)
    : store_(store), survey_(store, {.passes_sealed = true, .wants_all = !may_be_empty}) {
  survey_.take();
  catalog_ = make_catalog(store.location(), holdings(), OnWatch::look_once, store.session().options());
  if (!may_be_empty && catalog_.entries.empty() && catalog_.problems.empty()) throw nothing_at(store.location());
  const auto note = [&](const store::Known& commit) {
    for (const store::StoredFile& file : commit.files) commits_[&file] = &commit;
  };
  for (const store::StoredRoot* root : holdings().roots) {
    for (const auto& [id, record] : root->view.records()) note(*record);
    for (const auto& [folder, run] : root->view.runs()) {
      for (const store::Known* save : run) note(*save);
    }
  }
}

const store::Known* StoredFiles::commit_of(const Catalog::Storage& place) const {
  return place.recorded == nullptr ? nullptr : commits_.at(place.recorded);
}

void StoredFiles::select() {
  const Options& options = store_.session().options();
  std::vector<Entry>& entries = catalog_.entries;
  if (!options.checkpoints.empty()) checkpoint::find_saves(entries, {.checkpoints = options.checkpoints});
  store::read_missing_rows(store_, entries, SIZE_MAX, [&](EntryIndex index) {
    const Catalog::Storage& place = catalog_.places[index];
    const bool is_plain = place.object != nullptr && (place.root == nullptr || !place.root->seal);
    return is_plain ? std::optional(*place.object) : std::nullopt;
  });
  std::vector<bool> selected = Filter(options.include, options.exclude).select(entries);
  for (const auto& [severity, code, text] : checkpoint::select_saves(
           entries, checkpoint::read_table(entries, options.checkpoints), options, selected, catalog_.problems))
    store_.session().notice_once(severity, code, text);
  checkpoint::fit_rows_to(entries, selected);
  const bool had_files = Tally::of(entries).files != 0;
  std::vector<Entry> kept;
  std::vector<Catalog::Storage> places;
  for (std::size_t index = 0; index < entries.size(); ++index) {
    if (!selected[index]) continue;
    kept.push_back(std::move(entries[index]));
    places.push_back(catalog_.places[index]);
  }
  entries = std::move(kept);
  catalog_.places = std::move(places);
  if (had_files && std::ranges::all_of(entries, std::mem_fn(&Entry::is_folder))) {
    throw Error(ErrorKind::usage, "the filters leave no file. See what is there with `ptx ls --files`",
                ErrorCode::nothing_selected);
  }
}

Result check_store(store::ObjectStore& store) {
  Session& session = store.session();
  Meter& meter = session.meter();
  meter.set_activity(Activity::checking);
  StoredFiles files(store);
  files.select();
  const Catalog& catalog = files.catalog();
  const Tally all = Tally::of(catalog.entries);
  session.overview({all.files, all.bytes});

  Result result;
  std::mutex mutex;
  std::uint64_t done = 0;
  store::run_in_lanes(session, session.stop(), catalog.entries.size(), [&](std::size_t i, const Stop& stop) {
    const Entry& entry = catalog.entries[i];
    if (entry.is_folder() || entry.reason() == Reason::never_sent) return;
    meter.set_file(entry.path);
    const Problem problem = find_problem(store, entry, catalog.places[i], stop, [&](std::size_t size) {
      session.limiter().admit(size, stop);
      meter.count_moved(size);
      const std::lock_guard lock(mutex);
      meter.set_position(done += size, all.bytes);
    });
    const FileStatus bad = problem.code == Reason::damaged ? FileStatus::different : FileStatus::undelivered;
    const FileReport report = make_report(entry.path, entry.size, problem ? bad : FileStatus::identical, problem);
    session.report(report);
    const std::lock_guard lock(mutex);
    if (problem) result.problems.push_back(report);
    result.files += problem ? 0 : 1;
    result.bytes += problem ? 0 : entry.size;
  });
  std::ranges::sort(result.problems, [](const FileReport& a, const FileReport& b) { return a.path < b.path; });
  for (const SourceProblem& problem : catalog.problems) result.problems.push_back(problem.report());
  const store::Location& location = store.location();
  for (const std::string& flaw : find_flaws(files)) {
    const SourceProblem problem{location.name.empty() ? location.bucket : std::string(fs::name_of(location.name)),
                                {Reason::damaged, flaw + "; send the same files again to repair it", true}};
    result.problems.push_back(problem.report());
  }
  result.bytes_moved = meter.moved();
  return result;
}

}  // namespace ptx::receiver
