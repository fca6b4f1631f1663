#pragma once

#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>
#include <vector>

#include "common/checkpoint/markers.hpp"
#include "receiver/disk/committer.hpp"
#include "receiver/disk/link_targets.hpp"
#include "receiver/disk/local_cache.hpp"
#include "receiver/inventory/inventory.hpp"

namespace ptx::receiver {

/// Decides when a verified file gets its name, has the Committer give it, and only then settles it. A watch's
/// checkpoint appears all at once, and any marker appears last. Whatever becomes ready during one sync shares the next.
class Publisher {
 public:
  /// A file whose partial is verified, a link, or a folder.
  struct Ready {
    EntryIndex entry = 0;
    Hash mark{};            ///< For the ledger.
    bool in_place = false;  ///< An identical file has its name already, and only needs to be durable.
    Replacement replacement = Replacement::replace;  ///< Of whatever else has its name.
  };

  /// `ledger` is null unless this is a watch.
  Publisher(const Job& job, Outcomes& outcomes, Inventory& inventory, Ledger* ledger);

  /// Thread-safe.
  void submit(const Ready& item);
  /// Publishes until every entry of the round is settled.
  void run(const Stop& stop);
  /// Whether so much is waiting to be copied to a mount that no more should be fetched for now. Thread-safe.
  [[nodiscard]] bool is_behind() const { return bytes_awaiting_copy_ > kMostBytesAwaitingCopy; }
  /// The name in Destination::partials() of an entry that is ready. Thread-safe.
  [[nodiscard]] std::string finished_name(EntryIndex entry) const;

 private:
  /// Entries that get their names together or not at all, and those of them that are ready.
  struct Group {
    std::vector<EntryIndex> members;
    std::vector<Ready> ready;
  };

  void form_groups();
  [[nodiscard]] bool seems_outdated(EntryIndex entry) const;
  std::vector<Ready> take_items(const Stop& stop);
  [[nodiscard]] std::optional<EntryIndex> find_failure(std::span<const EntryIndex> entries, bool counts_skipped) const;
  void hold_back(EntryIndex entry, EntryIndex failed);
  bool may_follow(const Ready& marker);
  void publish_if_complete(Group& group);
  void publish_markers();
  void publish(std::vector<Ready> items);
  void publish_staged(std::vector<Ready> items, EntryIndex checkpoint);
  void make_durable(std::vector<Ready>& items);
  void prepare(const Ready& item);
  void prepare_kept_file(EntryIndex entry);
  void prepare_link(EntryIndex entry);
  void withdraw(Ready& marker);
  void set_aside_strays(std::span<const Ready> items);
  void place_and_settle(std::span<const Ready> items);
  FileOutcome place(const Ready& item, const std::string& path);

  const Job& job_;
  Outcomes& outcomes_;
  Inventory& inventory_;
  Ledger* ledger_;
  LinkTargets links_;
  unsigned links_omitted_ = 0;
  std::optional<Committer> committer_;  ///< Unless the destination does not exist.
  std::deque<Group> groups_;
  std::map<EntryIndex, Group*> group_of_;
  std::vector<checkpoint::Marker> markers_;
  std::map<EntryIndex, std::span<const EntryIndex>> vouched_by_;  ///< For each of those.
  std::vector<Ready> waiting_markers_;
  std::mutex mutex_;
  std::condition_variable submitted_;
  std::vector<Ready> items_;
  std::atomic<std::uint64_t> bytes_awaiting_copy_ = 0;
};

}  // namespace ptx::receiver
