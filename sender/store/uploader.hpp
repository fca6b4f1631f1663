#pragma once

#include "sender/store/file_body.hpp"
#include "sender/store/plan.hpp"
#include "sender/store/sweeper.hpp"

namespace ptx::sender {

/// Brings batches into one root of a store. One thread at a time.
class Uploader {
 public:
  /// What lasts for one round.
  struct Round {
    std::uint32_t chunk_size = 0;
    RoundProgress& progress;
    std::function<void(EntryIndex)> will_send;
  };

  /// The journal must have had its first look. The references must outlive this.
  Uploader(store::Journal& journal, Sweeper& sweeper, const SendOptions& options);

  [[nodiscard]] Branches& branches() { return branches_; }
  /// Gives each member its outcome. What that calls held is confirmed.
  void send(Batch& batch, const Round& round);
  /// The commit that has the bytes that this run last held at that path, if there still is one.
  [[nodiscard]] store::RecordedFile find_held(const std::string& path) const;

 private:
  /// Returns whether it found any object.
  bool inspect(Batch& batch, const Round& round);
  void measure(Outgoing& member, FileBody& body, const Round& round) const;
  void read_first(Outgoing& member, FileBody& body, bool may_be_stored, const Round& round, const Stop& stop);
  void inspect_file(Outgoing& member, const store::Objects& objects, const Round& round, const Stop& stop);
  void judge_occupant(Outgoing& member, const store::Object& object, FileBody& body, const Stop& stop);
  [[nodiscard]] bool is_sound(Outgoing& member, const store::StoredFile& stored, FileBody& body,
                              const store::Objects& objects, const Stop& stop);
  [[nodiscard]] bool holds(Outgoing& member, const store::Object& object, FileBody& body, const Stop& stop);
  void note_earlier_uploads(const Plan& plan) const;
  [[nodiscard]] bool upload_unless_news(Batch& batch, Plan& plan, Claim& claim, const Round& round);
  /// Until `looked` is requested, if there is one, it completes no object and keeps off the journal's view.
  [[nodiscard]] bool upload(Batch& batch, Plan& plan, Claim& claim, const Round& round, const Stop* looked,
                            const Stop& parent);
  [[nodiscard]] bool upload_file(Outgoing& member, store::StoredFile& file, Claim& claim, const Round& round,
                                 const std::function<void()>& await_look, const Stop& stop);
  void note_held(const Batch& batch);

  store::Journal& journal_;
  Sweeper& sweeper_;
  const SendOptions& options_;
  Session& session_;
  Branches branches_;
  OwnVersions own_;
  std::map<std::string, Hash, std::less<>> held_;  ///< The fingerprints of the saves' files, as they are recorded.
};

}  // namespace ptx::sender
