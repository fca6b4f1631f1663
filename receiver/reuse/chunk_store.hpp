#pragma once

#include <deque>
#include <optional>

#include "receiver/plan/planner.hpp"
#include "receiver/reuse/base_chooser.hpp"

namespace ptx::receiver {

/// One thread's way to chunks on the local disk. It writes only to partial files. Failures throw fs::SystemError.
class ChunkStore {
 public:
  ChunkStore(const Job& job, Inventory& inventory, const BaseChooser& chooser)
      : job_(job), inventory_(inventory), chooser_(chooser) {}

  /// Returns whether the chunk was found. Unless it is only compared, it is then in its partial file.
  bool look_for(const Check& check);
  void write(const ChunkPlace& place, ByteView bytes);
  /// Whether the partial file's chunk begins with all that the file under the final name has at that offset.
  bool continues_existing(const ChunkPlace& place);
  /// All of a listed chunk, if it is here with that hash. It lasts until the next call.
  ByteView read_chunk(ChunkIndex chunk, const Hash& hash);

  /// Call before a batch's last chunk of a file counts as held: some mounts report a lost write only on close.
  void close_written();
  /// Call after each batch, since files move as they are published.
  void close_files();

 private:
  enum class Side : std::uint8_t { partial, published };

  struct OpenFile {
    Side side;
    std::string path;
    std::optional<fs::File> file;
  };

  /// Fewer bytes than `size` where the file ends early or is not there.
  ByteView read(Side side, const std::string& path, std::uint64_t offset, std::size_t size);
  /// Leaves the bytes in `buffer_`.
  bool read_if_equal(Side side, const std::string& path, std::uint64_t offset, std::size_t size, const Hash& hash);
  bool copy_if_equal(Side side, const std::string& path, std::uint64_t offset, const Check& check);
  bool copy_from_bases(const Check& check);
  bool look_without_hash(const ChunkPlace& place);
  [[nodiscard]] std::optional<fs::File> find_partial(const std::string& path) const;
  [[nodiscard]] bool has_open(EntryIndex entry) const;

  const Job& job_;
  Inventory& inventory_;
  const BaseChooser& chooser_;
  std::optional<fs::Confined> tree_;
  std::deque<OpenFile> readable_;
  std::optional<fs::File> written_;
  EntryIndex written_entry_ = 0;
  Bytes buffer_;
  /// Neighbouring chunks mostly have a base chunk in common, so the last one is kept.
  Bytes base_chunk_;
  std::optional<std::pair<ChunkIndex, Hash>> base_chunk_is_;
};

}  // namespace ptx::receiver
