#pragma once

#include <deque>
#include <map>

#include "sender/removal/removed_checkpoints.hpp"
#include "sender/source/snapshot_source.hpp"
#include "sender/source/trainer.hpp"
#include "sender/source/unit.hpp"

namespace ptx::sender {

/// Follows a watched folder from scan to scan: what is ready, what has been confirmed, and what went missing.
/// One thread at a time.
class Tracker {
 public:
  using Units = std::map<std::string, Unit, std::less<>>;

  /// `by_code` is false for a bucket, whose uploader itself reports what became of each file.
  Tracker(const std::vector<Root>& roots, const WatchOptions& options, std::uint32_t chunk_size, bool by_code,
          Session& session)
      : roots_(roots),
        options_(options),
        chunk_size_(chunk_size),
        by_code_(by_code),
        session_(session),
        removals_(chunk_size) {}

  /// Takes in a scan that began at `began`. When `finishing`, logs go as they are, without settling.
  void update(Scan scan, WallTime began, bool finishing, const Stop& stop);
  void acknowledge(const Snapshot& snapshot, const Receipt& receipt);
  /// Opens all the files of the unit that `path` is in, so that they outlast a trainer that rotates it away.
  void hold(std::string_view path);
  /// For a unit that this watch removed.
  void forget(const std::string& path);
  /// Decides which of the units that are still waiting must arrive or be named. The others stay behind.
  void begin_last_round();

  [[nodiscard]] std::uint64_t units_forgotten() const { return forgotten_; }

  /// Whether offer() would differ from last time.
  [[nodiscard]] bool has_news() const { return news_; }
  Scan offer(WatchPhase phase);

  [[nodiscard]] const Units& units() const { return units_; }
  [[nodiscard]] const std::vector<Root>& roots() const { return roots_; }

 private:
  void take_unit(std::vector<Member> found, const Hash& temporaries);
  bool carry_over(Unit& unit, std::vector<Member>& found);
  void note_absence(Units::iterator& place);
  void lose(Unit& unit);
  void judge(Unit& unit, bool finishing, const Stop& stop);
  bool is_hindered(Unit& unit, const Stop& stop);
  bool is_finished(Unit& unit, const Stop& stop);
  void wait_for_ready_file(Unit& unit, Readiness readiness);
  /// Has the unit named as undelivered. `state` is withheld or lost.
  void give_up(Unit& unit, Unit::State state, const std::string& why);
  void note_reports(const Listing& listing, const Receipt& receipt);
  void set_state(Unit& unit, Unit::State state);
  [[nodiscard]] const Unit* unit_above(std::string_view path) const;
  Unit* unit_with(std::string_view path);
  static void release(Unit& unit);

  const std::vector<Root>& roots_;
  const WatchOptions& options_;
  const std::uint32_t chunk_size_;
  const bool by_code_;
  Session& session_;
  Units units_;
  RemovedCheckpoints removals_;
  std::deque<std::string> held_checkpoints_;
  std::deque<std::string> held_files_;
  std::uint64_t scans_ = 0;
  std::uint64_t forgotten_ = 0;
  std::uint32_t revisions_ = 0;
  std::optional<WallTime> last_scan_began_;
  bool news_ = true;
  bool ready_file_seen_ = false;
};

}  // namespace ptx::sender
