// May this take the place of that? Every route to a disk asks here: the receiver, an archive and a plain stream.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

namespace ptx {

/// Where the thing that has the name came from.
enum class Origin : std::uint8_t {
  unknown,        ///< The user, another tool or a transfer that has ended put it there, or somebody has edited it.
  earlier_watch,  ///< A watch to the same place delivered it, and its sender may be gone with its disk.
  this_sender,    ///< The running sender has had this very version at its source.
};

/// What is known about two different things that want one name.
struct Clash {
  bool overwrite = false;
  Origin origin = Origin::unknown;
  bool in_checkpoint = false;   ///< Both are in a checkpoint folder, which must not mix two runs.
  bool is_link = false;         ///< The old one is, so it holds no data.
  bool completes = false;       ///< The old one is the start of the new one.
  bool cut_over_whole = false;  ///< The old one is whole, and the new one is cut short.
};

enum class Replacement : std::uint8_t { refuse, keep_both, replace };

Replacement decide_replacement(const Clash& clash);

/// `name`.replaced-YYYYMMDDTHHMMSSZ, where the old one of `keep_both` goes.
std::string replaced_name(std::string_view name, std::chrono::system_clock::time_point time);
/// The warning that goes with it.
std::string explain_kept_version(std::string_view path, std::string_view kept_as);

}  // namespace ptx
