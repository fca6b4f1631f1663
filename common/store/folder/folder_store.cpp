#include "common/store/folder/folder_store.hpp"

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <shared_mutex>
#include <utility>

#include "common/base/retry.hpp"
#include "common/base/text.hpp"
#include "common/fs/mount.hpp"
#include "common/fs/path.hpp"
#include "common/platform/paths.hpp"
#include "common/store/drive_address.hpp"
#include "common/store/folder/unfinished_file.hpp"
#include "common/store/names.hpp"
#include "common/store/saved_upload.hpp"

namespace ptx::store::folder {
namespace {

constexpr std::size_t kBlockBytes = 256 * kKiB;

std::string path_of(std::string_view name) { return platform::path_from_root(name); }

Object object_of(std::string name, const fs::Status& status) {
  return {.name = std::move(name),
          .version = cat(status.size, '-', status.mtime_ns),
          .size = status.kind == fs::Kind::file ? status.size : 0,
          .updated_ns = status.mtime_ns,
          .attributes = {status.mtime_ns, status.mode},
          .fault = status.kind == fs::Kind::file ? "" : "it is a link or a special file, which ptx did not put there"};
}

[[noreturn]] void refuse(const fs::SystemError& error) {
  const int code = error.number();
  if (error.is_disk_full()) {
    throw Error(ErrorKind::remote,
                cat(error.what(), ". Free some space there, perhaps with `ptx prune`, then run this again"),
                ErrorCode::no_space);
  }
  if (code == EACCES || code == EPERM || code == EROFS)
    throw Refusal(Refusal::Cause::forbidden, cat(error.what(), ". Check its permissions"));
  const bool is_unfit =
      code == ENAMETOOLONG || code == EINVAL || code == EILSEQ || code == ENOTDIR || code == EISDIR || code == EFBIG;
  if (is_unfit)
    throw Refusal(Refusal::Cause::unfit,
                  cat(error.what(), ". That disk cannot hold this file here; use --seal, or another disk"));
  throw Refusal(Refusal::Cause::other,
                cat(error.what(), ". Check the disk and that it is mounted, then run this again"));
}

/// Whether the disk answers to `name` with a file that is spelt otherwise.
bool is_another_spelling(const fs::Directory& folder, std::string_view name) {
  std::string swapped(name);
  for (char& letter : swapped)
    letter = static_cast<char>(std::isalpha(static_cast<unsigned char>(letter)) != 0 ? letter ^ 0x20 : letter);
  if (!folder.status(swapped)) return false;
  const std::vector<std::string> names = folder.names();
  return std::find(names.begin(), names.end(), name) == names.end();
}

/// A mount point is an empty folder while nothing is mounted. It shows by its place, or by what this machine has sent.
void refuse_if_unmounted(const Location& location) {
  for (std::string_view used = location.name; !used.empty(); used = fs::parent_of(used)) {
    if (!fs::is_bare_mount_point(path_of(used)) && !Seat::is_known(location.url_of(used))) continue;
    const std::string path = path_of(fs::status_of(path_of(used)) ? used : fs::parent_of(used));
    if (!fs::status_of(path) || !fs::Directory::open(path).names().empty()) continue;
    throw Error(ErrorKind::remote,
                cat(quote(path), " is empty, as it would be if its disk were not mounted. Mount the disk there. ",
                    "If the store is to be in that empty folder, make the folder ",
                    quote(path_of(fs::join(used, kOwnFolder)))));
  }
}

bool is_hidden(const NewObject& object) {
  return RootNames::of_own_name(Kind::folder, object.name) || is_substitute_name(object.name);
}

/// A file under .ptx must be no easier to reach than in its own folders.
Attributes attributes_on_disk(const NewObject& object) {
  Attributes attributes = object.attributes;
  for (const unsigned mode :
       is_hidden(object) && attributes.mode ? object.attributes.folder_modes : std::vector<std::uint16_t>())
    *attributes.mode &= static_cast<std::uint16_t>(~(((mode & 010U) == 0 ? 070U : 0) | ((mode & 01U) == 0 ? 07U : 0)));
  return attributes;
}

/// Makes what is missing of a folder. `modes` are for it and those above it.
fs::Directory make_folder(std::string_view name, std::span<const std::uint16_t> modes) {
  if (modes.empty() || fs::status_of(path_of(name))) return fs::Directory::create(path_of(name));
  const fs::Directory above = make_folder(fs::parent_of(name), modes.subspan(1));
  above.make_child(fs::name_of(name), modes.front() | 0700U);
  return above.child(fs::name_of(name));
}

class FolderStore final : public ObjectStore {
 public:
  FolderStore(const Location& location, Session& session) : ObjectStore(location, session) {}

