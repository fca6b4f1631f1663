#pragma once

#include <condition_variable>
#include <map>
#include <mutex>
#include <vector>

#include "receiver/inventory.hpp"

namespace ptx::receiver {

/// Gives verified files their names, in an order that a crash cannot spoil: sync the data, rename, sync the folder,
/// and only then settle. Whatever becomes ready during one sync shares the next.
class Publisher {
 public:
  /// A file whose partial is verified, a link, or a folder.
  struct Item {
    EntryIndex entry = 0;
    Hash mark{};            ///< For the ledger.
    bool in_place = false;  ///< An identical file has its name already, and only needs to be durable.
  };

  /// `ledger` is null unless this is a watch.
  Publisher(const Job& job, Outcomes& outcomes, Inventory& inventory, Ledger* ledger);

  /// Thread-safe.
  void submit(const Item& item);
  /// Publishes until every entry of the round is settled.
  void run(const Stop& stop);

 private:
  /// A folder that must appear whole, and those of its members that are ready.
  struct Checkpoint {
    Range members;
    std::vector<Item> ready;
  };

  std::vector<Item> take_items(const Stop& stop);
  Checkpoint* checkpoint_of(EntryIndex entry);
  void publish_if_complete(Checkpoint& checkpoint);
  void publish(std::vector<Item> items, std::optional<EntryIndex> staged_checkpoint);
  void make_durable(std::vector<Item>& items);
  void prepare(const Item& item, bool sync);
  void prepare_kept_file(EntryIndex entry, bool sync);
  void prepare_link(EntryIndex entry);
  FileOutcome place(const Item& item, fs::Confined& tree, const std::string& path);
  bool unstage(EntryIndex checkpoint);
  [[nodiscard]] std::string finished_name(EntryIndex entry) const;

  const Job& job_;
  Outcomes& outcomes_;
  Inventory& inventory_;
  Ledger* ledger_;
  bool whole_disk_sync_works_ = true;
  std::map<EntryIndex, Checkpoint> checkpoints_;
  std::mutex mutex_;
  std::condition_variable submitted_;
  std::vector<Item> items_;
};

}  // namespace ptx::receiver
