#include "sender/source/local_disk.hpp"

#include <set>

#include "common/base/text.hpp"
#include "common/checkpoint/file_contents.hpp"
#include "common/checkpoint/table.hpp"
#include "common/fs/directory.hpp"
#include "common/fs/path.hpp"
#include "common/fs/spool.hpp"
#include "sender/source/chunk_reader.hpp"

namespace ptx::sender {

checkpoint::Wholeness LocalDisk::wholeness_of(const Member& member) {
  return member.file->wholeness(fs::name_of(member.entry.path));
}

checkpoint::Wholeness LocalDisk::wholeness_of_json(std::string_view path) {
  return checkpoint::wholeness_of_json(checkpoint::contents_of(fs::File::open_to_read(disk_path_of(roots_, path))));
}

checkpoint::Recorded LocalDisk::recorded_in(const Unit& unit) const {
  if (!unit.save || unit.save->kind < Save::Kind::rolling) return {};
  std::string path = unit.save->path();
  if (unit.is_checkpoint() && path == unit.top().path) path = fs::join(path, checkpoint::kTrainerState);
  if (!checkpoint::may_record_best(fs::name_of(path))) return {};
  try {
    const fs::File file = fs::File::open_to_read(disk_path_of(roots_, path));
    return checkpoint::recorded_in(fs::name_of(path), checkpoint::contents_of(file));
  } catch (const fs::SystemError& error) {
    return error.is_absence() ? checkpoint::Recorded() : checkpoint::Recorded{.best = {""}};
  }
}

void LocalDisk::examine_newest(Scan& scan, const RunId& witness) {
  // On a mount, a look at a file's tail may fetch all of it.
  constexpr unsigned kMostExamined = 16;
  const checkpoint::Table table = checkpoint::read_table(scan.entries);
  std::set<const Save*> newest;
  for (const checkpoint::Run& run : table.runs) {
    unsigned count = 0;
    for (const checkpoint::RankedSave& save : run.saves) {
      if (save.is_checkpoint() && (count++ < kMostExamined || save.row->counters.empty()))
        newest.insert(save.row.get());
    }
  }
  checkpoint::revise_rows(scan.entries, [&](Save& row, std::span<const EntryIndex> members) {
    row.witness = witness;
    if (!newest.contains(checkpoint::newest_row(scan.entries, members).get())) return;
    Scan part;
    for (const EntryIndex index : members) part.add(scan.entries[index], scan.files[index]);
    for (const Unit& unit : split_into_units(std::move(part), false)) {
      const std::optional<Hindrance> hindrance = find_hindrance(unit, *this);
      // A file that cannot be read just now is named by its reader, and must not make an older save the latest.
      if (hindrance && hindrance->kind <= Hindrance::Kind::cut)
        std::tie(row.fault, row.culprit) = std::tie(hindrance->fault, hindrance->culprit);
      if (row.fault == Save::Fault::none) recorded_in(unit).add_to(row);
    }
  });
}

void LocalDisk::prepare(Unit& unit, Duration settle, std::uint32_t chunk_size, const Stop& stop) {
  try {
    if (session_.clock().now() < unit.log_changed_at + settle) {
      for (const Member& member : unit.members) {
        if (member.is_owed() && member.file && member.file->is_log())
          ChunkReader(session_.clock(), stop, chunk_size).hash_log(member.file);
      }
    }
    unit.needs_pin = unit.needs_pin && pin(unit, chunk_size, stop);
  } catch (const Unreadable& error) {
    session_.notice(Severity::detail, NoticeCode::diagnostic, cat(quote(unit.top().path), ": ", error.what()));
  }
}

bool LocalDisk::pin(const Unit& unit, std::uint32_t chunk_size, const Stop& stop) {
  const std::string folder = fs::temporary_folder();
  const auto warn = [&](std::string_view why) {
    session_.notice_once(
        Severity::warning, NoticeCode::no_scratch_space,
        cat(quote(unit.top().path), " is rewritten faster than it can be sent, and ptx cannot keep a copy in ",
            quote(folder), ": ", why, ". Set TMPDIR to a folder with more room, or save less often"));
    return false;
  };
  std::uint64_t bytes = 0;
  for (const Member& member : unit.members) bytes += member.is_owed() ? member.entry.size : 0;
  try {
    if (bytes > fs::Directory::open(folder).free_space().value_or(UINT64_MAX) / 2) {
      return warn("it would take over half of the free space");
    }
    ChunkReader reader(session_.clock(), stop, chunk_size);
    for (const Member& member : unit.members) {
      if (!member.is_owed() || member.entry.size == 0) continue;
      fs::File copy = fs::File::create_unnamed(folder);
      for (std::uint64_t offset = 0; offset < member.entry.size; offset += chunk_size) {
        copy.write_at(offset, reader.read(member.file, static_cast<std::uint32_t>(offset / chunk_size)));
      }
      std::ignore = wholeness_of(member);  // Only the original can answer.
      member.file->pin(std::move(copy));
    }
  } catch (const fs::SystemError& error) {
    return warn(error.reason());
  }
  return true;
}

void LocalDisk::leave_open(ChangeTracker& tracker, const Entry& entry) {
  Unit* unit = tracker.begin_sending(entry);
  if (unit == nullptr) return;
  try {
    for (const Member& member : unit->members) {
      if (member.file) member.file->leave_open();
    }
  } catch (const fs::SystemError&) {
    ChangeTracker::release(*unit);
  }
}

}  // namespace ptx::sender
