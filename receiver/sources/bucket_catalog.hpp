// Turning what a bucket holds into what a receiver is offered. No I/O.
#pragma once

#include "common/gcs/names.hpp"
#include "common/model/filter.hpp"
#include "receiver/sources/bucket.hpp"
#include "receiver/sources/bucket_survey.hpp"

namespace ptx::receiver {

/// Entries that are fit for a Listing, and where their bytes are. It points into its BucketSurvey.
struct Catalog {
  struct Place {
    const gcs::Object* object = nullptr;        ///< Null for all but files.
    const std::vector<Hash>* hashes = nullptr;  ///< Null where only the object's CRC32C vouches for it.
  };

  WatchPhase phase = WatchPhase::single;
  std::uint32_t chunk_size = kDefaultChunk;
  std::vector<Entry> entries;        ///< Their paths start with the last component of the location.
  std::vector<Place> places;         ///< Beside `entries`.
  std::vector<std::string> awaited;  ///< The files and checkpoints that are left out until a watch has finished them.
};

/// What is not uploaded, was replaced or cannot be written safely becomes a `skipped` entry that says so, and an
/// unfinished upload adds one. What a followed watch has yet to finish is left out instead. A checkpoint is
/// offered only if it has every file that `filter` wants. One who `picks_checkpoints` passes over those that are
/// unfinished, so they do not make the whole upload so.
Catalog make_catalog(const gcs::Location& location, const BucketSurvey& survey, OnWatch on_watch, const Filter& filter,
                     bool picks_checkpoints = false);

}  // namespace ptx::receiver
