#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <unordered_map>

#include "common/base/session.hpp"
#include "receiver/source.hpp"

namespace ptx::receiver {

/// Finds chunks and whole files by their hash in the files of Options::bases, which it only reads. It hashes no more of
/// them than it takes to answer, and each part once. Thread-safe.
class BaseIndex {
 public:
  explicit BaseIndex(Session& session) : session_(session) {}

  /// Call before each round. A path that holds what the source codes against is used in that way, and left out here.
  void prepare(Source& source, std::uint32_t chunk_size);
  [[nodiscard]] bool empty() const { return passes_.empty(); }
  /// Fills `chunk` with bytes that have this hash, if there are any.
  bool find(const Hash& hash, MutableByteView chunk);
  [[nodiscard]] bool has_file_of(std::uint64_t size) const { return by_size_.contains(size); }
  /// A file that has this size and hash, whatever its name. One thread at a time.
  std::optional<std::size_t> find_file(std::uint64_t size, const crypto::FileDigest& digest, const Stop& stop);
  /// Fills as much of `into` as it can.
  std::size_t read_file(std::size_t file, std::uint64_t offset, MutableByteView into);
  /// Tells the user if the bases were of no use. Call at the end.
  void report();

 private:
  struct BaseOffset {
    std::size_t file = 0;
    std::uint64_t offset = 0;
  };

  /// Returns how many bytes it read. A file that fails is named, and counts as empty.
  std::size_t read(const BaseOffset& place, MutableByteView into);
  /// Hashes one more chunk. Returns false if there is none.
  bool advance();
  crypto::FileDigest hash_file(std::size_t file, crypto::FileDigest::Kind kind, const Stop& stop);

  Session& session_;
  std::mutex mutex_;
  std::optional<std::vector<fs::FoundFile>> files_;
  std::multimap<std::uint64_t, std::size_t> by_size_;
  std::map<std::pair<std::size_t, crypto::FileDigest::Kind>, crypto::FileDigest> digests_;
  std::uint32_t chunk_size_ = 0;
  std::set<std::size_t> shared_tops_;
  std::vector<BaseOffset> passes_;  ///< Each goes through a file chunk by chunk, and has come so far.
  std::size_t pass_ = 0;
  std::unordered_map<std::size_t, BaseOffset> places_;  ///< By HashKey.
  std::optional<fs::File> open_;
  std::size_t open_file_ = 0;
  Bytes buffer_;
  std::atomic<bool> was_of_use_ = false;
};

}  // namespace ptx::receiver
