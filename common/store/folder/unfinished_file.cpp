#include "common/store/folder/unfinished_file.hpp"

#include <algorithm>
#include <cerrno>
#include <tuple>

#include "common/base/text.hpp"
#include "common/crypto/primitives.hpp"
#include "common/fs/mount.hpp"
#include "common/fs/path.hpp"
#include "common/model/hash.hpp"

namespace ptx::store::folder {
namespace {

constexpr std::string_view kEnding = ".unfinished";
constexpr std::uint64_t kWritebackBytes = 8 * kMiB;

std::string short_hash(std::string_view text) { return to_hex(ByteView(hash_of(bytes_of(text))).first(8)); }

/// How the names of an object's unfinished files start: with its folder, and then itself.
std::string start_for(std::string_view object_name) {
  const std::string folder = short_hash(fs::parent_of(object_name)) + '-';
  return object_name.ends_with('/') ? folder : cat(folder, short_hash(object_name), '-');
}

}  // namespace

UnfinishedFile::UnfinishedFile(const fs::Directory& own_folder, std::string_view object_name, std::uint64_t size)
    : own_folder_(own_folder) {
  const std::string start = start_for(object_name);
  // A mount with no disk behind it takes a file in one go, and its locks do not reach other machines.
  const bool may_resume = !fs::may_be_object_store(own_folder);
  for (const std::string& name : is_resumed(size) ? own_folder.names() : std::vector<std::string>()) {
    if (!name.starts_with(start)) continue;
    if (may_resume && !file_) {
      fs::File file = own_folder.open_file(name, fs::Access::write);
      const fs::Lock lock = file.try_lock();
      if (lock == fs::Lock::taken) {
        file_ = std::move(file);
        name_ = name;
      }
      if (lock != fs::Lock::unsupported) continue;
    }
    own_folder.remove(name);
  }
  if (file_) return;
  name_ = cat(start, to_hex(crypto::random<std::array<std::uint8_t, 8>>()), kEnding);
  file_ = own_folder.open_file(name_, fs::Access::write_or_create);
  if (file_->try_lock() == fs::Lock::busy) throw fs::SystemError(EAGAIN, "lock", file_->name());
}

std::uint64_t UnfinishedFile::keep_what_matches(Body& body, const Stop& stop) {
  const std::uint64_t held = file_->status().size;
  std::uint64_t same = 0;
  for (Bytes theirs; same < std::min(held, body.size());) {
    stop.check();
    const ByteView ours = body.read(same);
    theirs.resize(ours.size());
    if (file_->read_at(same, theirs) != ours.size() || text_of(theirs) != text_of(ours)) break;
    body.continue_at(same += ours.size());
  }
  if (held > same) file_->truncate(same);
  return same;
}

void UnfinishedFile::fill(Body& body, const Attributes& attributes, Session& session, const Stop& stop) {
  std::uint64_t offset = keep_what_matches(body, stop);
  body.continue_at(offset);
  for (std::uint64_t flushed = offset; offset < body.size();) {
    ByteView bytes = body.read(offset);
    bytes = bytes.first(std::min(bytes.size(), session.limiter().slice()));
    session.limiter().admit(bytes.size(), stop);
    stop.check();
    file_->write_at(offset, bytes);
    body.count_sent(bytes.size());
    offset += bytes.size();
    if (offset - flushed < kWritebackBytes) continue;
    file_->start_writeback(flushed, offset - flushed);
    flushed = offset;
  }
  // The index has both, for a disk that keeps neither.
  std::ignore = file_->set_mode(attributes.mode.value_or(0644) | 0600U);
  if (attributes.mtime_ns) std::ignore = file_->set_mtime(*attributes.mtime_ns);
  file_->sync();
  file_->close();
  own_folder_.flush_disk();
}

bool UnfinishedFile::rename(const fs::Directory& to, std::string_view name, fs::IfPresent if_present) {
  if (!own_folder_.rename(name_, to, name, if_present)) return false;
  to.handle().sync();
  to.flush_disk();
  return true;
}

bool is_unfinished_name(std::string_view name) { return name.ends_with(kEnding); }

void discard_unfinished_files(const fs::Directory& own_folder, std::string_view object_name) {
  for (const std::string& name : own_folder.names()) {
    if (name.starts_with(start_for(object_name)) && is_unfinished_name(name)) own_folder.remove(name);
  }
}

void sweep_unfinished_files(const fs::Directory& own_folder) {
  const std::int64_t expired = file_time_now() - std::chrono::nanoseconds(std::chrono::days(7)).count();
  for (const std::string& name : own_folder.names()) {
    const std::optional<fs::Status> status = is_unfinished_name(name) ? own_folder.status(name) : std::nullopt;
    if (status && status->ctime_ns < expired) own_folder.remove(name);
  }
}

}  // namespace ptx::store::folder
