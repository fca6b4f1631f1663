#pragma once

#include <functional>
#include <string>
#include <vector>

#include "common/base/stop.hpp"
#include "common/fs/file.hpp"

namespace ptx::fs {

inline constexpr std::size_t kMostNamesSearched = 100'000;

struct FoundFile {
  std::string path;
  Status status;
  std::size_t top = 0;  ///< Which of the searched paths it was found at or beneath.
};

/// The regular files at or beneath paths that the user chose, each once. Within a folder, a link to a file is followed,
/// and is preferred to the file's own name, as suits the Hugging Face cache. A link to a folder is not.
/// `complain` is told, in words for the user, of each thing that could not be searched.
std::vector<FoundFile> search_files(const std::vector<std::string>& paths, const Stop& stop,
                                    const std::function<void(const std::string&)>& complain);

}  // namespace ptx::fs
