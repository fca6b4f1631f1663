#pragma once

#include "sender/removal/removal_choice.hpp"
#include "sender/source/chunk_reader.hpp"

namespace ptx::sender {

/// --remove-sent. The only code in ptx that deletes at the source. One thread at a time.
class Remover {
 public:
  /// The references must outlive it. `options.watch` must be set.
  Remover(const std::vector<Root>& roots, const SendOptions& options, std::uint32_t chunk_size, Session& session)
      : roots_(roots),
        by_code_(options.destination.empty()),
        chunk_size_(chunk_size),
        session_(session),
        choice_(options.watch->keep_last) {}

  /// Removes each checkpoint that RemovalChoice chooses, that is confirmed in full and is still just as it was listed.
  void sweep(ChangeTracker& tracker);
  [[nodiscard]] std::uint64_t removals() const { return removals_; }

  /// Whether `unit` has the path of a removed checkpoint, of which the destination may hold the only copy, and holds
  /// anything that the removed one did not. Reads up to the first file that differs, and throws Unreadable if it
  /// cannot.
  [[nodiscard]] bool would_be_replaced_by(const Unit& unit, ChunkReader& reader) const;

 private:
  /// Says why, and returns false.
  bool keep(const Unit& unit, const std::string& why);
  bool may_remove(const Unit& unit);
  bool remove(const Unit& unit);
  void remember(const Unit& unit);

  const std::vector<Root>& roots_;
  const bool by_code_;
  const std::uint32_t chunk_size_;
  Session& session_;
  RemovalChoice choice_;
  std::set<NoticeCode> warned_of_;
  std::uint64_t removals_ = 0;
  /// By the path of each removed member. A file whose hashes were never learned has none, and matches no other.
  std::map<std::string, std::optional<Hash>, std::less<>> fingerprints_;
};

}  // namespace ptx::sender
