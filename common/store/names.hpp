// Where things lie in a store. No I/O. docs/internals/store-formats.md describes the layout.
#pragma once

#include <span>
#include <vector>

#include "common/model/hash.hpp"
#include "common/store/location.hpp"

namespace ptx::store {

/// Whether `name` is `scope` or lies beneath it. The empty scope is the whole store.
bool is_in_scope(std::string_view name, std::string_view scope);
/// The same, but also if it does once a component of it has the ending of a replaced version.
bool may_be_in_scope(std::string_view name, std::string_view scope);

/// The names that belong to one file or folder, the root, that was sent to a prefix.
struct RootNames {
  Kind kind = Kind::gcs;
  std::string prefix;
  std::string stem;  ///< The root's name, or a hash of it if the store could not hold what is made of that.

  static RootNames of_root(Kind kind, std::string_view prefix, std::string_view root);
  /// Those of the roots that the location may be or lie in.
  static std::vector<RootNames> above(const Location& location);
  /// The layout that has this as its head, or in one of its folders.
  static std::optional<RootNames> of_own_name(Kind kind, std::string_view name);

  /// The object that says that there is an upload.
  [[nodiscard]] std::string head() const;
  [[nodiscard]] std::string commit_folder() const;
  /// For claims and drops.
  [[nodiscard]] std::string pending_folder() const;
  [[nodiscard]] std::string old_index_folder() const;
  /// For hidden homes and the chunk tables of large files.
  [[nodiscard]] std::string data_folder() const;
  [[nodiscard]] std::string hidden_name(const Hash& id, bool is_sealed) const;
  [[nodiscard]] std::string reserve() const;
  [[nodiscard]] std::string table_name(const Hash& id) const;
  /// The object for the plain file at `path` below the prefix: that very name, unless the store cannot hold it.
  [[nodiscard]] std::string plain_name(std::string_view path) const;
  /// The path of `name` below the prefix, or "" if it lies elsewhere.
  [[nodiscard]] std::string_view path_of(std::string_view name) const;
  /// Throws ErrorKind::usage unless the prefix leaves room for all of these.
  void require_usable() const;
};

/// The folder at a prefix that holds what ptx writes for its own use.
inline constexpr std::string_view kOwnFolder = ".ptx";

/// Whether plain_name() made this name up.
bool is_substitute_name(std::string_view name);

/// For a message: the first few names, quoted, and how many more there are.
std::string quote_some(std::span<const std::string> names);

}  // namespace ptx::store
