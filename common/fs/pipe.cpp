// What is the same on every system. The rest is in common/platform/.
#include "common/fs/pipe.hpp"

#include <charconv>

#include "common/fs/path.hpp"

namespace ptx::fs {

std::optional<int> descriptor_named_by(std::string_view path) {
  if (path == "/dev/stdin") return 0;
  if (path == "/dev/stdout") return 1;
  if (parent_of(path) != "/dev/fd" && parent_of(path) != "/proc/self/fd") return std::nullopt;
  const std::string_view number = name_of(path);
  int descriptor = 0;
  const auto [end, error] = std::from_chars(number.data(), number.data() + number.size(), descriptor);
  return error == std::errc() && end == number.data() + number.size() ? std::optional(descriptor) : std::nullopt;
}

}  // namespace ptx::fs
