#include "common/model/reason.hpp"

#include <array>

#include "common/base/text.hpp"

namespace ptx {
namespace {

/// In the order of Reason. Released formats hold these, so none may change.
constexpr auto kStarts = std::to_array<std::string_view>({
    "",
    "the folder could not be listed",
    "the source cannot examine it",
    "the source cannot ",
    "it is a ",
    "it was deleted or renamed at the source",
    "it was deleted at the source before it could be sent",
    "it kept changing while it was being sent",
    "its save has not finished",
    "it is unconfirmed",
    "it would be replaced",
});
static_assert(kStarts.size() == static_cast<std::size_t>(Reason::would_replace) + 1);

}  // namespace

std::string describe(Reason reason, std::string_view rest) {
  return cat(kStarts[static_cast<std::size_t>(reason)], rest);
}

Reason reason_in(std::string_view text) {
  for (std::size_t i = 1; i < kStarts.size(); ++i) {
    if (text.starts_with(kStarts[i])) return static_cast<Reason>(i);
  }
  return Reason::other;
}

}  // namespace ptx
