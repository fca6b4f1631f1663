#include "receiver/sources/bucket.hpp"

#include <algorithm>
#include <set>
#include <unordered_map>

#include "common/base/text.hpp"
#include "receiver/sources/bucket_channel.hpp"
#include "receiver/sources/bucket_check.hpp"

namespace ptx::receiver {
namespace {

constexpr Duration kLongestWait = 60s;
/// Each look at a manifest is a request that Google charges for, so a quiet watch is looked at less and less.
constexpr Duration kFirstPollInterval = 250ms;
constexpr Duration kLongestPollInterval = 5s;

class BucketSource final : public Source {
 public:
  BucketSource(gcs::Location location, Session& session, OnWatch on_watch)
      : session_(session),
        on_watch_(on_watch),
        location_(std::move(location)),
        bucket_(location_.bucket, session),
        connection_(bucket_, session.stop()) {
    connection_.greet();
  }

  std::shared_ptr<const Listing> list(bool await_change) override;

  std::unique_ptr<Channel> open_channel(const Stop& stop) override {
    return std::make_unique<BucketChannel>(bucket_, stop, *listing_, places_);
  }

  [[nodiscard]] const WholeFileCheck* whole_file_check(EntryIndex entry) const override {
    const auto found = checks_.find(entry);
    return found == checks_.end() ? nullptr : &found->second;
  }

  [[nodiscard]] Hash identity() const override { return hash_of(bytes_of(location_.url())); }

  void confirm(const Receipt& /*receipt*/) override {}

 private:
  struct Version {
    Hash mark{};  ///< Of whatever tells it from the path's other versions.
    std::uint32_t revision = 0;
  };

  void survey_afresh();
  void await_new_manifest();
  void notice_awaited();
  void hold_on_to_watches();
  void publish();

  Session& session_;
  OnWatch on_watch_;
  gcs::Location location_;
  gcs::Bucket bucket_;
  gcs::Connection connection_;
  std::unordered_map<std::string, Version> versions_;  ///< By path, for everything that has been listed.
  Duration poll_interval_ = kFirstPollInterval;
  std::set<std::string> watched_manifests_;  ///< Those of the watches that are being followed.
  std::vector<std::string> awaited_;

  BucketSurvey survey_;
  // These three describe survey_, and the last two point into it.
  std::shared_ptr<const Listing> listing_;
  std::vector<Catalog::Place> places_;
  std::unordered_map<EntryIndex, ObjectCheck> checks_;
};

std::shared_ptr<const Listing> BucketSource::list(bool await_change) {
  if (await_change && listing_ && listing_->header().phase == WatchPhase::watching) {
    await_new_manifest();
  } else {
    const bool first = !listing_;
    survey_afresh();
    publish();
    if (first) notice_awaited();
  }
  return listing_;
}

void BucketSource::survey_afresh() {
  survey_ = survey_bucket(connection_, location_.name);
  hold_on_to_watches();
}

void BucketSource::await_new_manifest() {
  const std::shared_ptr<const Listing> before = listing_;
  const Instant began = session_.clock().now();
  while (listing_ == before && session_.clock().now() - began < kLongestWait) {
    session_.clock().sleep(poll_interval_, session_.stop());
    poll_interval_ = std::min(poll_interval_ * 5 / 4, kLongestPollInterval);
    if (!follow_watches(connection_, location_.name, survey_)) continue;
    hold_on_to_watches();
    poll_interval_ = kFirstPollInterval;
    const auto is_watching = [](const auto& named) { return named.second.manifest.phase == WatchPhase::watching; };
    if (std::none_of(survey_.manifests.begin(), survey_.manifests.end(), is_watching)) {
      survey_afresh();  // The last listing must not rest on old sightings.
    }
    publish();
  }
  if (listing_ != before || awaited_.empty()) return;
  // The watch may have died after committing files that it will never record.
  survey_afresh();
  publish();
  notice_awaited();
}

void BucketSource::notice_awaited() {
  if (awaited_.empty()) return;
  session_.notice_once(Severity::note,
                       cat("left out until the watch has finished uploading them: ", gcs::quote_some(awaited_)));
}

/// A plain send marks a manifest as its own, though the watch may still be running and will then take it back. The
/// records tell: a plain send that comes after a finished watch leaves none that is marked as watched.
void BucketSource::hold_on_to_watches() {
  const auto is_watched = [](const auto& named) { return named.second.watched; };
  for (auto& [name, stored] : survey_.manifests) {
    gcs::Manifest& manifest = stored.manifest;
    if (manifest.phase != WatchPhase::single || !watched_manifests_.contains(name)) continue;
    if (std::none_of(manifest.records.begin(), manifest.records.end(), is_watched)) continue;
    manifest.phase = WatchPhase::watching;
    session_.notice_once(Severity::warning,
                         "another send has written here, but the watch has not finished, so ptx goes on following it. "
                         "If its machine is gone, press Ctrl-C and run this again");
  }
}

void BucketSource::publish() {
  const Filter filter(session_.options().include, session_.options().exclude);
  Catalog catalog =
      make_catalog(location_, survey_, on_watch_, filter, session_.options().latest || session_.options().best);
  awaited_ = std::move(catalog.awaited);
  watched_manifests_.clear();
  if (catalog.phase == WatchPhase::watching && on_watch_ == OnWatch::follow) {
    for (const auto& [name, stored] : survey_.manifests) {
      if (stored.manifest.phase == WatchPhase::watching) watched_manifests_.insert(name);
    }
    session_.notice_once(Severity::note,
                         "a watch is writing to this bucket, and ptx will follow it until it finishes. "
                         "If its machine is gone, use --no-follow or --latest");
  } else if (catalog.entries.empty()) {
    throw NotFound(cat("there is nothing at ", quote(location_.url()), ". See what is there with `gcloud storage ls ",
                       gcs::Location{location_.bucket}.url(), "`; names are taken literally, without wildcards"));
  }
  places_ = std::move(catalog.places);
  checks_.clear();
  for (EntryIndex index = 0; index < places_.size(); ++index) {
    const auto [object, hashes] = places_[index];
    if (object != nullptr && hashes == nullptr) checks_.try_emplace(index, bucket_, *object);
    Entry& entry = catalog.entries[index];
    const Hash mark = hash_of(bytes_of(cat(object != nullptr ? object->generation : 0, ' ', entry.detail)));
    Version& version = versions_.try_emplace(entry.path, Version{mark}).first->second;
    if (version.mark != mark) version = {mark, version.revision + 1};
    entry.revision = version.revision;
  }
  // A bucket keeps what a new sender replaces, so all of them count as one run until the prefix is emptied.
  Bytes manifest_ids;
  for (const auto& [name, stored] : survey_.manifests) append(manifest_ids, stored.manifest.id);
  const ListingHeader header{hash_of(manifest_ids), catalog.chunk_size, catalog.phase};
  const bool same = listing_ && listing_->header() == header &&
                    std::equal(catalog.entries.begin(), catalog.entries.end(), listing_->entries().begin(),
                               listing_->entries().end());
  if (!same) listing_ = std::make_shared<const Listing>(header, std::move(catalog.entries));
}

}  // namespace

std::unique_ptr<Source> open_bucket(const std::string& url, Session& session, OnWatch on_watch) {
  return std::make_unique<BucketSource>(gcs::Location::parse(url), session, on_watch);
}

}  // namespace ptx::receiver
