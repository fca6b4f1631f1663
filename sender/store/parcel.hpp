// The entries of a listing on their way into a store.
#pragma once

#include <map>

#include "common/store/view.hpp"
#include "sender/source/source_file.hpp"

namespace ptx::sender {

inline bool is_held(FileStatus status) { return status == FileStatus::delivered || status == FileStatus::identical; }

/// What became of one entry.
struct Outcome {
  FileStatus status = FileStatus::delivered;
  Problem problem;
  bool relist = false;  ///< A new listing may do better.
  std::uint64_t bytes_reused = 0;
};

/// What has a member's plain name.
enum class Occupant : std::uint8_t {
  none,
  same,     ///< An object with the member's bytes.
  known,    ///< One that a record accounts for.
  damaged,  ///< The very version that was recorded for these bytes, which it no longer has.
  foreign,
};

/// A member of a parcel: one entry, and what has been found out about it.
struct Outgoing {
  EntryIndex index = 0;
  store::StoredFile stored;  ///< A file has content, without an ID, once it is measured.
  std::shared_ptr<SourceFile> file;
  std::vector<EntryIndex> vouches_for;  ///< If it is a marker.
  std::optional<Hash> first_version;
  std::vector<std::uint16_t> folder_modes;  ///< See store::Attributes.
  bool is_in_save = false;
  store::Share share;  ///< Of its save.

  /// Of its first so many bytes, in chunks of such a size: each that a record at its path could be compared with.
  std::map<std::pair<std::uint64_t, std::uint32_t>, Hash> fingerprints;
  Hash coded{};                ///< Stands for the bytes that its object is made from.
  std::optional<Hash> old_id;  ///< Under which an earlier release has left it.
  Occupant occupant = Occupant::none;
  bool is_users = false;         ///< Another tool had put the same bytes under its name.
  store::RecordedFile reusable;  ///< A firm commit has its bytes in a sound object. It lasts until the next look.
  std::map<std::string, store::Object> proven;  ///< Objects that are known to be right, by name.
  store::Object uploaded;                       ///< The last that it made.

  bool is_contested = false;            ///< Once it is, it stays so, lest two rivals both give way and both return.
  bool may_be_begun = false;            ///< Its object may be there, or half there, from an earlier attempt.
  bool is_counted = false;              ///< In the progress.
  std::optional<std::uint64_t> unsent;  ///< Set once it has been uploaded, to how much of it the store had.
  bool is_new = false;                  ///< It was uploaded while its plain name had no object.
  std::optional<Outcome> failure;
  Outcome outcome;

  [[nodiscard]] const Entry& entry() const { return stored.entry; }
  /// Whether `other` is a file with the bytes that this one starts with.
  [[nodiscard]] bool starts_with(const store::StoredFile& other) const {
    const auto found =
        other.content ? fingerprints.find({other.entry.size, other.content->chunk_size}) : fingerprints.end();
    return found != fingerprints.end() && found->second == other.content->fingerprint;
  }
  [[nodiscard]] bool is_same_as(const store::StoredFile& other) const {
    if (entry().is_folder()) return other.entry.is_folder();
    if (entry().kind != EntryKind::file) return stored.has_data_of(other);
    return other.entry.size == entry().size && starts_with(other);
  }
};

/// One save, which is accepted or refused whole, or some other entries, which each have their own fate.
struct Parcel {
  SharedSave row;
  std::vector<Outgoing> members;
};

/// What goes up under one claim.
struct Batch {
  std::vector<Parcel> parcels;
  store::Phase phase = store::Phase::single;
  bool must_commit = false;  ///< So that the phase is recorded.
  bool may_relist = false;
  /// Says which of the other files' records stand for nothing any more.
  std::function<bool(const store::Record&, const Entry&)> is_obsolete;
  /// Says whether an entry outside the batch is in the store, or need not be.
  std::function<bool(EntryIndex)> is_settled;
};

}  // namespace ptx::sender
