#include "common/store/names.hpp"

#include <algorithm>

#include "common/base/text.hpp"
#include "common/fs/path.hpp"
#include "common/model/hash.hpp"

namespace ptx::store {
namespace {

constexpr std::string_view kHeadEnding = ".manifest";
constexpr std::string_view kCommitEnding = ".commits";
constexpr std::string_view kPendingEnding = ".pending";
constexpr std::string_view kOldIndexEnding = ".index";
constexpr std::string_view kDataEnding = ".chunks";
constexpr std::string_view kSubstituteEnding = ".data";
constexpr std::size_t kLongestIndexName = 160;

std::string own_name(std::string_view prefix, std::string_view stem, std::string_view ending) {
  return fs::join(prefix, cat(kOwnFolder, '/', stem, ending));
}

std::string hashed(std::string_view text) { return to_hex(hash_of(bytes_of(text))); }

bool is_in_own_folder(std::string_view name) { return fs::name_of(fs::parent_of(name)) == kOwnFolder; }

/// Whether it lies in a folder of ptx's own, as a commit does.
bool is_in_own_subfolder(std::string_view name) {
  const std::string_view folder = fs::parent_of(name);
  constexpr std::array kEndings{kCommitEnding, kPendingEnding, kOldIndexEnding, kDataEnding};
  return is_in_own_folder(folder) && std::any_of(kEndings.begin(), kEndings.end(),
                                                 [&](std::string_view ending) { return folder.ends_with(ending); });
}

}  // namespace

bool is_in_scope(std::string_view name, std::string_view scope) {
  return scope.empty() || name == scope || fs::is_beneath(name, scope);
}

bool may_be_in_scope(std::string_view name, std::string_view scope) {
  return is_in_scope(name, scope.substr(0, scope.rfind(".replaced-"))) || is_in_scope(name, scope);
}

RootNames RootNames::of_root(Kind kind, std::string_view prefix, std::string_view root) {
  const bool fits = is_legal_name(kind, own_name(prefix, root, kHeadEnding));
  return {kind, std::string(prefix), fits ? std::string(root) : hashed(root)};
}

std::vector<RootNames> RootNames::above(const Location& location) {
  std::vector<RootNames> layouts;
  for (std::string_view name = location.name; !name.empty(); name = fs::parent_of(name))
    layouts.push_back(of_root(location.kind, fs::parent_of(name), fs::name_of(name)));
  return layouts;
}

std::optional<RootNames> RootNames::of_own_name(Kind kind, std::string_view name) {
  if (is_in_own_subfolder(name)) {
    name = fs::parent_of(name);
  } else if (!is_in_own_folder(name) || !name.ends_with(kHeadEnding) || fs::name_of(name).starts_with("._")) {
    return std::nullopt;
  }
  return RootNames{kind, std::string(fs::parent_of(fs::parent_of(name))),
                   std::string(fs::name_of(name.substr(0, name.rfind('.'))))};
}

std::string RootNames::head() const { return own_name(prefix, stem, kHeadEnding); }
std::string RootNames::commit_folder() const { return own_name(prefix, stem, kCommitEnding); }
std::string RootNames::pending_folder() const { return own_name(prefix, stem, kPendingEnding); }
std::string RootNames::old_index_folder() const { return own_name(prefix, stem, kOldIndexEnding); }
std::string RootNames::data_folder() const { return own_name(prefix, stem, kDataEnding); }
std::string RootNames::reserve() const { return fs::join(data_folder(), "reserve"); }
std::string RootNames::table_name(const Hash& id) const { return cat(data_folder(), '/', to_hex(id), ".table"); }

std::string RootNames::hidden_name(const Hash& id, bool is_sealed) const {
  return cat(data_folder(), '/', to_hex(id), is_sealed ? ".sealed" : ".plain");
}

std::string_view RootNames::path_of(std::string_view name) const {
  if (prefix.empty()) return name;
  return fs::is_beneath(name, prefix) ? name.substr(prefix.size() + 1) : "";
}

std::string RootNames::plain_name(std::string_view path) const {
  const std::string name = fs::join(prefix, path);
  const bool plain = is_legal_name(kind, name) && !is_in_own_folder(name) && !is_in_own_subfolder(name);
  return plain ? name : own_name(prefix, hashed(path), kSubstituteEnding);
}

void RootNames::require_usable() const {
  if (is_legal_name(kind, fs::join(commit_folder(), std::string(kLongestIndexName, 'x')))) return;
  throw Error(ErrorKind::usage, cat("this store cannot hold names that start with ", quote(prefix),
                                    ". Choose a shorter prefix, in UTF-8 and without line breaks"));
}

bool is_substitute_name(std::string_view name) { return is_in_own_folder(name) && name.ends_with(kSubstituteEnding); }

std::string quote_some(std::span<const std::string> names) {
  constexpr std::size_t kShown = 8;
  std::string text;
  for (const std::string& name : names.first(std::min(names.size(), kShown))) {
    text += cat(text.empty() ? "" : ", ", quote(name));
  }
  return names.size() > kShown ? cat(text, " and ", names.size() - kShown, " more") : text;
}

}  // namespace ptx::store
