#include "common/gcs/names.hpp"

#include <algorithm>

#include "common/base/text.hpp"
#include "common/fs/path.hpp"
#include "common/model/hash.hpp"

namespace ptx::gcs {
namespace {

constexpr std::string_view kScheme = "gs://";
constexpr std::string_view kOwnFolder = ".ptx";
constexpr std::string_view kManifestEnding = ".manifest";
constexpr std::string_view kSubstituteEnding = ".data";
constexpr std::size_t kMostObjectNameBytes = 1024;
constexpr std::size_t kMostBucketNameBytes = 222;

std::string own_name(std::string_view prefix, std::string_view stem, std::string_view ending) {
  return fs::join(prefix, cat(kOwnFolder, '/', stem, ending));
}

std::string hashed(std::string_view text) { return to_hex(hash_of(bytes_of(text))); }

bool is_in_own_folder(std::string_view name) { return fs::name_of(fs::parent_of(name)) == kOwnFolder; }

}  // namespace

Location Location::parse(std::string_view url) {
  constexpr std::string_view kAlphanumeric = "abcdefghijklmnopqrstuvwxyz0123456789";
  std::string_view rest = url.starts_with(kScheme) ? url.substr(kScheme.size()) : "";
  const std::string_view bucket = fs::take_component(rest);
  if (bucket.empty() || bucket.size() > kMostBucketNameBytes || bucket.find_first_of(kAlphanumeric) != 0 ||
      bucket.find_first_not_of(cat(kAlphanumeric, "-_.")) != std::string_view::npos) {
    throw Error(ErrorKind::usage, cat(quote(url),
                                      " names no bucket. Write gs://BUCKET/NAME, where BUCKET has only "
                                      "lower-case letters, digits, '-', '_' and '.'"));
  }
  while (rest.ends_with('/')) rest.remove_suffix(1);
  return {std::string(bucket), std::string(rest)};
}

std::string Location::url() const { return cat(kScheme, bucket, name.empty() ? "" : "/", name); }

bool is_legal_name(std::string_view name) {
  return !name.empty() && name.size() <= kMostObjectNameBytes && name != "." && name != ".." && is_utf8(name) &&
         name.find_first_of("\r\n") == std::string_view::npos && !name.starts_with(".well-known/acme-challenge/");
}

std::string manifest_name(std::string_view prefix, std::string_view root) {
  const std::string name = own_name(prefix, root, kManifestEnding);
  return is_legal_name(name) ? name : own_name(prefix, hashed(root), kManifestEnding);
}

std::string object_name(std::string_view prefix, std::string_view path) {
  const std::string name = fs::join(prefix, path);
  const bool plain = is_legal_name(name) && !is_in_own_folder(name);
  return plain ? name : own_name(prefix, hashed(path), kSubstituteEnding);
}

std::optional<std::string_view> prefix_of_manifest(std::string_view name) {
  if (!is_in_own_folder(name) || !name.ends_with(kManifestEnding)) return std::nullopt;
  return fs::parent_of(fs::parent_of(name));
}

bool is_substitute_name(std::string_view name) { return is_in_own_folder(name) && name.ends_with(kSubstituteEnding); }

std::string quote_some(std::span<const std::string> names) {
  constexpr std::size_t kShown = 8;
  std::string text;
  for (const std::string& name : names.first(std::min(names.size(), kShown))) {
    text += cat(text.empty() ? "" : ", ", quote(name));
  }
  return names.size() > kShown ? cat(text, " and ", names.size() - kShown, " more") : text;
}

}  // namespace ptx::gcs
