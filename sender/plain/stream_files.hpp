#pragma once

#include <map>
#include <memory>
#include <optional>

#include "common/base/session.hpp"
#include "common/checkpoint/markers.hpp"
#include "sender/source/chunk_reader.hpp"
#include "sender/source/snapshot_source.hpp"

namespace ptx::sender {

/// The files of a plain stream, across all the times that it is offered. A stream cannot take bytes back, so a file
/// is looked at afresh until its first byte is out, and a change after that spoils the stream. One thread at a time.
class StreamFiles {
 public:
  /// `source` must outlive this.
  StreamFiles(SnapshotSource& source, Session& session);

  /// As of the last refresh().
  [[nodiscard]] const Listing& listing() const { return planned_->listing; }
  /// The order to open its entries in, so that a stream that is cut has no marker without its files.
  [[nodiscard]] const std::vector<EntryIndex>& order() const { return order_; }
  /// Lists the files again, and forgets what the last stream left out.
  void refresh();

  /// Makes `entry` the one that read() reads. Returns false if it must be left out.
  bool open(EntryIndex entry);
  /// The open entry, which may be a newer version than listing() has.
  [[nodiscard]] const Entry& opened() const { return snapshot_->listing[entry_]; }
  /// Whether the open file is still the version that open() found.
  [[nodiscard]] bool is_unchanged() const;
  /// The open file's next bytes, which last until the next call, or none at its end. Throws ErrorKind::link, for the
  /// stream to be cut and offered again, if the file has changed or failed. One that keeps doing so is then left out.
  ByteView read();

  /// Call when the stream has gone out. Adds to problems() what turns out to have been in the middle of a save.
  void look_again();

  /// What has been opened since refresh(), and what was left out.
  [[nodiscard]] const Tally& tally() const { return tally_; }
  [[nodiscard]] const std::vector<FileReport>& problems() const { return problems_; }

 private:
  std::optional<Trouble> try_to_open(EntryIndex planned);
  void name_changes();

  SnapshotSource& source_;
  Session& session_;
  std::shared_ptr<const Snapshot> planned_;
  std::vector<EntryIndex> order_;
  std::vector<checkpoint::Marker> markers_;
  std::shared_ptr<const Snapshot> snapshot_;  ///< The latest.
  std::optional<ChunkReader> reader_;

  EntryIndex entry_ = 0;  ///< In `snapshot_`.
  std::uint32_t next_chunk_ = 0;
  ByteView first_chunk_;

  std::map<std::string, unsigned> streams_spoiled_;
  std::map<std::string, Trouble> given_up_;
  std::vector<std::optional<std::uint32_t>> sent_;  ///< The revision that went out, for each planned entry.
  Tally tally_;
  std::vector<FileReport> problems_;
};

}  // namespace ptx::sender
