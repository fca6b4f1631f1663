#include "common/store/drive/place.hpp"

#include <algorithm>

#include "common/base/text.hpp"
#include "common/fs/path.hpp"
#include "common/store/drive_address.hpp"

namespace ptx::store::drive {
namespace {

std::string bucket_for(const std::string& id, const Account& account) {
  const std::string key = account.key_of(id);
  return cat(kDriveIdMark, id, key.empty() ? "" : ":", key);
}

std::string name_of(const Item& item) { return name_items({item}).begin()->first; }

/// Whether its name, in its parent, means this item and no other.
bool is_known_by_name(Connection& connection, const Item& item) {
  const Bearers siblings =
      name_items(connection.children(item.parent, item.type == Item::Type::folder ? Wanted::folders : Wanted::all));
  const auto found = siblings.find(name_of(item));
  return found != siblings.end() && found->second.twins.empty() &&
         std::any_of(found->second.items.begin(), found->second.items.end(),
                     [&](const Item& bearer) { return bearer.id == item.id; });
}

}  // namespace

std::string top_of(const Location& location, Account& account) {
  const std::string rest = location.bucket.substr(kDriveIdMark.size());
  const std::size_t colon = rest.find(':');
  const std::string id = rest.substr(0, colon);
  if (colon != std::string::npos) account.note_key(id, rest.substr(colon + 1));
  return id;
}

Location resolve_link(Connection& connection, Location link, const std::string& my_drive) {
  constexpr int kDeepest = 100;  // Drive's own limit.
  Account& account = connection.account();
  std::optional<Item> item = connection.get(top_of(link, account));
  if (!item || item->is_trashed) {
    throw Refusal(Refusal::Cause::gone,
                  item ? cat(quote(item->name), " is in Drive's trash. Restore it there, then run this again")
                       : cat("Drive shows nothing at that link to ", account.credentials().identity(),
                             ". Copy the whole link again, and check that it is shared with that account"));
  }
  if (!link.name.empty()) return link;
  for (int depth = 0; item && depth < kDeepest; ++depth) {
    if (item->id == my_drive) return {Kind::drive, std::string(kMyDrive), link.name};
    link = {Kind::drive, bucket_for(item->id, account),
            link.name.empty() ? name_of(*item) : fs::join(name_of(*item), link.name)};
    item = !item->parent.empty() && is_known_by_name(connection, *item) ? connection.get(item->parent) : std::nullopt;
  }
  return link;
}

void require_one_meaning(Connection& connection, Tree& tree, const Location& location) {
  Folder folder = tree.root();
  for (std::string_view rest = location.name; !rest.empty() && !folder.empty();) {
    const std::string_view name = fs::take_component(rest);
    std::optional<Bearer> bearer = tree.step(connection, folder, name);
    if (!bearer && rest.empty()) {
      const std::shared_ptr<const Bearers> all = tree.read(connection, folder, Wanted::all);
      if (const auto found = all->find(name); found != all->end()) bearer = found->second;
    }
    if (bearer && !bearer->twins.empty()) {
      const auto show = [&](const Item& item) {
        return cat("gdrive://", bucket_for(item.id, connection.account()), " (made ", printable(item.created), ')');
      };
      throw Error(ErrorKind::usage,
                  cat("Drive has more than one ", quote(name), " on the way to ", quote(location.url()),
                      ". Rename one, or give the link of the one that you mean, such as ", show(bearer->first()),
                      " or ", show(bearer->twins.back())));
    }
    folder = bearer && bearer->is_folder() ? tree.open(connection, *bearer) : Folder();
  }
}

}  // namespace ptx::store::drive
