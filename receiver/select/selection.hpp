#pragma once

#include "common/base/session.hpp"
#include "common/checkpoint/table.hpp"

namespace ptx::receiver {

/// What the options take of a listing, and the listing's table of saves.
struct Selection {
  std::vector<bool> selected;  ///< Beside the entries.
  std::vector<Role> roles;     ///< Likewise. The receiver's own --checkpoints may have changed them.
  checkpoint::Table table;
};

/// Warns of what it leaves out or cannot tell. Throws NotFound if a checkpoint is asked for and there is none.
/// `archives` are the entries that may be unpacked.
Selection select_from(const Listing& listing, Session& session, std::span<const EntryIndex> archives = {});

}  // namespace ptx::receiver
