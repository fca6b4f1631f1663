#include "common/platform/archive_headers.hpp"

#include <archive_entry.h>
#include <locale.h>  // NOLINT(modernize-deprecated-headers): <clocale> need not have POSIX's functions
#ifdef __APPLE__
#include <xlocale.h>
#endif

#include <memory>
#include <new>

namespace ptx::platform {
namespace {

/// glibc before 2.35 may have no UTF-8 locale. There the C locale serves, because that iconv refuses whatever is not
/// ASCII, where Apple's would put a question mark.
locale_t new_utf8_locale() {
  for (const char* name : {"C.UTF-8", "en_US.UTF-8", "C"}) {
    if (const locale_t locale = ::newlocale(LC_CTYPE_MASK, name, nullptr)) return locale;
  }
  throw std::bad_alloc();
}

/// Gives this thread a UTF-8 locale while it lasts.
class Utf8Locale {
 public:
  Utf8Locale() : earlier_(::uselocale(shared())) {}
  ~Utf8Locale() { ::uselocale(earlier_); }
  Utf8Locale(const Utf8Locale&) = delete;
  Utf8Locale& operator=(const Utf8Locale&) = delete;

 private:
  static locale_t shared() {
    static const locale_t utf8 = new_utf8_locale();
    return utf8;
  }

  locale_t earlier_;
};

std::string text_or_empty(const char* text) { return text != nullptr ? text : ""; }

}  // namespace

/// libarchive converts pax names from UTF-8 for the locale, and leaves one as it was stored only if that fails. No
/// option stops it. But a reader keeps the first character set that it sees, and one converter for each pair of sets.
/// So this has it make the one from UTF-8 to UTF-8 as if for writing, which is a plain copy: made for reading, it would
/// compose or decompose accents.
void keep_names_as_stored(archive* reader) {
  const std::unique_ptr<archive_entry, void (*)(archive_entry*)> entry(archive_entry_new2(reader), archive_entry_free);
  if (!entry) throw std::bad_alloc();
  archive_entry_copy_pathname(entry.get(), "name");
  const Utf8Locale locale;
  if (archive_entry_pathname_utf8(entry.get()) == nullptr) throw std::bad_alloc();
}

int read_next_header(archive* reader, bool is_zip, archive_entry** header) {
  if (!is_zip) return archive_read_next_header(reader, header);
  // libarchive turns the backslashes of a Windows zip into slashes only in names that the locale can read. It leaves
  // such a name wide, and converts it back when it is first asked for.
  const Utf8Locale locale;
  const int code = archive_read_next_header(reader, header);
  if (code == ARCHIVE_OK || code == ARCHIVE_WARN) archive_entry_pathname(*header);
  return code;
}

ArchivedNames names_in(archive_entry* header) {
  ArchivedNames names{.path = text_or_empty(archive_entry_pathname(header)),
                      .link_target = text_or_empty(archive_entry_symlink(header))};
  if (const char* original = archive_entry_hardlink(header)) names.hard_link_to = original;
  return names;
}

}  // namespace ptx::platform
