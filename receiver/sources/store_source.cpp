#include "receiver/sources/store_source.hpp"

#include <algorithm>
#include <set>
#include <unordered_map>

#include "common/base/text.hpp"
#include "common/fs/path.hpp"
#include "common/store/stored_saves.hpp"
#include "receiver/sources/store_channel.hpp"
#include "receiver/sources/store_check.hpp"

namespace ptx::receiver {
namespace {

constexpr Duration kLongestWait = 60s;
/// Each look is two requests that may be charged for, so a quiet watch is looked at less and less.
constexpr Duration kFirstPollInterval = 250ms;
constexpr Duration kLongestPollInterval = 90s;
constexpr int kQuietPerPoll = 16;
/// While a follower works off a backlog, it looks for something newer only so often.
constexpr Duration kBacklogInterval = 5s;

class StoreSource final : public Source {
 public:
  StoreSource(store::ObjectStore& store, OnWatch on_watch, bool verifies)
      : store_(store),
        session_(store.session()),
        location_(store.location()),
        on_watch_(on_watch),
        verifies_(verifies),
        survey_(store, {.newest_only = picks_checkpoints() && session_.options().checkpoints.empty(),
                        .passes_sealed = on_watch == OnWatch::look_once && !verifies,
                        .wants_a_save = picks_checkpoints()}),
        reads_(store) {}

  std::shared_ptr<const Listing> list(bool await_change) override;

  std::unique_ptr<Channel> open_channel(const Stop& stop) override {
    return std::make_unique<StoreChannel>(store_, reads_, stop, *listing_, places_);
  }

  [[nodiscard]] const WholeFileCheck* whole_file_check(EntryIndex entry) const override {
    const auto found = checks_.find(entry);
    return found == checks_.end() ? nullptr : &found->second;
  }

  [[nodiscard]] Hash identity() const override { return hash_of(bytes_of(location_.url())); }
  void resume_at(std::string_view bookmark) override { store_.resume_at(bookmark); }
  [[nodiscard]] std::string bookmark() const override { return store_.bookmark(); }
  [[nodiscard]] bool takes_filters() const override { return location_.kind != store::Kind::web; }

  void confirm(const Receipt& receipt) override;

 private:
  struct Revision {
    Hash mark{};  ///< Of whatever tells it from the path's other versions.
    std::uint32_t revision = 0;
  };

  [[nodiscard]] bool picks_checkpoints() const { return session_.options().latest || session_.options().best; }
  [[nodiscard]] bool is_following() const {
    return listing_ && listing_->header().phase == WatchPhase::watching && on_watch_ == OnWatch::follow;
  }
  void survey_afresh();
  void follow();
  void await_news();
  void note_owed(EntryIndex entry);
  void add_missed(Catalog& catalog);
  void give_notices(const Catalog& catalog);
  void publish(Catalog catalog);
  [[nodiscard]] Catalog take_catalog() const {
    return make_catalog(location_, survey_.holdings(), on_watch_, session_.options(), is_following());
  }

  store::ObjectStore& store_;
  Session& session_;
  const store::Location& location_;
  OnWatch on_watch_;
  bool verifies_;
  std::unordered_map<std::string, Revision> versions_;  ///< By path, for everything that has been listed.
  Instant looked_at_;
  Instant news_at_;
  bool is_denied_ = false;  ///< The last look was forbidden, which is how B2 says that an allowance has run out.
  std::vector<std::string> awaited_;
  std::set<std::string> owed_;  ///< The saves that the receiver wants and does not have.

