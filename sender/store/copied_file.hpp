// A file of one store as the source of an upload to another.
#pragma once

#include "common/store/journal.hpp"
#include "sender/source/source_file.hpp"

namespace ptx::sender {

/// What it gives is held to its record. A file that has none is first read through and held to the store's checksums,
/// or if there are none to its second reading.
class CopiedFile final : public SourceFile {
 public:
  /// `recorded` is empty, and `root` means nothing, for another tool's object. All must outlive this.
  CopiedFile(store::ObjectStore& store, const store::Object& object, const store::StoredRoot* root,
             store::RecordedFile recorded, const Entry& entry, std::uint32_t chunk_size);

  /// Null for a file on a disk.
  static CopiedFile* of(const std::shared_ptr<SourceFile>& file) { return dynamic_cast<CopiedFile*>(file.get()); }

  [[nodiscard]] Fetch fetcher(const Stop& stop) override;
  checkpoint::Wholeness wholeness(std::string_view name) override;

  /// Null if nothing records it.
  [[nodiscard]] const store::Record* commit() const { return recorded_.record; }
  [[nodiscard]] const store::StoredRoot& root() const { return *root_; }
  /// Learns its hashes, from its record if possible, and returns the content of a plain object with its bytes. If the
  /// source is sealed, only the fingerprint is of use. Throws Unreadable.
  store::Content measure(const Stop& stop);

 private:
  void unless_unreadable(const std::function<void()>& work);
  [[nodiscard]] std::optional<store::Content> read_through(const Stop& stop);

  store::ObjectStore& store_;
  const store::Object& object_;
  const store::StoredRoot* root_;
  store::RecordedFile recorded_;
  std::uint32_t chunk_size_;
};

}  // namespace ptx::sender
