// Paths, which Drive does not have. docs/internals/store-formats.md gives the rules.
#pragma once

#include <memory>

#include "common/store/drive/connection.hpp"
#include "common/store/drive/naming.hpp"

namespace ptx::store::drive {

/// The IDs of the folders that have one path. New items go into the first.
using Folder = std::vector<std::string>;

/// Finds items by their paths below a root. It remembers the folders on the way, until forget(). Thread-safe.
class Tree {
 public:
  /// The root is My Drive, or else a folder that holds only the item of this ID.
  Tree(std::string id, bool is_my_drive) : root_{is_my_drive ? id : ""}, top_(std::move(id)) {}

  /// What a folder holds now.
  std::shared_ptr<const Bearers> read(Connection& connection, const Folder& folder, Wanted wanted);
  /// What it held when read() last asked. Null if that is forgotten.
  [[nodiscard]] std::shared_ptr<const Bearers> recall(const Folder& folder, Wanted wanted) const;
  /// As read(), and keeps no memory of it.
  Bearers peek(Connection& connection, const Folder& folder, Wanted wanted);
  void forget();

  /// Empty if there is no folder there.
  Folder find(Connection& connection, std::string_view path);
  /// Makes the folders that are missing.
  Folder make(Connection& connection, std::string_view path);
  /// The folders that a bearer stands for. Empty if it is a shortcut that leads to none.
  Folder open(Connection& connection, const Bearer& bearer);
  /// The folder of this name in `parent`, if there is one.
  std::optional<Bearer> step(Connection& connection, const Folder& parent, std::string_view name);

  /// An item that was made here counts as part of its folder until a list has shown it, since a shared drive may lag.
  void note_made(const Item& item);
  void note_removed(const std::string& id);
  /// Whether a folder on a shared drive has been opened.
  [[nodiscard]] bool has_met_shared_drive() const { return has_met_shared_drive_; }

  [[nodiscard]] const Folder& root() const { return root_; }

 private:
  Folder enter(Connection& connection, const Folder& parent, std::string_view name);

  const Folder root_;
  const std::string top_;
  std::atomic<bool> has_met_shared_drive_ = false;
  std::mutex making_;
  mutable std::mutex mutex_;
  std::map<std::pair<Folder, Wanted>, std::shared_ptr<const Bearers>> remembered_;
  std::map<std::string, Item> made_;
};

/// The item itself, or what a shortcut leads to.
Item follow(Connection& connection, const Item& item);

}  // namespace ptx::store::drive
