// One look at a store, for the commands that work on the store itself.
#pragma once

#include "receiver/sources/store_catalog.hpp"

namespace ptx::receiver {

/// What `ptx ls --files` shows at the store's location, and where each file's bytes are. `store` must outlive it.
class StoredFiles {
 public:
  /// Throws NotFound if there is nothing, unless it `may_be_empty`.
  explicit StoredFiles(store::ObjectStore& store, bool may_be_empty = false);

  /// Leaves only what the options select, with rows that are true of it.
  void select();

  [[nodiscard]] store::ObjectStore& store() const { return store_; }
  [[nodiscard]] const store::Holdings& holdings() const { return survey_.holdings(); }
  [[nodiscard]] Catalog& catalog() { return catalog_; }
  /// Null if nothing records the file.
  [[nodiscard]] const store::Known* commit_of(const Catalog::Storage& place) const;

 private:
  store::ObjectStore& store_;
  store::Survey survey_;
  Catalog catalog_;
  std::map<const store::StoredFile*, const store::Known*> commits_;
};

/// Reads each selected file, and holds it to its record.
Result check_store(store::ObjectStore& store);

}  // namespace ptx::receiver
