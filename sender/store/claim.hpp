#pragma once

#include <set>

#include "common/store/journal.hpp"

namespace ptx::sender {

/// What a claim has for the version of an object that another tool wrote.
inline constexpr std::string_view kUsersVersion = "kept";

/// The one way in which a commit is made:
///
///   1. Write a claim that names each object that the commits will name.
///   2. Look. Whoever writes a claim or a drop later will see this one, so what the look shows is all that can race.
///   3. Upload, and write the commits. An upload may start during step 2, but not end.
///   4. Look again. If the claim has not been dropped, whoever drops it later will see the commits.
///   5. Delete the claim, unless a request under it may still land.
///
/// Dying at any point leaves a claim that hides nothing. One thread at a time.
class Claim {
 public:
  /// Step 1. `users` are the paths whose objects another tool wrote.
  Claim(store::Journal& journal, std::span<const store::Record> commits, const std::set<std::string_view>& users,
        const Stop& stop);

  [[nodiscard]] const store::KnownPtr& record() const { return record_; }
  [[nodiscard]] bool is_live() const { return record_->standing == store::Validity::live; }
  [[nodiscard]] bool covers(std::span<const store::Record> commits) const;
  /// Whether each of these commits, whose objects it names, has been there all the time since step 1.
  bool can_build_on(const store::KnownSet& commits, const Stop& stop);
  /// Call before a request that may leave the object of this path. Thread-safe.
  void note_upload(const std::string& path);
  /// Call if it is sure to have left none. Thread-safe.
  void note_no_upload(const std::string& path);

  /// The end of step 3, and step 4. Returns whether the commits are confirmed.
  bool commit(std::vector<store::Record> commits, store::Journal::Depth depth, const Stop& stop);
  /// Whether every request since step 1 was answered, so that none can land later.
  [[nodiscard]] bool is_quiet() const;
  /// Whether it has left no object but those that its commits name.
  [[nodiscard]] bool is_spent() const { return uncommitted_.empty(); }

 private:
  store::Journal& journal_;
  unsigned unanswered_before_;
  store::KnownPtr record_;
  std::mutex mutex_;
  std::multiset<std::string> uncommitted_;
};

}  // namespace ptx::sender
