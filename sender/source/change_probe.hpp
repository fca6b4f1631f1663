#pragma once

#include <string>
#include <vector>

#include "sender/source/scan.hpp"

namespace ptx::sender {

/// A cheap sign that a large tree is worth scanning again. It looks at the folders, whose times move when a name comes
/// or goes, and at the files that were written last. An old file that is rewritten in place escapes it.
class ChangeProbe {
 public:
  ChangeProbe(const std::vector<Root>& roots, const Scan& scan);

  [[nodiscard]] bool sees_change() const;

 private:
  struct Sample {
    std::string disk_path;
    std::int64_t mtime_ns = 0;
  };

  std::vector<Sample> samples_;
};

}  // namespace ptx::sender
