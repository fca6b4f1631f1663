#include "receiver/sources/store_source.hpp"

#include <algorithm>
#include <set>
#include <unordered_map>

#include "common/base/text.hpp"
#include "common/fs/path.hpp"
#include "common/store/entry_text.hpp"
#include "common/store/stored_saves.hpp"
#include "receiver/sources/store_channel.hpp"
#include "receiver/sources/store_check.hpp"

namespace ptx::receiver {
namespace {

constexpr Duration kLongestWait = 60s;
/// Each look at an index is a request that may be charged for, so a quiet watch is looked at less and less.
constexpr Duration kFirstPollInterval = 250ms;
constexpr Duration kLongestPollInterval = 15s;

class StoreSource final : public Source {
 public:
  StoreSource(store::ObjectStore& store, OnWatch on_watch, bool verifies)
      : store_(store),
        session_(store.session()),
        location_(store.location()),
        on_watch_(on_watch),
        verifies_(verifies),
        survey_(store, picks_checkpoints() && session_.options().checkpoints.empty()),
        tables_(store) {}

  std::shared_ptr<const Listing> list(bool await_change) override;

  std::unique_ptr<Channel> open_channel(const Stop& stop) override {
    return std::make_unique<StoreChannel>(store_, tables_, stop, *listing_, places_);
  }

  [[nodiscard]] const WholeFileCheck* whole_file_check(EntryIndex entry) const override {
    const auto found = checks_.find(entry);
    return found == checks_.end() ? nullptr : &found->second;
  }

  [[nodiscard]] Hash identity() const override { return hash_of(bytes_of(location_.url())); }
  void resume_at(std::string_view bookmark) override { store_.resume_at(bookmark); }
  [[nodiscard]] std::string bookmark() const override { return store_.bookmark(); }
  [[nodiscard]] bool takes_filters() const override { return location_.kind != store::Kind::web; }

  void confirm(const Receipt& /*receipt*/) override {}

 private:
  struct Version {
    Hash mark{};  ///< Of whatever tells it from the path's other versions.
    std::uint32_t revision = 0;
  };

  [[nodiscard]] bool picks_checkpoints() const { return session_.options().latest || session_.options().best; }
  [[nodiscard]] auto& manifests() { return survey_.holdings().manifests; }
  void survey_afresh();
  void await_new_manifest();
  void notice_awaited();
  void hold_on_to_watches();
  void publish();

  store::ObjectStore& store_;
  Session& session_;
  const store::Location& location_;
  OnWatch on_watch_;
  bool verifies_;
  std::unordered_map<std::string, Version> versions_;  ///< By path, for everything that has been listed.
  Duration poll_interval_ = kFirstPollInterval;
  std::set<std::string> watched_manifests_;  ///< Those of the watches that are being followed.
  std::vector<std::string> awaited_;

