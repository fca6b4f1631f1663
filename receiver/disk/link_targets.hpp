#pragma once

#include <unordered_set>

#include "common/fs/directory.hpp"
#include "common/model/links.hpp"
#include "common/model/listing.hpp"

namespace ptx::receiver {

/// Tells the links of a listing that lead to folders from the others. `listing` must outlive it. One thread at a time.
class LinkTargets {
 public:
  explicit LinkTargets(const Listing& listing) : listing_(listing) {}

  [[nodiscard]] fs::LinkTarget of(const Entry& link) {
    if (folders_.empty()) {
      folders_.insert("");
      for (const Entry& entry : listing_.entries())
        folders_.insert(entry.is_folder() ? std::string_view(entry.path) : fs::parent_of(entry.path));
    }
    const std::optional<std::string> path = path_named_by(link.path, link.target());
    return {link.target(), path && folders_.contains(*path)};
  }

 private:
  const Listing& listing_;
  std::unordered_set<std::string_view> folders_;
};

}  // namespace ptx::receiver
