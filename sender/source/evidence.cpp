#include "sender/source/evidence.hpp"

#include "common/fs/path.hpp"

namespace ptx::sender {
namespace {

using checkpoint::Wholeness;
using Kind = Hindrance::Kind;
using Fault = Save::Fault;

/// A copy of a checkpoint is written in any order, so where nothing else is known a marker may be this much older.
constexpr std::chrono::nanoseconds kLongestCopy = 1min;

class Examination {
 public:
  Examination(const Unit& unit, SourceDisk& disk) : unit_(unit), disk_(disk) {}

  std::optional<Hindrance> run() {
    try {
      std::optional<Hindrance> found = unit_.is_checkpoint() ? check_marker() : std::nullopt;
      return found ? found : check_files();
    } catch (const fs::SystemError& error) {
      if (error.is_absence()) return Hindrance{Kind::unfinished, "is being deleted"};
      const Problem why = cannot_read(error);
      return Hindrance::of(unit_.is_checkpoint() ? cannot_go_without(reading_, why) : why,
                           error.may_pass() ? Kind::failing_disk : Kind::lasting);
    }
  }

 private:
  [[nodiscard]] Hindrance blame(Kind kind, Fault fault, std::string_view culprit) const {
    const Save told{.name = std::string(fs::name_of(unit_.top().path)),
                    .marker = unit_.save ? unit_.save->marker : "",
                    .fault = fault,
                    .culprit = std::string(culprit)};
    return {kind, told.explain_fault(), kind == Kind::cut ? Reason::cut_short : Reason::unfinished, fault,
            told.culprit};
  }

  std::optional<Hindrance> check_marker() {
    const Save& row = *unit_.save;
    if (row.is_declared || row.fault == Fault::undeclared) return std::nullopt;
    if (row.fault == Fault::no_marker || row.fault == Fault::unnamed)
      return blame(Kind::no_marker, row.fault, row.culprit);
    if (row.fault == Fault::flagged) return blame(Kind::unfinished, row.fault, row.culprit);
    if (row.marker.empty() || row.path() != unit_.top().path) return std::nullopt;
    const checkpoint::Layout* layout = checkpoint::layout_marked_by(row.marker);
    const bool is_for_weights = layout != nullptr && layout->marker_is_for_weights;
    for (const Member& member : unit_.members) {
      const Entry& entry = member.entry;
      const std::string_view file = fs::name_of(entry.path);
      if (!member.file || !(is_for_weights ? checkpoint::is_weights(file) : checkpoint::precedes_marker(file)))
        continue;
      const auto saved = unit_.saved_times.find(entry.path);
      const bool rewritten = saved != unit_.saved_times.end() && saved->second != entry.mtime_ns;
      // The time of a save is that of its marker.
      if (is_later(entry.mtime_ns, row.time_ns, rewritten ? 0ns : kLongestCopy))
        return blame(Kind::unfinished, Fault::stale_marker, file);
    }
    reading_ = fs::join(unit_.top().path, row.marker);
    if (!row.marker.ends_with(".json") || disk_.wholeness_of_json(reading_) != Wholeness::cut) return std::nullopt;
    return blame(Kind::no_marker, Fault::cut_marker, row.marker);
  }

  std::optional<Hindrance> check_files() {
    for (const Member& member : unit_.members) {
      const Entry& entry = member.entry;
      reading_ = entry.path;
      if (unit_.is_checkpoint() && entry.lacks_data())
        return Hindrance::of(cannot_go_without(entry.path, entry.problem()));
      if (member.file && disk_.wholeness_of(member) == Wholeness::cut)
        return blame(Kind::cut, Fault::cut, fs::name_of(entry.path));
    }
    return std::nullopt;
  }

  const Unit& unit_;
  SourceDisk& disk_;
  std::string reading_;  ///< The path that an error would be about.
};

}  // namespace

std::optional<Hindrance> find_hindrance(const Unit& unit, SourceDisk& disk) { return Examination(unit, disk).run(); }

}  // namespace ptx::sender
