// Where an unfinished upload's URI waits for the next run. docs/internals/store-formats.md gives the format.
#pragma once

#include <optional>
#include <string>

#include "common/base/session.hpp"
#include "common/fs/directory.hpp"
#include "common/store/record.hpp"

namespace ptx::store {

/// A locked file, private to the user, for one object. Without one an upload still works, but starts again after a
/// restart, so nothing here fails a transfer. One thread at a time.
class SavedUpload {
 public:
  /// `object` names the server, the bucket and the object. `version` describes the bytes and how they are to be stored.
  SavedUpload(Session& session, std::string_view object, std::string version, std::string_view folder = "uploads");
  /// Leaves the file only if it holds a URI.
  ~SavedUpload();

  /// The path and query of the upload that was saved for this version, or "".
  [[nodiscard]] const std::string& upload() const { return upload_; }
  /// "" forgets it.
  void save(std::string upload);

 private:
  void warn(const Error& error);

  Session& session_;
  std::string name_;
  std::string version_;
  std::string upload_;
  std::optional<fs::Directory> folder_;
  std::optional<fs::File> file_;
};

/// What a run of a sender has in common with the runs before it on this machine, for one place in a store. It is kept
/// as an upload is, so while one run holds it any other gets a new one.
class Seat {
 public:
  Seat(Session& session, std::string_view url);

  /// Whether this machine has sent there.
  static bool is_known(std::string_view url);
  [[nodiscard]] const Tag& tag() const { return tag_; }

 private:
  std::optional<SavedUpload> saved_;
  Tag tag_;
};

/// Deletes the saved uploads of uploads that have expired.
void sweep_saved_uploads(Session& session);

}  // namespace ptx::store
