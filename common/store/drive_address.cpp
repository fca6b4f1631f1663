#include "common/store/drive_address.hpp"

#include "common/base/text.hpp"
#include "common/fs/path.hpp"
#include "common/http/message.hpp"

namespace ptx::store {
namespace {

bool is_my_drive(std::string_view name) { return name == kMyDrive || name == "My Drive"; }

Location in_my_drive(std::string_view path) { return {Kind::drive, std::string(kMyDrive), fs::normalised(path)}; }

/// The ID that follows the first `mark`, or "".
std::string_view id_after(std::string_view text, std::string_view mark) {
  const std::size_t start = text.find(mark);
  if (start == std::string_view::npos) return "";
  text.remove_prefix(start + mark.size());
  return text.substr(0, text.find_first_not_of(kDriveIdLetters));
}

}  // namespace

Location parse_drive_path(std::string_view path) {
  constexpr std::string_view kColabMount = "content/drive/";
  const std::string whole = fs::normalised(path);
  std::string_view rest = whole;
  if (whole.starts_with(kDriveIdMark)) {
    const std::string_view bucket = fs::take_component(rest);
    if (bucket == kDriveIdMark || bucket.find_first_not_of(cat(kDriveIdLetters, ':')) != std::string_view::npos)
      throw Error(ErrorKind::usage, cat(quote(bucket), " holds no ID of Drive's. Paste the item's link instead"));
    return {Kind::drive, std::string(bucket), std::string(rest)};
  }
  if (rest.starts_with(kColabMount)) rest.remove_prefix(kColabMount.size());
  return is_my_drive(fs::take_component(rest)) ? in_my_drive(rest) : in_my_drive(whole);
}

bool is_plain_drive_path(std::string_view path) {
  return !path.starts_with(kDriveIdMark) && parse_drive_path(path).name == fs::normalised(path);
}

std::optional<Location> parse_drive_link(std::string_view url) {
  const std::optional<http::Url> parts = http::Url::parse(std::string(url));
  const std::string host = parts ? ascii_lower(parts->host) : "";
  if (host != "drive.google.com" && host != "drive.usercontent.google.com") return std::nullopt;
  if (parts->path.ends_with("/my-drive")) return in_my_drive("");
  const std::string query = '&' + parts->query;
  const std::string_view key = id_after(query, "&resourcekey=");
  for (const std::string_view id :
       {id_after(parts->path, "/folders/"), id_after(parts->path, "/d/"), id_after(query, "&id=")}) {
    if (!id.empty()) return Location{Kind::drive, cat(kDriveIdMark, id, key.empty() ? "" : ":", key)};
  }
  return std::nullopt;
}

std::optional<Location> behind_drive_mount(std::string_view path) {
  while (!path.empty()) {
    if (is_my_drive(fs::take_component(path))) return in_my_drive(path);
  }
  return std::nullopt;
}

}  // namespace ptx::store
