#include "common/store/drive/drive_store.hpp"

#include <algorithm>

#include "common/base/text.hpp"
#include "common/fs/path.hpp"
#include "common/store/drive/place.hpp"
#include "common/store/drive/upload.hpp"
#include "common/store/google/upload.hpp"

namespace ptx::store::drive {
namespace {

/// In a folder with more items, a list before and after each small file would cost more than the files do.
constexpr std::size_t kCrowd = 100;

/// A version is "ID/MD5/ID": the item in the folder, its content, and the file that has the bytes. The two IDs differ
/// for a shortcut.
Version version_of(const Item& item, const Item& file) { return cat(item.id, '/', file.md5.hex, '/', file.id); }
std::string item_id(const Version& version) { return version.substr(0, version.find('/')); }
std::string file_id(const Version& version) { return std::string(fs::name_of(version)); }

Object object_of(std::string name, const Item& item, const Item& file) {
  Object object{.name = std::move(name),
                .version = version_of(item, file),
                .size = file.size,
                .updated_ns = parse_time(file.created, kTimeFormat).value_or(0),
                .attributes = {.mtime_ns = file.mtime_ns},
                .digest = file.sha256 ? file.sha256 : file.md5};
  if (file.type == Item::Type::document)
    object.fault = "it is a Google Doc, Sheet or the like, and no file. Download it in a browser";
  if (file.type == Item::Type::dangling)
    object.fault = "it is a shortcut to something that was deleted, or is not shared";
  if (file.type == Item::Type::folder) object.fault = "it is a shortcut to a folder that it lies in";
  return object;
}

/// Whether the file still has the bytes that it had when it was listed.
bool is_current(Connection& connection, const Object& object) {
  const std::optional<Item> file = connection.get(file_id(object.version));
  return file && !file->is_trashed && version_of({.id = item_id(object.version)}, *file) == object.version;
}

Refusal replaced(const Object& object) {
  return {Refusal::Cause::gone, cat(quote(object.name), " was replaced or deleted in Drive meanwhile. Run this again")};
}

class Media final : public DownloadApi {
 public:
  explicit Media(Connection& connection) : connection_(connection) {}

  http::Request request_for(const Object& object) override {
    const std::string id = file_id(object.version);
    return connection_.request("GET", cat("/drive/v3/files/", id, "?alt=media&supportsAllDrives=true"), id);
  }

  std::optional<bool> names_version(const http::Response& /*response*/, const Object& /*object*/) override {
    return std::nullopt;
  }

  std::string explain_or_redirect(const http::Response& response, const Object& object) override {
    if ((response.status < 300 || response.status == 416) && !is_current(connection_, object)) throw replaced(object);
    connection_.check(response, Action::read);
    throw garbled_answer();
  }

  void note_success() override {
    connection_.account().credentials().note_accepted();
    connection_.account().note_served(Action::read);
  }

 private:
  Connection& connection_;
};

class DriveStore final : public ObjectStore {
 public:
  DriveStore(const Location& location, std::unique_ptr<Account> account, std::string top)
      : ObjectStore(location, account->session()),
        account_(std::move(account)),
        tree_(std::move(top), location.bucket == kMyDrive) {}

  void greet(Action /*purpose*/) override {
    Connection connection = connect(location().name, session().stop());
    require_one_meaning(connection, tree_, location());
  }

  std::optional<Object> stat(const std::string& name, const Stop& stop) override;
  void list(const ListQuery& query, const std::function<void(Object)>& visit, const Stop& stop) override;
  void read(std::span<const Read> reads, const Stop& stop) override;
  std::optional<Object> put(const NewObject& object, Body& body, const Stop& stop) override;
  std::optional<Object> copy(const Object& object, const std::string& new_name, const Stop& stop) override;
  void remove(const Object& object, const Stop& stop) override;
  [[nodiscard]] bool lists_lag() const override { return tree_.has_met_shared_drive(); }
  [[nodiscard]] bool copies_by_itself() const override { return true; }

 private:
  /// A folder that a list has yet to read.
  struct Branch {
    std::string name;
    Folder folder;
    Folder above;  ///< The IDs of the folders on the way, by which a loop of shortcuts is known.
    bool is_users = false;
  };
  using Create = std::function<Item(Connection&, Item)>;

