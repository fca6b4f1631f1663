#include "receiver/engine/file_flow.hpp"

#include <algorithm>
#include <utility>

#include "common/base/binary.hpp"
#include "common/base/retry.hpp"
#include "common/fs/path.hpp"
#include "receiver/engine/lanes.hpp"
#include "receiver/reuse/base_index.hpp"

namespace ptx::receiver {
namespace {

constexpr unsigned kMostWholeFileFailures = 3;
const Problem kCutOverWhole{
    Reason::cut_short, "the source's version is cut short, so the whole one stays; to replace that, delete it first"};
const Problem kDisturbed{Reason::disturbed,
                         "something else, such as another ptx, wrote to its unfinished file; run again alone"};

}  // namespace

FileFlow::FileFlow(const Job& job, Outcomes& outcomes, Inventory& inventory, PreflightCheck& preflight,
                   const BaseChooser& chooser, const Ledger* ledger, SharedPlanner& shared, Publisher& publisher)
    : job_(job),
      outcomes_(outcomes),
      inventory_(inventory),
      preflight_(preflight),
      chooser_(chooser),
      ledger_(ledger),
      occupants_(job, inventory, ledger),
      shared_(shared),
      publisher_(publisher),
      on_probation_(job.listing.size()) {}

template <typename Action>
void FileFlow::guarded(EntryIndex entry, Action action) {
  if (!outcomes_.guard(entry, action)) close(entry);
}

/// Returns false if the entry was closed already. One that only waits for its name no longer depends on anything.
bool FileFlow::close(EntryIndex entry) {
  return shared_.with([&](Planner& planner) {
    if (std::exchange(inventory_[entry].closed, true)) return false;
    planner.abandon(entry);
    return true;
  });
}

void FileFlow::start_build(EntryIndex entry, const BuildPlan& plan) {
  shared_.with([&](Planner& planner) {
    if (!inventory_[entry].closed) planner.build(entry, plan);
  });
}

void FileFlow::drop(EntryIndex entry, FileOutcome outcome, Problem problem) {
  if (close(entry)) outcomes_.settle(entry, outcome, std::move(problem));
}

void FileFlow::begin(EntryIndex entry) {
  guarded(entry, [&] {
    const Entry& listed = job_.listing[entry];
    if (!job_.writes() && !inventory_[entry].existing) {
      drop(entry, FileOutcome::missing, {});
    } else if (listed.is_folder()) {
      begin_folder(entry);
    } else if (listed.kind == EntryKind::link) {
      begin_link(entry);
    } else {
      begin_file(entry);
    }
  });
}

void FileFlow::begin_folder(EntryIndex entry) {
  const std::optional<fs::Status>& existing = inventory_[entry].existing;
  if (existing && existing->kind != fs::Kind::directory) {
    drop(entry, FileOutcome::different,
         {Reason::obstructed, "a file or link has the name of this folder; move it away"});
  } else if (existing) {
    keep(entry);
  } else {
    submit(entry, false);
  }
}

void FileFlow::begin_link(EntryIndex entry) {
  const Entry& listed = job_.listing[entry];
  const std::optional<fs::Status>& existing = inventory_[entry].existing;
  fs::Confined tree(*job_.destination.root());
  if (!existing) {
    submit(entry, false);
  } else if (existing->kind == fs::Kind::link &&
             tree.open(fs::parent_of(listed.path)).read_link(fs::name_of(listed.path)) == listed.target()) {
    keep(entry);
  } else {
    replace_or_refuse(entry);
  }
}

void FileFlow::begin_file(EntryIndex entry) {
  const Target& target = inventory_[entry];
  const std::uint64_t size = job_.listing[entry].size;
  const WholeFileCheck* whole = job_.source.whole_file_check(entry);
  if (!target.existing) {
    build(entry);
  } else if (whole != nullptr && target.has_file() && (whole->is_packed() || target.has_file_of(size))) {
    queue_whole_file_task({entry, Whole::existing});
  } else if (!target.has_file() || target.existing->size > size) {
    replace_or_refuse(entry);
  } else if (target.existing->size < size) {
    begin_shorter_file(entry);
  } else if (size == 0) {
    keep(entry);
  } else {
    shared_.with([&](Planner& planner) { planner.compare(entry, job_.listing.chunks_of(entry).size()); });
  }
}

/// A shorter file may be a download that was cut off, which is completed without --overwrite.
void FileFlow::begin_shorter_file(EntryIndex entry) {
  const auto whole_chunks = static_cast<std::uint32_t>(inventory_[entry].existing->size / job_.listing.chunk_size());
  if (job_.writes() && occupants_.may_replace(entry)) {
    replace_or_refuse(entry);
  } else if (whole_chunks != 0 && job_.source.whole_file_check(entry) == nullptr) {
    shared_.with([&](Planner& planner) { planner.compare(entry, whole_chunks); });
  } else {
    complete_existing(entry);
  }
}

/// What remains to be shown is that the last, short chunk of the existing file is right too. So that one comes first.
void FileFlow::complete_existing(EntryIndex entry) {
  if (occupants_.is_alias(entry)) return drop(entry, FileOutcome::different, kAlias);
  const std::uint64_t size = inventory_[entry].existing->size;
  const std::uint32_t chunk_size = job_.listing.chunk_size();
  const bool proven = size == 0 || (size % chunk_size == 0 && job_.source.whole_file_check(entry) == nullptr);
  if (!job_.writes()) return drop(entry, FileOutcome::missing, {Reason::shorter, explain_shorter(entry, proven)});
  inventory_[entry].is_completed = true;
  if (proven) return build(entry);
  on_probation_[entry] = true;
  build(entry, job_.listing.chunks_of(entry).begin + static_cast<ChunkIndex>((size - 1) / chunk_size));
}

std::string FileFlow::explain_shorter(EntryIndex entry, bool is_proven_start) {
  std::string shorter = "it is shorter than at the source";
  if (job_.mode == Mode::verify) return shorter;
  if (is_proven_start) return shorter + ", and would be completed";
  return shorter + (occupants_.may_replace(entry) ? ", and would be replaced"
                                                  : ", and would be completed if it was cut off, or else left alone");
}

bool FileFlow::passes_gate(const ChunkPlace& place, ChunkStore& store) {
  if (!on_probation_[place.entry]) return true;
  const std::uint64_t last_byte = inventory_[place.entry].existing->size - 1;
  if (last_byte < place.offset || last_byte >= place.offset + place.size) return true;
  const bool continues = store.continues_existing(place);
  continues ? preflight_.reserve(place.entry) : refuse_partly_built(place.entry);
  return continues;
}

void FileFlow::refuse_partly_built(EntryIndex entry) {
  if (inventory_[entry].partial_bytes == 0)
    job_.destination.discard(Destination::partial_name(job_.listing[entry].path));
  drop(entry, FileOutcome::different, occupants_.explain_refusal(entry));
}

void FileFlow::replace_or_refuse(EntryIndex entry) {
  if (inventory_[entry].existing->kind == fs::Kind::directory) {
    drop(entry, FileOutcome::different, {Reason::obstructed, "a folder has its name; move it away"});
  } else if (occupants_.is_alias(entry)) {
    drop(entry, FileOutcome::different, kAlias);
  } else if (!job_.writes()) {
    drop(entry, FileOutcome::different,
         job_.mode == Mode::dry_run && occupants_.may_replace(entry)
             ? Problem{Reason::would_replace, "it would be replaced"}
             : Problem());
  } else if (!occupants_.may_replace(entry)) {
    drop(entry, FileOutcome::different, occupants_.explain_refusal(entry));
  } else {
    build(entry);
  }
}

void FileFlow::build(EntryIndex entry, std::optional<ChunkIndex> gate) {
  if (!job_.destination.is_claimed())
    return drop(entry, FileOutcome::unwritable, {Reason::unwritable, job_.destination.claim_failure()});
  if (const auto obstacle = preflight_.obstacle(entry)) return drop(entry, FileOutcome::unwritable, *obstacle);
  if (!gate) preflight_.reserve(entry);
  if (job_.listing[entry].size == 0) return submit(entry, false);
  if (!job_.pin_of(entry).empty()) job_.destination.write_note(job_.pin_note(entry), job_.pin_of(entry));
  const WholeFileCheck* whole = job_.source.whole_file_check(entry);
  if (whole != nullptr && whole->digest() && job_.base_index.has_file_of(job_.listing[entry].size))
    return queue_whole_file_task({entry, Whole::base, gate});
  fetch(entry, gate);
}

void FileFlow::fetch(EntryIndex entry, std::optional<ChunkIndex> gate) {
  const Target& target = inventory_[entry];
  BuildPlan plan{.local_bytes = std::max(target.partial_bytes, target.has_file() ? target.existing->size : 0),
                 .hashed = job_.source.whole_file_check(entry) == nullptr,
                 .gate = gate};
  if (plan.hashed) {
    plan.has_similar = chooser_.has_similar(entry);
    plan.base = chooser_.base_of(entry);
  }
  start_build(entry, plan);
}

void FileFlow::keep(EntryIndex entry) {
  if (job_.destination.is_claimed()) {
    submit(entry, true);
  } else {
    outcomes_.settle(entry, FileOutcome::identical);
  }
}

Replacement FileFlow::judge_finished(EntryIndex entry) {
  if (inventory_[entry].is_completed) return decide_replacement({.completes = true});
  if (job_.listing[entry].kind != EntryKind::file) return occupants_.decide(entry, nullptr);
  const fs::Access access = job_.listing[entry].size == 0 ? fs::Access::write_or_create : fs::Access::write;
  const fs::File finished = job_.destination.open_partial(publisher_.finished_name(entry), access);
  return occupants_.decide(entry, &finished);
}

void FileFlow::submit(EntryIndex entry, bool in_place) {
  const Entry& listed = job_.listing[entry];
  Publisher::Ready item{.entry = entry, .in_place = in_place};
  if (!in_place && inventory_[entry].existing) item.replacement = judge_finished(entry);
  if (item.replacement == Replacement::refuse) return drop(entry, FileOutcome::different, kCutOverWhole);
  const bool was_open = shared_.with([&](Planner& planner) {
    if (ledger_ != nullptr) {
      item.mark = listed.kind == EntryKind::link ? ledger_->mark_of_link(listed.path, listed.target())
                                                 : ledger_->mark(listed.path, planner.hashes_of(entry));
    }
    return !std::exchange(inventory_[entry].closed, true);
  });
  if (was_open) publisher_.submit(item);
}

void FileFlow::apply(EntryIndex entry, Planner::Effect effect) {
  switch (effect) {
    case Planner::Effect::none:
      return;
    case Planner::Effect::matches:
      return inventory_[entry].has_file_of(job_.listing[entry].size) ? keep(entry) : complete_existing(entry);
    case Planner::Effect::differs:
      return replace_or_refuse(entry);
    case Planner::Effect::built:
      return job_.source.whole_file_check(entry) == nullptr && job_.destination.is_exclusive()
                 ? submit(entry, false)
                 : queue_whole_file_task({entry, Whole::built});
  }
}

void FileFlow::check(const Check& check, bool leaves_file, ChunkStore& store) {
  const ChunkPlace place = job_.listing.place_of(check.chunk);
  if (!outcomes_.is_pending(place.entry)) return;
  guarded(place.entry, [&] {
    const bool found = store.look_for(check);
    if (leaves_file) store.close_written();
    if (found && !check.compare_only && !passes_gate(place, store)) return;
    if (found) job_.session.meter().note_progress();
    apply(place.entry, shared_.with([&](Planner& planner) { return planner.on_checked(check, found); }));
  });
}

void FileFlow::take(ChunkIndex chunk, ByteView bytes, bool leaves_file, ChunkStore& store) {
  const ChunkPlace place = job_.listing.place_of(chunk);
  guarded(place.entry, [&] {
    store.write(place, bytes);
    if (leaves_file) store.close_written();
    job_.session.meter().count_carried(place.size);
    if (!passes_gate(place, store)) return;
    apply(place.entry, shared_.with([&](Planner& planner) { return planner.on_fetched(chunk); }));
  });
}

void FileFlow::queue_whole_file_task(WholeFileTask task) {
  shared_.with([&](Planner&) { whole_file_tasks_.push_back(task); });
  shared_.wake();
}

void FileFlow::check_whole_files(const Stop& stop) {
  for (;;) {
    WholeFileTask task;
    shared_.await([&](Planner&) {
      if (whole_file_tasks_.empty()) return false;
      task = whole_file_tasks_.front();
      whole_file_tasks_.pop_front();
      return true;
    });
    const WholeFileCheck* check = job_.source.whole_file_check(task.entry);
    guarded(task.entry, [&] {
      if (check == nullptr) return check_built_again(task.entry, stop);
      if (task.file == Whole::existing) return check_existing_whole(task.entry, *check, stop);
      if (task.file == Whole::base && !copy_from_base(task.entry, check->digest(), stop))
        return fetch(task.entry, task.gate);
      check_built_whole(task.entry, *check, stop);
    });
    job_.session.meter().note_progress();
  }
}

void FileFlow::check_existing_whole(EntryIndex entry, const WholeFileCheck& check, const Stop& stop) {
  const std::optional<fs::File> file = fs::Confined(*job_.destination.root()).find_file(job_.listing[entry].path);
  bool same = false;
  Retrier(job_.session, stop).persist([&] {
    same = file && (check.is_packed() ? check.matches_unpacked(*file, stop)
                                      : check.matches(*file, WholeFileCheck::Doubt::other_bytes, stop));
  });
  same ? keep(entry) : replace_or_refuse(entry);
}

/// The copy is checked like any other, so a base that changes meanwhile does no harm.
bool FileFlow::copy_from_base(EntryIndex entry, const crypto::FileDigest& digest, const Stop& stop) {
  job_.session.meter().set_file(job_.listing[entry].path);
  const std::optional<std::size_t> base = job_.base_index.find_file(job_.listing[entry].size, digest, stop);
  if (!base) return false;
  preflight_.reserve(entry);
  ChunkStore store(job_, inventory_, chooser_);
  Bytes bytes;
  for_each_index({job_.listing.chunks_of(entry)}, [&](ChunkIndex chunk) {
    stop.check();
    const ChunkPlace place = job_.listing.place_of(chunk);
    bytes.resize(place.size);
    job_.base_index.read_file(*base, place.offset, bytes);
    store.write(place, bytes);
    job_.session.meter().note_progress();
  });
  store.close_files();
  return true;
}

void FileFlow::check_built_again(EntryIndex entry, const Stop& stop) {
  const Entry& listed = job_.listing[entry];
  const Destination& destination = job_.destination;
  destination.make_private(listed.path);
  const fs::File file = destination.open_partial(destination.private_name(listed.path), fs::Access::write);
  if (file.status().size > listed.size) file.truncate(listed.size);
  const Range chunks = job_.listing.chunks_of(entry);
  Bytes bytes;
  for (ChunkIndex chunk = chunks.begin; chunk < chunks.end; ++chunk) {
    stop.check();
    const ChunkPlace place = job_.listing.place_of(chunk);
    const Hash expected = shared_.with([&](Planner& planner) { return planner.hash_of_chunk(chunk); });
    bytes.resize(place.size);
    if (file.read_at(place.offset, bytes) != place.size || hash_of(bytes) != expected) {
      destination.give_back(listed.path);
      return drop(entry, FileOutcome::unwritable, kDisturbed);
    }
    job_.session.meter().note_progress();
  }
  submit(entry, false);
}

void FileFlow::check_built_whole(EntryIndex entry, const WholeFileCheck& check, const Stop& stop) {
  const Entry& listed = job_.listing[entry];
  const Destination& destination = job_.destination;
  destination.make_private(listed.path);
  const std::string name = destination.private_name(listed.path);
  const fs::File file = destination.open_partial(name, fs::Access::write);
  file.truncate(listed.size);
  // What an earlier run left may be all of another version. A mixture of two fails the checksum.
  const bool was_all_here = whole_file_failures_[entry] == 0 && inventory_[entry].partial_bytes >= listed.size;
  // Under a pin, only a second receiver could have written another version.
  const bool may_be_other = check.pin().empty() ? was_all_here : !destination.is_exclusive();
  const auto doubt = may_be_other ? WholeFileCheck::Doubt::other_bytes : WholeFileCheck::Doubt::damage;
  bool same = false;
  Retrier(job_.session, stop).persist([&] { same = check.matches(file, doubt, stop); });
  if (!same) {
    if (++whole_file_failures_[entry] == kMostWholeFileFailures) {
      destination.discard(name);
      return drop(entry, FileOutcome::corrupt, kKeepsFailing);
    }
    // With nothing to say which part is wrong, all of it is fetched again.
    job_.session.meter().count_repaired(listed.size);
    file.truncate(0);
    destination.give_back(listed.path);
    return start_build(entry, {.hashed = false});
  }
  if (on_probation_[entry] && !occupants_.is_start_of(entry, file)) {
    destination.give_back(listed.path);
    return refuse_partly_built(entry);
  }
  if (check.is_packed()) {
    const std::string unpacked_name = destination.private_name(listed.path, "unpacked");
    destination.discard(unpacked_name);
    try {
      check.unpack(file, destination.open_partial(unpacked_name), stop);
    } catch (const Malformed& error) {
      destination.discard(unpacked_name);
      destination.discard(name);
      return drop(entry, FileOutcome::corrupt, {Reason::damaged, error.what()});
    }
  }
  submit(entry, false);
}

}  // namespace ptx::receiver
