#pragma once

#include "common/store/object_store.hpp"
#include "receiver/source.hpp"

namespace ptx::receiver {

/// Vouches for an object without chunk hashes by the store's checksums, its version or a second reading, and unpacks
/// one that is stored gzipped.
class ObjectCheck final : public WholeFileCheck {
 public:
  /// Both must outlive the check.
  ObjectCheck(store::ObjectStore& store, const store::Object& object) : store_(store), object_(object) {}

  [[nodiscard]] bool matches(const fs::File& file, Doubt doubt, const Stop& stop) const override;
  [[nodiscard]] const crypto::FileDigest& digest() const override { return object_.digest; }
  [[nodiscard]] std::string_view pin() const override;
  [[nodiscard]] bool is_packed() const override { return object_.gzipped; }
  void unpack(const fs::File& packed, const fs::File& into, const Stop& stop) const override;
  /// Downloads the object if the end of its gzip stream fits the file. One of several streams never matches.
  [[nodiscard]] bool matches_unpacked(const fs::File& file, const Stop& stop) const override;

 private:
  [[nodiscard]] bool is_still_served(const Stop& stop) const;

  store::ObjectStore& store_;
  const store::Object& object_;
};

}  // namespace ptx::receiver
