#include "sender/store/manifest_writer.hpp"

#include "common/base/text.hpp"
#include "common/crypto/primitives.hpp"
#include "common/gcs/names.hpp"
#include "sender/store/bookkeeping.hpp"
#include "sender/store/upload.hpp"

namespace ptx::sender {
namespace {

/// Cloud Storage sustains one write a second to a name. A short upload's two writes take their chance of a 429.
constexpr Duration kWriteInterval = 1s;
constexpr int kUnpacedWrites = 2;
constexpr int kMostRefusals = 3;

}  // namespace

ManifestWriter::ManifestWriter(gcs::Connection& connection, std::string name) : name_(std::move(name)) {
  manifest_ = fetch(connection).manifest;
  if (manifest_.id == RunId{}) manifest_.id = crypto::random<RunId>();
}

gcs::StoredManifest ManifestWriter::fetch(gcs::Connection& connection) {
  gcs::StoredManifest stored = gcs::fetch_manifest(connection, name_);
  if (!stored.fault.empty() && !connection.session().options().overwrite) {
    throw Error(ErrorKind::remote,
                cat("cannot add to ", quote(gcs::Location{connection.bucket().name(), name_}.url()), " (", stored.fault,
                    "). Add --overwrite to replace it, or send to a new prefix"));
  }
  generation_ = stored.generation;
  stored_hash_ = hash_of(stored.manifest.encode());
  return stored;
}

void ManifestWriter::save(gcs::Connection& connection) {
  Clock& clock = connection.session().clock();
  for (int refusals = 0; refusals < kMostRefusals;) {
    MemoryBody body(manifest_.encode());
    const Hash hash = hash_of(body.read(0));
    if (hash == stored_hash_) return;
    if (writes_++ >= kUnpacedWrites) clock.sleep(written_at_ + kWriteInterval - clock.now(), connection.stop());
    const std::optional<gcs::Object> written = upload(connection, {name_, generation_}, body);
    written_at_ = clock.now();
    if (written) {
      connection.session().meter().note_progress();
      generation_ = written->generation;
      stored_hash_ = hash;
      return;
    }
    const gcs::Generation expected = generation_;
    merge(manifest_, fetch(connection).manifest);
    refusals = generation_ == expected ? refusals + 1 : 0;
  }
  throw Error(ErrorKind::remote,
              cat("cannot write ", quote(gcs::Location{connection.bucket().name(), name_}.url()),
                  " (status 412, though nobody else has changed it). Check the policies of the bucket and its "
                  "organization, and any proxy, then run this again"));
}

void Manifests::open(const Listing& listing) {
  std::vector<std::string_view> roots;
  for (const Entry& entry : listing.entries()) {
    if (by_root_.try_emplace(std::string(root_name(entry.path))).second) roots.push_back(root_name(entry.path));
  }
  gcs::run_in_lanes(bucket_, roots.size(), [&](gcs::Connection& connection, std::size_t i) {
    by_root_.find(roots[i])->second =
        std::make_unique<ManifestWriter>(connection, gcs::manifest_name(prefix_, roots[i]));
  });
}

void Manifests::save() {
  if (bucket_.session().options().dry_run) return;
  std::vector<ManifestWriter*> manifests;
  manifests.reserve(by_root_.size());
  for (auto& [root, writer] : by_root_) manifests.push_back(writer.get());
  gcs::run_in_lanes(bucket_, manifests.size(),
                    [&](gcs::Connection& connection, std::size_t index) { manifests[index]->save(connection); });
}

void Manifests::for_each(const std::function<void(gcs::Manifest&)>& visit) {
  for (auto& [root, writer] : by_root_) visit(writer->manifest());
}

gcs::Manifest& Manifests::manifest_for(std::string_view path) {
  return by_root_.find(root_name(path))->second->manifest();
}

const gcs::Manifest& Manifests::manifest_for(std::string_view path) const {
  return by_root_.find(root_name(path))->second->manifest();
}

std::size_t Manifests::record_count() const {
  std::size_t count = 0;
  for (const auto& [root, writer] : by_root_) count += writer->manifest().records.size();
  return count;
}

}  // namespace ptx::sender
