#pragma once

#include <mutex>

#include "sender/source/local_disk.hpp"
#include "sender/source/send_scope.hpp"

namespace ptx::sender {

/// An ordinary send. The first scan is offered as it is, so that bytes move without delay. Whether the source has come
/// to rest is for a ChangeTracker to say, which is made only on a sign of change, since it costs much for a large tree.
class FixedSource final : public SnapshotSource {
 public:
  enum class Order { useful_first, as_scanned };

  /// Scans. A `chunk_size` of 0 chooses one.
  FixedSource(std::vector<Root> roots, const RunId& run, std::uint32_t chunk_size, Session& session,
              Order order = Order::useful_first);

  std::shared_ptr<const Snapshot> latest(const Stop& stop) override;
  void look_for_more() override;
  bool disowns(const Snapshot& snapshot, const Receipt& receipt, const Stop& stop) override;
  void will_send(const Snapshot& snapshot, EntryIndex entry) override;
  void acknowledge(const Snapshot& snapshot, const Receipt& receipt) override;

 private:
  void pick_checkpoints(Scan& found);
  [[nodiscard]] bool has_moved(const Stop& stop) const;
  ChangeTracker& tracker();
  /// Shows the tracker a scan, and returns whether all is at rest. Without `may_wait`, an unfinished save goes for now.
  bool look(bool may_wait, const Stop& stop);
  void offer_units(const Stop& stop);
  void offer(const ListingHeader& header, Scan all);

  const std::vector<Root> roots_;
  const checkpoint::Rules rules_;
  Session& session_;
  const Order order_;
  LocalDisk disk_;
  std::set<std::string, std::less<>> left_out_;  ///< By --latest or --best, which choose once.
  std::mutex mutex_;
  SendScope scope_;
  std::optional<ChangeTracker> tracker_;
  std::shared_ptr<const Snapshot> first_;
  std::shared_ptr<const Snapshot> snapshot_;
  std::uint32_t offered_revision_ = 0;
  Instant looked_at_;
  bool is_disowned_ = false;
};

}  // namespace ptx::sender
