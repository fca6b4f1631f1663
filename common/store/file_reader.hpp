// Reading a stored file from its start to its end, with no disk at hand.
#pragma once

#include "common/store/journal.hpp"

namespace ptx::store {

/// The store does not have the bytes that were recorded.
class Damaged : public Error {
 public:
  explicit Damaged(const std::string& what)
      : Error(ErrorKind::remote, what + " is damaged in the store; send the file again to repair it") {}
};

/// The bytes of a file, a few megabytes at a time. Reading outlasts a bad link, and throws Damaged and Refusal.
class FileReader final : public Body {
 public:
  /// Each chunk is unsealed if need be, and held to its recorded hash. The references must outlive this.
  FileReader(ObjectStore& store, const Object& object, const StoredRoot& root, const StoredFile& file,
             const Stop& stop);
  /// For an object of which there is no record. Its bytes are unverified.
  FileReader(ObjectStore& store, const Object& object, const Stop& stop)
      : Body(object.size), store_(store), object_(object), stop_(stop) {}

 private:
  Block load(std::uint64_t offset) override;
  void fetch_chunks(std::uint32_t first, std::uint32_t end, std::uint32_t block_start, std::vector<std::uint32_t>& bad);

  ObjectStore& store_;
  const Object& object_;
  const Stop& stop_;
  std::uint64_t chunk_size_ = 0;
  std::shared_ptr<const ChunkTable> table_;
  std::optional<Frames> frames_;
  codec::Decoder decoder_;
  Bytes block_;
};

/// fetch_table(), but it throws Damaged.
std::shared_ptr<const ChunkTable> require_table(ObjectStore& store, const StoredRoot& root, const StoredFile& file,
                                                const Stop& stop);

}  // namespace ptx::store