  store::Survey survey_;
  ChunkTables tables_;
  // These three describe survey_, and the last two point into it.
  std::shared_ptr<const Listing> listing_;
  std::vector<Catalog::Place> places_;
  std::unordered_map<EntryIndex, ObjectCheck> checks_;
};

std::shared_ptr<const Listing> StoreSource::list(bool await_change) {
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

void StoreSource::survey_afresh() {
  survey_.take();
  if (verifies_) survey_.prove_objects();
  hold_on_to_watches();
}

void StoreSource::await_new_manifest() {
  const std::shared_ptr<const Listing> before = listing_;
  const Instant began = session_.clock().now();
  while (listing_ == before && session_.clock().now() - began < kLongestWait) {
    session_.clock().sleep(poll_interval_, session_.stop());
    poll_interval_ = std::min(poll_interval_ * 5 / 4, kLongestPollInterval);
    if (!survey_.follow_watches()) continue;
    hold_on_to_watches();
    poll_interval_ = kFirstPollInterval;
    const auto is_watching = [](const auto& named) { return named.second.manifest.phase == WatchPhase::watching; };
    if (std::none_of(manifests().begin(), manifests().end(), is_watching)) {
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

void StoreSource::notice_awaited() {
  if (awaited_.empty()) return;
  session_.notice_once(Severity::note, NoticeCode::upload_awaited,
                       cat("left out until the watch has finished uploading them: ", store::quote_some(awaited_)));
}

/// A plain send marks a manifest as its own, though the watch may still be running and will then take it back. The
/// records tell: a plain send that comes after a finished watch leaves none that is marked as watched.
void StoreSource::hold_on_to_watches() {
  const auto is_watched = [](const auto& named) { return named.second.watched; };
  for (auto& [name, stored] : manifests()) {
    store::Manifest& manifest = stored.manifest;
    if (manifest.phase != WatchPhase::single || !watched_manifests_.contains(name)) continue;
    if (std::none_of(manifest.records.begin(), manifest.records.end(), is_watched)) continue;
    manifest.phase = WatchPhase::watching;
    session_.notice_once(Severity::warning, NoticeCode::rival_sender,
                         "another send has written here, but the watch has not finished, so ptx goes on following it. "
                         "If its machine is gone, press Ctrl-C and run this again");
  }
}

void StoreSource::publish() {
  Catalog catalog = make_catalog(location_, survey_.holdings(), on_watch_, session_.options());
  awaited_ = std::move(catalog.awaited);
  watched_manifests_.clear();
  if (catalog.phase == WatchPhase::watching && on_watch_ == OnWatch::follow) {
    for (const auto& [name, stored] : manifests()) {
      if (stored.manifest.phase == WatchPhase::watching) watched_manifests_.insert(name);
    }
    session_.notice_once(Severity::note, NoticeCode::following_watch,
                         "a watch is writing to this store, and ptx will follow it until it finishes. "
                         "If its machine is gone, use --no-follow or --latest");
  } else if (catalog.entries.empty() && catalog.problems.empty()) {
    throw NotFound(cat("there is nothing at ", quote(location_.url()), ". See what is there with `",
                       printable(location_.listing_command()), "`; names are taken literally, without wildcards"));
  }
  const bool wants_best = session_.options().best || (on_watch_ == OnWatch::look_once && !verifies_);
  if (wants_best || session_.options().latest) {
    store::read_missing_rows(store_, catalog.entries, wants_best ? 1 : 0, [&](EntryIndex index) {
      const Catalog::Place& place = catalog.places[index];
      const bool is_plain = place.object != nullptr && (place.manifest == nullptr || !place.manifest->seal);
      return is_plain ? std::optional(*place.object) : std::nullopt;
    });
  }
  places_ = std::move(catalog.places);
  checks_.clear();
  tables_.clear();
  for (EntryIndex index = 0; index < places_.size(); ++index) {
    const Catalog::Place& place = places_[index];
    if (place.object != nullptr && place.record == nullptr) checks_.try_emplace(index, store_, *place.object);
    Entry& entry = catalog.entries[index];
    const Hash fingerprint = place.record != nullptr ? place.record->content->fingerprint : Hash();
    const Hash mark = hash_of(bytes_of(cat(text_of(fingerprint), place.object != nullptr ? place.object->version : "",
                                           ' ', entry.target(), entry.problem().text)));
    Version& version = versions_.try_emplace(entry.path, Version{mark}).first->second;
    if (version.mark != mark) version = {mark, version.revision + 1};
    entry.revision = version.revision;
  }
  // A store keeps what a new sender replaces, so all of them count as one run until the prefix is emptied.
  Bytes manifest_ids;
  for (const auto& [name, stored] : manifests()) append(manifest_ids, stored.manifest.id);
  const ListingHeader header{hash_of(manifest_ids), catalog.chunk_size, catalog.phase};
  const bool same = listing_ && listing_->header() == header && listing_->problems() == catalog.problems &&
                    std::equal(catalog.entries.begin(), catalog.entries.end(), listing_->entries().begin(),
                               listing_->entries().end());
  if (!same)
    listing_ = std::make_shared<const Listing>(header, std::move(catalog.entries), std::move(catalog.problems));
}

}  // namespace

std::unique_ptr<Source> open_store_source(store::ObjectStore& store, OnWatch on_watch, bool verifies) {
  return std::make_unique<StoreSource>(store, on_watch, verifies);
}

}  // namespace ptx::receiver
