#pragma once

#include "sender/source/change_tracker.hpp"
#include "sender/source/evidence.hpp"

namespace ptx::sender {

/// Does on the real disk what a ChangeTracker's units call for. `roots` and `session` must outlive it.
class LocalDisk final : public SourceDisk {
 public:
  LocalDisk(const std::vector<Root>& roots, Session& session) : roots_(roots), session_(session) {}

  checkpoint::Wholeness wholeness_of(const Member& member) override;
  checkpoint::Wholeness wholeness_of_json(std::string_view path) override;

  [[nodiscard]] checkpoint::Recorded recorded_in(const Unit& unit) const;
  /// Adds to the rows of each run's newest saves what only their files can tell. The older ones go by their names.
  void examine_newest(Scan& scan, const RunId& witness);

  /// Makes a unit safe to read at leisure: it hashes the logs that have not settled, and pins the unit if it needs
  /// that. A file that changes meanwhile remembers its trouble, and the next scan takes it up.
  void prepare(Unit& unit, Duration settle, std::uint32_t chunk_size, const Stop& stop);
  /// Opens the files of the entry's unit, so that they outlast a trainer that rotates or replaces them.
  static void leave_open(ChangeTracker& tracker, const Entry& entry);

 private:
  /// Returns false if the temporary folder cannot take the copies.
  bool pin(const Unit& unit, std::uint32_t chunk_size, const Stop& stop);

  const std::vector<Root>& roots_;
  Session& session_;
};

}  // namespace ptx::sender
