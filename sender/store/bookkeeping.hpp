// How an upload changes a manifest. No I/O. The manifest is cumulative: nothing that is stored is ever forgotten.
#pragma once

#include <memory>

#include "common/fs/path.hpp"
#include "common/gcs/manifest.hpp"
#include "ptx/ptx.hpp"

namespace ptx::sender {

/// The first component of a path, which decides the manifest that it belongs in.
inline std::string_view root_name(std::string_view path) { return fs::take_component(path); }

inline bool is_held(FileStatus status) { return status == FileStatus::delivered || status == FileStatus::identical; }

/// Another run's version of a file, copied to a name of its own before it was replaced.
struct KeptVersion {
  std::string path;
  gcs::Generation original = 0;
  gcs::Object copy;
};

/// What became of one entry.
struct Outcome {
  FileStatus status = FileStatus::delivered;
  std::string reason;
  bool relist = false;                  ///< A new listing may do better.
  std::optional<gcs::Content> content;  ///< For a file that is in the bucket.
  std::uint64_t bytes_reused = 0;
  bool created = false;   ///< It went up to a name that had no object.
  bool is_whole = false;  ///< By its own format.
  std::shared_ptr<const KeptVersion> kept;
};

/// Whether the record stands for something that a receiver can get.
bool is_delivered(const gcs::Record& record);
bool has_records_beneath(const gcs::Manifest& manifest, const std::string& path);
bool is_checkpoint(const gcs::Manifest& manifest, std::string_view path);
bool is_in_checkpoint(const gcs::Manifest& manifest, std::string_view path);

/// Decides on a folder, link or skipped entry, which needs no object. `object_in_the_way` says that one has its name.
Outcome judge_objectless(const gcs::Manifest& manifest, const Entry& entry, bool object_in_the_way, bool overwrite);
/// Why a file may not take this place in the manifest, if it may not.
std::optional<std::string> obstacle_to_file(const gcs::Manifest& manifest, const Entry& entry, bool overwrite);

/// Marks a file as pending unless the manifest has it with this size and time, and returns whether it did. A new
/// checkpoint is recorded too, so that a receiver knows its files for a unit.
bool announce(gcs::Manifest& manifest, const Entry& entry);
/// Records an outcome. An entry that failed leaves an earlier version's record in place, and pending if it was.
void settle(gcs::Manifest& manifest, const Entry& entry, Outcome outcome);
/// Gives the copy the record that `path` has, if that describes it. Otherwise it counts as another tool's object.
void record_kept_version(gcs::Manifest& manifest, std::string_view path, const KeptVersion& kept);
/// Takes over what another sender has recorded meanwhile.
void merge(gcs::Manifest& ours, gcs::Manifest theirs);

}  // namespace ptx::sender
