#include "common/store/drive/naming.hpp"

#include <algorithm>
#include <tuple>

#include "common/base/text.hpp"

namespace ptx::store::drive {
namespace {

/// A slash becomes the wide one, as in rclone.
std::string as_component(std::string name) {
  for (std::size_t at = name.find('/'); at != std::string::npos; at = name.find('/', at)) name.replace(at, 1, "\uFF0F");
  return name.empty() ? "_" : name;
}

/// A file keeps its extension.
std::string twin_name(std::string name, const Item& item) {
  const std::size_t dot = item.type == Item::Type::folder ? 0 : name.rfind('.');
  return name.insert(dot == 0 || dot == std::string::npos ? name.size() : dot, cat(" (twin ", item.id, ')'));
}

}  // namespace

Bearers name_items(std::vector<Item> items) {
  const auto rank = [](const Item& item) {
    return std::tuple<bool, bool, const std::string&, const std::string&>(item.type != Item::Type::folder,
                                                                          !item.is_ours, item.created, item.id);
  };
  std::sort(items.begin(), items.end(), [&](const Item& a, const Item& b) { return rank(a) < rank(b); });
  // Pages overlap when a folder changes while it is listed.
  items.erase(std::unique(items.begin(), items.end(), [](const Item& a, const Item& b) { return a.id == b.id; }),
              items.end());
  Bearers bearers;
  for (Item& item : items) {
    std::string name = as_component(item.name);
    while (bearers.contains(name) && !(item.is_ours && bearers[name].first().is_ours)) {
      bearers[name].twins.push_back(item);
      name = twin_name(std::move(name), item);
    }
    bearers[name].items.push_back(std::move(item));
  }
  return bearers;
}

}  // namespace ptx::store::drive
