// Finding what to send, and the saves among it. Of all files it reads only pointers, such as DeepSpeed's `latest`.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "common/base/session.hpp"
#include "common/checkpoint/find_saves.hpp"
#include "sender/source/source_file.hpp"

namespace ptx::sender {

/// A path that the user named.
struct Root {
  std::string disk_path;  ///< Absolute, without links.
  std::string name;       ///< What it is called at the destination.
};

/// Throws ErrorKind::usage if there is no path, one is missing, or two would arrive under one name.
std::vector<Root> resolve_roots(const std::vector<std::string>& paths);

/// For the path of an entry that a scan of `roots` gave.
const Root& root_of(const std::vector<Root>& roots, std::string_view path);
std::string disk_path_of(const std::vector<Root>& roots, std::string_view path);

struct Scan {
  std::vector<Entry> entries;                      ///< Each folder before its contents, names in natural order.
  std::vector<std::shared_ptr<SourceFile>> files;  ///< Beside `entries`; null for all but files.
  std::vector<std::string> glob_complaints;
  std::vector<std::string> destinations;  ///< The folders that a receiver is writing into.

  void add(Entry entry, std::shared_ptr<SourceFile> file = nullptr);
  /// Only the entries at these places, in this order.
  [[nodiscard]] Scan take(std::span<const EntryIndex> places) &&;
  /// Drops the others, also from their rows.
  void keep(const std::vector<bool>& selected);
};

/// The same entries with the useful bytes first.
Scan in_arrival_order(Scan scan);

using PathTest = std::function<bool(std::string_view)>;

/// Lists what the session's filters select. Whatever cannot be sent becomes a `skipped` entry that says why. A link
/// that stays inside its root is kept, and one that leaves it for a file is listed as that file. Paths that
/// `is_known` are passed over.
Scan scan(const std::vector<Root>& roots, const checkpoint::Rules& rules, Session& session, const Stop& stop,
          const PathTest& is_known = nullptr);

/// The two steps of scan(). The first lists the entries. The second gives rows to those that have none, and leaves out
/// what the filters could not rule out by its path alone.
Scan walk(const std::vector<Root>& roots, const checkpoint::Rules& rules, Session& session, const Stop& stop,
          const PathTest& is_known = nullptr);
void sort_into_saves(Scan& scan, const checkpoint::Rules& rules, const Options& options);

Entry file_entry(std::string path, const fs::Status& status);

}  // namespace ptx::sender
