#include "common/store/names.hpp"

#include <algorithm>

#include "common/base/text.hpp"
#include "common/fs/path.hpp"
#include "common/model/hash.hpp"

namespace ptx::store {
namespace {

constexpr std::string_view kHeadEnding = ".manifest";
constexpr std::string_view kIndexEnding = ".index";
constexpr std::string_view kDataEnding = ".chunks";
constexpr std::string_view kSubstituteEnding = ".data";
constexpr std::size_t kLongestIndexName = 160;

std::string own_name(std::string_view prefix, std::string_view stem, std::string_view ending) {
  return fs::join(prefix, cat(kOwnFolder, '/', stem, ending));
}

std::string hashed(std::string_view text) { return to_hex(hash_of(bytes_of(text))); }

bool is_in_own_folder(std::string_view name) { return fs::name_of(fs::parent_of(name)) == kOwnFolder; }

/// Whether it lies in a folder of ptx's own, as a part of an index does.
bool is_in_own_subfolder(std::string_view name) {
  const std::string_view folder = fs::parent_of(name);
  return is_in_own_folder(folder) && (folder.ends_with(kIndexEnding) || folder.ends_with(kDataEnding));
}

}  // namespace

bool is_in_scope(std::string_view name, std::string_view scope) {
  return scope.empty() || name == scope || fs::is_beneath(name, scope);
}

Layout Layout::of_root(Kind kind, std::string_view prefix, std::string_view root) {
  const bool fits = is_legal_name(kind, own_name(prefix, root, kHeadEnding));
  return {kind, std::string(prefix), fits ? std::string(root) : hashed(root)};
}

std::optional<Layout> Layout::of_own_name(Kind kind, std::string_view name) {
  if (is_in_own_subfolder(name)) {
    name = fs::parent_of(name);
  } else if (!is_in_own_folder(name) || !name.ends_with(kHeadEnding)) {
    return std::nullopt;
  }
  return Layout{kind, std::string(fs::parent_of(fs::parent_of(name))),
                std::string(fs::name_of(name.substr(0, name.rfind('.'))))};
}

std::string Layout::head() const { return own_name(prefix, stem, kHeadEnding); }
std::string Layout::index_folder() const { return own_name(prefix, stem, kIndexEnding); }
std::string Layout::data_folder() const { return own_name(prefix, stem, kDataEnding); }
std::string Layout::sealed_name(const Hash& id) const { return cat(data_folder(), '/', to_hex(id), ".sealed"); }
std::string Layout::table_name(const Hash& id) const { return cat(data_folder(), '/', to_hex(id), ".table"); }

std::string Layout::plain_name(std::string_view path) const {
  const std::string name = fs::join(prefix, path);
  const bool plain = is_legal_name(kind, name) && !is_in_own_folder(name) && !is_in_own_subfolder(name);
  return plain ? name : own_name(prefix, hashed(path), kSubstituteEnding);
}

void Layout::require_usable() const {
  if (is_legal_name(kind, fs::join(index_folder(), std::string(kLongestIndexName, 'x')))) return;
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
