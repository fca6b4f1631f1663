#pragma once

#include "common/gcs/connection.hpp"
#include "sender/store/object_body.hpp"
#include "sender/store/uploaded_files.hpp"

namespace ptx::sender {

/// One file to bring into the bucket.
struct FileJob {
  const Entry& entry;
  std::shared_ptr<SourceFile> file;
  std::uint32_t chunk_size = 0;
  std::string_view prefix;
  std::optional<gcs::Object> existing;  ///< What had that name when the bucket was last asked.
  UploadedFiles::OwnVersion own;
  const gcs::Manifest& manifest;
};

/// Whether the name is free, or has an object that this run may replace. It may have to read a log to tell.
bool may_upload(gcs::Connection& connection, const FileJob& job);
/// Leaves an object that is right already, and otherwise uploads the file if the options allow. Throws gcs::Refusal.
Outcome deliver_file(gcs::Connection& connection, FileJob job, RoundProgress& progress);

}  // namespace ptx::sender
