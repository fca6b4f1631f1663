#pragma once

#include "common/fs/file.hpp"

namespace ptx::fs {

/// TMPDIR, or else the system's usual one.
std::string temporary_folder();

/// A private file in temporary_folder() that is filled from its start. It has no name, so it goes with this object or
/// with the process, however that ends. Failures throw ErrorKind::storage, with advice.
class Spool {
 public:
  Spool();

  void append(ByteView bytes);
  [[nodiscard]] std::uint64_t size() const { return size_; }
  [[nodiscard]] const File& file() const& { return file_; }
  [[nodiscard]] File file() && { return std::move(file_); }

 private:
  File file_;
  std::uint64_t size_ = 0;
};

}  // namespace ptx::fs
