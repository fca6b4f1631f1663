#pragma once

#include <deque>
#include <map>
#include <mutex>

#include "common/checkpoint/tensor_pairs.hpp"
#include "sender/piping/offer.hpp"

namespace ptx::sender {

/// A file that the receiver holds too.
struct BaseFile {
  bool is_shared = false;  ///< It is an entry of the --base, and not of the transfer.
  EntryIndex entry = 0;

  bool operator==(const BaseFile&) const = default;
};

/// Which stretches of which bases one file resembles.
struct BaseMap {
  wire::ListingId listing{};
  EntryIndex entry = 0;
  std::vector<BaseFile> bases;
  std::vector<checkpoint::Pairing> pairings;  ///< Ascending. Each numbers its base in `bases`.
};

/// Makes maps from the files' tensor tables, and keeps the last few. Thread-safe.
class BaseMaps {
 public:
  /// `shared` may be null.
  explicit BaseMaps(std::shared_ptr<const Offer> shared) : shared_(std::move(shared)) {}

  [[nodiscard]] const std::shared_ptr<const Offer>& shared() const { return shared_; }
  /// `entry` and `bases` must be files, with the likeliest base first.
  std::shared_ptr<const BaseMap> map_of(const Offer& offer, EntryIndex entry, const std::vector<BaseFile>& bases);

 private:
  std::vector<checkpoint::Pairing> pair_by_tensor(const Snapshot& snapshot, const BaseMap& map);
  [[nodiscard]] std::vector<checkpoint::Pairing> pair_by_offset(const Snapshot& snapshot, const BaseMap& map) const;
  const checkpoint::Tensors& shared_table(EntryIndex entry);

  const std::shared_ptr<const Offer> shared_;
  std::mutex mutex_;
  std::deque<std::shared_ptr<const BaseMap>> recent_;  ///< Newest first.
  std::map<EntryIndex, checkpoint::Tensors> shared_tables_;
  std::size_t shared_tensors_ = 0;
};

}  // namespace ptx::sender
