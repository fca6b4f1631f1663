#pragma once

#include <list>
#include <map>

#include "sender/source/change_tracker.hpp"

namespace ptx::sender {

/// The saves that a trainer has declared to a watch. It lays them over each scan, so that a ChangeTracker goes on
/// seeing a save as it was declared until that has been sent, whatever the trainer deletes or writes meanwhile. One
/// thread at a time. `roots` and `session` must outlive it.
class DeclaredSaves {
 public:
  DeclaredSaves(const std::vector<Root>& roots, const SendOptions& options, Session& session);

  /// Takes the save from `walked`, which was made after it was written, and keeps its files. Throws ErrorKind::usage.
  void add(Saved saved, const Scan& walked, const Stop& stop);
  /// Call it before sort_into_saves(). The tracker must not change until it has observed the result.
  void lay_over(Scan& walked, const ChangeTracker& tracker);
  /// Call it after sort_into_saves(). Where saves come in parts, one that nobody has declared may be only a part.
  void doubt_the_rest(Scan& scan) const;
  /// Since when a save has been waiting for an earlier one of its name to be sent, if one is.
  [[nodiscard]] std::optional<WallTime> queued_since() const;

 private:
  enum class Stage : std::uint8_t {
    queued,   ///< The tracker has not seen it yet.
    kept,     ///< It stands in for whatever the disk has.
    on_disk,  ///< It only gives its row to the disk's files, while those stay as they were.
  };

  struct Declaration {
    std::vector<std::string> paths;
    Save row;
    Scan members;
    WallTime declared_at;
    Stage stage = Stage::queued;

    [[nodiscard]] bool covers(std::string_view path) const;
    [[nodiscard]] bool overlaps(const Declaration& other) const;
    [[nodiscard]] bool has_unit(const ChangeTracker& tracker, bool (Unit::*test)() const) const;
    void let_go();
  };
  using IndexByPath = std::map<std::string_view, std::size_t>;

  [[nodiscard]] std::string entry_path_of(const std::string& path) const;
  void keep(const Declaration& version, bool needs_copy, const Stop& stop);
  void advance(const ChangeTracker& tracker);
  void note_overtaken(const Declaration& version);
  static bool give_row(const Declaration& version, Scan& walked, const IndexByPath& places);

  const std::vector<Root>& roots_;
  Session& session_;
  const bool has_store_;
  bool in_parts_;
  std::list<Declaration> versions_;                            ///< From the oldest.
  std::map<std::string, std::optional<std::uint64_t>> steps_;  ///< The first that each name was declared with.
  std::map<std::string, std::vector<std::string>> best_;       ///< By run.
};

}  // namespace ptx::sender
