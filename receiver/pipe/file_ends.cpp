#include "receiver/pipe/file_ends.hpp"

#include <algorithm>

namespace ptx::receiver {

void FileEnds::append(Bytes piece) {
  size_ += piece.size();
  pieces_.emplace(size_, std::move(piece));
  if (size_ > kHeadBytes + kTailBytes)
    pieces_.erase(pieces_.upper_bound(kHeadBytes), pieces_.upper_bound(size_ - kTailBytes));
}

checkpoint::Wholeness FileEnds::wholeness(std::string_view name) const {
  struct NotKept : std::exception {};
  const auto read = [this](std::uint64_t offset, MutableByteView into) {
    for (auto piece = pieces_.upper_bound(offset); !into.empty(); ++piece) {
      if (piece == pieces_.end() || piece->first - offset > piece->second.size()) throw NotKept();
      const ByteView rest = ByteView(piece->second).last(piece->first - offset);
      const std::size_t size = std::min(rest.size(), into.size());
      std::copy_n(rest.begin(), size, into.begin());
      into = into.subspan(size);
      offset += size;
    }
  };
  try {
    return checkpoint::wholeness_of(name, {size_, read});
  } catch (const NotKept&) {
    return checkpoint::Wholeness::unknown;
  }
}

}  // namespace ptx::receiver