  store::Survey survey_;
  SharedReads reads_;
  // These three describe survey_, and the last two point into it.
  std::shared_ptr<const Listing> listing_;
  std::vector<Catalog::Storage> places_;
  std::unordered_map<EntryIndex, ObjectCheck> checks_;
};

std::shared_ptr<const Listing> StoreSource::list(bool await_change) {
  const std::vector<EntryIndex> gone = reads_.take_gone();
  for (const EntryIndex entry : gone) note_owed(entry);
  if (!is_following() || !gone.empty()) {
    survey_afresh();
  } else if (await_change) {
    await_news();
  } else if (session_.clock().now() - looked_at_ >= kBacklogInterval) {
    follow();
  }
  return listing_;
}

void StoreSource::survey_afresh() {
  const bool is_first = !listing_;
  survey_.take();
  if (verifies_) survey_.prove_objects();
  looked_at_ = news_at_ = session_.clock().now();
  publish(take_catalog());
  if (!is_first || awaited_.empty()) return;
  session_.notice(Severity::note, NoticeCode::upload_awaited,
                  cat("left out until the watch has finished uploading them: ", store::quote_some(awaited_)));
}

void StoreSource::follow() {
  bool has_news = false;
  try {
    has_news = survey_.follow();
    is_denied_ = false;
  } catch (const store::Refusal& refusal) {
    if (refusal.cause() != store::Refusal::Cause::forbidden) throw;
    if (!is_denied_) {
      session_.notice(
          Severity::warning, NoticeCode::server_busy,
          cat(refusal.what(), ". It worked before, so a day's allowance may be used up, and ptx keeps looking"));
    }
    is_denied_ = true;
  }
  looked_at_ = session_.clock().now();
  if (!has_news) return;
  news_at_ = looked_at_;
  Catalog catalog = take_catalog();
  // The last listing must not rest on old sightings.
  catalog.phase == WatchPhase::watching ? publish(std::move(catalog)) : survey_afresh();
}

void StoreSource::await_news() {
  Clock& clock = session_.clock();
  const std::shared_ptr<const Listing> before = listing_;
  for (const Instant began = clock.now(); listing_ == before && clock.now() - began < kLongestWait;) {
    clock.sleep(kFirstPollInterval, session_.stop());
    if (!is_denied_) session_.meter().note_progress();
    if (clock.now() - looked_at_ >= std::min((looked_at_ - news_at_) / kQuietPerPoll, kLongestPollInterval)) follow();
  }
}

void StoreSource::note_owed(EntryIndex entry) {
  const Entry& member = (*listing_)[entry];
  if (member.save && member.kind == EntryKind::file && !picks_checkpoints()) owed_.emplace(member.top_of_save());
}

void StoreSource::confirm(const Receipt& receipt) {
  for (EntryIndex entry = 0; is_following() && entry < listing_->size(); ++entry) {
    if ((*listing_)[entry].save && (*listing_)[entry].kind != EntryKind::skipped) owed_.erase((*listing_)[entry].path);
  }
  for (EntryIndex entry = 0; is_following() && entry < listing_->size(); ++entry) {
    if (!contains(receipt.held, entry) && !contains(receipt.declined, entry)) note_owed(entry);
  }
}

/// A save that is pruned before it has arrived would otherwise drop out of the listing without a word.
void StoreSource::add_missed(Catalog& catalog) {
  std::set<std::string> missed = owed_;
  for (const Entry& entry : catalog.entries) {
    for (std::string_view path = entry.path; !missed.empty() && !path.empty(); path = fs::parent_of(path))
      missed.erase(std::string(path));
  }
  for (const std::string& path : missed) {
    catalog.entries.push_back(
        skipped_entry(path, {Reason::deleted_unsent, "it was deleted from the store before it had arrived", true}));
    catalog.places.emplace_back();
  }
}

void StoreSource::give_notices(const Catalog& catalog) {
  if (catalog.phase == WatchPhase::watching && on_watch_ == OnWatch::follow) {
    session_.notice_once(Severity::note, NoticeCode::following_watch,
                         "a watch is writing to this store, and ptx will follow it until it finishes. "
                         "If its machine is gone, use --no-follow or --latest");
  }
  if (catalog.is_interrupted) {
    session_.notice_once(Severity::warning, NoticeCode::rival_sender,
                         "another send has written here, but the watch has not finished, so ptx goes on following it. "
                         "If its machine is gone, press Ctrl-C and run this again");
  }
  const auto is_lost = [](const Entry& entry) { return entry.reason() == Reason::object_changed; };
  if (on_watch_ == OnWatch::look_once && !verifies_ && std::ranges::any_of(catalog.entries, is_lost)) {
    session_.notice_once(Severity::warning, NoticeCode::object_changed,
                         "some files here were deleted or replaced after their upload, and `ptx check` names them. If "
                         "you deleted a run by hand, `ptx rm` clears the rest of it");
  }
  if (on_watch_ == OnWatch::look_once && !verifies_ && catalog.claimed_bytes != 0) {
    session_.notice_once(Severity::note, NoticeCode::leftovers,
                         cat("unfinished uploads take up to ", format_size(catalog.claimed_bytes),
                             " here. `ptx prune` frees what has had no sender for a day"));
  }
}

void StoreSource::publish(Catalog catalog) {
  give_notices(catalog);
  add_missed(catalog);
  awaited_ = std::move(catalog.awaited);
  const bool may_grow = catalog.phase == WatchPhase::watching && on_watch_ == OnWatch::follow;
  if (!may_grow && catalog.entries.empty() && catalog.problems.empty()) throw nothing_at(location_);
  const bool wants_best = session_.options().best || (on_watch_ == OnWatch::look_once && !verifies_);
  if (wants_best || session_.options().latest) {
    store::read_missing_rows(store_, catalog.entries, wants_best ? 1 : 0, [&](EntryIndex index) {
      const Catalog::Storage& place = catalog.places[index];
      const bool is_plain = place.object != nullptr && (place.root == nullptr || !place.root->seal);
      return is_plain ? std::optional(*place.object) : std::nullopt;
    });
  }
  places_ = std::move(catalog.places);
  checks_.clear();
  reads_.clear();
  for (EntryIndex index = 0; index < places_.size(); ++index) {
    const Catalog::Storage& place = places_[index];
    if (place.object != nullptr && place.file == nullptr) checks_.try_emplace(index, store_, *place.object);
    Entry& entry = catalog.entries[index];
    const Hash fingerprint = place.file != nullptr ? place.file->content->fingerprint : Hash();
    const Hash mark = hash_of(bytes_of(cat(text_of(fingerprint), place.object != nullptr ? place.object->version : "",
                                           ' ', entry.target(), entry.problem().text)));
    Revision& version = versions_.try_emplace(entry.path, Revision{mark}).first->second;
    if (version.mark != mark) version = {mark, version.revision + 1};
    entry.revision = version.revision;
  }
  // A store keeps what a new sender replaces, so all of them count as one run until the prefix is emptied.
  Bytes ids;
  for (const store::StoredRoot* root : survey_.holdings().roots) append(ids, root->id);
  const ListingHeader header{hash_of(ids), catalog.chunk_size, catalog.phase};
  const bool same = listing_ && listing_->header() == header && listing_->problems() == catalog.problems &&
                    std::equal(catalog.entries.begin(), catalog.entries.end(), listing_->entries().begin(),
                               listing_->entries().end());
  if (!same)
    listing_ = std::make_shared<const Listing>(header, std::move(catalog.entries), std::move(catalog.problems));
}

}  // namespace

NotFound nothing_at(const store::Location& location) {
  return NotFound(cat("there is nothing at ", quote(location.url()), ". See what is there with `",
                      printable(location.listing_command()), "`; names are taken literally, without wildcards"));
}

std::unique_ptr<Source> open_store_source(store::ObjectStore& store, OnWatch on_watch, bool verifies) {
  return std::make_unique<StoreSource>(store, on_watch, verifies);
}

}  // namespace ptx::receiver
