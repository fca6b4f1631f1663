// The addresses of stores, and the names that each kind can hold. No I/O.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace ptx::store {

enum class Kind : std::uint8_t { gcs, s3, folder, drive, hub, web };

inline constexpr std::string_view kAddressForms = "gs://BUCKET/NAME, s3://BUCKET/NAME, gdrive://PATH or file:///FOLDER";
/// The bucket of a place in Google Drive that is given by its path.
inline constexpr std::string_view kMyDrive = "MyDrive";

/// The kind of store that an address starts with the scheme of, or is a link to.
std::optional<Kind> kind_of(std::string_view address);
/// Whether such a store allows an object of this name.
bool is_legal_name(Kind kind, std::string_view name);

struct Location {
  Kind kind = Kind::gcs;
  /// Empty for a folder, whose names are paths from the root of the disk. In Drive it is kMyDrive, or else "id:ID" or
  /// "id:ID:RESOURCE_KEY", which holds that item alone.
  std::string bucket;
  std::string name;  ///< Taken literally, apart from slashes at its end. Empty for the whole bucket.

  /// Of a store that can be written. Throws ErrorKind::usage.
  static Location parse(std::string_view url);
  [[nodiscard]] std::string url() const { return url_of(name); }
  /// Of another name in the same store.
  [[nodiscard]] std::string url_of(std::string_view other) const;
  /// What a name at or beneath this location arrives as.
  [[nodiscard]] std::string local_path(std::string_view inner) const;
  /// A command that shows what is there.
  [[nodiscard]] std::string listing_command() const;
};

}  // namespace ptx::store
