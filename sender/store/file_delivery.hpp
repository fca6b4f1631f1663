#pragma once

#include "common/store/object_store.hpp"
#include "sender/store/file_body.hpp"
#include "sender/store/uploaded_files.hpp"

namespace ptx::sender {

/// One file to bring into the store.
struct FileJob {
  store::ObjectStore& store;
  const Stop& stop;
  const store::Manifest& manifest;
  const Entry& entry;
  std::shared_ptr<SourceFile> file;
  std::uint32_t chunk_size = 0;
  Compression compression = Compression::automatic;
  std::optional<store::Object> existing;  ///< What held that path when the store was last asked.
  UploadedFiles::OwnVersion own;
  bool fills_checkpoint = false;  ///< See Task.
};

/// Whether the path is free, or has an object that this run may replace. It may have to read a log to tell.
bool may_upload(const FileJob& job);
/// Leaves an object that is right already, and otherwise uploads the file if the options allow. Throws a
/// store::Refusal that other files would meet too.
Outcome deliver_file(FileJob job, RoundProgress& progress);

}  // namespace ptx::sender
