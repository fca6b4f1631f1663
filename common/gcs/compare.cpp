#include "common/gcs/compare.hpp"

#include <algorithm>

#include "common/crypto/primitives.hpp"
#include "common/gcs/download.hpp"

namespace ptx::gcs {

bool has_same_bytes(Connection& connection, const Object& object, const ReadAt& read) {
  std::uint64_t offset = 0;
  const auto next = [&](std::uint64_t most) {
    connection.stop().check();
    connection.session().meter().note_progress();
    const ByteView bytes = read(offset);
    const std::size_t size = std::min<std::uint64_t>(bytes.size(), most);
    offset += size;
    return bytes.first(size);
  };
  if (!object.md5.empty()) {
    crypto::Md5 md5;
    while (offset < object.size) md5.update(next(object.size - offset));
    return crypto::to_base64(md5.finish()) == object.md5;
  }
  bool same = true;
  download_all(connection, object, [&](ByteView theirs) {
    while (same && !theirs.empty()) {
      const ByteView ours = next(theirs.size());
      same = text_of(theirs).starts_with(text_of(ours));
      theirs = theirs.subspan(ours.size());
    }
  });
  return same;
}

}  // namespace ptx::gcs
