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
  if (!status_of(*file).unchanged_since(listed_)) return checkpoint::Wholeness::unknown;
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
    if (open_ || kept_) return open_ ? open_ : kept_;
  }
  return std::make_shared<const fs::File>(fs::File::open_to_read(disk_path_));
}

void SourceFile::leave_open() {
  std::shared_ptr<const fs::File> file = open();
  const std::lock_guard lock(mutex_);
  open_ = std::move(file);
}

void SourceFile::pin(fs::File copy) {
  const std::lock_guard lock(mutex_);
  open_ = std::make_shared<const fs::File>(std::move(copy));
}

void SourceFile::release() {
  const std::lock_guard lock(mutex_);
  open_.reset();
}

void SourceFile::keep(const std::string& folder, const Stop& stop) {
  const std::shared_ptr<const fs::File> original = open();
  const auto copy = folder.empty() ? nullptr : std::make_shared<const fs::File>(fs::File::create_unnamed(folder));
  if (copy && !copy->reflink(*original)) {
    Bytes buffer(std::min<std::uint64_t>(kMiB, listed_.size));
    for (std::uint64_t offset = 0; offset < listed_.size; offset += buffer.size()) {
      stop.check();
      copy->write_at(offset, ByteView(buffer).first(original->read_at(offset, buffer)));
    }
  }
  // Its reader will find that it has changed.
  if (!original->status().unchanged_since(listed_)) return;
  const std::lock_guard lock(mutex_);
  kept_ = copy ? copy : original;
  copy_ = copy;
}

void SourceFile::let_go() {
  const std::lock_guard lock(mutex_);
  kept_.reset();
}

bool SourceFile::is_kept() const {
  const std::lock_guard lock(mutex_);
  return kept_ != nullptr;
}

fs::Status SourceFile::status_of(const fs::File& opened) const {
  {
    const std::lock_guard lock(mutex_);
    if (copy_.lock().get() == &opened) return listed_;
  }
  return opened.status();
}

}  // namespace ptx::sender
