#include "common/store/gcs/json.hpp"

#include <algorithm>

#include "common/base/text.hpp"
#include "common/store/crc32c.hpp"
#include "common/store/download.hpp"
#include "common/store/google/json.hpp"
#include "common/store/number.hpp"

namespace ptx::store::gcs {
namespace {

using google::Json;
using google::member;
using google::parse;
using google::text_at;
using std::chrono::seconds;

constexpr const char* kMtimeKey = "goog-reserved-file-mtime";
constexpr const char* kModeKey = "goog-reserved-posix-mode";

Attributes read_attributes(const Json& metadata) {
  Attributes attributes{.mtime_ns = to_nanoseconds(parse_number<std::int64_t>(text_at(metadata, kMtimeKey)))};
  if (const auto mode = parse_number(text_at(metadata, kModeKey), 8)) {
    attributes.mode = static_cast<std::uint16_t>(*mode & 0777U);
  }
  return attributes;
}

std::optional<Object> read_object(const Json& json) {
  Object object{.name = text_at(json, "name"),
                .version = text_at(json, "generation"),
                .crc32c = parse_crc32c(text_at(json, "crc32c")),
                .gzipped = ascii_lower(text_at(json, "contentEncoding")) == "gzip",
                .updated_ns = parse_time(text_at(json, "updated"), "%Y-%m-%dT%H:%M:%S").value_or(0),
                .attributes = read_attributes(member(json, "metadata")),
                .digest = FileDigest::from_base64(FileDigest::Kind::md5, text_at(json, "md5Hash"))};
  // The size of an empty object may be left out.
  const std::optional<std::uint64_t> size = json.contains("size") ? parse_number(text_at(json, "size")) : 0;
  if (object.name.empty() || parse_number(object.version).value_or(0) == 0 || !size) return std::nullopt;
  object.size = *size;
  return object;
}

}  // namespace

std::optional<Object> parse_object(std::string_view text) { return read_object(parse(text)); }

std::optional<Page> parse_page(std::string_view text) {
  const Json json = parse(text);
  const Json& items = member(json, "items");
  if (text_at(json, "kind") != "storage#objects" || !(items.is_array() || items.is_null())) return std::nullopt;
  Page page{.next_token = text_at(json, "nextPageToken")};
  for (const Json& item : items) {
    std::optional<Object> object = read_object(item);
    if (!object) return std::nullopt;
    page.objects.push_back(*std::move(object));
  }
  for (const Json& folder : member(json, "prefixes")) {
    if (!folder.is_string() || !folder.get<std::string>().ends_with('/')) return std::nullopt;
    page.objects.push_back({.name = folder.get<std::string>()});
  }
  return page;
}

std::optional<CopyState> parse_copy_state(std::string_view text) {
  const Json json = parse(text);
  CopyState state{read_object(member(json, "resource")), text_at(json, "rewriteToken")};
  return state.copy || !state.token.empty() ? std::optional(std::move(state)) : std::nullopt;
}

std::string describe_new_object(const std::string& name, const Attributes& attributes,
                                std::optional<std::uint32_t> crc32c) {
  Json json{{"name", name}, {"contentType", "application/octet-stream"}};
  if (crc32c) json["crc32c"] = format_crc32c(*crc32c);
  if (attributes.mtime_ns) {
    json["metadata"][kMtimeKey] =
        cat(std::chrono::floor<seconds>(std::chrono::nanoseconds(*attributes.mtime_ns)).count());
  }
  if (const auto mode = attributes.mode) json["metadata"][kModeKey] = cat(*mode / 64 % 8, *mode / 8 % 8, *mode % 8);
  return json.dump();
}

}  // namespace ptx::store::gcs
