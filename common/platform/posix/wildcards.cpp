#include "common/fs/wildcards.hpp"

namespace ptx::fs {

std::vector<std::string> expand_wildcards(const std::string& path) { return {path}; }

}  // namespace ptx::fs
