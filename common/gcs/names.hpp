// Where things lie in a bucket. No I/O. docs/buckets.md describes the layout.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace ptx::gcs {

/// The parts of gs://BUCKET/NAME.
struct Location {
  std::string bucket;
  std::string name;  ///< Taken literally, apart from slashes at its end. Empty for the whole bucket.

  /// Throws ErrorKind::usage.
  static Location parse(std::string_view url);
  [[nodiscard]] std::string url() const;
};

/// Whether Cloud Storage allows an object of this name.
bool is_legal_name(std::string_view name);

/// The manifest of the file or folder `root` that was sent to `prefix`.
std::string manifest_name(std::string_view prefix, std::string_view root);
/// The object for the file at `path` below `prefix`: that very name, unless a bucket cannot hold it.
std::string object_name(std::string_view prefix, std::string_view path);

/// The prefix that a manifest of this name belongs to, or nothing if it is not a manifest's name.
std::optional<std::string_view> prefix_of_manifest(std::string_view name);
/// Whether object_name() made this name up.
bool is_substitute_name(std::string_view name);

/// For a message: the first few names, quoted, and how many more there are.
std::string quote_some(std::span<const std::string> names);

}  // namespace ptx::gcs
