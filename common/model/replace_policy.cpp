#include "common/model/replace_policy.hpp"

#include "common/base/text.hpp"
#include "common/platform/calendar.hpp"

namespace ptx {

Replacement decide_replacement(const Clash& clash) {
  if (clash.cut_over_whole) return Replacement::refuse;
  if (clash.overwrite || clash.completes) return Replacement::replace;
  if (clash.origin == Origin::unknown) return Replacement::refuse;
  if (clash.origin != Origin::earlier_watch) return Replacement::replace;
  if (clash.in_checkpoint) return Replacement::refuse;
  return clash.is_link ? Replacement::replace : Replacement::keep_both;
}

std::string replaced_name(std::string_view name, std::chrono::system_clock::time_point time) {
  return cat(name, platform::format_time(time, ".replaced-%Y%m%dT%H%M%SZ", platform::Zone::utc));
}

std::string explain_kept_version(std::string_view path, std::string_view kept_as) {
  return cat(quote(path), " came from an earlier run of the sender, and may be its only copy. It is kept as ",
             quote(kept_as), "; delete that if you do not need it");
}

}  // namespace ptx
