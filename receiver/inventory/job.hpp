#pragma once

#include "common/base/session.hpp"
#include "receiver/disk/destination.hpp"
#include "receiver/inventory/history.hpp"
#include "receiver/source.hpp"

namespace ptx::receiver {

class BaseIndex;

enum class Mode {
  receive,
  receive_once,  ///< Take what a watch has finished, and do not follow it.
  dry_run,
  verify
};

/// What the parts of one round share.
struct Job {
  const Listing& listing;
  Source& source;
  Destination& destination;
  Session& session;
  Mode mode;
  const History& history;
  BaseIndex& base_index;

  [[nodiscard]] bool writes() const { return mode == Mode::receive || mode == Mode::receive_once; }
  /// See WholeFileCheck::pin().
  [[nodiscard]] std::string_view pin_of(EntryIndex entry) const {
    const WholeFileCheck* check = source.whole_file_check(entry);
    return check == nullptr ? "" : check->pin();
  }
  /// The note that says under which pin the entry's partial file was fetched.
  [[nodiscard]] std::string pin_note(EntryIndex entry) const {
    return Destination::partial_name(listing[entry].path, "pin");
  }
  [[nodiscard]] const EarlierOutcome* earlier(EntryIndex entry) const {
    if (history.empty()) return nullptr;
    const auto found = history.find(hash_of(bytes_of(listing[entry].path)));
    return found == history.end() ? nullptr : &found->second;
  }
  /// Whether `earlier` is about this very version of the entry.
  [[nodiscard]] bool same_version(EntryIndex entry, const EarlierOutcome& earlier) const {
    return earlier.run == listing.header().run && earlier.revision == listing[entry].revision;
  }
};

}  // namespace ptx::receiver
