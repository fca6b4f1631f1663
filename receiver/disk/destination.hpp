#pragma once

#include <atomic>
#include <optional>
#include <string>

#include "common/base/session.hpp"
#include "common/fs/directory.hpp"
#include "common/fs/mount.hpp"
#include "common/model/listing.hpp"

namespace ptx::receiver {

/// The folder that a transfer arrives in, with the unfinished files in its .ptx-partial. Paths from a peer are reached
/// through an fs::Confined on root(). After claim() it is thread-safe.
class Destination {
 public:
  /// `path` is ReceiveOptions::directory. Writes nothing.
  Destination(const std::string& path, Session& session);
  /// Unlocks, and removes .ptx-partial if nothing is left in it.
  ~Destination();

  /// Makes the folder if need be, and locks out other receivers. Throws ErrorKind::storage if one is at work, and
  /// fs::SystemError if the folder cannot be written. Returns false if the claim stood already.
  bool claim();
  /// Call after a new claim, if files will be put together out of order. See local_cache.hpp.
  void choose_download_folder(const Listing& listing);
  [[nodiscard]] bool is_claimed() const { return lock_.has_value(); }
  /// What the disk said when claim() last failed.
  [[nodiscard]] const std::string& claim_failure() const { return claim_failure_; }
  /// Whether the claim keeps other receivers out. On a disk without locks it does not, and another may write to a
  /// partial file. Such a file must be made private, and then checked once more, before it gets its name.
  [[nodiscard]] bool is_exclusive() const { return private_suffix_.empty(); }

  /// Null while the folder does not exist.
  [[nodiscard]] const fs::Directory* root() const { return root_ ? &*root_ : nullptr; }
  /// Only after claim().
  [[nodiscard]] const fs::Directory& partials() const { return partials_.value(); }
  /// Where files are put together from chunks. It is partials(), unless that is on a mount that is unfit for it.
  [[nodiscard]] const fs::Directory& downloads() const { return cache_ ? *cache_ : partials(); }
  [[nodiscard]] bool downloads_elsewhere() const { return cache_.has_value(); }

  /// The name in partials() of something unfinished that belongs at `path`. `use` tells several of them apart.
  static std::string partial_name(std::string_view path, std::string_view use = "data");
  /// The same, but one that no other receiver writes to. It is partial_name() if the claim is exclusive.
  [[nodiscard]] std::string private_name(std::string_view path, std::string_view use = "data") const;
  /// Moves the partial file of `path` to its private name, or back.
  void make_private(std::string_view path) const;
  void give_back(std::string_view path) const;
  /// Opens a file in downloads() to write, making it if `access` allows.
  [[nodiscard]] fs::File open_partial(const std::string& name, fs::Access access = fs::Access::write_or_create) const;
  /// Makes a finished download a file of partials(), and opens that to set its attributes and sync it.
  [[nodiscard]] fs::File take_in(const std::string& name, fs::File download) const;
  /// Moves an unfinished file that is in partials() to downloads(), unless that has its own.
  void take_out(const std::string& name) const;
  /// Removes a file or a whole tree from partials() and downloads(), if it is there.
  void discard(const std::string& name) const;
  /// A note is a small file in partials(). One that is not there reads as "". This needs no claim.
  [[nodiscard]] std::string read_note(const std::string& name) const;
  /// Makes the note durable, after whatever has been discarded.
  void write_note(const std::string& name, std::string_view text) const;
  /// How much of the disk the unfinished files in downloads() take.
  [[nodiscard]] std::uint64_t unfinished_bytes() const;

  [[nodiscard]] bool takes_dot_names() const { return chosen_; }
  /// Throws ErrorKind::remote if `path` starts with a dot name, such as .ssh, and the user chose no folder.
  void check_dot_name(std::string_view path) const;
  /// Whether names may arrive under substitutes, as windows_names.hpp has them. root() sees to that by itself.
  [[nodiscard]] bool substitutes_names() const { return limits_.has_windows_names; }
  /// Says so, once, if `path` has a substitute.
  void mention_substitutes(std::string_view path) const;
  /// Why this kind of disk can never hold such a file, if it cannot.
  [[nodiscard]] std::optional<std::string> limit_against(std::string_view path, std::uint64_t size) const;
  /// Throws ErrorKind::storage unless `bytes` more will fit.
  void require_space(std::uint64_t bytes) const { require_space(bytes, root_.value().free_space()); }
  void require_space(std::uint64_t bytes, std::optional<std::uint64_t> free) const;
  /// Sets what the disk can keep of these.
  void set_attributes(const fs::File& file, std::uint16_t mode, std::int64_t mtime_ns) const;
  /// Says, once, that the disk lacks modes, times, links or locks.
  void warn_of_plain_disk() const;

 private:
  void make_root();
  void take_root(fs::Directory root);
  bool try_to_lock();

  Session& session_;
  bool chosen_;
  std::string path_;
  std::optional<fs::Directory> root_;
  std::optional<fs::Directory> partials_;
  std::optional<fs::Directory> cache_;
  std::optional<fs::File> lock_;
  fs::DiskLimits limits_;
  mutable std::atomic<bool> mentioned_substitutes_ = false;
  std::string claim_failure_;
  std::string private_suffix_;  ///< Ends this receiver's private names.
};

}  // namespace ptx::receiver
