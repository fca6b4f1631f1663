#include "cli/typing/addresses.hpp"

#include <algorithm>
#include <array>

#include "cli/typing/nearest.hpp"
#include "common/base/text.hpp"
#include "common/fs/path.hpp"
#include "common/http/message.hpp"

namespace ptx::cli {
namespace {

constexpr std::size_t kNowhere = std::string_view::npos;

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

/// A browser escapes a folder's name. A folder that really has such a name wins.
std::string folder_address(std::string_view path, const Surroundings& here) {
  if (path.starts_with("~/") && !here.home.empty()) return cat("file://", here.home, path.substr(1));
  const std::string start(path.substr(0, path.find('/', path.find('%'))));
  const bool is_escaped = start != http::unescape(start) && !here.has(start) && here.has(http::unescape(start));
  return cat("file://", is_escaped ? http::unescape(path) : path);
}

void warn_of_wildcard(Line& line, std::size_t place) {
  const std::string& address = line.text_at(place);
  const std::size_t star = address.find('*');
  if (star == kNowhere || address.starts_with("http") || line.command == "send" || line.command == "prune") return;
  const std::size_t slash = address.rfind('/', star);
  if (slash <= address.find("://") + 2) return;
  Line meant = line;
  meant.terms[place].text = address.substr(0, slash);
  const std::string glob = address.substr(slash + 1);
  if (glob.find_first_not_of("*/") != kNowhere) meant.terms.push_back({"--include", glob, "GLOB"});
  line.notices.push_back(
      {Severity::warning, "a * in an address is part of the name, and no wildcard. Try: " + meant.shown()});
}

/// Returns the address to use.
std::string follow_link(Line& line, const std::string& address) {
  const std::optional<http::Url> url = http::Url::parse(address);
  if (url && (url->host == "drive.google.com" || url->host == "colab.research.google.com")) {
    refuse(
        "that URL is a web page, which ptx cannot read. Mount Google Drive and give the folder, as in "
        "file:///content/drive/MyDrive/run");
  }
  const std::optional<StoreLink> link = store_behind(address);
  if (!link || (link->store.empty() && !link->is_page)) return address;
  if (link->store.empty()) {
    refuse("that URL is a console's page that names no bucket. Write gs://BUCKET/NAME or s3://BUCKET/NAME");
  }
  if (link->is_page || (line.command != "send" && line.command != "receive")) return link->store;
  // A public or signed link works as a plain stream.
  line.notices.push_back({Severity::note, cat("that URL is used as a plain stream, which cannot log in or resume. "
                                              "For those, write ",
                                              printable(shell_word(link->store)))});
  return address;
}

}  // namespace

bool is_address(std::string_view word) {
  const std::size_t end = word.find("://");
  return end != kNowhere && end != 0 && word.find('/') == end + 1;
}

std::optional<StoreLink> store_behind(const std::string& url) {
  const std::optional<http::Url> parts = http::Url::parse(url);
  if (!parts) return std::nullopt;
  const std::string host = ascii_lower(parts->host);
  const std::string_view path = std::string_view(parts->path).substr(1);
  if (std::optional<StoreLink> link = google_link(host, path)) return link;
  return amazon_link(host, path, parts->query);
}

std::string regular_address(const std::string& word, const Surroundings& here) {
  // A name may end in a quote or a blank, so those go only if the word also starts with one.
  std::string_view text = unwrapped(word);
  if (text.data() == word.data()) text = std::string_view(word).substr(0, word.find_last_not_of("\r\n") + 1);
  if (take_prefix(text, "arn:aws:s3:::")) return cat("s3://", text);
  if (take_prefix(text, "file://")) return folder_address(text, here);
  if (take_prefix(text, "file:/")) return folder_address(cat('/', text), here);

  // Python's pathlib, among others, makes one slash of two.
  static constexpr auto kSchemes = std::to_array<std::pair<std::string_view, std::string_view>>(
      {{"gs", "gs"}, {"gcs", "gs"}, {"s3", "s3"}, {"s3a", "s3"}, {"s3n", "s3"}, {"http", "http"}, {"https", "https"}});
  for (const auto& [theirs, ours] : kSchemes) {
    if (!take_prefix(text, cat(theirs, ":/")) && !take_prefix(text, cat(theirs, "//"))) continue;
    return cat(ours, "://", text.substr(std::min(text.find_first_not_of('/'), text.size())));
  }
  return is_address(text) ? std::string(text) : word;
}

bool lacks_scheme(std::string_view word) {
  const std::string_view host = fs::take_component(word);
  const std::size_t mark = host.find_last_of(".:");
  if (word.empty() || mark == kNowhere || mark == 0 || host.size() - mark < 3) return false;
  return host.find_first_not_of(host[mark] == ':' ? "0123456789" : "abcdefghijklmnopqrstuvwxyz", mark + 1) == kNowhere;
}

void mend_addresses(Line& line, const Surroundings& here) {
  for (const std::size_t place : line.operands()) {
    const std::string typed = line.text_at(place);
    if (line.command == "send" && !is_address(typed) && here.has(typed)) continue;
    std::string address = regular_address(typed, here);
    if (lacks_scheme(address) && store_behind("https://" + address)) address.insert(0, "https://");
    if (!is_address(address)) continue;
    address = follow_link(line, address);
    line.terms[place].text = address;
    if (address != typed && masked(address) == address) {
      const std::string reading = cat("that address is written ", printable(shell_word(address)));
      // What is deleted is never chosen by a guess.
      if (line.command == "prune" || line.has_flag("--prune") || line.has_flag("--remove-sent")) line.blame(reading);
      line.notices.push_back({Severity::note, reading + ", which is how ptx takes it"});
    }
    warn_of_wildcard(line, place);
  }
}

}  // namespace ptx::cli
