// Why something was left out. Listings and manifests hold a reason as text, whose start says which one it is.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace ptx {

enum class Reason : std::uint8_t {
  other,
  unlisted,        ///< A folder whose contents are unknown.
  unexamined,      ///< Not even the kind of thing is known.
  unreadable,      ///< Its data is there, and the source cannot get at it.
  never_sent,      ///< A pipe, a shortcut, or any other kind of thing that has no data to send.
  vanished,        ///< It left the source after it was listed.
  deleted_unsent,  ///< It left a watched folder before it arrived.
  changing,
  unfinished,   ///< It is at rest, and its save has not ended.
  unconfirmed,  ///< It arrived, and the sender never said that it had stopped changing.
  would_replace,
};

/// The text for people and for the formats. `rest` goes on from the reason's fixed start, spaces included.
std::string describe(Reason reason, std::string_view rest = {});
/// The reverse, for a text from any release.
Reason reason_in(std::string_view text);

}  // namespace ptx
