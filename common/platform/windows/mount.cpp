#include "common/fs/mount.hpp"

#include <array>

#include "common/platform/windows/handles.hpp"

namespace ptx::fs {
namespace {

/// Such as NTFS or FAT32. Empty if the disk does not say.
std::wstring format_of(const File& file) {
  std::array<wchar_t, MAX_PATH + 1> name{};
  ::GetVolumeInformationByHandleW(handle_of(file), nullptr, 0, nullptr, nullptr, nullptr, name.data(), MAX_PATH);
  return name.data();
}

}  // namespace

bool may_be_remote(const std::string& path) {
  const Opened opened = open_path(path, 0);
  if (!opened.file) return !opened.is_absent();
  // A virtual disk, such as Google Drive's, names a format of its own or FAT.
  const std::wstring format = format_of(*opened.file);
  return final_path(*opened.file).starts_with("//") || (format != L"NTFS" && format != L"ReFS");
}

/// Windows' cloud disks keep a local copy, which takes writes in any order.
bool may_be_object_store(const Directory& /*folder*/) { return false; }

std::optional<std::string> name_in_object_store(const std::string& /*path*/) { return std::nullopt; }

/// A disk that is not there has no letter.
bool is_bare_mount_point(const std::string& /*path*/) { return false; }

DiskLimits limits_of(const Directory& folder) {
  return {.has_windows_names = true,
          .most_file_bytes = format_of(folder.handle()).starts_with(L"FAT") ? kMostFatFileBytes : UINT64_MAX};
}

}  // namespace ptx::fs
