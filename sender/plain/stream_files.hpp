#pragma once

#include <map>
#include <memory>
#include <optional>

#include "common/base/session.hpp"
#include "sender/source/chunk_reader.hpp"
#include "sender/source/snapshot_source.hpp"

namespace ptx::sender {

/// The files of a plain stream, across all the times that it is offered. A stream cannot take bytes back, so a file
/// is looked at afresh until its first byte is out, and a change after that spoils the stream. One thread at a time.
class StreamFiles {
 public:
  /// `source` must keep each entry at its index, and outlive this.
  StreamFiles(SnapshotSource& source, Session& session);

  [[nodiscard]] const Listing& listing() const { return snapshot_->listing; }
  /// Lists the files again, and forgets what the last stream left out.
  void refresh();

  /// Makes `entry` the one that read() reads, as listing() then has it. Returns false if it must be left out.
  bool open(EntryIndex entry);
  /// Whether the open file is still the version that open() found.
  [[nodiscard]] bool is_unchanged() const;
  /// The open file's next bytes, which last until the next call, or none at its end. Throws ErrorKind::link, for the
  /// stream to be cut and offered again, if the file has changed or failed. One that keeps doing so is then left out.
  ByteView read();

  /// What has been opened since refresh(), and what was left out.
  [[nodiscard]] const Tally& tally() const { return tally_; }
  [[nodiscard]] const std::vector<FileReport>& problems() const { return problems_; }

 private:
  std::optional<Trouble> try_to_open(EntryIndex entry);

  SnapshotSource& source_;
  Session& session_;
  std::shared_ptr<const Snapshot> snapshot_;
  std::optional<ChunkReader> reader_;

  EntryIndex entry_ = 0;
  std::uint32_t next_chunk_ = 0;
  ByteView first_chunk_;

  std::map<EntryIndex, unsigned> streams_spoiled_;
  std::map<EntryIndex, Trouble> given_up_;
  Tally tally_;
  std::vector<FileReport> problems_;
};

}  // namespace ptx::sender
