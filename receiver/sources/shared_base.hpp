#pragma once

#include <functional>
#include <mutex>
#include <optional>

#include "common/base/session.hpp"
#include "common/fs/file_search.hpp"
#include "common/wire/extents.hpp"
#include "common/wire/frame.hpp"

namespace ptx::receiver {

/// This end's copy of the sender's --base. A file whose samples all match is trusted without being read, so a good base
/// costs no time up front. One that shows a difference, then or later, is compared in full, and its other chunks go on
/// serving. Thread-safe.
class SharedBase {
 public:
  /// Makes one request for hashes of the base, and passes each frame on. May throw ErrorKind::link.
  using AskHashes = std::function<void(const Ranges&, const std::function<void(const wire::Frame&)>&)>;

  /// One lane's way to the chunks.
  class Reader {
   public:
    /// All of the chunk, if it is here with that hash. The bytes last until the next call.
    ByteView read(const SharedBase& base, const wire::BaseChunk& chunk);

   private:
    friend class SharedBase;
    ByteView read(const std::string& path, const Listing& listing, ChunkIndex chunk, const Hash& hash);

    std::optional<fs::File> file_;
    Bytes buffer_;
    std::optional<Hash> buffered_;
  };

  /// Finds the files of the sender's encoded BaseFiles among `local`, and tells the user of any that it does not.
  /// Throws Malformed.
  SharedBase(ByteView encoded, std::span<const fs::FoundFile> local, Session& session);

  [[nodiscard]] const wire::ListingId& id() const { return id_; }
  /// The indices of the local files that were found to be the sender's, wholly or in part.
  [[nodiscard]] const std::vector<std::size_t>& copies() const { return copies_; }
  /// The chunks that a request must rule out. It first compares the files that are in doubt.
  Ranges lacking(const AskHashes& ask);
  /// Call if a chunk could not be read. It is ruled out from then on.
  void report_lacking(ChunkIndex chunk);

 private:
  enum class State : std::uint8_t { lacking, trusted, verified };

  void find_copy(EntryIndex entry, std::span<const fs::FoundFile> local);
  void tell_of_missing_files();
  void compare_in_full(EntryIndex entry, const AskHashes& ask);
  [[nodiscard]] Ranges chunks_in_state(Range chunks, State state) const;

  const wire::ListingId id_;
  const wire::BaseFiles files_;
  const Listing& listing_ = files_.listing;
  Session& session_;
  std::vector<std::string> paths_;  ///< Of each entry's copy, or empty. Constant after the constructor.
  std::vector<std::size_t> copies_;
  std::mutex mutex_;
  std::vector<State> states_;
  std::vector<EntryIndex> in_doubt_;
};

}  // namespace ptx::receiver