  void greet(Action purpose) override;
  std::optional<Object> stat(const std::string& name, const Stop& stop) override;
  void list(const ListQuery& query, const std::function<void(Object)>& visit, const Stop& stop) override;
  void read(std::span<const Read> reads, const Stop& stop) override;
  std::optional<Object> put(const NewObject& object, Body& body, const Stop& stop) override;
  void remove(const Object& object, const Stop& stop) override;

  void discard_unfinished(const std::string& name, const Stop& stop) override {
    // They lie at the address that their sender was given, which may be any folder above.
    on_disk(stop, [&] {
      for (std::string_view above = fs::parent_of(name); !above.empty(); above = fs::parent_of(above)) {
        const std::string own = path_of(fs::join(above, kOwnFolder));
        if (fs::status_of(own)) discard_unfinished_files(fs::Directory::open(own), name);
      }
    });
  }

  [[nodiscard]] bool versions_follow_content() const override { return false; }
  [[nodiscard]] bool lists_lag() const override { return is_remote_; }
  [[nodiscard]] std::string doubt_about_durability() const override;

 private:
  void on_disk(const Stop& stop, const std::function<void()>& work) const;
  [[nodiscard]] fs::Directory own_folder_for(std::string_view name) const;
  std::vector<Object> read_folder(const std::string& folder, const Stop& stop);
  void read_one(const Read& read, const Stop& stop);
  std::optional<Object> commit(UnfinishedFile& file, const NewObject& object, std::uint64_t size, const Stop& stop);

