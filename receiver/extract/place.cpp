#include "receiver/extract/place.hpp"

#include "common/model/replace_policy.hpp"

namespace ptx::receiver {

Place Place::at(std::string_view path, fs::Confined& tree, Aliases& aliases, const Options& options) {
  Place place{tree.status(path)};
  if (!place.occupant) return place;
  if (place.occupant->kind == fs::Kind::directory) {
    place.reason_to_keep = {Reason::obstructed, "a folder has this name; move it away"};
  } else if (aliases.is_alias(path)) {
    place.reason_to_keep = {Reason::name_clash,
                            "this disk does not tell its name from another that is there; move that away"};
  } else if (decide_replacement({.overwrite = options.overwrite}) == Replacement::refuse) {
    place.reason_to_keep = {Reason::differs, "something different has this name; --overwrite replaces it"};
  }
  return place;
}

}  // namespace ptx::receiver
