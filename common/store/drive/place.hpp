#pragma once

#include "common/store/drive/tree.hpp"

namespace ptx::store::drive {

/// Turns a link, which is a bucket with no name, into a path. That starts at My Drive, or else at the highest folder
/// that the account can see, because the records of an upload lie above it.
Location resolve_link(Connection& connection, Location link, const std::string& my_drive);

/// Throws if a name on the way to a place is borne by two items, since ptx would have to guess.
void require_one_meaning(Connection& connection, Tree& tree, const Location& location);

/// The ID in a bucket that is not My Drive. The account learns its resource key.
std::string top_of(const Location& location, Account& account);

}  // namespace ptx::store::drive
