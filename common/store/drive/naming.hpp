// Drive lets the items of a folder share a name, and a store does not. No I/O.
#pragma once

#include <map>

#include "common/store/drive/json.hpp"

namespace ptx::store::drive {

/// What one name in a folder stands for.
struct Bearer {
  std::vector<Item> items;  ///< One, or else the folders that ptx made under this name, from the oldest.
  std::vector<Item> twins;  ///< Those that Drive has under this name too, and that go by other names here.

  [[nodiscard]] const Item& first() const { return items.front(); }
  [[nodiscard]] bool is_folder() const { return first().type == Item::Type::folder; }
};

using Bearers = std::map<std::string, Bearer, std::less<>>;

/// Gives each item of a folder a name of its own, whatever their order. Folders that ptx made under one name are one
/// folder, since two senders may make it at once. Otherwise the name goes to a folder of ptx's, or any folder, or the
/// oldest item, and each of the rest is called "NAME (twin ID)". So leaving out the files renames no folder.
Bearers name_items(std::vector<Item> items);

}  // namespace ptx::store::drive
