#include "receiver/disk/destination.hpp"

#include <cerrno>
#include <random>
#include <utility>

#include "common/base/text.hpp"
#include "common/fs/confined.hpp"
#include "common/fs/path.hpp"
#include "common/fs/windows_names.hpp"
#include "common/model/hash.hpp"
#include "common/model/limits.hpp"
#include "receiver/disk/local_cache.hpp"

namespace ptx::receiver {
namespace {

constexpr std::string_view kLockName = "lock";
constexpr std::size_t kMostNoteBytes = 4 * kKiB;

void remove_tree(const fs::Directory& parent, const std::string& name) {
  const std::optional<fs::Status> status = parent.status(name);
  if (!status) return;
  if (status->kind != fs::Kind::directory) {
    parent.remove(name);
    return;
  }
  const fs::Directory folder = parent.child(name);
  std::ignore = folder.handle().set_mode(0700);
  for (const std::string& child : folder.names()) remove_tree(folder, child);
  parent.remove_if_empty(name);
}

std::uint64_t size_of_tree(const fs::Directory& parent, const std::string& name) {
  const std::optional<fs::Status> status = parent.status(name);
  if (!status) return 0;
  // Some mounts count no blocks.
  if (status->kind != fs::Kind::directory) return status->allocated != 0 ? status->allocated : status->size;
  const fs::Directory folder = parent.child(name);
  std::uint64_t bytes = 0;
  for (const std::string& child : folder.names()) bytes += size_of_tree(folder, child);
  return bytes;
}

/// rclone uploads a file that was written before close() returns, but an untouched one at some later time.
void hasten_closing(const fs::File& file) {
  try {
    file.write_at(0, bytes_of("\n"));
  } catch (const fs::SystemError&) {  // NOLINT(bugprone-empty-catch): it refuses one that it has uploaded already
  }
}

std::string random_suffix() {
  std::random_device random;
  return cat('-', std::uniform_int_distribution<std::uint64_t>()(random));
}

}  // namespace

Destination::Destination(const std::string& path, Session& session)
    : session_(session), chosen_(!path.empty()), path_(chosen_ ? path : ".") {
  const std::optional<fs::Status> status = fs::status_of(path_);
  if (!status) return;
  if (status->kind != fs::Kind::directory) {
    throw Error(ErrorKind::usage, cat(quote(path_), " is not a folder. Give -o the folder to receive into"));
  }
  take_root(fs::Directory::open(path_));
}

Destination::~Destination() {
  if (!lock_) return;
  try {
    if (cache_) remove_local_cache(*cache_);
    if (cache_) hasten_closing(*lock_);
    partials_->remove(kLockName);
    lock_.reset();
    // An object store makes the file only now that it is closed.
    if (cache_) partials_->remove(kLockName);
    root_->remove_if_empty(kPartialFolder);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): a leftover lock file does no harm
  }
}

bool Destination::claim() {
  // Over the days of a watch, someone may tidy .ptx-partial or the whole folder away.
  if (lock_ && lock_->status().links != 0) return false;
  try {
    if (std::exchange(lock_, std::nullopt) || !root_) make_root();
    constexpr int kTries = 3;
    for (int i = 0; i < kTries; ++i) {
      if (try_to_lock()) return true;
    }
  } catch (const fs::SystemError& error) {
    claim_failure_ = error.what();
    throw;
  }
  throw Error(ErrorKind::storage,
              cat("another ptx is receiving into ", quote(path_), ". Let it finish, or choose another folder with -o"),
              ErrorCode::destination_busy);
}

void Destination::choose_download_folder(const Listing& listing) {
  cache_ = open_local_cache(root_.value(), listing, session_);
}

void Destination::make_root() {
  if (const std::optional<std::string> link = fs::dangling_link_in(path_)) {
    throw Error(ErrorKind::storage, cat(quote(*link), " is a link that leads nowhere. Mount or make its target, or ",
                                        "choose another folder with -o"));
  }
  take_root(fs::Directory::create(path_));
}

void Destination::take_root(fs::Directory root) {
  limits_ = fs::limits_of(root);
  if (limits_.has_windows_names) root.substitute_names();
  root_ = std::move(root);
}

bool Destination::try_to_lock() {
  root_->make_child(kPartialFolder, 0700);
  try {
    partials_ = root_->child(kPartialFolder);
    // The folder's lock holds even if someone deletes the lock file, and the file's reaches other machines.
    const fs::Lock folder_lock = partials_->handle().try_lock();
    if (folder_lock == fs::Lock::busy) return false;
    fs::File file = partials_->open_file(kLockName, fs::Access::write_or_create);
    const fs::Lock lock = file.try_lock();
    if (lock == fs::Lock::unsupported) warn_of_plain_disk();
    // A receiver that is leaving removes the file, and a lock on a removed file keeps nobody out.
    if (lock == fs::Lock::busy || file.status().links == 0) return false;
    lock_ = std::move(file);
    private_suffix_ = lock == fs::Lock::taken && folder_lock == fs::Lock::taken ? "" : random_suffix();
    return true;
  } catch (const fs::SystemError& error) {
    if (error.number() != ENOENT) throw;
    return false;
  }
}

