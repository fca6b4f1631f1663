// Names in archives, which libarchive would otherwise convert for the locale or code page.
#pragma once

#include <archive.h>

#include <optional>
#include <string>

namespace ptx::platform {

/// Call it on a reader that has its format and is not open yet. Names then keep the bytes that they were stored with.
/// On Windows, which has no other way to spell them, they are read as UTF-8.
void keep_names_as_stored(archive* reader);
/// As archive_read_next_header().
int read_next_header(archive* reader, bool is_zip, archive_entry** header);

struct ArchivedNames {
  std::string path;
  std::optional<std::string> hard_link_to;
  std::string link_target;
};

ArchivedNames names_in(archive_entry* header);

}  // namespace ptx::platform
