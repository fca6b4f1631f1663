#include "common/store/hub/address.hpp"

#include <algorithm>
#include <array>

#include "common/base/text.hpp"
#include "common/fs/path.hpp"
#include "common/http/message.hpp"

namespace ptx::store::hub {
namespace {

constexpr std::string_view kScheme = "hf://";

/// The first components of the Hub's paths that are no owner of models.
bool is_section(std::string_view name) {
  constexpr std::array kSections{"api",     "blog",   "buckets",  "collections", "docs",
                                 "kernels", "papers", "settings", "spaces"};
  return std::ranges::find(kSections, name) != kSections.end();
}

bool is_name(std::string_view name) {
  constexpr std::size_t kLongest = 96;
  return !name.empty() && name.size() <= kLongest && name.front() != '.' &&
         ascii_lower(name).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_.") == std::string::npos;
}

/// A revision is one component, apart from refs/pr/N and refs/convert/NAME.
std::string take_revision(std::string_view& path) {
  const bool is_special = path.starts_with("refs/pr/") || path.starts_with("refs/convert/");
  std::string revision;
  for (int part = 0; part < (is_special ? 3 : 1); ++part) revision = fs::join(revision, fs::take_component(path));
  return revision;
}

}  // namespace

Address Address::parse(std::string_view url) {
  std::string_view rest = url.substr(kScheme.size());
  Address address{.is_dataset = rest.starts_with("datasets/")};
  if (address.is_dataset || rest.starts_with("models/")) fs::take_component(rest);
  address.owner = fs::take_component(rest);
  if (address.owner == "buckets")
    throw Error(ErrorKind::usage, "a bucket on the Hub is reached as s3://BUCKET/NAME, through the Hub's S3 gateway");
  const std::size_t end = std::min(rest.find_first_of("@/"), rest.size());
  address.name = rest.substr(0, end);
  const bool has_revision = rest.substr(end).starts_with('@');
  rest.remove_prefix(std::min(end + 1, rest.size()));
  if (has_revision) address.revision = http::unescape(take_revision(rest));
  address.path = fs::normalised(rest);
  if (is_name(address.owner) && is_name(address.name) && !is_section(address.owner) && !address.revision.empty() &&
      fs::normalised(address.revision) == address.revision)
    return address;
  // It is not shown, since what stands before an @ may be a token.
  throw Error(ErrorKind::usage,
              "that address names no model or dataset. Write hf://OWNER/NAME or hf://datasets/OWNER/NAME, and after "
              "it any @REVISION and /PATH. A token goes in HF_TOKEN");
}

std::string Address::repository() const { return cat(is_dataset ? "datasets/" : "", owner, '/', name); }

std::optional<std::string> address_of_page(std::string_view host, std::string_view path) {
  if (host != "huggingface.co" && host != "www.huggingface.co" && host != "hf.co") return std::nullopt;
  const bool is_dataset = path.starts_with("datasets/");
  if (is_dataset) fs::take_component(path);
  const std::string_view owner = fs::take_component(path);
  std::string_view name = fs::take_component(path);
  if (name.ends_with(".git")) name.remove_suffix(4);
  if (!is_name(owner) || !is_name(name) || is_section(owner)) return "";
  std::string address = cat(kScheme, is_dataset ? "datasets/" : "", owner, '/', name);
  const std::string_view view = fs::take_component(path);
  if (view.empty()) return address;
  if (view != "tree" && view != "blob" && view != "resolve" && view != "raw" && view != "commit") return "";
  const std::string revision = take_revision(path);
  return cat(address, revision.empty() || revision == "main" ? "" : "@" + revision, path.empty() ? "" : "/",
             http::unescape(path));
}

bool is_commit(std::string_view text) { return (text.size() == 40 || text.size() == 64) && from_hex(text); }

}  // namespace ptx::store::hub
