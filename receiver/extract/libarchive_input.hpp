#pragma once

#include <exception>
#include <functional>
#include <memory>

#include "common/base/binary.hpp"

struct archive;

namespace ptx::receiver {

/// An archive ends before it should.
class CutShort : public Malformed {
 public:
  explicit CutShort(const std::string& message = "it is cut short") : Malformed(message) {}
};

/// A libarchive reader that takes its bytes from functions which may throw.
class LibarchiveInput {
 public:
  /// The next bytes, which last until the next call. None at the end.
  using Read = std::function<ByteView()>;
  /// As lseek().
  using Seek = std::function<std::int64_t(std::int64_t offset, int whence)>;

  /// `failure` starts the message for whatever libarchive refuses.
  LibarchiveInput(std::string failure, Read read, Seek seek = nullptr);
  LibarchiveInput(const LibarchiveInput&) = delete;
  LibarchiveInput& operator=(const LibarchiveInput&) = delete;

  [[nodiscard]] archive* get() const { return archive_.get(); }
  /// Call once the formats are chosen. Returns libarchive's code.
  int open();
  /// Throws what `read` or `seek` threw, if anything, since libarchive overlooks some failures.
  void rethrow() const;
  /// Calls fail() unless `code` is ARCHIVE_OK.
  void check(int code) const;
  /// Throws that, or else CutShort if the input had run out, or else Malformed.
  [[noreturn]] void fail() const;

 private:
  template <typename Call>
  std::int64_t catching(Call call) noexcept;

  std::string failure_;
  Read read_;
  Seek seek_;
  std::exception_ptr thrown_;
  bool ran_out_ = false;
  std::unique_ptr<archive, int (*)(archive*)> archive_;
};

}  // namespace ptx::receiver
