#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace ptx::gcs {

/// Tells the versions of an object apart. 0 stands for no object.
using Generation = std::uint64_t;

/// The custom metadata that ptx reads and writes.
struct Attributes {
  std::optional<std::int64_t> mtime_ns;  ///< Stored in whole seconds, as gsutil does.
  std::optional<std::uint16_t> mode;
  std::string watch_mark;  ///< See Manifest::watch_mark().

  bool operator==(const Attributes&) const = default;
};

/// One version of an object, as the bucket describes it.
struct Object {
  std::string name;
  Generation generation = 0;
  std::uint64_t size = 0;
  std::optional<std::uint32_t> crc32c;  ///< Withheld for an object that is under its owner's own key.
  bool gzipped = false;                 ///< If so, `size` and `crc32c` are those of the packed bytes.
  std::int64_t updated_ns = 0;
  Attributes attributes;
  std::string md5;  ///< In base64. An object that was composed of parts has none.

  bool operator==(const Object&) const = default;
};

}  // namespace ptx::gcs
