// Gives plain names, for other tools, to the files whose homes are hidden.
#pragma once

#include "sender/store/sweeper.hpp"

namespace ptx::sender {

/// Copies under one of the sweeper's drops, with markers last. One thread at a time.
class Copier {
 public:
  /// The references must outlive this.
  Copier(store::Journal& journal, Sweeper& sweeper)
      : journal_(journal), sweeper_(sweeper), stop_(journal.store().session().stop()) {}

  /// It takes the files that are done or hopeless out of `paths`, and only warns if the store refuses. Unless
  /// `is_last`, it leaves what would have to pass through this machine at length.
  void make_copies(std::set<std::string>& paths, bool is_last);

 private:
  using FileSet = std::vector<store::RecordedFile>;  ///< The files of a save, or one other file.

  [[nodiscard]] std::vector<FileSet> find_units(std::set<std::string>& paths, bool is_last) const;
  [[nodiscard]] store::KnownSet find_in_the_way(const FileSet& unit) const;
  [[nodiscard]] std::vector<const store::StoredFile*> find_strays(const FileSet& unit) const;
  [[nodiscard]] bool is_claimed(const FileSet& unit) const;
  void move_aside(std::set<std::string>& paths, bool is_last);
  void copy_out(std::set<std::string>& paths, bool is_last);
  bool copy_announced(const std::set<std::string>& announced, bool is_last);
  void copy_unit(const FileSet& unit);
  void move_home(const std::set<std::string>& paths);

  store::Journal& journal_;
  Sweeper& sweeper_;
  const Stop& stop_;
  std::set<std::string> copied_;
};

}  // namespace ptx::sender
