#include "common/store/location.hpp"

#include <algorithm>
#include <array>

#include "common/base/text.hpp"
#include "common/fs/path.hpp"
#include "common/platform/paths.hpp"

namespace ptx::store {
namespace {

constexpr std::array<std::string_view, 3> kSchemes{"gs://", "s3://", "file://"};
constexpr std::size_t kMostObjectNameBytes = 1024;
constexpr std::size_t kMostBucketNameBytes = 222;
constexpr std::size_t kMostFileNameBytes = 255;
constexpr std::size_t kMostFilePathBytes = 1000;  // macOS allows 1,023.

std::string_view scheme_of(Kind kind) { return kSchemes.at(static_cast<std::size_t>(kind)); }

/// Some S3 servers keep objects as files, so they have the limits of a disk too.
bool fits_a_disk(std::string_view name) {
  if (name.ends_with('/') || name.find('\0') != std::string_view::npos) return false;
  while (!name.empty()) {
    const std::string_view part = fs::take_component(name);
    if (part.empty() || part == "." || part == ".." || part.size() > kMostFileNameBytes) return false;
  }
  return true;
}

Location parse_folder(std::string_view url, std::string_view rest) {
  const std::string typed = platform::path_from_user(rest);
  std::string_view path = typed;
  if (path.starts_with("localhost/"))
    fs::take_component(path);
  else if (!platform::is_absolute(path))
    path = {};
  const std::string name = fs::normalised(path);
  if (name.empty()) {
    throw Error(ErrorKind::usage, cat(quote(url),
                                      " names no folder. Write file:// and then a full path, which makes three "
                                      "slashes, as in file:///mnt/backup or \"file://$PWD/backup\""));
  }
  return {Kind::folder, "", name};
}

}  // namespace

std::optional<Kind> kind_of(std::string_view address) {
  const std::string start = ascii_lower(address.substr(0, kSchemes.back().size()));
  for (const Kind kind : {Kind::gcs, Kind::s3, Kind::folder}) {
    if (start.starts_with(scheme_of(kind))) return kind;
  }
  return std::nullopt;
}

bool is_legal_name(Kind kind, std::string_view name) {
  if (name.empty()) return false;
  if (kind == Kind::folder) return name.size() <= kMostFilePathBytes && fits_a_disk(name);
  if (name.size() > kMostObjectNameBytes || !is_utf8(name)) return false;
  if (kind == Kind::gcs) {
    return name != "." && name != ".." && name.find_first_of("\r\n") == std::string_view::npos &&
           !name.starts_with(".well-known/acme-challenge/");
  }
  // XML cannot list a control character. Hugging Face refuses the other two.
  const auto is_refused = [](unsigned char letter) { return letter < ' ' || letter == '\\'; };
  return fits_a_disk(name) && std::none_of(name.begin(), name.end(), is_refused) &&
         name.find("../") == std::string_view::npos;
}

Location Location::parse(std::string_view url) {
  const std::optional<Kind> kind = kind_of(url);
  if (!kind) throw Error(ErrorKind::usage, cat(quote(url), " names no store. Write ", kAddressForms));
  std::string_view rest = url.substr(scheme_of(*kind).size());
  if (kind == Kind::folder) return parse_folder(url, rest);

  const std::string letters =
      cat("abcdefghijklmnopqrstuvwxyz0123456789", kind == Kind::s3 ? "ABCDEFGHIJKLMNOPQRSTUVWXYZ" : "");
  const std::string_view bucket = fs::take_component(rest);
  if (bucket.empty() || bucket.size() > kMostBucketNameBytes || bucket.find_first_of(letters) != 0 ||
      bucket.find_first_not_of(letters + "-_.") != std::string_view::npos) {
    // What stands before an @ may be a key.
    const bool has_login = url.find('@') != std::string_view::npos;
    throw Error(ErrorKind::usage,
                cat(has_login ? "that address" : quote(url), " names no bucket. Write ", scheme_of(*kind),
                    "BUCKET/NAME, where BUCKET has only lower-case letters, digits, '-', '_' and '.'"));
  }
  while (rest.ends_with('/')) rest.remove_suffix(1);
  return {*kind, std::string(bucket), std::string(rest)};
}

std::string Location::url_of(std::string_view other) const {
  return cat(scheme_of(kind), bucket, other.empty() ? "" : "/", other);
}

std::string Location::local_path(std::string_view inner) const {
  return name.empty() ? cat(bucket, '/', inner) : cat(fs::name_of(name), inner.substr(name.size()));
}

std::string Location::listing_command() const {
  if (kind == Kind::folder) return "ls " + shell_word(platform::path_from_root(fs::parent_of(name)));
  return cat(kind == Kind::gcs ? "gcloud storage ls " : "aws s3 ls ", url_of(""));
}

}  // namespace ptx::store
