#include "common/store/drive/tree.hpp"

#include <algorithm>
#include <utility>

#include "common/base/text.hpp"
#include "common/fs/path.hpp"

namespace ptx::store::drive {

Item follow(Connection& connection, const Item& item) {
  if (item.target.empty()) return item;
  const std::optional<Item> target = connection.get(item.target);
  if (target && !target->is_trashed && target->target.empty()) return *target;
  return {.id = item.id, .type = Item::Type::dangling};
}

Bearers Tree::peek(Connection& connection, const Folder& folder, Wanted wanted) {
  if (folder.front().empty()) {
    std::optional<Item> top = connection.get(top_);
    return top && !top->is_trashed ? name_items({*std::move(top)}) : Bearers();
  }
  std::vector<Item> items;
  {
    // These come first, or another thread's list might strike one off that this list is too early for.
    const std::lock_guard lock(mutex_);
    for (const auto& [id, item] : made_) {
      if (std::find(folder.begin(), folder.end(), item.parent) != folder.end()) items.push_back(item);
    }
  }
  for (const std::string& id : folder) {
    std::vector<Item> listed = connection.children(id, wanted);
    const std::lock_guard lock(mutex_);
    for (Item& item : listed) {
      made_.erase(item.id);
      items.push_back(std::move(item));
    }
  }
  return name_items(std::move(items));
}

std::shared_ptr<const Bearers> Tree::read(Connection& connection, const Folder& folder, Wanted wanted) {
  const auto bearers = std::make_shared<const Bearers>(peek(connection, folder, wanted));
  const std::lock_guard lock(mutex_);
  return remembered_[{folder, wanted}] = bearers;
}

std::shared_ptr<const Bearers> Tree::recall(const Folder& folder, Wanted wanted) const {
  const std::lock_guard lock(mutex_);
  const auto found = remembered_.find({folder, wanted});
  return found == remembered_.end() ? nullptr : found->second;
}

void Tree::forget() {
  const std::lock_guard lock(mutex_);
  remembered_.clear();
}

std::optional<Bearer> Tree::step(Connection& connection, const Folder& parent, std::string_view name) {
  std::shared_ptr<const Bearers> bearers = recall(parent, Wanted::folders);
  if (!bearers || !bearers->contains(name)) bearers = read(connection, parent, Wanted::folders);
  const auto found = bearers->find(name);
  return found != bearers->end() && found->second.is_folder() ? std::optional(found->second) : std::nullopt;
}

Folder Tree::open(Connection& connection, const Bearer& bearer) {
  Folder folder;
  for (const Item& item : bearer.items) {
    const Item target = follow(connection, item);
    if (target.type == Item::Type::folder) folder.push_back(target.id);
    if (target.is_on_shared_drive) has_met_shared_drive_ = true;
  }
  return folder;
}

Folder Tree::enter(Connection& connection, const Folder& parent, std::string_view name) {
  const std::optional<Bearer> bearer = step(connection, parent, name);
  Folder folder = bearer ? open(connection, *bearer) : Folder();
  if (bearer && folder.empty()) {
    throw Refusal(Refusal::Cause::other, cat(quote(name),
                                             " in Drive is a shortcut to a folder that was deleted, or is no longer "
                                             "shared. Restore the folder, or delete the shortcut"));
  }
  return folder;
}

Folder Tree::find(Connection& connection, std::string_view path) {
  Folder folder = root_;
  while (!path.empty() && !folder.empty()) folder = enter(connection, folder, fs::take_component(path));
  return folder;
}

Folder Tree::make(Connection& connection, std::string_view path) {
  const std::lock_guard lock(making_);
  Folder folder = root_;
  while (!path.empty() && !folder.empty()) {
    const std::string name(fs::take_component(path));
    const Folder parent = std::exchange(folder, enter(connection, folder, name));
    if (!folder.empty() || parent.front().empty()) continue;
    const Item made = connection.create(
        {.id = connection.new_id(), .name = name, .type = Item::Type::folder, .parent = parent.front()});
    if (made.is_trashed) break;
    note_made(made);
    // Another sender may have made it too. Both then write into the older one.
    folder = enter(connection, parent, name);
  }
  if (folder.empty() || folder.front().empty())
    throw Refusal(Refusal::Cause::gone,
                  "the folder in Drive was deleted, or is out of this account's reach. Choose another");
  return folder;
}

void Tree::note_made(const Item& item) {
  const std::lock_guard lock(mutex_);
  made_[item.id] = item;
}

void Tree::note_removed(const std::string& id) {
  const std::lock_guard lock(mutex_);
  made_.erase(id);
}

}  // namespace ptx::store::drive
