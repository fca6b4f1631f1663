#pragma once

#include "receiver/source.hpp"
#include "receiver/sources/store_catalog.hpp"

namespace ptx::receiver {

/// Fetches the tables of large files as they are needed, and each once. Thread-safe.
class ChunkTables {
 public:
  explicit ChunkTables(store::ObjectStore& store) : store_(store) {}

  /// For a place that has a record. Throws Malformed and store::Refusal.
  std::shared_ptr<const store::ChunkTable> of(const Catalog::Place& place, const Stop& stop);
  void clear();

 private:
  store::ObjectStore& store_;
  std::mutex mutex_;
  std::map<const store::Record*, std::shared_ptr<const store::ChunkTable>> fetched_;
};

/// Answers from the index's hashes and from ranged reads of pinned versions.
class StoreChannel final : public Channel {
 public:
  /// `places` lie beside the listing's entries. The arguments must outlive the channel.
  StoreChannel(store::ObjectStore& store, ChunkTables& tables, const Stop& stop, const Listing& listing,
               std::span<const Catalog::Place> places)
      : store_(store), tables_(tables), stop_(stop), listing_(listing), places_(places) {}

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
  ChunkTables& tables_;
  const Stop& stop_;
  const Listing& listing_;
  std::span<const Catalog::Place> places_;
  codec::Decoder decoder_;
  Bytes decoded_;
};

}  // namespace ptx::receiver
