#pragma once

#include <string>

#include "receiver/disk/destination.hpp"

namespace ptx::receiver {

/// A folder in .ptx-partial for work that cannot be resumed. It starts empty, whatever a killed run left in it, and
/// is removed at the end.
class Scratch {
 public:
  /// The arguments are as for Destination::partial_name(). `destination` must be claimed, and outlive this.
  Scratch(const Destination& destination, std::string_view path, std::string_view use)
      : destination_(destination), name_(Destination::partial_name(path, use)), folder_(make_afresh()) {}
  ~Scratch() {
    try {
      destination_.discard(name_);
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the next run removes it, or says why not
    }
  }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  [[nodiscard]] const fs::Directory& folder() const { return folder_; }

 private:
  [[nodiscard]] fs::Directory make_afresh() const {
    destination_.discard(name_);
    destination_.partials().make_child(name_, 0777);
    return destination_.partials().child(name_);
  }

  const Destination& destination_;
  std::string name_;
  fs::Directory folder_;
};

}  // namespace ptx::receiver
