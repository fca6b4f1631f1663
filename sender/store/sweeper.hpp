// The only code in ptx that deletes or replaces a file's object.
#pragma once

#include "sender/store/claim.hpp"

namespace ptx::sender {

/// After so long a claim's sender is taken for dead. Nothing is lost if it is not.
inline constexpr std::chrono::hours kClaimLifetime{24};

/// Everything here happens under a drop:
///
///   1. Write a drop that names the records and the objects. From then on readers leave those records out.
///   2. Look. Spare whatever a claim or commit names. Whoever claims later will see the drop, and keep off its names.
///   3. Delete the markers, the other objects, and then the records. Make the plain copies, markers last.
///   4. Delete the drop, unless a request for one of its names may still land, by whomever it was made.
///
/// Dying at any point leaves a drop that the next sweep finishes. One thread at a time.
class Sweeper {
 public:
  /// Says whether a claim is given up although it is not a day old.
  using GivesUp = std::function<bool(const store::Known&)>;

  explicit Sweeper(store::Journal& journal) : journal_(journal), stop_(journal.store().session().stop()) {}

  /// Step 5 of a Claim. One that has left objects behind waits for tidy().
  void close(const Claim& claim);
  /// Deletes a record that names no object. Like the next two, it only warns if the store refuses.
  void erase(const store::Known& record);
  /// Deletes what has been replaced, what a deleter left half done, and what dead senders left.
  void tidy(const GivesUp& gives_up = nullptr, const std::vector<store::KnownPtr>& outdone = {});
  /// Gives plain names to the files at these paths whose homes are hidden. It takes those that are done or hopeless out
  /// of `paths`. Unless `is_last`, it leaves what would have to pass through this machine at length.
  void make_copies(std::set<std::string>& paths, bool is_last);
  /// Deletes commits, with all that tidy() would. Throws if the store refuses.
  void drop(std::vector<store::KnownPtr> commits, const GivesUp& gives_up = nullptr);
  /// Replaces a commit by one that lacks some of its files, or has other homes. Returns false if it was disturbed.
  bool rewrite(const store::KnownPtr& old, std::vector<store::StoredFile> files);
  /// Learns the store's time, if a claim or drop might be too old.
  void read_clock();

 private:
  /// A file whose objects may go.
  struct Doomed {
    store::StoredFile file;
    bool has_plain_name = false;
  };
  using Unit = std::vector<store::Use>;  ///< The files of a save, or one other file.

  void unless_refused(const std::function<void()>& work);
  [[nodiscard]] std::vector<store::KnownPtr> find_garbage(const GivesUp& gives_up) const;
  void add_settled_claims(std::vector<store::KnownPtr>& targets) const;
  void expire_drops();
  [[nodiscard]] std::vector<Doomed> find_doomed(std::span<const store::KnownPtr> targets) const;
  store::KnownPtr announce(std::span<const store::KnownPtr> targets, std::span<const Doomed> doomed);
  void sweep(std::span<const store::KnownPtr> targets);
  bool delete_objects(std::span<const Doomed> doomed, const std::set<std::string>& replaceable);
  [[nodiscard]] bool is_spared(const std::vector<store::Use>& users, bool& is_claimed);

  [[nodiscard]] std::vector<Unit> find_units(std::set<std::string>& paths, bool is_last) const;
  [[nodiscard]] std::set<store::KnownPtr> find_in_the_way(const Unit& unit) const;
  [[nodiscard]] bool is_claimed(const Unit& unit) const;
  void copy_out(std::set<std::string>& paths, bool is_last);
  void copy_unit(const Unit& unit);
  void move_home(const std::set<std::string>& paths);

  store::Journal& journal_;
  const Stop& stop_;
  std::set<store::Tag> abandoned_;  ///< This run's claims that have left objects, and no request that may still land.
  std::set<std::string> vacated_;   ///< Markers whose plain names were deleted, and which another commit may share.
  std::set<std::string> copied_;
  bool may_delete_ = true;
};

}  // namespace ptx::sender
