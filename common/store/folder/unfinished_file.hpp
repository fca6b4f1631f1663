// A file on its way into a folder store. It waits in the store's own folder until it is whole.
#pragma once

#include "common/fs/directory.hpp"
#include "common/store/object_store.hpp"

namespace ptx::store::folder {

/// Failures throw fs::SystemError. A file that is never renamed stays for the next run.
class UnfinishedFile {
 public:
  /// Takes up what an earlier run left for `object_name`, where that is worth it and safe, or else starts a new file.
  UnfinishedFile(const fs::Directory& own_folder, std::string_view object_name, std::uint64_t size);

  static bool is_resumed(std::uint64_t size) { return size > kMiB; }

  /// Writes what it lacks of `body`, in order, and makes it durable.
  void fill(Body& body, const Attributes& attributes, Session& session, const Stop& stop);
  /// Returns false if the name is taken and may not be replaced.
  bool rename(const fs::Directory& to, std::string_view name, fs::IfPresent if_present);
  void discard() { own_folder_.remove(name_); }

 private:
  std::uint64_t keep_what_matches(Body& body, const Stop& stop);

  const fs::Directory& own_folder_;
  std::string name_;
  std::optional<fs::File> file_;
};

bool is_unfinished_name(std::string_view name);
/// Deletes what was left for this object, or for all beneath it if the name ends in a slash.
void discard_unfinished_files(const fs::Directory& own_folder, std::string_view object_name);
/// Deletes what nobody has touched for a week.
void sweep_unfinished_files(const fs::Directory& own_folder);

}  // namespace ptx::store::folder
