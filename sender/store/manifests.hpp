#pragma once

#include <functional>

#include "common/store/index.hpp"

namespace ptx::sender {

/// The manifests of all the roots that one run sends to a store's location, kept in step with their indexes. The const
/// methods may run on several threads at once.
class Manifests {
 public:
  explicit Manifests(store::ObjectStore& store) : store_(store) {}

  /// Reads those that the listing needs and that are not here yet. Throws ErrorKind::remote if one has a fault and may
  /// not be overwritten.
  void open(const Listing& listing);
  /// Writes what has changed, unless this is a dry run.
  void save();
  void for_each(const std::function<void(store::Manifest&, store::Index&)>& visit);

  /// `path` must be from a listing that was opened.
  [[nodiscard]] store::Manifest& manifest_for(std::string_view path);
  [[nodiscard]] const store::Manifest& manifest_for(std::string_view path) const;
  [[nodiscard]] std::size_t record_count() const;

 private:
  struct Root {
    store::Index index;
    store::Manifest manifest;
  };

  store::ObjectStore& store_;
  std::map<std::string, Root, std::less<>> by_name_;
};

}  // namespace ptx::sender
