// Addresses as people paste them: from a browser, a cloud's console or another tool's manual.
#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "cli/typing/typing.hpp"
#include "common/base/text.hpp"
#include "common/fs/path.hpp"
#include "common/http/message.hpp"
#include "common/store/hub/address.hpp"
#include "common/store/location.hpp"

namespace ptx::cli {
namespace {

constexpr std::size_t kNowhere = std::string_view::npos;

struct StoreLink {
  std::string store;     ///< Such as gs://BUCKET/NAME. Empty for a page that shows no bucket.
  bool is_page = false;  ///< It is for a browser. Otherwise it serves the object itself, to those who may have it.
};

bool take_prefix(std::string_view& text, std::string_view prefix) {
  const bool found = text.starts_with(prefix);
  if (found) text.remove_prefix(prefix.size());
  return found;
}

/// Amazon writes a space as a plus, in paths too.
std::string amazon_unescape(std::string_view escaped) {
  std::string text(escaped);
  std::replace(text.begin(), text.end(), '+', ' ');
  return http::unescape(text);
}

std::string_view parameter_in(std::string_view query, std::string_view name) {
  const std::size_t start = cat('&', query).find(cat('&', name, '='));
  if (start == kNowhere) return "";
  query.remove_prefix(start + name.size() + 1);
  return query.substr(0, query.find('&'));
}

StoreLink link_to(std::string_view scheme, std::string_view path, bool is_page) {
  while (path.ends_with('/')) path.remove_suffix(1);
  return {path.empty() ? "" : cat(scheme, path), is_page};
}

std::optional<StoreLink> google_link(std::string_view host, std::string_view path) {
  constexpr std::string_view kApi = "storage.googleapis.com";
  if (host == "drive.google.com" || host == "colab.research.google.com") return StoreLink{.is_page = true};
  if (host == "storage.cloud.google.com") return link_to("gs://", http::unescape(path), true);
  if (host == "console.cloud.google.com") {
    if (!take_prefix(path, "storage/browser/")) path = "";
    take_prefix(path, "_details/");
    return link_to("gs://", http::unescape(path.substr(0, path.find(';'))), true);
  }
  if (!cat('.', host).ends_with(cat('.', kApi))) return std::nullopt;
  std::string_view bucket = host == kApi ? "" : host.substr(0, host.size() - kApi.size() - 1);
  const bool is_call =
      bucket.empty() && (take_prefix(path, "storage/v1/b/") || take_prefix(path, "download/storage/v1/b/"));
  if (bucket.empty()) bucket = fs::take_component(path);
  if (is_call) fs::take_component(path);
  return link_to("gs://", fs::join(bucket, http::unescape(path)), false);
}

std::optional<StoreLink> amazon_link(const std::string& host, std::string_view path, std::string_view query) {
  if (cat('.', host).ends_with(".console.aws.amazon.com")) {
    if (!take_prefix(path, "s3/buckets/") && !take_prefix(path, "s3/object/")) return StoreLink{.is_page = true};
    const std::string_view bucket = fs::take_component(path);
    const std::string_view prefix = parameter_in(query, "prefix");
    return link_to("s3://", cat(bucket, '/', amazon_unescape(prefix.empty() ? path : prefix)), true);
  }
  if (!host.ends_with(".amazonaws.com")) return std::nullopt;
  // The bucket is the start of the host, or else of the path.
  const std::string dotted = '.' + host;
  std::size_t service = dotted.rfind(".s3.");
  if (service == kNowhere) service = dotted.rfind(".s3-");
  if (service == kNowhere) return std::nullopt;
  return link_to("s3://", fs::join(service == 0 ? "" : host.substr(0, service - 1), amazon_unescape(path)), false);
}

std::optional<StoreLink> store_behind(const std::string& url) {
  const std::optional<http::Url> parts = http::Url::parse(url);
  if (!parts) return std::nullopt;
  const std::string host = ascii_lower(parts->host);
  const std::string_view path = std::string_view(parts->path).substr(1);
  if (std::optional<std::string> address = store::hub::address_of_page(host, path)) return StoreLink{*address, true};
  if (std::optional<StoreLink> link = google_link(host, path)) return link;
  return amazon_link(host, path, parts->query);
}

/// A browser escapes a folder's name. A folder that really has such a name wins.
std::string folder_address(std::string_view path, const Surroundings& here) {
  if (path.starts_with("~/") && !here.home.empty()) return cat("file://", here.home, path.substr(1));
  const std::string start(path.substr(0, path.find('/', path.find('%'))));
  const bool is_escaped = start != http::unescape(start) && !here.has(start) && here.has(http::unescape(start));
  return cat("file://", is_escaped ? http::unescape(path) : path);
}

/// Without the blanks, line ends, quotes and angle brackets that pasting brings.
std::string_view unwrapped(std::string_view word) {
  static constexpr auto kMarks =
      std::to_array<std::string_view>({" ", "\t", "\r", "\n", "'", "\"", "`", "<", ">", "\u00A0", "\u200B", "\uFEFF",
                                       "\u2018", "\u2019", "\u201C", "\u201D"});
  for (std::size_t before = 0; std::exchange(before, word.size()) != word.size();) {
    for (const std::string_view mark : kMarks) {
      if (word.starts_with(mark)) word.remove_prefix(mark.size());
      if (word.ends_with(mark)) word.remove_suffix(mark.size());
    }
  }
  return word;
}

std::string regular_address(const std::string& word, const Surroundings& here) {
  // A name may end in a quote or a blank, so those go only if the word also starts with one.
  std::string_view text = unwrapped(word);
  if (text.data() == word.data()) text = std::string_view(word).substr(0, word.find_last_not_of("\r\n") + 1);
  if (take_prefix(text, "arn:aws:s3:::")) return cat("s3://", text);
  if (take_prefix(text, "file://")) return folder_address(text, here);
  if (take_prefix(text, "file:/")) return folder_address(cat('/', text), here);

  // Python's pathlib, among others, makes one slash of two.
  static constexpr auto kSchemes = std::to_array<std::pair<std::string_view, std::string_view>>({{"gs", "gs"},
                                                                                                 {"gcs", "gs"},
                                                                                                 {"s3", "s3"},
                                                                                                 {"s3a", "s3"},
                                                                                                 {"s3n", "s3"},
                                                                                                 {"gdrive", "gdrive"},
                                                                                                 {"drive", "gdrive"},
                                                                                                 {"hf", "hf"},
                                                                                                 {"http", "http"},
                                                                                                 {"https", "https"}});
  for (const auto& [theirs, ours] : kSchemes) {
    if (!take_prefix(text, cat(theirs, ":/")) && !take_prefix(text, cat(theirs, "//"))) continue;
    return cat(ours, "://", text.substr(std::min(text.find_first_not_of('/'), text.size())));
  }
  return is_address(text) ? std::string(text) : word;
}

}  // namespace

bool is_address(std::string_view word) {
  const std::size_t end = word.find("://");
  return end != kNowhere && end != 0 && word.find('/') == end + 1;
}

bool lacks_scheme(std::string_view word) {
  const std::string_view host = fs::take_component(word);
  const std::size_t mark = host.find_last_of(".:");
  if (word.empty() || mark == kNowhere || mark == 0 || host.size() - mark < 3) return false;
  return host.find_first_not_of(host[mark] == ':' ? "0123456789" : "abcdefghijklmnopqrstuvwxyz", mark + 1) == kNowhere;
}

std::string meant_address(const std::string& word, bool streams, bool deletes, const Surroundings& here,
                          Notices& notices) {
  std::string address = regular_address(word, here);
  if (lacks_scheme(address) && store_behind("https://" + address)) address.insert(0, "https://");
  const StoreLink link = store::kind_of(address) ? StoreLink() : store_behind(address).value_or(StoreLink());
  if (link.is_page && link.store.empty()) {
    throw Error(ErrorKind::usage,
                "that URL is a web page that names no bucket or model. Write gs://BUCKET/NAME, s3://BUCKET/NAME or "
                "hf://OWNER/NAME. For Google Drive, paste the link of a folder or a file, or write gdrive://PATH");
  }
  if (!link.store.empty() && streams && !link.is_page) {
    // A public or signed link works by itself.
    notices.push_back({Severity::note, NoticeCode::command_line,
                       cat("that URL is used as it is, with no login. To use your keys, write ", named(link.store))});
  } else if (!link.store.empty()) {
    address = link.store;
  }
  if (address == word || address.starts_with("http")) return address;
  // What is deleted is never chosen by a guess.
  if (deletes)
    throw Error(ErrorKind::usage, cat("this command deletes, so it needs the exact address. If you mean ",
                                      named(address), ", write that"));
  notices.push_back({Severity::note, NoticeCode::command_line, cat("that address is taken as ", named(address))});
  return address;
}

}  // namespace ptx::cli
