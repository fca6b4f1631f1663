#include "sender/source/source_file.hpp"

#include "common/checkpoint/file_contents.hpp"
#include "common/checkpoint/layout.hpp"
#include "common/fs/path.hpp"

namespace ptx::sender {

bool SourceFile::is_log() const { return checkpoint::is_log(fs::name_of(disk_path_)); }

checkpoint::Wholeness SourceFile::wholeness(std::string_view name) {
  {
    const std::lock_guard lock(mutex_);
    if (wholeness_) return *wholeness_;
  }
  if (!checkpoint::may_have_known_format(name)) return checkpoint::Wholeness::unknown;
  const std::shared_ptr<const fs::File> file = open();
  const checkpoint::Wholeness found = checkpoint::wholeness_of(name, checkpoint::contents_of(*file));
  if (!file->status().unchanged_since(listed_)) return checkpoint::Wholeness::unknown;
  const std::lock_guard lock(mutex_);
  return wholeness_.emplace(found);
}

std::optional<Hash> SourceFile::known_hash(std::uint32_t chunk) const {
  const std::lock_guard lock(mutex_);
  return chunk < hashes_.size() ? hashes_[chunk] : std::nullopt;
}

bool SourceFile::learn_hash(std::uint32_t chunk, const Hash& hash) {
  const std::lock_guard lock(mutex_);
  if (chunk >= hashes_.size()) hashes_.resize(chunk + 1);
  if (!hashes_[chunk]) hashes_[chunk] = hash;
  return hashes_[chunk] == hash;
}

std::optional<Trouble> SourceFile::trouble() const {
  const std::lock_guard lock(mutex_);
  return trouble_ ? std::optional(*trouble_) : std::nullopt;
}

void SourceFile::set_trouble(const Trouble& trouble) {
  const std::lock_guard lock(mutex_);
  if (!trouble_) trouble_ = std::make_unique<Trouble>(trouble);
}

std::shared_ptr<const fs::File> SourceFile::open() const {
  {
    const std::lock_guard lock(mutex_);
    if (held_) return held_;
  }
  return std::make_shared<const fs::File>(fs::File::open_to_read(disk_path_));
}

void SourceFile::hold() {
  std::shared_ptr<const fs::File> file = open();
  const std::lock_guard lock(mutex_);
  held_ = std::move(file);
}

void SourceFile::pin(fs::File copy) {
  const std::lock_guard lock(mutex_);
  held_ = std::make_shared<const fs::File>(std::move(copy));
}

void SourceFile::release() {
  const std::lock_guard lock(mutex_);
  held_.reset();
}

}  // namespace ptx::sender
