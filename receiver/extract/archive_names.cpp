#include "receiver/extract/archive_names.hpp"

#include <algorithm>
#include <array>

#include "common/base/text.hpp"
#include "common/checkpoint/name_patterns.hpp"
#include "common/fs/path.hpp"

namespace ptx::receiver {
namespace {

constexpr auto kArchiveEndings =
    std::to_array<std::string_view>({".tar", ".tar.gz", ".tgz", ".tar.xz", ".txz", ".tar.zst", ".tar.zstd", ".tzst",
                                     ".tar.bz2", ".tbz2", ".tbz", ".zip"});
/// Endings that name no format, or only a compression. The last three are archives that get a word of explanation.
constexpr auto kEmptyEndings =
    std::to_array<std::string_view>({".gz",   ".xz",    ".zst",    ".zstd", ".bz2",      ".archive", ".dat", ".data",
                                     ".blob", ".out",   ".tmp",    ".bak",  ".backup",   ".orig",    ".old", ".new",
                                     ".copy", ".final", ".latest", ".part", ".download", ".7z",      ".rar", ".lz4"});

bool ends_with_any(std::string_view name, std::span<const std::string_view> endings) {
  return std::any_of(endings.begin(), endings.end(), [&](std::string_view ending) { return name.ends_with(ending); });
}

/// Whether what follows the last dot is a format's name, and not a version or a date.
bool has_extension(std::string_view name) {
  const std::size_t dot = name.rfind('.');
  if (dot == std::string_view::npos || dot == 0) return false;
  std::string_view extension = name.substr(dot + 1);
  if (extension.starts_with('v')) extension.remove_prefix(1);
  return !extension.empty() && extension.front() >= 'a' &&
         extension.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789") == std::string_view::npos;
}

}  // namespace

NameKind kind_of_name(std::string_view name) {
  const std::string lower = ascii_lower(name);
  if (lower.ends_with(".pth.tar")) return NameKind::other;
  if (ends_with_any(lower, kArchiveEndings)) return NameKind::archive;
  return ends_with_any(lower, kEmptyEndings) || !has_extension(lower) ? NameKind::says_nothing : NameKind::other;
}

std::string with_slashes(std::string path) {
  if (path.find('/') != std::string::npos) return path;
  for (std::size_t at = 0; at < path.size(); at += static_cast<std::uint8_t>(path[at]) > 0x80 ? 2 : 1) {
    if (path[at] == '\\') path[at] = '/';
  }
  return path;
}

bool is_zip_from_drive(std::string_view name) {
  static const checkpoint::NamePatterns zips = "*-#T#Z-#.zip *-#T#Z-#-#.zip";
  return zips.match(name);
}

bool is_left_out_by_drive(std::string_view name) {
  static const checkpoint::NamePatterns numbered = "*-#";
  const std::string_view stem = name.substr(0, name.rfind('.'));
  return numbered.match(stem) && stem.size() - stem.rfind('-') == std::size("000") && !is_zip_from_drive(name);
}

bool is_model_or_document(std::span<const std::string> member_paths, NameKind kind) {
  if (member_paths.empty()) return false;
  const auto has = [&](std::string_view wanted) {
    return std::any_of(member_paths.begin(), member_paths.end(), [&](std::string_view path) {
      return (path.starts_with("./") ? path.substr(2) : path) == wanted;
    });
  };
  std::string_view first = member_paths.front();
  const std::string_view top = fs::take_component(first);
  // PyTorch's tutorials call a checkpoint .tar, and Stable Baselines calls a model .zip.
  const bool is_torch =
      (has(cat(top, "/data.pkl")) && (has(cat(top, "/version")) || has(cat(top, "/.data/version")))) ||
      (has("sys_info") && has("pickle"));
  if (is_torch || has("_stable_baselines3_version")) return true;
  if (kind == NameKind::archive) return false;

  const auto is_array = [](std::string_view path) { return path.ends_with(".npy") && fs::parent_of(path).empty(); };
  const auto is_wheel_record = [](std::string_view path) {
    return path.ends_with(".dist-info/WHEEL") && std::count(path.begin(), path.end(), '/') == 1;
  };
  const bool is_keras = has("metadata.json") && (has("model.weights.h5") || has("model.weights.npz"));
  const bool is_nemo = has("model_config.yaml") || has("model_weights.ckpt");
  const bool is_document = has("[Content_Types].xml") || has("mimetype");
  return is_keras || is_nemo || is_document || has("META-INF/MANIFEST.MF") ||
         std::all_of(member_paths.begin(), member_paths.end(), is_array) ||
         std::any_of(member_paths.begin(), member_paths.end(), is_wheel_record);
}

}  // namespace ptx::receiver
