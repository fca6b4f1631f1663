#include "common/store/location.hpp"

#include <algorithm>
#include <array>

#include "common/base/text.hpp"
#include "common/fs/path.hpp"
#include "common/platform/paths.hpp"
#include "common/store/drive_address.hpp"

namespace ptx::store {
namespace {

constexpr std::array<std::string_view, 5> kSchemes{"gs://", "s3://", "file://", "gdrive://", "hf://"};
constexpr std::size_t kMostObjectNameBytes = 1024;
constexpr std::size_t kMostBucketNameBytes = 222;
constexpr std::size_t kMostFileNameBytes = 255;
constexpr std::size_t kMostFilePathBytes = 1000;  // macOS allows 1,023.

std::string_view scheme_of(Kind kind) { return kind == Kind::web ? "" : kSchemes.at(static_cast<std::size_t>(kind)); }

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
  const std::string lower = ascii_lower(address);
  for (std::size_t kind = 0; kind < kSchemes.size(); ++kind) {
    if (lower.starts_with(kSchemes.at(kind))) return static_cast<Kind>(kind);
  }
  return parse_drive_link(address) ? std::optional(Kind::drive) : std::nullopt;
}

bool is_legal_name(Kind kind, std::string_view name) {
  if (name.empty()) return false;
  if (kind == Kind::folder) return name.size() <= kMostFilePathBytes && fits_a_disk(name);
  if (name.size() > kMostObjectNameBytes || !is_utf8(name)) return false;
  if (kind == Kind::gcs) {
    return name != "." && name != ".." && name.find_first_of("\r\n") == std::string_view::npos &&
           !name.starts_with(".well-known/acme-challenge/");
  }
  // XML cannot list a control character.
  const auto is_control = [](unsigned char letter) { return letter < ' '; };
  if (!fits_a_disk(name) || std::any_of(name.begin(), name.end(), is_control)) return false;
  // Hugging Face refuses these two.
  return kind != Kind::s3 || (name.find('\\') == std::string_view::npos && name.find("../") == std::string_view::npos);
}

Location Location::parse(std::string_view url) {
  const std::optional<Kind> kind = kind_of(url);
  if (!kind) throw Error(ErrorKind::usage, cat(quote(url), " names no store. Write ", kAddressForms));
  if (std::optional<Location> linked = parse_drive_link(url)) return *std::move(linked);
  if (kind == Kind::hub) throw Error(ErrorKind::usage, cat("hf:// can only be read. To write, use ", kAddressForms));
  std::string_view rest = url.substr(scheme_of(*kind).size());
  if (kind == Kind::folder) return parse_folder(url, rest);
  if (kind == Kind::drive) return parse_drive_path(rest);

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
  if (kind == Kind::drive && bucket == kMyDrive && is_plain_drive_path(other)) return cat(scheme_of(kind), other);
  return cat(scheme_of(kind), bucket, other.empty() ? "" : "/", other);
}

std::string Location::local_path(std::string_view inner) const {
  return name.empty() ? cat(bucket, '/', inner) : cat(fs::name_of(name), inner.substr(name.size()));
}

std::string Location::listing_command() const {
  if (kind == Kind::drive) return cat("ptx ls --files ", shell_word(url_of(fs::parent_of(name))));
  if (kind == Kind::folder) return "ls " + shell_word(platform::path_from_root(fs::parent_of(name)));
  if (kind == Kind::hub) return "ptx ls --files " + url();
  return cat(kind == Kind::gcs ? "gcloud storage ls " : "aws s3 ls ", url_of(""));
}

}  // namespace ptx::store
