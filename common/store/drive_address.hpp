// The ways to name a place in Google Drive. No I/O.
#pragma once

#include "common/store/location.hpp"

namespace ptx::store {

/// Starts the bucket of a place that is given by an item's ID.
inline constexpr std::string_view kDriveIdMark = "id:";
inline constexpr std::string_view kDriveIdLetters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_";

/// Takes what follows gdrive://. It may start with My Drive's own name, or with the path of Colab's mount.
Location parse_drive_path(std::string_view path);
/// Whether parse_drive_path() takes all of it for a path from My Drive.
bool is_plain_drive_path(std::string_view path);
/// Nothing unless it is a link to a file or folder in Drive, or to My Drive.
std::optional<Location> parse_drive_link(std::string_view url);
/// Where a path of this machine lies in My Drive, if it has the look of a mounted one.
std::optional<Location> behind_drive_mount(std::string_view path);

}  // namespace ptx::store
