// What is the same on every system. The rest is in common/platform/.
#include "common/fs/file.hpp"

#include <cerrno>
#include <utility>

#include "common/base/text.hpp"
#include "common/fs/path.hpp"

namespace ptx::fs {

SystemError::SystemError(int code, std::string_view action, std::string_view path)
    : Error(ErrorKind::storage, cat("cannot ", action, ' ', quote(path), ": ", describe_error(code))), code_(code) {}

bool SystemError::is_disk_trouble() const { return is_disk_full() || code_ == EROFS || may_pass(); }

bool Status::unchanged_since(const Status& earlier) const {
  // ctime catches a writer that puts mtime back, but it also moves when a name is added or removed.
  const bool same_ctime = ctime_ns == earlier.ctime_ns || links != earlier.links;
  return kind == earlier.kind && size == earlier.size && mtime_ns == earlier.mtime_ns && same_ctime;
}

File::File(File&& other) noexcept : descriptor_(std::exchange(other.descriptor_, -1)), name_(std::move(other.name_)) {}

File& File::operator=(File&& other) noexcept {
  std::swap(descriptor_, other.descriptor_);
  std::swap(name_, other.name_);
  return *this;
}

std::string File::read_all(std::size_t most) const {
  const std::uint64_t size = status().size;
  if (size > most) throw SystemError(EFBIG, "read", name_);
  std::string text(size, '\0');
  text.resize(read_at(0, {reinterpret_cast<std::uint8_t*>(text.data()), text.size()}));
  return text;
}

std::string resolve_existing_part(const std::string& path) {
  for (std::string_view start = path; !start.empty(); start = parent_of(start)) {
    const std::optional<std::string> resolved = resolve(std::string(start));
    if (resolved) return start == path ? *resolved : join(*resolved, path.substr(start.size() + 1));
  }
  return path;
}

}  // namespace ptx::fs
