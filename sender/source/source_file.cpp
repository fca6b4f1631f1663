#include "sender/source/source_file.hpp"

#include <algorithm>
#include <array>

#include "common/base/text.hpp"
#include "common/fs/path.hpp"

namespace ptx::sender {

bool SourceFile::is_log() const {
  static constexpr auto kEndings =
      std::to_array<std::string_view>({".log", ".txt", ".out", ".err", ".csv", ".tsv", ".jsonl", ".ndjson", ".wandb"});
  const std::string name = ascii_lower(fs::name_of(disk_path_));
  return std::any_of(kEndings.begin(), kEndings.end(),
                     [&](std::string_view ending) { return name.ends_with(ending); }) ||
         name == "log" || name == "stdout" || name == "stderr" || name.find(".tfevents.") != std::string::npos;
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

void SourceFile::release() {
  const std::lock_guard lock(mutex_);
  held_.reset();
}

}  // namespace ptx::sender
