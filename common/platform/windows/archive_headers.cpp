#include "common/platform/archive_headers.hpp"

#include <archive_entry.h>

#include "common/platform/windows/system_call.hpp"

namespace ptx::platform {
namespace {

std::string text_or_empty(const wchar_t* text) { return text != nullptr ? to_utf8(text) : ""; }

}  // namespace

void keep_names_as_stored(archive* reader) { archive_read_set_options(reader, "hdrcharset=UTF-8"); }

int read_next_header(archive* reader, bool /*is_zip*/, archive_entry** header) {
  return archive_read_next_header(reader, header);
}

ArchivedNames names_in(archive_entry* header) {
  ArchivedNames names{.path = text_or_empty(archive_entry_pathname_w(header)),
                      .link_target = text_or_empty(archive_entry_symlink_w(header))};
  if (const wchar_t* original = archive_entry_hardlink_w(header)) names.hard_link_to = to_utf8(original);
  return names;
}

}  // namespace ptx::platform
