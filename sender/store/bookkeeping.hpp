// How an upload changes a manifest. No I/O. Only pruning makes it forget something that is stored.
#pragma once

#include <memory>

#include "common/fs/path.hpp"
#include "common/store/manifest.hpp"
#include "ptx/ptx.hpp"

namespace ptx::sender {

/// The first component of a path, which decides the manifest that it belongs in.
inline std::string_view root_name(std::string_view path) { return fs::take_component(path); }

inline bool is_held(FileStatus status) { return status == FileStatus::delivered || status == FileStatus::identical; }

/// Another run's version of a file, copied to a name of its own before it was replaced.
struct KeptVersion {
  std::string path;
  store::Version original;
  std::optional<store::Content> content;  ///< Of the copy, if the original was recorded.
};

/// What became of one entry.
struct Outcome {
  FileStatus status = FileStatus::delivered;
  Problem problem;
  bool relist = false;                    ///< A new listing may do better.
  std::optional<store::Content> content;  ///< For a file that is in the bucket.
  std::uint64_t bytes_reused = 0;
  bool created = false;  ///< It went up to a name that had no object.
  std::shared_ptr<const KeptVersion> kept;
};

bool has_records_beneath(const store::Manifest& manifest, const std::string& path);
bool is_checkpoint(const store::Manifest& manifest, std::string_view path);
bool is_in_checkpoint(const store::Manifest& manifest, std::string_view path);

/// Decides on a folder, link or skipped entry, which needs no object. `object_in_the_way` says that one has its name.
Outcome judge_objectless(const store::Manifest& manifest, const Entry& entry, bool object_in_the_way, bool overwrite);
/// Why a file may not take this place in the manifest, if it may not.
std::optional<Problem> obstacle_to_file(const store::Manifest& manifest, const Entry& entry, bool overwrite);

/// Marks a file as pending unless the manifest has it with this size and time, and returns whether it did. A new
/// checkpoint is recorded too, so that a receiver knows its files for a unit. `may_write` says that nothing is in its
/// way.
bool announce(store::Manifest& manifest, const Entry& entry, bool may_write = true);
/// Records an outcome. An entry that failed leaves an earlier version's record in place, and pending if it was.
void settle(store::Manifest& manifest, const Entry& entry, Outcome outcome);
/// Gives the copy the record that `path` has, if that describes it. Otherwise it counts as another tool's object.
void record_kept_version(store::Manifest& manifest, std::string_view path, const KeptVersion& kept);

}  // namespace ptx::sender
