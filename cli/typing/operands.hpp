// What stands where a path, a code or an address belongs. A word that makes sense as it is stays as it is.
#pragma once

#include "cli/typing/line.hpp"

namespace ptx::cli {

/// For `ptx send`, which this may turn into `ptx receive`.
void mend_paths(Line& line, const Surroundings& here);

/// For the commands that take one code or address. `takes_folder` is whether the command has -o.
void mend_source(Line& line, bool takes_folder, const Surroundings& here);

/// The address of a local folder as a store.
std::string folder_store(const std::string& path, const Surroundings& here);
/// Refuses a word of the form HOST:PATH, as scp, rsync and rclone take it.
void refuse_if_remote(std::string_view word);

}  // namespace ptx::cli
