// What names say about whether a file is meant to be unpacked. No I/O.
#pragma once

#include <span>
#include <string>
#include <string_view>

namespace ptx::receiver {

enum class NameKind {
  archive,       ///< run.tar.xz
  says_nothing,  ///< run, run.gz, run.2025-01-31, run.dat
  other,         ///< model.pt, model.pth.tar, report.docx
};

NameKind kind_of_name(std::string_view name);

/// What an archive's name gains when its own contents need that name.
inline constexpr std::string_view kAsideEnding = ".archive";

/// Whether a zip or tar with these members is a model or a document, which is used as it is. Under an archive's name
/// only those count that their frameworks save under such names.
bool is_model_or_document(std::span<const std::string> member_paths, NameKind kind);

/// Turns the backslashes of a path in a Windows code page into slashes. In East Asian ones a letter has two bytes, and
/// the second may be that of a backslash.
std::string with_slashes(std::string path);

/// Google Drive zips a folder for download, but puts each large file beside the zip, with a number added to its name.
bool is_zip_from_drive(std::string_view name);
bool is_left_out_by_drive(std::string_view name);

}  // namespace ptx::receiver
