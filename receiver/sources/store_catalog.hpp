// Turning what a store holds into what a receiver is offered. No I/O.
#pragma once

#include "common/store/survey.hpp"
#include "receiver/sources/store_source.hpp"

namespace ptx::receiver {

/// Entries that are fit for a Listing, and where their bytes are. It points into its store::Holdings.
struct Catalog {
  struct Storage {
    const store::Object* object = nullptr;        ///< Null for all but files.
    const store::StoredFile* file = nullptr;      ///< Null where the file has to be checked as a whole.
    const store::StoredRoot* root = nullptr;      ///< Null for another tool's object.
    const store::StoredFile* recorded = nullptr;  ///< What a commit says of it, whatever has become of its object.
  };

  WatchPhase phase = WatchPhase::single;
  std::uint32_t chunk_size = kDefaultChunk;
  std::vector<Entry> entries;   ///< Their paths start with the last component of the location.
  std::vector<Storage> places;  ///< Beside `entries`.
  std::vector<SourceProblem> problems;
  std::vector<std::string> awaited;  ///< The files that are left out until a watch has finished them.
  std::uint64_t claimed_bytes = 0;   ///< The most that unfinished uploads may take up.
  bool is_interrupted = false;       ///< An ordinary send has written since the watch that is being followed.
};

/// What is not uploaded, was replaced or cannot be written safely becomes a `skipped` entry that says so. What a
/// followed watch has yet to finish is left out instead. --latest and --best see only the branch that was written to
/// last, and pass over unfinished uploads of saves. Nothing plain is offered where a seal is expected.
/// `is_following` says that the last catalog was that of a running watch.
Catalog make_catalog(const store::Location& location, const store::Holdings& holdings, OnWatch on_watch,
                     const Options& options, bool is_following = false);

}  // namespace ptx::receiver
