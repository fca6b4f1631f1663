#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "common/crypto/file_digest.hpp"

namespace ptx::store {

using crypto::FileDigest;

/// Tells the versions of an object apart, and has no order. Empty stands for no object.
using Version = std::string;

/// What a store may keep beside an object's bytes. Nothing depends on it that a commit does not also say.
struct Attributes {
  std::optional<std::int64_t> mtime_ns;
  std::optional<std::uint16_t> mode;
  std::vector<std::uint16_t> folder_modes;  ///< Of the file's folder and those above it, as far as its root.

  bool operator==(const Attributes&) const = default;
};

/// One version of an object, as the store describes it.
struct Object {
  std::string name;
  Version version;
  std::uint64_t size = 0;
  std::optional<std::uint32_t> crc32c;  ///< If the store has worked it out.
  bool gzipped = false;                 ///< If so, `size` and `crc32c` are those of the packed bytes.
  std::int64_t updated_ns = 0;
  Attributes attributes;
  FileDigest digest;  ///< The strongest that the store has. A file that ptx did not send is held to it.
  std::string fault;  ///< Why its bytes cannot be read, if that is known.

  bool operator==(const Object&) const = default;
};

struct NewObject {
  std::string name;
  Version replaces;  ///< The version that the writer saw under that name.
  Attributes attributes;
  bool may_be_begun = true;  ///< Whether another machine may have left an upload to take up.
};

}  // namespace ptx::store
