#include "common/store/hub/answers.hpp"

#include <nlohmann/json.hpp>

#include "common/base/text.hpp"
#include "common/store/download.hpp"

namespace ptx::store::hub {
namespace {

using Json = nlohmann::json;

std::string text_at(const Json& json, const char* key) {
  const auto found = json.find(key);
  return found != json.end() && found->is_string() ? found->get<std::string>() : "";
}

/// The `oid` of a large file is that of git's pointer to it, and says nothing of its bytes.
FileDigest digest_in(const Json& entry) {
  if (const auto large = entry.find("lfs"); large != entry.end() && !large->is_null())
    return FileDigest::from_hex(FileDigest::Kind::sha256, text_at(*large, "oid"));
  const FileDigest sha1 = FileDigest::from_hex(FileDigest::Kind::git_sha1, text_at(entry, "oid"));
  return sha1 ? sha1 : FileDigest::from_hex(FileDigest::Kind::git_sha256, text_at(entry, "oid"));
}

}  // namespace

std::optional<Commit> parse_commit(std::string_view json) {
  const Json model = Json::parse(json, nullptr, false);
  const Commit commit{text_at(model, "sha"),
                      parse_time(text_at(model, "lastModified"), "%Y-%m-%dT%H:%M:%S").value_or(0)};
  return is_commit(commit.hash) ? std::optional(commit) : std::nullopt;
}

std::optional<std::vector<Object>> parse_tree(std::string_view json) {
  const Json entries = Json::parse(json, nullptr, false);
  if (!entries.is_array()) return std::nullopt;
  std::vector<Object> objects;
  for (const Json& entry : entries) {
    Object& object = objects.emplace_back(Object{.name = text_at(entry, "path")});
    if (object.name.empty()) return std::nullopt;
    if (text_at(entry, "type") == "directory") continue;
    const auto size = entry.find("size");
    if (size == entry.end() || !size->is_number_unsigned()) return std::nullopt;
    object.size = size->get<std::uint64_t>();
    object.digest = digest_in(entry);
    object.version = object.digest ? object.digest.hex : "unknown";
  }
  return objects;
}

std::string_view next_page(const http::Response& response) {
  const std::string_view links = response.header("link").value_or("");
  const std::size_t relation = links.find("rel=\"next\"");
  const std::size_t end = relation == std::string_view::npos ? relation : links.rfind('>', relation);
  if (end == std::string_view::npos) return "";
  const std::size_t start = links.rfind('<', end) + 1;
  return links.substr(start, end - start);
}

void throw_refusal(const http::Response& response, const Address& address, std::string_view endpoint,
                   std::string_view token) {
  const long status = response.status;
  if (is_passing_status(status)) throw Error(ErrorKind::link, http::explain_status("the Hub", status));
  const std::string_view code = response.header("x-error-code").value_or("");
  const std::string name = quote("hf://" + address.repository());
  const std::string words =
      cat(" (", explain_refusal(status, std::string(response.header("x-error-message").value_or("")), {token}), "). ");
  constexpr std::string_view kSignIn = "set HF_TOKEN or run `hf auth login`";

  if (code == "RevisionNotFound")
    throw NotFound(cat(name, " has no branch, tag or commit called ", quote(address.revision)));
  if (code == "EntryNotFound")
    throw Refusal(Refusal::Cause::unfit, cat("the Hub does not have it", words, "Try later"));
  if (code == "GatedRepo") {
    // The endpoint may hold a login.
    const std::string page =
        cat(http::Url::parse(std::string(endpoint)).value_or(http::Url()).host, '/', address.repository());
    throw Refusal(Refusal::Cause::signed_out,
                  cat(name, " is gated", words, "Ask for access in a browser, at ", printable(page), ", and ",
                      token.empty() ? kSignIn : "check that your token may read gated repositories"));
  }
  if (status == 402)
    throw Error(ErrorKind::remote, cat("this account has used up its allowance of downloads", words,
                                       "Run this again once it has more; what has arrived is kept"));
  // The Hub does not tell these apart, so this is never NotFound, on which a training would start afresh.
  if (code == "RepoNotFound" || status == 401) {
    throw Refusal(Refusal::Cause::signed_out,
                  cat(name, " does not exist, or is private", words, "Check the name",
                      address.is_dataset ? "" : ", which for a dataset starts with hf://datasets/", ". Then ",
                      token.empty() ? kSignIn : "check that your token is still valid, and may read it"));
  }
  throw Refusal(status == 403 ? Refusal::Cause::forbidden : Refusal::Cause::other,
                cat("the Hub refuses to give ", name, words, "Check HF_ENDPOINT and the rights of your token"));
}

}  // namespace ptx::store::hub
