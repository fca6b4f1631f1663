// Turning what a store holds into what a receiver is offered. No I/O.
#pragma once

#include "common/model/filter.hpp"
#include "common/store/names.hpp"
#include "common/store/survey.hpp"
#include "receiver/sources/store_source.hpp"

namespace ptx::receiver {

/// Entries that are fit for a Listing, and where their bytes are. It points into its store::Holdings.
struct Catalog {
  struct Place {
    const store::Object* object = nullptr;      ///< Null for all but files.
    const store::Record* record = nullptr;      ///< Null where the file has to be checked as a whole.
    const store::Manifest* manifest = nullptr;  ///< The record's.
  };

  WatchPhase phase = WatchPhase::single;
  std::uint32_t chunk_size = kDefaultChunk;
  std::vector<Entry> entries;        ///< Their paths start with the last component of the location.
  std::vector<Place> places;         ///< Beside `entries`.
  std::vector<std::string> awaited;  ///< The files and checkpoints that are left out until a watch has finished them.
  std::vector<SourceProblem> problems;
};

/// What is not uploaded, was replaced or cannot be written safely becomes a `skipped` entry that says so, and an
/// unfinished upload is a problem. What a followed watch has yet to finish is left out instead. A checkpoint is
/// offered only if it has every file that the options' globs want. --latest and --best pass over those that are
/// unfinished, so they do not make the whole upload so. Nothing plain is offered where a seal is expected.
Catalog make_catalog(const store::Location& location, const store::Holdings& holdings, OnWatch on_watch,
                     const Options& options);

}  // namespace ptx::receiver
