#include "receiver/extract/joined_file.hpp"

#include <algorithm>

#include "common/base/binary.hpp"

namespace ptx::receiver {

void refuse_changed_archive() { throw Malformed("it changed while it was being unpacked"); }

JoinedFile::JoinedFile(const fs::Directory& root, std::vector<std::string> paths)
    : tree_(root), paths_(std::move(paths)) {
  for (const std::string& path : paths_) {
    const std::optional<fs::Status> status = tree_.status(path);
    if (!status || status->kind != fs::Kind::file) throw Malformed("it is no longer a file");
    statuses_.push_back(*status);
    ends_.push_back((ends_.empty() ? 0 : ends_.back()) + status->size);
  }
}

std::size_t JoinedFile::read_at(std::uint64_t offset, MutableByteView into) {
  std::size_t done = 0;
  while (done < into.size() && offset < size()) {
    const auto index = static_cast<std::size_t>(std::upper_bound(ends_.begin(), ends_.end(), offset) - ends_.begin());
    if (!open_ || open_index_ != index) open_ = tree_.find_file(paths_[index]);
    open_index_ = index;
    const std::uint64_t left = ends_[index] - offset;
    const MutableByteView piece = into.subspan(done, std::min<std::uint64_t>(into.size() - done, left));
    if (!open_ || open_->read_at(statuses_[index].size - left, piece) != piece.size()) refuse_changed_archive();
    done += piece.size();
    offset += piece.size();
  }
  return done;
}

void JoinedFile::require_unchanged() {
  for (std::size_t i = 0; i < paths_.size(); ++i) {
    const std::optional<fs::Status> now = tree_.status(paths_[i]);
    if (!now || !now->unchanged_since(statuses_[i])) refuse_changed_archive();
  }
}

}  // namespace ptx::receiver