  bool is_remote_ = false;
  std::shared_mutex folders_mutex_;  ///< Keeps an empty folder from being removed just as a file is about to go in.
};

/// A mount that fails may be back in a moment. A disk that goes on failing is not waited for.
void FolderStore::on_disk(const Stop& stop, const std::function<void()>& work) const {
  std::optional<fs::SystemError> failure;
  const auto attempt = [&] {
    try {
      work();
    } catch (const fs::SystemError& error) {
      if (!error.may_pass()) refuse(error);
      failure.emplace(error);
      throw Error(ErrorKind::link, error.what());
    }
  };
  if (!Retrier(session(), stop).persist(attempt, 4 * session().stall_timeout())) refuse(failure.value());
}

/// The location's is made only by greet(), so nothing is written in the place of a disk that has since been unmounted.
fs::Directory FolderStore::own_folder_for(std::string_view name) const {
  const std::optional<RootNames> layout = RootNames::of_own_name(Kind::folder, name);
  const std::string own = path_of(fs::join(layout ? layout->prefix : location().name, kOwnFolder));
  // A copy has roots further down.
  const bool may_make = layout && fs::is_beneath(layout->prefix, location().name) &&
                        fs::status_of(path_of(fs::join(location().name, kOwnFolder)));
  return may_make ? fs::Directory::create(own) : fs::Directory::open(own);
}

/// The path of a disk that is not mounted must not pass for an empty store, nor be made on another disk.
void FolderStore::greet(Action purpose) {
  on_disk(session().stop(), [&] {
    std::string_view needed = fs::parent_of(location().name);
    if (purpose != Action::write) needed = fs::parent_of(needed);  // What would be read lies inside what a send makes.
    if (!fs::status_of(path_of(needed))) {
      throw Error(ErrorKind::remote,
                  cat("there is no folder ", quote(path_of(needed)), ". Mount the disk, or make that folder"));
    }
    is_remote_ = fs::may_be_remote(path_of(needed));
    refuse_if_unmounted(location());
    if (purpose != Action::write || session().options().dry_run) return;
    sweep_unfinished_files(fs::Directory::create(path_of(fs::join(location().name, kOwnFolder))));
  });
}

std::string FolderStore::doubt_about_durability() const {
  if (!fs::may_be_object_store(fs::Directory::open(path_of(location().name)))) return {};
  const std::optional<Location> drive = behind_drive_mount(location().name);
  return cat(
      quote(path_of(location().name)),
      " is on a mount such as Google Drive, which accepts a file long before it has uploaded it. So "
      "--remove-sent removes nothing: if this machine died, both copies could be lost. To free the disk, send to ",
      drive ? printable(shell_word(drive->url())) : "a bucket or to gdrive://PATH", ", which confirms each file");
}

std::optional<Object> FolderStore::stat(const std::string& name, const Stop& stop) {
  std::optional<fs::Status> status;
  if (!name.empty()) on_disk(stop, [&] { status = fs::status_of(path_of(name)); });
  session().meter().note_progress();
  return status && status->kind != fs::Kind::directory ? std::optional(object_of(name, *status)) : std::nullopt;
}

std::vector<Object> FolderStore::read_folder(const std::string& folder, const Stop& stop) {
  std::vector<Object> objects;
  const auto read_once = [&] {
    objects.clear();
    if (fs::status_of(path_of(folder)).value_or(fs::Status()).kind != fs::Kind::directory) return true;
    const fs::Directory directory = fs::Directory::open(path_of(folder));
    bool all_found = true;
    for (const std::string& name : directory.names()) {
      if (fs::name_of(folder) == kOwnFolder && is_unfinished_name(name)) continue;
      const std::optional<fs::Status> status = directory.status(name);
      all_found = all_found && status;
      if (status)
        objects.push_back(status->kind == fs::Kind::directory ? Object{cat(folder, '/', name, '/')}
                                                              : object_of(fs::join(folder, name), *status));
    }
    return all_found;
  };
  // What has gone meanwhile may have been replaced by a name that was not there yet.
  on_disk(stop, [&] {
    for (int tries = 1; !read_once() && tries < 3; ++tries) stop.check();
  });
  session().meter().note_progress();
  return objects;
}

void FolderStore::list(const ListQuery& query, const std::function<void(Object)>& visit, const Stop& stop) {
  for (std::vector<std::string> folders{query.folder}; !folders.empty();) {
    const std::string folder = std::move(folders.back());
    folders.pop_back();
    std::vector<Object> objects = read_folder(folder, stop);
    const bool is_own = fs::name_of(folder) == kOwnFolder || fs::name_of(fs::parent_of(folder)) == kOwnFolder;
    // As a bucket shows an empty folder.
    if (objects.empty() && folder != query.folder && !is_own) visit({folder + '/', "folder"});
    for (Object& object : objects) {
      if (object.version.empty() && !query.is_shallow) {
        folders.emplace_back(fs::parent_of(object.name));
      } else {
        visit(std::move(object));
      }
    }
  }
}

void FolderStore::read_one(const Read& read, const Stop& stop) {
  const std::string path = path_of(read.object->name);
  std::optional<fs::File> file;
  Bytes block;
  for (std::uint64_t offset = read.begin; offset < read.end; offset += block.size()) {
    block.resize(std::min<std::uint64_t>(kBlockBytes, read.end - offset));
    bool is_same = false;
    on_disk(stop, [&] {
      std::optional<fs::File> open = std::exchange(file, std::nullopt);  // After a failure it is opened afresh.
      if (!open && !fs::status_of(path)) return;
      if (!open) open = fs::File::open_to_read(path);
      is_same =
          open->read_at(offset, block) == block.size() && object_of("", open->status()).version == read.object->version;
      file = std::move(open);
    });
    if (!is_same)
      throw Refusal(Refusal::Cause::gone,
                    cat(quote(path), " was replaced or deleted while it was being read. Run this again"));
    read.sink(block);
  }
}

void FolderStore::read(std::span<const Read> reads, const Stop& stop) {
  for (const Read& read : reads) {
    try {
      read_one(read, stop);
    } catch (const Refusal& refusal) {
      if (!read.on_refusal) throw;
      read.on_refusal(refusal);
    }
  }
}

std::optional<Object> FolderStore::commit(UnfinishedFile& file, const NewObject& object, std::uint64_t size,
                                          const Stop& stop) {
  if (stat(object.name, stop).value_or(Object()).version != object.replaces) return std::nullopt;
  const std::string_view name = fs::name_of(object.name);
  const std::shared_lock lock(folders_mutex_);
  const fs::Directory folder =
      make_folder(fs::parent_of(object.name),
                  is_hidden(object) ? std::span<const std::uint16_t>() : object.attributes.folder_modes);
  const std::optional<fs::Status> occupant = folder.status(name);
  if (occupant && occupant->kind == fs::Kind::directory) throw fs::SystemError(EISDIR, "create", path_of(object.name));
  if (occupant && is_another_spelling(folder, name)) {
    throw Refusal(Refusal::Cause::unfit,
                  cat("that disk takes ", quote(name), " for another file's name. Use --seal, or another disk"));
  }
  if (!file.rename(folder, name, object.replaces.empty() ? fs::IfPresent::refuse : fs::IfPresent::replace))
    return std::nullopt;
  const std::optional<fs::Status> status = folder.status(name);
  if (!status || status->size != size) throw fs::SystemError(EIO, "write", path_of(object.name));
  return object_of(object.name, *status);
}

std::optional<Object> FolderStore::put(const NewObject& object, Body& body, const Stop& stop) {
  std::optional<Object> stored;
  on_disk(stop, [&] {
    const fs::Directory own_folder = own_folder_for(object.name);
    if (body.size() > fs::limits_of(own_folder).most_file_bytes) {
      throw Refusal(Refusal::Cause::unfit, "a FAT32 disk holds no file of 4 GiB or more. Use another disk");
    }
    UnfinishedFile file(own_folder, object.name, body.size());
    try {
      file.fill(body, attributes_on_disk(object), session(), stop);
      stored = commit(file, object, body.size(), stop);
    } catch (const Error& error) {
      // The next run takes up a large file, unless something is wrong with this one.
      const auto* failure = dynamic_cast<const fs::SystemError*>(&error);
      const bool may_resume =
          error.kind() == ErrorKind::cancelled || (failure != nullptr && failure->is_disk_trouble());
      if (!may_resume || !UnfinishedFile::is_resumed(body.size())) file.discard();
      throw;
    }
    if (!stored) file.discard();
  });
  return stored;
}

void FolderStore::remove(const Object& object, const Stop& stop) {
  if (stat(object.name, stop).value_or(Object()).version != object.version) return;
  on_disk(stop, [&] {
    std::string_view folder = fs::parent_of(object.name);
    try {
      const fs::Directory directory = fs::Directory::open(path_of(folder));
      directory.remove(fs::name_of(object.name));
      // A drop must not be forgotten before what it has deleted, nor come back.
      directory.handle().sync();
      if (is_hidden({object.name})) return;
      const std::unique_lock lock(folders_mutex_);
      while (is_in_scope(folder, location().name) &&
             fs::Directory::open(path_of(fs::parent_of(folder))).remove_if_empty(fs::name_of(folder)))
        folder = fs::parent_of(folder);
    } catch (const fs::SystemError& error) {
      if (!error.is_absence()) throw;  // Another deleter was faster.
    }
  });
}

}  // namespace

std::unique_ptr<ObjectStore> make_store(const Location& location, Session& session) {
  return std::make_unique<FolderStore>(location, session);
}

}  // namespace ptx::store::folder
