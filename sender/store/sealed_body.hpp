#pragma once

#include "common/store/record.hpp"
#include "common/store/seal.hpp"
#include "sender/store/file_body.hpp"

namespace ptx::sender {

/// A file as a sealed object. An upload has to know its size first, and there may be no room for a copy, so each chunk
/// is coded twice: once to measure it, and once as it goes.
class SealedBody final : public store::Body {
 public:
  /// The first pass. It sets `coded` to a hash of the coded chunks.
  static store::ChunkTable measure(FileBody& file, Compression compression, Hash& coded);

  /// `table` is what measure() gave. It and `file` must outlive this.
  SealedBody(FileBody& file, Compression compression, const store::ChunkTable& table, store::Frames frames);

  void continue_at(std::uint64_t done) override;
  void count_sent(std::size_t size) override { file_.count_sent_as(size, in_file(position_ += size)); }
  void count_damaged(std::uint64_t size) override { file_.count_damaged(size); }

 private:
  Block load(std::uint64_t offset) override;
  /// About how much of the file so much of the object stands for.
  [[nodiscard]] std::uint64_t in_file(std::uint64_t offset) const;

  FileBody& file_;
  Compression compression_;
  const std::vector<std::uint64_t>& frame_ends_;
  store::Frames frames_;
  codec::Encoder encoder_;
  std::uint64_t position_ = 0;
};

}  // namespace ptx::sender
