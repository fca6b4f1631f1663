// The JSON documents of Drive. No I/O. Parsers take untrusted text, and return nothing if it is not the document that
// they expect.
#pragma once

#include <string_view>
#include <vector>

#include "common/store/object.hpp"

namespace ptx::store::drive {

/// What Drive calls a file, whatever its type.
struct Item {
  enum class Type : std::uint8_t {
    file,
    folder,
    document,  ///< A Doc, a Sheet or the like, which has no bytes.
    dangling,  ///< A shortcut that has been followed in vain.
  };

  std::string id;
  std::string name;
  Type type = Type::file;  ///< A shortcut has its target's.
  std::string created;     ///< Sorts as the times do.
  bool is_ours = false;    ///< A folder that ptx made, and that still has the name and the parent that ptx gave it.
  std::string parent;      ///< Empty if the account cannot see it.
  std::string target;      ///< Of a shortcut.
  std::string key;         ///< The resource key that an old link needs, for the target if there is one.
  bool is_trashed = false;
  bool is_on_shared_drive = false;
  std::uint64_t size = 0;
  FileDigest md5;
  FileDigest sha256;
  std::optional<std::int64_t> mtime_ns;
};

/// The fields that parse_item() reads, for a request's `fields` parameter.
inline constexpr std::string_view kItemFields =
    "id,name,mimeType,parents,trashed,driveId,size,md5Checksum,sha256Checksum,createdTime,modifiedTime,properties,"
    "resourceKey,shortcutDetails";
inline constexpr const char* kTimeFormat = "%Y-%m-%dT%H:%M:%S";
inline constexpr std::string_view kFolderType = "application/vnd.google-apps.folder";
inline constexpr std::string_view kShortcutType = "application/vnd.google-apps.shortcut";

std::optional<Item> parse_item(std::string_view text);

struct Page {
  std::vector<Item> items;
  std::string next_token;  ///< Empty on the last page.
};
/// Nothing also if Drive says that its search was incomplete.
std::optional<Page> parse_page(std::string_view text);

/// The answer of generateIds. It is never empty.
std::optional<std::vector<std::string>> parse_ids(std::string_view text);

/// The body that creates a file or a folder, from its ID, name, type, parent and time. The name must be UTF-8.
std::string describe(const Item& item);

}  // namespace ptx::store::drive
