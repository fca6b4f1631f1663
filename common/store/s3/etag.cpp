#include "common/store/s3/etag.hpp"

#include <algorithm>

#include "common/base/text.hpp"
#include "common/crypto/primitives.hpp"
#include "common/store/compare.hpp"
#include "common/store/number.hpp"

namespace ptx::store::s3 {
namespace {

constexpr std::uint64_t kSmallestPart = 5 * kMiB;
constexpr std::uint64_t kMostParts = 10'000;
constexpr std::size_t kMd5Digits = 32;

std::uint64_t divide_up(std::uint64_t size, std::uint64_t by) { return size / by + (size % by != 0 ? 1 : 0); }

std::uint64_t whole_mib_for(std::uint64_t size, std::uint64_t parts) {
  return divide_up(divide_up(size, parts), kMiB) * kMiB;
}

}  // namespace

std::uint64_t part_size_for(std::uint64_t object_size) {
  return std::max(kSmallestPart, whole_mib_for(object_size, kMostParts));
}

bool etag_fits(const Object& object, const ReadAt& read) {
  const std::string etag = ascii_lower(object.version);
  if (etag.size() < kMd5Digits || !from_hex(etag.substr(0, kMd5Digits))) return false;
  if (etag.size() == kMd5Digits) return to_hex(md5_of(read, 0, object.size)) == etag;
  const std::uint64_t parts = parse_number(etag.substr(kMd5Digits + 1)).value_or(0);
  if (parts == 0 || object.size == 0) return false;

  std::vector<std::uint64_t> tried;
  // ptx's and rclone's; those of the AWS tools and of MinIO's; and the least that gives so many.
  for (const std::uint64_t size :
       {part_size_for(object.size), 8 * kMiB, 16 * kMiB, whole_mib_for(object.size, parts)}) {
    if (size == 0 || divide_up(object.size, size) != parts ||
        std::find(tried.begin(), tried.end(), size) != tried.end())
      continue;
    tried.push_back(size);
    crypto::Md5 all;
    for (std::uint64_t begin = 0; begin < object.size; begin += size)
      all.update(md5_of(read, begin, std::min(begin + size, object.size)));
    if (cat(to_hex(all.finish()), '-', parts) == etag) return true;
  }
  return false;
}

}  // namespace ptx::store::s3
