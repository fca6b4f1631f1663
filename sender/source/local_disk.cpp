#include "sender/source/local_disk.hpp"

#include <algorithm>
#include <set>

#include "common/base/text.hpp"
#include "common/checkpoint/file_contents.hpp"
#include "common/checkpoint/runs.hpp"
#include "common/fs/directory.hpp"
#include "common/fs/path.hpp"
#include "common/fs/spool.hpp"
#include "sender/source/chunk_reader.hpp"

namespace ptx::sender {

std::optional<std::int64_t> LocalDisk::time_of(std::string_view path) {
  // What lies beside a root is not part of the source.
  const auto holds = [&](const Root& root) { return fs::is_beneath(path, root.name); };
  if (std::none_of(roots_.begin(), roots_.end(), holds)) return std::nullopt;
  const std::optional<fs::Status> status = fs::status_of(disk_path_of(roots_, path));
  return status ? std::optional(status->mtime_ns) : std::nullopt;
}

checkpoint::Wholeness LocalDisk::wholeness_of(const Member& member) {
  return member.file->wholeness(fs::name_of(member.entry.path));
}

checkpoint::Wholeness LocalDisk::wholeness_of_json(std::string_view path) {
  return checkpoint::wholeness_of_json(checkpoint::contents_of(fs::File::open_to_read(disk_path_of(roots_, path))));
}

std::string LocalDisk::name_in(std::string_view pointer_path) {
  if (!time_of(pointer_path)) return "";
  const fs::File file = fs::File::open_to_read(disk_path_of(roots_, pointer_path));
  if (file.status().kind != fs::Kind::file) return "";
  const Bytes bytes = checkpoint::contents_of(file).slice(0, kMostNameBytes);
  // TensorFlow quotes a path, and DeepSpeed writes a bare name.
  std::string_view line = text_of(bytes).substr(0, text_of(bytes).find_first_of("\r\n"));
  line.remove_prefix(line.find('"') + 1);
  return std::string(fs::name_of(line.substr(0, line.find('"'))));
}

std::optional<std::string> LocalDisk::best_recorded_in(std::string_view path) const {
  try {
    const fs::File state = fs::File::open_to_read(fs::join(disk_path_of(roots_, path), checkpoint::kTrainerState));
    return checkpoint::best_checkpoint_in(checkpoint::contents_of(state));
  } catch (const fs::SystemError& error) {
    return error.is_absence() ? std::optional<std::string>("") : std::nullopt;
  }
}

void LocalDisk::note_newest(Scan& scan) {
  for (Entry& entry : scan.entries) {
    entry.extras.set(&Extras::finished, std::nullopt);
    entry.extras.set(&Extras::best, "");
  }
  std::set<std::string, std::less<>> runs_done;
  for (const checkpoint::Save& save : checkpoint::find_saves(scan.entries)) {
    const std::string_view run = fs::parent_of(save.summary.path);
    if (save.is_final_model || !save.top || runs_done.contains(run)) continue;
    Scan part;
    for (const EntryIndex index : save.entries) part.add(scan.entries[index], scan.files[index]);
    Entry& top = scan.entries[*save.top];
    Extras notes = *top.extras;
    notes.finished = true;
    for (const Unit& unit : split_into_units(std::move(part), false, nullptr)) {
      const bool has_marker = unit.is_checkpoint() && unit.find(unit.layout->marker) != nullptr;
      if (find_hindrance(unit, has_marker || save.summary.unfinished ? checkpoint::kTrainerState : "", *this))
        notes.finished = false;
    }
    if (*notes.finished) {
      notes.best = best_recorded_in(save.summary.path).value_or("");
      runs_done.emplace(run);
    }
    if (top.kind == EntryKind::file || top.is_folder()) top.extras = std::move(notes);
  }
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

void LocalDisk::hold(ChangeTracker& tracker, const Entry& entry) {
  Unit* unit = tracker.begin_sending(entry);
  if (unit == nullptr) return;
  try {
    for (const Member& member : unit->members) {
      if (member.file) member.file->hold();
    }
  } catch (const fs::SystemError&) {
    ChangeTracker::release(*unit);
  }
}

}  // namespace ptx::sender
