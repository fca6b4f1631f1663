#include "common/fs/file_search.hpp"

#include <algorithm>
#include <cerrno>
#include <unordered_map>

#include "common/base/text.hpp"
#include "common/fs/directory.hpp"
#include "common/fs/path.hpp"

namespace ptx::fs {
namespace {

class Search {
 public:
  Search(const Stop& stop, const std::function<void(const std::string&)>& complain)
      : stop_(stop), complain_(complain) {}

  std::vector<FoundFile> run(const std::vector<std::string>& paths) && {
    for (top_ = 0; top_ < paths.size(); ++top_) {
      guarded([&] { visit_top(paths[top_]); });
      for (std::size_t next = 0; next < folders_.size() && seen_ <= kMostNamesSearched; ++next) {
        guarded([&] { visit_folder(std::string(folders_[next])); });
      }
      folders_.clear();
    }
    if (seen_ > kMostNamesSearched) complain_(cat("only the first ", kMostNamesSearched, " names are searched"));
    return std::move(files_);
  }

 private:
  template <typename Action>
  void guarded(Action action) {
    stop_.check();
    try {
      action();
    } catch (const SystemError& error) {
      complain_(error.what());
    }
  }

  void visit_top(const std::string& path) {
    const std::optional<Status> status = status_of(path);
    if (!status) throw SystemError(ENOENT, "open", path);
    if (status->kind == Kind::directory) {
      folders_.push_back(path);
    } else if (status->kind == Kind::file) {
      add(path, true);
    } else {
      complain_(cat(quote(path), " is neither a file nor a folder"));
    }
  }

  void visit_folder(const std::string& path) {
    const Directory folder = Directory::open(path);
    std::vector<std::string> names = folder.names();
    std::sort(names.begin(), names.end(), natural_less);
    for (const std::string& name : names) {
      if (++seen_ > kMostNamesSearched) return;
      guarded([&] {
        const Kind kind = folder.status(name).value_or(Status()).kind;
        if (kind == Kind::directory) folders_.push_back(join(path, name));
        if (kind == Kind::file || kind == Kind::link) add(join(path, name), kind == Kind::link);
      });
    }
  }

  void add(const std::string& path, bool is_better_name) {
    const std::optional<Status> status = status_of(path);
    if (!status || status->kind != Kind::file) return;
    const auto [place, is_new] = places_.try_emplace(resolve(path).value_or(path), files_.size());
    if (is_new) files_.push_back({path, *status, top_});
    if (is_better_name && files_[place->second].top == top_) files_[place->second].path = path;
  }

  const Stop& stop_;
  const std::function<void(const std::string&)>& complain_;
  std::vector<std::string> folders_;
  std::vector<FoundFile> files_;
  std::unordered_map<std::string, std::size_t> places_;  ///< In `files_`, by real path.
  std::size_t top_ = 0;
  std::size_t seen_ = 0;
};

}  // namespace

std::vector<FoundFile> search_files(const std::vector<std::string>& paths, const Stop& stop,
                                    const std::function<void(const std::string&)>& complain) {
  return Search(stop, complain).run(paths);
}

}  // namespace ptx::fs
