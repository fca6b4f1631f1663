#pragma once

#include "receiver/inventory/job.hpp"

namespace ptx::receiver {

/// What --extract adds to a transfer.
class Unpacker {
 public:
  virtual ~Unpacker() = default;
  /// Called before each round. Returns the files whose names suggest an archive or a part of one.
  virtual std::vector<EntryIndex> expect(const Listing& listing) = 0;
  /// Called after each round with the files that have arrived or were found identical. Returns the problems.
  virtual std::vector<FileReport> unpack(Destination& destination, const std::vector<std::string>& paths,
                                         bool is_last) = 0;
};

/// Brings the folder `directory` into line with `source`, round after round until the source has nothing new, and
/// tells the source how it went. It knows no transport.
Result run_engine(Source& source, const std::string& directory, Mode mode, Session& session,
                  Unpacker* unpacker = nullptr);

}  // namespace ptx::receiver
