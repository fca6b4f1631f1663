// The only code in ptx that deletes or replaces a file's object.
#pragma once

#include <utility>

#include "sender/store/claim.hpp"

namespace ptx::sender {

/// After so long a claim's sender is taken for dead. Nothing is lost if it is not.
inline constexpr std::chrono::hours kClaimLifetime{24};

/// Markers (1) are deleted before other files (0) and copied after them, and pointers (2) likewise with markers.
int rank_of(const Entry& entry);

inline bool has_plain_home(const store::RecordedFile& use) {
  return use.file->content && !use.file->content->is_hidden;
}

/// Everything here happens under a drop:
///
///   1. Write a drop that names the records and the objects. From then on readers leave those records out.
///   2. Look. Spare whatever a claim or commit names. Whoever claims later will see the drop, and keep off its names.
///   3. Delete the markers, the other objects, and then the records. Make the plain copies, if any.
///   4. Delete the drop, unless a request for one of its names may still land, by whomever it was made.
///
/// Dying at any point leaves a drop that the next sweep finishes. One thread at a time.
class Sweeper {
 public:
  /// Says whether a claim is given up although it is not a day old.
  using GivesUp = std::function<bool(const store::Known&)>;
  /// A file whose objects may go.
  struct Doomed {
    store::StoredFile file;
    bool has_plain_name = false;
  };

  explicit Sweeper(store::Journal& journal) : journal_(journal), stop_(journal.store().session().stop()) {}

  /// The plain object of this path has rotted, so it goes with its commit although it is not as recorded.
  void note_damaged(const std::string& path) { damaged_.insert(path); }
  /// Step 5 of a Claim. One that has left objects behind waits for tidy().
  void close(const Claim& claim);
  /// Deletes a record that names no object. Like the next, it only warns if the store refuses.
  void erase(const store::Known& record);
  /// Deletes what has been replaced, what a deleter left half done, and what dead senders left.
  void tidy(const GivesUp& gives_up = nullptr, const std::vector<store::KnownPtr>& outdone = {});
  /// Deletes commits, with all that tidy() would. Throws if the store refuses.
  void drop(std::vector<store::KnownPtr> commits, const GivesUp& gives_up = nullptr);
  /// Replaces a commit by one that lacks some of its files, or has other homes. Returns false if it was disturbed.
  bool rewrite(const store::KnownPtr& old, std::vector<store::StoredFile> files);
  /// Learns the store's time, if a claim or drop might be too old.
  void read_clock();
  /// Deletes what has these files' plain names, and calls `fill` while the drop keeps others off those. If that
  /// returns false, the drop stays to account for what it has written.
  void clear_names(std::vector<Doomed> doomed, const std::set<std::string>& replaceable,
                   const std::function<bool()>& fill);
  /// Turns a refusal by the store into one warning. Does nothing once the right to delete has been denied.
  void unless_refused(const std::function<void()>& work);
  /// The markers whose plain names were deleted since the last call. Another commit may share them.
  std::set<std::string> take_vacated() { return std::exchange(vacated_, {}); }

 private:
  [[nodiscard]] std::vector<store::KnownPtr> find_garbage(const GivesUp& gives_up) const;
  void add_settled_claims(std::vector<store::KnownPtr>& targets) const;
  [[nodiscard]] std::vector<Doomed> find_doomed(std::span<const store::KnownPtr> targets) const;
  store::KnownPtr announce(std::span<const store::KnownPtr> targets, std::span<const Doomed> doomed);
  void sweep(std::span<const store::KnownPtr> targets);
  bool delete_objects(std::span<const Doomed> doomed, const std::set<std::string>& replaceable);
  [[nodiscard]] bool is_spared(const std::vector<store::RecordedFile>& users, bool& is_claimed);

  store::Journal& journal_;
  const Stop& stop_;
  std::set<store::Tag> abandoned_;  ///< This run's claims that have left objects, and no request that may still land.
  std::set<std::string> vacated_;
  std::set<std::string> damaged_;
  bool may_delete_ = true;
};

}  // namespace ptx::sender
