// The addresses of stores, and the names that each kind can hold. No I/O.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace ptx::store {

enum class Kind : std::uint8_t { gcs, s3, folder };

inline constexpr std::string_view kAddressForms = "gs://BUCKET/NAME, s3://BUCKET/NAME or file:///FOLDER";

/// The kind of store that an address starts with the scheme of.
std::optional<Kind> kind_of(std::string_view address);
/// Whether such a store allows an object of this name.
bool is_legal_name(Kind kind, std::string_view name);

struct Location {
  Kind kind = Kind::gcs;
  std::string bucket;  ///< Empty for a folder, whose names are paths from the root of the disk.
  std::string name;    ///< Taken literally, apart from slashes at its end. Empty for the whole bucket.

  /// Throws ErrorKind::usage.
  static Location parse(std::string_view url);
  [[nodiscard]] std::string url() const { return url_of(name); }
  /// Of another name in the same store.
  [[nodiscard]] std::string url_of(std::string_view other) const;
  /// What a name at or beneath this location arrives as.
  [[nodiscard]] std::string local_path(std::string_view inner) const;
  /// A command of the provider's own that shows what is there.
  [[nodiscard]] std::string listing_command() const;
};

}  // namespace ptx::store
