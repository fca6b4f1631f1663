#include "receiver/extract/libarchive_input.hpp"

#include <archive.h>

#include <new>

#include "common/base/text.hpp"

namespace ptx::receiver {

LibarchiveInput::LibarchiveInput(std::string failure, Read read, Seek seek)
    : failure_(std::move(failure)),
      read_(std::move(read)),
      seek_(std::move(seek)),
      archive_(archive_read_new(), archive_read_free) {
  if (!archive_) throw std::bad_alloc();
}

template <typename Call>
std::int64_t LibarchiveInput::catching(Call call) noexcept {
  try {
    if (!thrown_) return call();
  } catch (...) {
    thrown_ = std::current_exception();
  }
  return ARCHIVE_FATAL;
}

int LibarchiveInput::open() {
  archive_read_set_callback_data(get(), this);
  archive_read_set_read_callback(get(), [](archive*, void* self, const void** buffer) noexcept -> la_ssize_t {
    auto& input = *static_cast<LibarchiveInput*>(self);
    return input.catching([&] {
      const ByteView bytes = input.read_();
      input.ran_out_ = bytes.empty();
      *buffer = bytes.data();
      return static_cast<std::int64_t>(bytes.size());
    });
  });
  if (seek_) {
    archive_read_set_seek_callback(get(),
                                   [](archive*, void* self, la_int64_t offset, int whence) noexcept -> la_int64_t {
                                     auto& input = *static_cast<LibarchiveInput*>(self);
                                     return input.catching([&] { return input.seek_(offset, whence); });
                                   });
  }
  return archive_read_open1(get());
}

void LibarchiveInput::rethrow() const {
  if (thrown_) std::rethrow_exception(thrown_);
}

void LibarchiveInput::check(int code) const {
  if (code != ARCHIVE_OK) fail();
}

void LibarchiveInput::fail() const {
  rethrow();
  const char* words = archive_error_string(get());
  const std::string message = words == nullptr ? failure_ : cat(failure_, " (", printable(words), ")");
  if (ran_out_) throw CutShort(message);
  throw Malformed(message);
}

}  // namespace ptx::receiver
