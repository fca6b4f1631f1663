#include "sender/source/evidence.hpp"

#include "common/base/text.hpp"
#include "common/fs/path.hpp"

namespace ptx::sender {
namespace {

using checkpoint::Wholeness;
using Kind = Hindrance::Kind;

/// A copy of a checkpoint is written in any order, so where nothing else is known a marker may be this much older.
constexpr std::chrono::nanoseconds kLongestCopy = 1min;

class Examination {
 public:
  Examination(const Unit& unit, std::string_view ready_file, SourceDisk& disk)
      : unit_(unit), marker_(unit.marker_name(ready_file)), disk_(disk) {}

  std::optional<Hindrance> run() {
    try {
      std::optional<Hindrance> found = unit_.is_checkpoint() ? check_signals() : std::nullopt;
      return found ? found : check_files();
    } catch (const fs::SystemError& error) {
      if (error.is_absence()) return Hindrance{Kind::unfinished, "is being deleted"};
      const Problem why = cannot_read(error);
      return Hindrance::of(unit_.is_checkpoint() ? cannot_go_without(reading_, why) : why,
                           error.may_pass() ? Kind::failing_disk : Kind::lasting);
    }
  }

 private:
  const std::string& inside(std::string_view name) { return reading_ = fs::join(unit_.top().path, name); }

  std::optional<Hindrance> check_signals() {
    const checkpoint::Layout& layout = *unit_.layout;
    if (std::optional<Hindrance> found = marker_.empty() ? std::nullopt : check_marker()) return found;
    if (!layout.unfinished_flag.empty() && disk_.time_of(inside(layout.unfinished_flag))) {
      return Hindrance{Kind::unfinished, cat("holds ", layout.unfinished_flag)};
    }
    if (layout.pointer.empty()) return std::nullopt;
    reading_ = fs::join(fs::parent_of(unit_.top().path), layout.pointer);
    const std::optional<std::uint64_t> named = checkpoint::step_of_folder(disk_.name_in(reading_));
    if (!named || named >= checkpoint::step_of_folder(fs::name_of(unit_.top().path))) return std::nullopt;
    // A pointer that was written after it belongs to a run that began again from an earlier step.
    if (disk_.time_of(reading_) > unit_.top().mtime_ns) return std::nullopt;
    return Hindrance{Kind::no_marker, cat("is not named in ", quote(layout.pointer), " yet")};
  }

  std::optional<Hindrance> check_marker() {
    const std::string name = printable(marker_);
    const std::optional<std::int64_t> marked_at = disk_.time_of(inside(marker_));
    if (!marked_at) return Hindrance{Kind::no_marker, cat("has no ", name, " yet")};
    for (const Member& member : unit_.members) {
      const Entry& entry = member.entry;
      const std::string_view file = fs::name_of(entry.path);
      if (!member.file || !checkpoint::precedes_marker(file)) continue;
      if (unit_.layout->marker_is_for_weights && marker_ == unit_.layout->marker && !checkpoint::is_weights(file))
        continue;
      const auto saved = unit_.saved_times.find(entry.path);
      const bool rewritten = saved != unit_.saved_times.end() && saved->second != entry.mtime_ns;
      if (entry.mtime_ns - (rewritten ? 0 : kLongestCopy.count()) <= *marked_at) continue;
      return Hindrance{Kind::unfinished, cat("has a ", name, " that is older than its ", quote(file),
                                             ", as when a step is saved again. If it is finished, touch ", name)};
    }
    if (!marker_.ends_with(".json") || disk_.wholeness_of_json(reading_) != Wholeness::cut) return std::nullopt;
    return Hindrance{Kind::no_marker, cat("has a ", name, " that does not parse yet")};
  }

  std::optional<Hindrance> check_files() {
    for (const Member& member : unit_.members) {
      const Entry& entry = member.entry;
      reading_ = entry.path;
      if (unit_.is_checkpoint() && entry.lacks_data())
        return Hindrance::of(cannot_go_without(entry.path, entry.problem()));
      if (!member.file || disk_.wholeness_of(member) != Wholeness::cut) continue;
      const std::string_view fault = entry.size == 0 ? "is empty" : "is cut short";
      return Hindrance{Kind::unfinished, unit_.is_checkpoint()
                                             ? cat("has a ", quote(fs::name_of(entry.path)), " that ", fault)
                                             : cat(fault)};
    }
    return std::nullopt;
  }

  const Unit& unit_;
  const std::string_view marker_;
  SourceDisk& disk_;
  std::string reading_;  ///< The path that an error would be about.
};

}  // namespace

std::optional<Hindrance> find_hindrance(const Unit& unit, std::string_view ready_file, SourceDisk& disk) {
  return Examination(unit, ready_file, disk).run();
}

}  // namespace ptx::sender
