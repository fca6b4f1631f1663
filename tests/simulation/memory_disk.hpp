#pragma once

#include <map>
#include <set>

#include "common/fs/path.hpp"
#include "sender/source/evidence.hpp"

namespace ptx::test {

/// Stands for a file's bytes.
struct Content {
  unsigned save = 0;  ///< Which save wrote it.
  bool is_finished = true;
  bool has_format = true;  ///< Whether its bytes show how far it is written.

  auto operator<=>(const Content&) const = default;
};

/// A source in memory, beneath the root `run`. Time passes only when a test moves `now`.
class MemoryDisk : public sender::SourceDisk {
 public:
  struct File {
    Content content;
    std::int64_t mtime_ns = 0;
    std::uint64_t version = 0;  ///< Of this write.
    std::uint64_t inode = 0;
  };

  /// In place, unless it is `renamed` over what is there.
  void write(const std::string& path, Content content, bool renamed = false) {
    File& file = files[path];
    const std::uint64_t version = contents_.size();
    contents_.push_back(content);
    now += 1ms;
    file = {content, now.count(), version, renamed || file.inode == 0 ? version : file.inode};
    last_write_[file.inode] = version;
  }

  void remove(std::string_view path) {
    std::erase_if(files, [&](const auto& named) { return named.first == path || fs::is_beneath(named.first, path); });
  }

  /// With `redates_markers`, each seems to have been written just now.
  [[nodiscard]] sender::Scan scan(bool redates_markers = false) const {
    sender::Scan found;
    std::string_view folder;
    found.add({.path = "run", .kind = EntryKind::folder});
    for (const auto& [path, file] : files) {
      if (std::exchange(folder, fs::parent_of(path)) != fs::parent_of(path) && folder != "run") {
        found.add({.path = std::string(folder), .kind = EntryKind::folder, .mtime_ns = file.mtime_ns});
      }
      // Two fields that a tracker ignores carry what a reader would find.
      const fs::Status status{.size = file.content.is_finished ? 2 * kMiB : kMiB,
                              .allocated = file.version,
                              .mtime_ns = file.mtime_ns,
                              .inode = file.inode,
                              .kind = fs::Kind::file};
      found.add(sender::file_entry(path, status), std::make_shared<sender::SourceFile>(path, status));
      Entry& entry = found.entries.back();
      if (checkpoint::is_pointer(fs::name_of(path))) entry.extras.set(&Extras::target, pointed_at);
      if (redates_markers && fs::name_of(path) == checkpoint::kTrainerState) entry.mtime_ns = now.count();
    }
    checkpoint::find_saves(found.entries, {.is_being_written = true});
    return found;
  }

  [[nodiscard]] Content content_of(const sender::SourceFile& file) const { return contents_[file.listed().allocated]; }
  /// Whether the listed version can be read by its path, or through a descriptor that was opened in time.
  [[nodiscard]] bool can_read(const sender::SourceFile& file, bool is_open) const {
    if (is_open) return last_write_.at(file.listed().inode) == file.listed().allocated;
    const auto found = files.find(file.disk_path());
    return found != files.end() && found->second.version == file.listed().allocated;
  }

  checkpoint::Wholeness wholeness_of(const sender::Member& member) override { return judge(content_of(*member.file)); }
  checkpoint::Wholeness wholeness_of_json(std::string_view path) override {
    return judge(files.find(path)->second.content);
  }

  static checkpoint::Wholeness judge(Content content) {
    if (!content.has_format) return checkpoint::Wholeness::unknown;
    return content.is_finished ? checkpoint::Wholeness::whole : checkpoint::Wholeness::cut;
  }

  std::map<std::string, File, std::less<>> files;
  std::chrono::nanoseconds now = 24h;
  std::string pointed_at;  ///< What any pointer file holds.

 private:
  std::vector<Content> contents_{{}};
  std::map<std::uint64_t, std::uint64_t> last_write_;  ///< By inode.
};

}  // namespace ptx::test
