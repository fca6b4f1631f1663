#include "sender/store/sealed_body.hpp"

namespace ptx::sender {
namespace {

codec::Encoded encode(codec::Encoder& encoder, Compression compression, ByteView chunk) {
  return compression == Compression::never ? codec::Encoded{codec::Coding::raw, chunk} : encoder.encode(chunk);
}

}  // namespace

store::ChunkTable SealedBody::measure(FileBody& file, Compression compression, Hash& coded) {
  codec::Encoder encoder;
  Bytes codings;
  store::ChunkTable table;
  std::uint64_t size = 0;
  file.check([&](ByteView chunk) {
    const codec::Encoded encoded = encode(encoder, compression, chunk);
    codings.push_back(static_cast<std::uint8_t>(encoded.coding));
    append(codings, hash_of(encoded.bytes));
    table.frame_ends.push_back(size += encoded.bytes.size() + store::Frames::kOverhead);
  });
  coded = hash_of(codings);
  table.hashes = file.hashes();
  return table;
}

SealedBody::SealedBody(FileBody& file, Compression compression, const store::ChunkTable& table, store::Frames frames)
    : Body(table.frame_ends.empty() ? 0 : table.frame_ends.back()),
      file_(file),
      compression_(compression),
      frame_ends_(table.frame_ends),
      frames_(std::move(frames)) {}

store::Body::Block SealedBody::load(std::uint64_t offset) {
  const auto end = std::upper_bound(frame_ends_.begin(), frame_ends_.end(), offset);
  const auto index = static_cast<std::uint32_t>(end - frame_ends_.begin());
  const std::uint64_t start = index == 0 ? 0 : *(end - 1);
  const ByteView frame =
      frames_.seal(index, encode(encoder_, compression_, file_.read(std::uint64_t{index} * file_.chunk_size())));
  if (start + frame.size() != *end)
    throw Error(ErrorKind::storage, "a chunk was coded in two ways. Check this machine's memory, then run this again");
  if (start == checksummed()) file_.note_progress();
  return {start, frame};
}

std::uint64_t SealedBody::in_file(std::uint64_t offset) const {
  if (offset >= size()) return file_.size();
  return static_cast<std::uint64_t>(static_cast<double>(offset) / static_cast<double>(size()) *
                                    static_cast<double>(file_.size()));
}

void SealedBody::continue_at(std::uint64_t done) {
  checksum_up_to(position_ = done);
  file_.continue_at(in_file(done));
}

}  // namespace ptx::sender
