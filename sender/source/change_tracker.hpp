#pragma once

#include <deque>
#include <map>
#include <utility>

#include "sender/source/snapshot_source.hpp"
#include "sender/source/unit.hpp"

namespace ptx::sender {

/// A save that shows itself to be unfinished gets this long to go on. After that it may be sent as it is.
inline constexpr Duration kRestOfUnfinishedSave = 10s;

/// Decides whether the source has come to rest. Scans, verdicts, receipts and the time go in, and each unit's state
/// comes out. It reads no disk and no clock. One thread at a time.
class ChangeTracker {
 public:
  using Units = std::map<std::string, Unit, std::less<>>;

  enum class Policy : std::uint8_t {
    watch,  ///< A unit goes whole or waits, and temporaries never go.
    once    ///< All goes in the end, file by file. A save that is unfinished only gets some time to go on.
  };

  struct Setup {
    Duration settle{};
    RunId witness{};
    Policy policy = Policy::watch;
  };

  /// When a scan began, on the steady clock and on the one that dates files.
  struct Moment {
    Instant now;
    WallTime began;

    /// When a file of this time was written, on the steady clock, but `at_most` ago.
    [[nodiscard]] Instant before(std::int64_t file_time_ns, Duration at_most) const {
      return now - std::clamp<Duration>(began.time_since_epoch() - std::chrono::nanoseconds(file_time_ns), {}, at_most);
    }
  };

  /// What the user should hear of.
  struct News {
    std::vector<FileReport> failures;  ///< Of what the source cannot offer.
    std::vector<FileReport> answers;   ///< From the destination.
    std::vector<Notice> warnings;
  };

  explicit ChangeTracker(Setup rules) : rules_(rules), finishing_(!is_watch()) {}

  /// Starts from a scan that is on offer already, with no verdicts.
  void adopt(Scan scan, const Moment& moment);
  /// Has the unit of `path` wait for a verdict, though it has not changed.
  void doubt(std::string_view path);
  void observe(Scan scan, const Moment& moment);
  /// The units that are quiet and need a verdict.
  [[nodiscard]] std::vector<Unit*> due(Instant now);
  /// The model files that are saved again so often that they are never quiet, and that are resting just now. Judge one
  /// only if its format shows that it is whole.
  [[nodiscard]] std::vector<Unit*> overdue(Instant now);
  void judge(Unit& unit, const std::optional<Hindrance>& hindrance, Instant now);
  /// When the next unit that is changing, or whose change is yet to be taken in, could be quiet.
  [[nodiscard]] std::optional<Instant> next_due(Instant now) const;

  /// A trainer that declares a save has done with what was there at the start, such as the save that it restored.
  void settle_the_untouched(Instant now);
  /// From now on a log goes as it is.
  void begin_finishing() { finishing_ = true; }
  /// Decides which of the units that are still waiting must arrive or be named. The others stay behind.
  void begin_last_round();

  /// Returns the unit of a file that is about to be read, if its files should now be left open.
  Unit* begin_sending(const Entry& entry);
  /// Lets go of a unit's files.
  static void release(Unit& unit);
  void acknowledge(const Snapshot& snapshot, const Receipt& receipt);
  /// What changes after it has arrived, time after time, has no version that can be trusted.
  [[nodiscard]] bool is_restless(std::string_view path) const;
  void forgive_restless() { changes_after_arrival_.clear(); }
  /// Whether an acknowledged snapshot is not what the source came to rest with. It counts the changes that it finds.
  bool has_moved_past(const Snapshot& snapshot, const Receipt& receipt);
  /// For a unit that the sender removed.
  void forget(const std::string& path);

  /// Whether the units on offer have changed since this was last asked.
  bool take_change() { return std::exchange(offer_changed_, false); }
  News take_news() { return std::exchange(news_, {}); }
  /// A watch's round. What is promised and cannot go is in it as a skipped entry.
  Scan offer(WatchPhase phase);
  /// The saves, links and pointers that are at the source now. A save that is not at rest is unfinished.
  [[nodiscard]] std::vector<Entry> saves_at_source() const;
  /// Null if the path is in no unit.
  [[nodiscard]] const Unit* unit_with(std::string_view path) const;

  [[nodiscard]] const Units& units() const { return units_; }
  [[nodiscard]] std::uint64_t scans() const { return scans_; }
  [[nodiscard]] std::uint32_t last_revision() const { return revisions_; }

 private:
  [[nodiscard]] bool is_watch() const { return rules_.policy == Policy::watch; }
  void take(Unit found, const Moment& moment);
  bool defers_growth(const Unit& unit, const Unit& found, Instant now);
  void take_members(Unit& unit, std::vector<Member> found, Instant now);
  void take_row(Unit& unit, const Unit& found);
  void keep_saves_together();
  void complete_rows(std::span<Entry> entries) const;
  static void note_saved_times(Unit& unit, std::int64_t until_ns);
  /// Returns whether the unit is still worth knowing of.
  bool note_absence(Unit& unit);
  void take_answer(Member& member, EntryIndex index, const Receipt& receipt);
  void warn(NoticeCode code, std::string text) { news_.warnings.push_back({Severity::warning, code, std::move(text)}); }
  void fail(Unit& unit, Unit::State state, const Hindrance& hindrance);
  void set_state(Unit& unit, Unit::State state);
  [[nodiscard]] static bool lacks_marker(const Unit& unit);
  [[nodiscard]] Instant quiet_at(const Unit& unit) const;
  Unit* unit_to_change(std::string_view path);

  const Setup rules_;
  Units units_;
  News news_;
  std::deque<std::string> open_checkpoints_;
  std::deque<std::string> open_files_;
  std::map<std::string, unsigned, std::less<>> changes_after_arrival_;
  std::uint64_t bytes_beside_logs_ = 0;  ///< Delivered, and not yet set against a log.
  std::uint64_t scans_ = 0;
  std::uint32_t revisions_ = 0;
  std::optional<WallTime> last_scan_began_;
  bool offer_changed_ = true;
  bool marker_seen_ = false;
  bool advised_settle_ = false;
  bool finishing_;
};

}  // namespace ptx::sender