std::string Destination::partial_name(std::string_view path, std::string_view use) {
  return cat(to_hex(hash_of(bytes_of(path))), '.', use, '1');
}

std::string Destination::private_name(std::string_view path, std::string_view use) const {
  return partial_name(path, use) + private_suffix_;
}

void Destination::make_private(std::string_view path) const {
  if (!is_exclusive()) downloads().rename(partial_name(path), downloads(), private_name(path), fs::IfPresent::replace);
}

void Destination::give_back(std::string_view path) const {
  if (!is_exclusive()) downloads().rename(private_name(path), downloads(), partial_name(path), fs::IfPresent::replace);
}

fs::File Destination::open_partial(const std::string& name, fs::Access access) const {
  try {
    return downloads().open_file(name, access);
  } catch (const fs::SystemError& error) {
    // A run that was stopped just before it published a read-only file has left that mode on it.
    const std::optional<fs::File> file = error.number() == EACCES ? downloads().find_file(name) : std::nullopt;
    if (!file || !file->set_mode(0600)) throw;
    return downloads().open_file(name, access);
  }
}

fs::File Destination::take_in(const std::string& name, fs::File download) const {
  if (!cache_) return download;
  copy_in_order(*cache_, name, partials(), session_);
  // Opening it to write could make the mount fetch it, and upload it once more.
  return partials().open_file(name, fs::Access::read);
}

void Destination::take_out(const std::string& name) const {
  if (!cache_ || !partials().find_file(name)) return;
  if (!cache_->status(name)) copy_in_order(partials(), name, *cache_, session_);
  partials().remove(name);
}

void Destination::discard(const std::string& name) const {
  remove_tree(partials(), name);
  if (cache_) cache_->remove(name);
}

std::string Destination::read_note(const std::string& name) const {
  const std::optional<fs::File> file =
      root_ ? fs::Confined(*root_).find_file(fs::join(kPartialFolder, name)) : std::nullopt;
  return file && file->status().size <= kMostNoteBytes ? file->read_all(kMostNoteBytes) : "";
}

void Destination::write_note(const std::string& name, std::string_view text) const {
  if (read_note(name) == text) return;
  discard(name);
  downloads().handle().sync();
  fs::File file = partials().open_file(name, fs::Access::write_or_create);
  file.write_at(0, bytes_of(text));
  file.sync();
  file.close();
}

std::uint64_t Destination::unfinished_bytes() const {
  std::uint64_t bytes = 0;
  for (const std::string& name : downloads().names()) {
    if (name != kLockName && name != kLedgerName) bytes += size_of_tree(downloads(), name);
  }
  return bytes;
}

void Destination::check_dot_name(std::string_view path) const {
  if (chosen_ || !path.starts_with('.')) return;
  throw Error(ErrorKind::remote,
              cat("refused the hidden name ", quote(fs::take_component(path)),
                  ". If you expect it, name the folder to receive into with -o DIR"),
              ErrorCode::hidden_name);
}

std::optional<std::string> Destination::limit_against(std::string_view path, std::uint64_t size) const {
  if (size > limits_.most_file_bytes)
    return "a FAT32 disk holds no file of 4 GiB or more; receive it onto another disk";
  if (limits_.has_windows_names && fs::is_too_long_for_windows(fs::windows_path(path))) {
    return "this disk holds no name of over 255 letters; rename it at the source";
  }
  return std::nullopt;
}

void Destination::mention_substitutes(std::string_view path) const {
  if (!limits_.has_windows_names || !fs::has_substitute(path) || mentioned_substitutes_.exchange(true)) return;
  session_.notice(Severity::note, NoticeCode::name_substituted,
                  cat("this disk is not meant for a name such as ", quote(path), ", so it arrives as ",
                      quote(fs::windows_path(path)), ". Others like it get such a substitute too"));
}

void Destination::require_space(std::uint64_t bytes, std::optional<std::uint64_t> free) const {
  if (!free || *free >= bytes) return;
  throw Error(ErrorKind::storage,
              cat("not enough space in ", quote(path_), ": ", format_size(bytes), " is needed and ", format_size(*free),
                  " is free. Free some, choose another folder with -o, or leave files out with --exclude"),
              ErrorCode::no_space);
}

void Destination::set_attributes(const fs::File& file, std::uint16_t mode, std::int64_t mtime_ns) const {
  const bool mode_kept = file.set_mode(mode);
  if (!file.set_mtime(mtime_ns) || !mode_kept) warn_of_plain_disk();
}

void Destination::warn_of_plain_disk() const {
  session_.notice_once(Severity::warning, NoticeCode::limited_disk,
                       cat("the disk of ", quote(path_),
                           " refuses modes, times, links or locks. "
                           "File contents arrive in full, without whichever of those it lacks"));
}

}  // namespace ptx::receiver