  Connection connect(std::string_view name, const Stop& stop) {
    return {*account_, {Kind::drive, location().bucket, std::string(name)}, stop};
  }
  Folder find(std::string_view path, const Stop& stop) {
    Connection connection = connect(path, stop);
    return tree_.find(connection, path);
  }
  std::optional<Object> look_up(Connection& connection, const Folder& folder, const std::string& name);
  void read_branch(const Branch& branch, bool is_shallow, std::vector<Object>& objects, std::vector<Branch>& inner,
                   const Stop& stop);
  std::optional<Object> add(const NewObject& object, bool is_small, const Create& create, const Stop& stop);
  std::optional<Object> add_once(Connection& connection, const NewObject& object, bool is_small, const Create& create);
  void erase(Connection& connection, const std::string& id);

  std::unique_ptr<Account> account_;
  Tree tree_;
};

std::optional<Object> DriveStore::look_up(Connection& connection, const Folder& folder, const std::string& name) {
  const std::shared_ptr<const Bearers> bearers = tree_.read(connection, folder, Wanted::all);
  const auto found = bearers->find(fs::name_of(name));
  if (found == bearers->end() || found->second.is_folder()) return std::nullopt;
  return object_of(name, found->second.first(), follow(connection, found->second.first()));
}

std::optional<Object> DriveStore::stat(const std::string& name, const Stop& stop) {
  if (name.empty()) return std::nullopt;
  Connection connection = connect(name, stop);
  const Folder folder = tree_.find(connection, fs::parent_of(name));
  // The place itself is mostly a folder, and may lie among thousands of files in My Drive.
  if (folder.empty() || (name == location().name && tree_.step(connection, folder, fs::name_of(name))))
    return std::nullopt;
  return look_up(connection, folder, name);
}

void DriveStore::list(const ListQuery& query, const std::function<void(Object)>& visit, const Stop& stop) {
  // Another sender may have made a twin of any folder on the way, and a list must show what that one wrote.
  tree_.forget();
  std::vector<Branch> level;
  if (Folder folder = find(query.folder, stop); !folder.empty()) level.push_back({query.folder, std::move(folder)});
  while (!level.empty()) {
    std::vector<Branch> next;
    std::mutex mutex;
    run_in_lanes(session(), stop, level.size(), [&](std::size_t i, const Stop& lane) {
      std::vector<Object> objects;
      std::vector<Branch> inner;
      read_branch(level[i], query.is_shallow, objects, inner, lane);
      const std::lock_guard lock(mutex);
      for (Object& object : objects) visit(std::move(object));
      std::move(inner.begin(), inner.end(), std::back_inserter(next));
    });
    level = std::move(next);
  }
}

void DriveStore::read_branch(const Branch& branch, bool is_shallow, std::vector<Object>& objects,
                             std::vector<Branch>& inner, const Stop& stop) {
  Connection connection = connect(branch.name, stop);
  const Bearers bearers = tree_.peek(connection, branch.folder, Wanted::all);
  // An empty folder of ptx's own is what pruning has left.
  if (bearers.empty() && branch.is_users)
    objects.push_back({.name = branch.name + '/', .version = branch.folder.front()});
  Folder above = branch.above;
  above.insert(above.end(), branch.folder.begin(), branch.folder.end());
  for (const auto& [own_name, bearer] : bearers) {
    std::string name = fs::join(branch.name, own_name);
    if (!bearer.twins.empty()) {
      session().notice_once(
          Severity::warning, NoticeCode::name_substituted,
          cat("Drive has more than one ", quote(name), ". The others have \"twin\" and their ID added to their names"));
    }
    Folder folder = bearer.is_folder() ? tree_.open(connection, bearer) : Folder();
    if (folder.empty() || std::find(above.begin(), above.end(), folder.front()) != above.end()) {
      objects.push_back(object_of(std::move(name), bearer.first(), follow(connection, bearer.first())));
    } else if (is_shallow) {
      objects.push_back({.name = name + '/'});
    } else {
      inner.push_back({std::move(name), std::move(folder), above, !bearer.first().is_ours});
    }
  }
}

/// No request can pin a version. A large file is looked at before each read, and a small one that changes without
/// changing its size is caught by its hash.
void DriveStore::read(std::span<const Read> reads, const Stop& stop) {
  Connection connection = connect(reads.size() == 1 ? reads.front().object->name : location().name, stop);
  std::vector<Read> current;
  for (const Read& read : reads) {
    if (read.object->size <= google::kLargestSmallObject || is_current(connection, *read.object)) {
      current.push_back(read);
    } else if (read.on_refusal) {
      read.on_refusal(replaced(*read.object));
    } else {
      throw replaced(*read.object);
    }
  }
  Media media(connection);
  download(connection.client(), media, current);
}

std::optional<Object> DriveStore::put(const NewObject& object, Body& body, const Stop& stop) {
  const auto create = [&](Connection& connection, Item file) { return upload(connection, std::move(file), body); };
  return add(object, body.size() <= google::kLargestSmallObject, create, stop);
}

std::optional<Object> DriveStore::copy(const Object& object, const std::string& new_name, const Stop& stop) {
  const auto create = [&](Connection& connection, Item file) {
    file.id = connection.new_id();
    Item made = connection.create(file, file_id(object.version));
    if (made.md5.hex == fs::name_of(fs::parent_of(object.version))) return made;
    connection.remove_file(made.id);
    throw replaced(object);
  };
  return add({new_name, {}, object.attributes}, false, create, stop);
}

std::optional<Object> DriveStore::add(const NewObject& object, bool is_small, const Create& create, const Stop& stop) {
  Connection connection = connect(object.name, stop);
  try {
    return add_once(connection, object, is_small, create);
  } catch (const Refusal& refusal) {
    if (refusal.cause() != Refusal::Cause::gone) throw;
  }
  tree_.forget();  // Somebody has deleted a folder that was remembered.
  return add_once(connection, object, is_small, create);
}

/// Drive has no conditional write, so the file is created beside whatever has its name. The oldest bears the name: a
/// replaced file is deleted only once the new one is whole, and one that lost a race is withdrawn.
std::optional<Object> DriveStore::add_once(Connection& connection, const NewObject& object, bool is_small,
                                           const Create& create) {
  const Folder folder = tree_.make(connection, fs::parent_of(object.name));
  const std::string_view name = fs::name_of(object.name);
  const std::shared_ptr<const Bearers> known = tree_.recall(folder, Wanted::all);
  const bool looks =
      !is_small || !known || known->size() <= kCrowd || known->contains(name) || !object.replaces.empty();
  const auto bearer = [&] { return look_up(connection, folder, object.name).value_or(Object()); };
  const Object old = looks ? bearer() : Object();
  if (old.version != object.replaces) return std::nullopt;

  const Item made =
      create(connection, {.name = std::string(name), .parent = folder.front(), .mtime_ns = object.attributes.mtime_ns});
  if (!made.is_trashed) {
    tree_.note_made(made);
    if (!old.version.empty()) remove(old, connection.stop());
    Object result = object_of(object.name, made, made);
    if (!looks || bearer().version == result.version) return result;
  }
  erase(connection, made.id);
  if (!made.is_trashed) return std::nullopt;
  throw Refusal(Refusal::Cause::gone,
                cat("the folder of ", quote(object.name), " is in Drive's trash. Run this again"));
}

void DriveStore::remove(const Object& object, const Stop& stop) {
  Connection connection = connect(object.name, stop);
  // An object whose bytes cannot be read is no file, and ptx never wrote it.
  if (object.fault.empty() && !object.name.ends_with('/') && is_current(connection, object))
    erase(connection, item_id(object.version));
}

void DriveStore::erase(Connection& connection, const std::string& id) {
  connection.remove_file(id);
  tree_.note_removed(id);
}

}  // namespace

std::unique_ptr<ObjectStore> make_store(const Location& location, Session& session) {
  auto account = std::make_unique<Account>(session);
  Connection connection(*account, location, session.stop());
  const std::string my_drive = connection.sign_in();
  const Location place = location.bucket == kMyDrive ? location : resolve_link(connection, location, my_drive);
  std::string top = place.bucket == kMyDrive ? my_drive : top_of(place, *account);
  return std::make_unique<DriveStore>(place, std::move(account), std::move(top));
}

}  // namespace ptx::store::drive
