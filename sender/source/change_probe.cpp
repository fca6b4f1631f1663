#include "sender/source/change_probe.hpp"

#include <algorithm>

namespace ptx::sender {

ChangeProbe::ChangeProbe(const std::vector<Root>& roots, const Scan& scan) {
  constexpr std::size_t kRecentFiles = 100;
  std::vector<const SourceFile*> files;
  for (std::size_t i = 0; i < scan.entries.size(); ++i) {
    const Entry& entry = scan.entries[i];
    if (entry.is_folder()) samples_.push_back({disk_path_of(roots, entry.path), entry.mtime_ns});
    if (scan.files[i]) files.push_back(scan.files[i].get());
  }
  const auto recent_end = files.begin() + static_cast<std::ptrdiff_t>(std::min(kRecentFiles, files.size()));
  std::nth_element(files.begin(), recent_end, files.end(), [](const SourceFile* a, const SourceFile* b) {
    return a->listed().mtime_ns > b->listed().mtime_ns;
  });
  std::for_each(files.begin(), recent_end,
                [&](const SourceFile* file) { samples_.push_back({file->disk_path(), file->listed().mtime_ns}); });
}

bool ChangeProbe::sees_change() const {
  try {
    return std::any_of(samples_.begin(), samples_.end(), [](const Sample& sample) {
      const std::optional<fs::Status> status = fs::status_of(sample.disk_path);
      return !status || status->mtime_ns != sample.mtime_ns;
    });
  } catch (const fs::SystemError&) {
    return true;
  }
}

}  // namespace ptx::sender
