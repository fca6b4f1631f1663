#pragma once

#include "sender/source/snapshot_source.hpp"
#include "sender/store/copier.hpp"
#include "sender/store/uploaded_files.hpp"
#include "sender/store/uploader.hpp"

namespace ptx::sender {

/// All that one run of a sender does to one root of a store. One thread at a time.
class RootSender {
 public:
  struct Task {
    const Snapshot& snapshot;
    const checkpoint::Table& table;
    const std::map<EntryIndex, std::vector<EntryIndex>>& vouched_by;  ///< For each marker.
    Uploader::Round uploads;
    bool may_relist = false;
    /// Call after each batch, when what it calls held is confirmed.
    std::function<void(const Batch&)> on_done;
  };

  /// Takes the first look. The references must outlive this.
  RootSender(store::ObjectStore& store, std::string_view prefix, std::string_view name, const store::Writer& writer,
             const SendOptions& options, const UploadedFiles& uploaded, const Stop& stop);

  /// Divides what is new among `entries` into batches, and says in the store that more is to come.
  void begin_round(const Task& round, std::span<const EntryIndex> entries);
  /// Returns whether there was a batch.
  bool send_round(const Task& round);
  /// Whether training could go on neither from this save nor from a later one, for want of another machine's part.
  [[nodiscard]] bool awaits_other_parts(const Save& row) const;
  [[nodiscard]] const store::StoredRoot& root() const { return journal_.root(); }
  [[nodiscard]] bool is_sealed() const { return journal_.root().seal.has_value(); }
  /// The files of a save that counts as held, which the store no longer has as this run left them.
  std::vector<EntryIndex> find_lost(const Listing& listing, std::span<const EntryIndex> members);
  /// Whether the source is known to be no view of this very store, since a save went up to names that were empty.
  [[nodiscard]] bool is_separate() const { return is_separate_; }
  /// Records that the send has ended, and clears up. Returns the paths that earlier uploads left unfinished.
  std::vector<std::string> finish(const Task& round);

 private:
  [[nodiscard]] std::vector<Parcel> make_parcels(const Task& round, std::span<const EntryIndex> entries) const;
  void note_departures(const Task& round);
  void find_parents(const Task& round);
  void find_declared_parents(const Task& round);
  [[nodiscard]] bool is_in_commit(const Task& round, std::vector<EntryIndex> members, const store::Known& commit) const;
  void announce();
  void note_stored(Outgoing& member, const SharedSave& row);
  void send_batch(Batch& batch, const Task& round);
  void prune();
  [[nodiscard]] store::Phase phase_of(const Listing& listing) const;
  [[nodiscard]] bool is_overtaken(const store::Known& claim) const;
  [[nodiscard]] bool is_predecessors(const store::Known& claim) const;

  std::string name_;
  const SendOptions& options_;
  const UploadedFiles& uploaded_;
  Session& session_;
  store::Journal journal_;
  Sweeper sweeper_;
  Copier copier_{journal_, sweeper_};
  Uploader uploader_;
  std::set<store::Tag> earlier_claims_;  ///< Those that were there at the first look.
  std::vector<Batch> batches_;
  std::map<std::string, std::pair<SharedSave, std::string>> counted_;  ///< By path, with one file's place on the disk.
  std::set<std::string> copies_due_;
  std::set<std::string> pruned_;
  bool has_begun_ = false;
  bool is_separate_ = false;
};

}  // namespace ptx::sender
