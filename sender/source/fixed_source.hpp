#pragma once

#include <mutex>

#include "sender/source/afterlook.hpp"

namespace ptx::sender {

/// The files that a scan found. Those that change are listed again once they are quiet. Entries are added only after
/// look_for_more() or disowns(), and each keeps its index unless look_for_more() is called.
class FixedSource final : public SnapshotSource {
 public:
  /// Scans. A `chunk_size` of 0 chooses one.
  FixedSource(const std::vector<Root>& roots, const RunId& run, std::uint32_t chunk_size, Session& session);

  std::shared_ptr<const Snapshot> latest(const Stop& stop) override;
  void look_for_more() override;
  bool disowns(const Snapshot& snapshot, const Receipt& receipt, const Stop& stop) override;

 private:
  struct Change;
  enum class Intake { nothing, rest_of_folders, everything };

  [[nodiscard]] Scan find_additions(const Stop& stop) const;
  [[nodiscard]] std::vector<Change> find_changes(const Stop& stop) const;
  void await_disk(const std::vector<Change>& changes, const Stop& stop) const;
  void await_quiet(std::vector<Change>& changes, const Stop& stop) const;
  void relist(const std::vector<Change>& changes, Scan additions, const Stop& stop);
  void apply(const Change& change, Scan& all, const Stop& stop) const;
  void forget_passing_files(Scan& all) const;
  void offer(const ListingHeader& header, Scan all);

  const std::vector<Root> roots_;
  Session& session_;
  std::mutex mutex_;
  Afterlook afterlook_;
  std::size_t first_scan_size_ = 0;
  std::uint32_t revision_ = 0;  ///< Of whatever the latest snapshot changed.
  Intake intake_ = Intake::nothing;
  std::shared_ptr<const Snapshot> snapshot_;
  Instant looked_at_;
};

}  // namespace ptx::sender
