#pragma once

#include "receiver/source.hpp"
#include "receiver/sources/store_catalog.hpp"

namespace ptx::receiver {

/// What the channels of one listing have found out. Thread-safe.
class SharedReads {
 public:
  explicit SharedReads(store::ObjectStore& store) : store_(store) {}

  /// Fetches each table once. For a place that has a file. Throws Malformed and store::Refusal.
  std::shared_ptr<const store::ChunkTable> table_of(const Catalog::Storage& place, const Stop& stop);
  void clear();
  /// Tells `answers` that an entry cannot be had.
  void pass_on(const store::Refusal& refusal, EntryIndex entry, Answers& answers);
  void note_gone(EntryIndex entry);
  /// The entries whose objects were found to have gone since the last call.
  std::vector<EntryIndex> take_gone();

 private:
  store::ObjectStore& store_;
  std::mutex mutex_;
  std::map<const store::StoredFile*, std::shared_ptr<const store::ChunkTable>> fetched_;
  std::vector<EntryIndex> gone_;
};

/// Answers from the index's hashes and from ranged reads of pinned versions.
class StoreChannel final : public Channel {
 public:
  /// `places` lie beside the listing's entries. The arguments must outlive the channel.
  StoreChannel(store::ObjectStore& store, SharedReads& reads, const Stop& stop, const Listing& listing,
               std::span<const Catalog::Storage> places)
      : store_(store), reads_(reads), stop_(stop), listing_(listing), places_(places) {}

  void request_hashes(const Ranges& chunks, Answers& answers) override;
  void request_data(const Ranges& chunks, std::span<const Basis> bases, Answers& answers) override;

 private:
  class Assembler;
  /// Consecutive chunks of one entry.
  struct Span {
    EntryIndex entry = 0;
    Range chunks;
  };

  [[nodiscard]] std::vector<Span> split_by_entry(const Ranges& chunks) const;
  /// Null once `answers` has been told that the entry is unavailable.
  std::shared_ptr<const store::ChunkTable> table_of(EntryIndex entry, Answers& answers);

  store::ObjectStore& store_;
  SharedReads& reads_;
  const Stop& stop_;
  const Listing& listing_;
  std::span<const Catalog::Storage> places_;
  codec::Decoder decoder_;
  Bytes decoded_;
};

}  // namespace ptx::receiver
