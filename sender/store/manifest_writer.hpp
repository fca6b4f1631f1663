#pragma once

#include <functional>
#include <memory>

#include "common/gcs/connection.hpp"
#include "common/gcs/manifest.hpp"

namespace ptx::sender {

/// The manifest of one root, kept in step with its object. One thread at a time.
class ManifestWriter {
 public:
  /// Fetches the manifest, or starts one. Throws ErrorKind::remote if it is unreadable and may not be overwritten.
  ManifestWriter(gcs::Connection& connection, std::string name);

  [[nodiscard]] gcs::Manifest& manifest() { return manifest_; }
  /// Writes the manifest if it has changed, keeping what another sender has added. Throws ErrorKind::remote if
  /// the write keeps being refused.
  void save(gcs::Connection& connection);

 private:
  gcs::StoredManifest fetch(gcs::Connection& connection);

  std::string name_;
  gcs::Manifest manifest_;
  gcs::Generation generation_ = 0;
  Hash stored_hash_{};  ///< Of the manifest in that generation.
  Instant written_at_;
  int writes_ = 0;
};

/// The manifests of all the roots that one run sends to a prefix. The const methods may run on several threads at once.
class Manifests {
 public:
  Manifests(gcs::Bucket& bucket, std::string prefix) : bucket_(bucket), prefix_(std::move(prefix)) {}

  /// Fetches those that the listing needs and that are not here yet.
  void open(const Listing& listing);
  /// Writes those that have changed, unless this is a dry run.
  void save();
  void for_each(const std::function<void(gcs::Manifest&)>& visit);

  /// `path` must be from a listing that was opened.
  [[nodiscard]] gcs::Manifest& manifest_for(std::string_view path);
  [[nodiscard]] const gcs::Manifest& manifest_for(std::string_view path) const;
  [[nodiscard]] std::size_t record_count() const;
  [[nodiscard]] const std::string& prefix() const { return prefix_; }

 private:
  gcs::Bucket& bucket_;
  std::string prefix_;
  std::map<std::string, std::unique_ptr<ManifestWriter>, std::less<>> by_root_;
};

}  // namespace ptx::sender
