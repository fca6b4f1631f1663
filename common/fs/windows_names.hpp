// Names for the disks of Windows, and for FAT, exFAT and NTFS on any system. No I/O.
#pragma once

#include <string>
#include <string_view>

namespace ptx::fs {

/// The name itself if such a disk can hold it. Otherwise a substitute that looks like it, such as one with full-width
/// colons, and that is its own substitute. Users' copies are found again by it, so the result must never change.
/// It is never a path, a hidden stream, a device or a short alias of another name. "." and ".." stay as they are.
std::string windows_name(std::string_view name);
/// The same for each component.
std::string windows_path(std::string_view path);
/// Whether any component differs from its substitute.
bool has_substitute(std::string_view path);
/// Whether a component is over the 255 UTF-16 units that such a disk allows.
bool is_too_long_for_windows(std::string_view path);

}  // namespace ptx::fs
