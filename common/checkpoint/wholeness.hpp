// What a file says of its save: whether it was written to its end, and which other save it names. Only a small part
// of a large file is read, and nothing in it is run.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/bytes.hpp"
#include "common/model/save.hpp"

namespace ptx::checkpoint {

enum class Wholeness : std::uint8_t {
  unknown,  ///< ptx does not know the format, or it is past a limit below.
  whole,
  cut,  ///< It starts as a known format does, and ends too early.
};

inline constexpr std::uint64_t kMostHeaderBytes = 32 * kMiB;
inline constexpr std::uint64_t kMostJsonBytes = 256 * kMiB;
inline constexpr int kMostJsonDepth = 64;
inline constexpr std::uint64_t kMostPointerBytes = 64 * kKiB;

/// Untrusted bytes, read on demand.
struct ByteSource {
  std::uint64_t size = 0;
  /// Fills the buffer from an offset. The range lies within `size`. An exception passes through to the caller.
  std::function<void(std::uint64_t offset, MutableByteView into)> read;

  /// Up to `most` bytes from `offset`.
  [[nodiscard]] Bytes slice(std::uint64_t offset, std::uint64_t most) const;
};

/// Whether wholeness_of() can say anything of a file with this name.
bool may_have_known_format(std::string_view name);
/// For safetensors, zip (.pt, .ckpt, .keras, .npz and the like), HDF5 and GGUF. An empty model file is cut.
Wholeness wholeness_of(std::string_view name, const ByteSource& contents);
/// For a marker, which is read in full. Python's NaN and Infinity are allowed.
Wholeness wholeness_of_json(const ByteSource& contents);

/// What a save's own files say of it, for the fields of these names in its row.
struct Recorded {
  std::vector<std::string> best;
  std::vector<Metric> metrics;
  std::string main_metric;

  /// Fills in what the row lacks.
  void add_to(Save& row) const;
};

/// Whether recorded_in() can find anything in a file with this name.
bool may_record_best(std::string_view name);
/// From a Trainer's state or a Lightning checkpoint. The metrics are the last that the Trainer logged up to the save.
Recorded recorded_in(std::string_view name, const ByteSource& contents);
/// A path as Save::best has it. The trainer may have run on Windows, and in another folder.
std::string end_of_path(std::string_view recorded);
/// The name or the number in a file such as DeepSpeed's `latest`, or "" if it has none.
std::string name_in_pointer(const ByteSource& contents);

}  // namespace ptx::checkpoint
