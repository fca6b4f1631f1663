// What becomes of the records that an upload left unfinished, when a later one does not take them up. No I/O.
#pragma once

#include <unordered_map>

#include "common/model/filter.hpp"
#include "common/store/manifest.hpp"
#include "ptx/ptx.hpp"

namespace ptx::sender {

/// The paths of a listing, which must outlive this.
class ListedPaths {
 public:
  explicit ListedPaths(const Listing& listing);

  [[nodiscard]] bool has(std::string_view path) const { return is_folder_.contains(path); }
  [[nodiscard]] bool has_folder(std::string_view path) const { return has(path) && is_folder_.at(path); }

 private:
  std::unordered_map<std::string_view, bool> is_folder_;
};

/// Keeps what is unfinished and unlisted in a form that receivers name, so that half of an upload never passes for all
/// of it, and returns those paths. Only what stands for no lost data is dropped.
std::vector<std::string> retire_unlisted(store::Manifest& manifest, const ListedPaths& listed, const Filter& filter);
/// The files whose uploads will never be taken up, since the source has lost them or the user is giving them up.
std::vector<std::string> find_abandoned(const store::Manifest& manifest, const ListedPaths& listed,
                                        const Options& options);
/// Gives up on whatever is unfinished and excluded, and returns those paths. An old version counts as current again.
std::vector<std::string> forget_excluded(store::Manifest& manifest, const Filter& filter);

}  // namespace ptx::sender
