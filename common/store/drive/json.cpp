#include "common/store/drive/json.hpp"

#include <algorithm>

#include "common/base/text.hpp"
#include "common/model/hash.hpp"
#include "common/platform/calendar.hpp"
#include "common/store/download.hpp"
#include "common/store/drive_address.hpp"
#include "common/store/google/json.hpp"
#include "common/store/number.hpp"

namespace ptx::store::drive {
namespace {

using google::Json;
using google::member;
using google::text_at;

constexpr const char* kMarkKey = "ptx-folder";

std::string mark_of(const Item& folder) { return to_hex(hash_of(bytes_of(cat(folder.parent, '/', folder.name)))); }

/// "" unless it is an ID or a key, which may then stand in a URL, a query or a header.
std::string id_in(const Json& value) {
  const std::string text = value.is_string() ? value.get<std::string>() : "";
  return text.find_first_not_of(kDriveIdLetters) == std::string::npos ? text : "";
}

Item::Type type_of(std::string_view mime_type) {
  if (mime_type == kFolderType) return Item::Type::folder;
  return mime_type.starts_with("application/vnd.google-apps.") ? Item::Type::document : Item::Type::file;
}

std::optional<Item> read_item(const Json& json) {
  const Json& shortcut = member(json, "shortcutDetails");
  const Json& parents = member(json, "parents");
  Item item{.id = id_in(member(json, "id")),
            .name = text_at(json, "name"),
            .type = type_of(shortcut.is_object() ? text_at(shortcut, "targetMimeType") : text_at(json, "mimeType")),
            .created = text_at(json, "createdTime"),
            .parent = parents.is_array() && !parents.empty() ? id_in(parents.front()) : "",
            .target = id_in(member(shortcut, "targetId")),
            .key = id_in(shortcut.is_object() ? member(shortcut, "targetResourceKey") : member(json, "resourceKey")),
            .is_trashed = member(json, "trashed") == true,
            .is_on_shared_drive = json.contains("driveId"),
            .md5 = FileDigest::from_hex(FileDigest::Kind::md5, text_at(json, "md5Checksum")),
            .sha256 = FileDigest::from_hex(FileDigest::Kind::sha256, text_at(json, "sha256Checksum")),
            .mtime_ns = parse_time(text_at(json, "modifiedTime"), kTimeFormat)};
  item.is_ours = text_at(member(json, "properties"), kMarkKey) == mark_of(item);
  const std::optional<std::uint64_t> size = parse_number(text_at(json, "size"));
  if (item.id.empty() || (item.type == Item::Type::file && item.target.empty() && !size)) return std::nullopt;
  item.size = size.value_or(0);
  return item;
}

}  // namespace

std::optional<Item> parse_item(std::string_view text) { return read_item(google::parse(text)); }

std::optional<Page> parse_page(std::string_view text) {
  const Json json = google::parse(text);
  if (!member(json, "files").is_array() || member(json, "incompleteSearch") == true) return std::nullopt;
  Page page{.next_token = text_at(json, "nextPageToken")};
  for (const Json& file : member(json, "files")) {
    std::optional<Item> item = read_item(file);
    if (!item) return std::nullopt;
    page.items.push_back(*std::move(item));
  }
  return page;
}

std::optional<std::vector<std::string>> parse_ids(std::string_view text) {
  const Json json = google::parse(text);
  std::vector<std::string> ids;
  for (const Json& id : member(json, "ids")) ids.push_back(id_in(id));
  if (ids.empty() || std::find(ids.begin(), ids.end(), "") != ids.end()) return std::nullopt;
  return ids;
}

std::string describe(const Item& item) {
  const bool is_folder = item.type == Item::Type::folder;
  Json json{{"id", item.id},
            {"name", item.name},
            {"parents", Json::array({item.parent})},
            {"mimeType", is_folder ? kFolderType : "application/octet-stream"}};
  if (is_folder) json["properties"][kMarkKey] = mark_of(item);
  if (item.mtime_ns > 0) {
    const std::chrono::sys_seconds time(
        std::chrono::floor<std::chrono::seconds>(std::chrono::nanoseconds(*item.mtime_ns)));
    json["modifiedTime"] = platform::format_time(time, kTimeFormat, platform::Zone::utc) + 'Z';
  }
  return json.dump();
}

}  // namespace ptx::store::drive
