#include "receiver/reuse/base_chooser.hpp"

#include <algorithm>
#include <set>

#include "common/fs/path.hpp"
#include "common/model/limits.hpp"
#include "receiver/reuse/base_index.hpp"

namespace ptx::receiver {
namespace {

constexpr std::size_t kMostStrangersSeen = 20'000;
constexpr std::size_t kNeighboursTried = 8;
constexpr std::size_t kMostSimilar = 12;

struct LocalFile {
  std::string path;
  std::uint64_t size = 0;
};

/// Finds the sizeable files at the top of the destination, and in those folders there that are named like the
/// listing's or like a checkpoint, numbers aside. The rest of the destination is none of this transfer's business.
class LocalSearch {
 public:
  LocalSearch(const fs::Directory& root, const Listing& listing) : tree_(root) {
    for (const Entry& entry : listing.entries()) {
      std::string_view path = entry.path;
      stems_.insert(without_digits(fs::take_component(path)));
    }
  }

  std::vector<LocalFile> run() && {
    for (std::size_t i = 0; i < folders_.size() && seen_ < kMostStrangersSeen; ++i) {
      try {
        search(std::string(folders_[i]));
      } catch (const fs::SystemError&) {  // NOLINT(bugprone-empty-catch): what cannot be read is simply not reused
      }
    }
    return std::move(files_);
  }

 private:
  void search(const std::string& path) {
    const fs::Directory& folder = tree_.open(path);
    for (const std::string& name : folder.names()) {
      if (++seen_ > kMostStrangersSeen) return;
      const std::optional<fs::Status> status = folder.status(name);
      if (!status) continue;
      if (status->kind == fs::Kind::file && status->size >= kSmallestSimilarFile) {
        files_.push_back({fs::join(path, name), status->size});
      } else if (status->kind == fs::Kind::directory && (!path.empty() || stems_.contains(without_digits(name)))) {
        folders_.push_back(fs::join(path, name));
      }
    }
  }

  fs::Confined tree_;
  std::set<std::string> stems_{"checkpoint-"};
  std::vector<std::string> folders_{""};
  std::vector<LocalFile> files_;
  std::size_t seen_ = 0;
};

/// Adds the files on either side of `wanted` in `sorted`, if they are `alike`.
template <typename Less, typename Alike>
void add_neighbours(const std::vector<LocalFile>& sorted, const LocalFile& wanted, Less less, Alike alike,
                    std::vector<std::string>& similar) {
  const auto [before, after] = std::equal_range(sorted.begin(), sorted.end(), wanted, less);
  const auto add = [&](const LocalFile& file) {
    if (alike(file) && file.path != wanted.path &&
        std::find(similar.begin(), similar.end(), file.path) == similar.end()) {
      similar.push_back(file.path);
    }
  };
  if (before != sorted.begin()) add(*std::prev(before));
  if (after != sorted.end()) add(*after);
}

std::unordered_map<EntryIndex, std::vector<std::string>> find_similar(const Job& job,
                                                                      const std::vector<EntryIndex>& wanted) {
  const auto name_order = [](const LocalFile& a, const LocalFile& b) { return by_name(a.path, b.path); };
  const auto size_order = [](const LocalFile& a, const LocalFile& b) {
    return a.size != b.size ? a.size < b.size : by_name(a.path, b.path);
  };
  std::vector<LocalFile> by_names = LocalSearch(*job.destination.root(), job.listing).run();
  std::vector<LocalFile> by_sizes = by_names;
  std::sort(by_names.begin(), by_names.end(), name_order);
  std::sort(by_sizes.begin(), by_sizes.end(), size_order);

  std::unordered_map<EntryIndex, std::vector<std::string>> all_similar;
  for (const EntryIndex entry : wanted) {
    const LocalFile file{job.listing[entry].path, job.listing[entry].size};
    const auto same_size = [&](const LocalFile& other) { return other.size == file.size; };
    const auto same_name = [&](const LocalFile& other) { return fs::name_of(other.path) == fs::name_of(file.path); };
    std::vector<std::string> similar;
    add_neighbours(by_sizes, file, size_order, same_size, similar);
    add_neighbours(by_names, file, name_order, same_name, similar);
    if (!similar.empty()) all_similar.emplace(entry, std::move(similar));
  }
  return all_similar;
}

/// Offers each orphan to the few smallest files that it could be the start of.
void offer_orphans(const Listing& listing, const std::vector<Orphan>& orphans, std::vector<EntryIndex> wanted,
                   std::unordered_map<EntryIndex, std::vector<std::string>>& all_similar) {
  std::sort(wanted.begin(), wanted.end(),
            [&](EntryIndex a, EntryIndex b) { return std::pair(listing[a].size, a) < std::pair(listing[b].size, b); });
  for (const Orphan& orphan : orphans) {
    if (orphan.size < kSmallestSimilarFile) continue;
    auto entry = std::partition_point(wanted.begin(), wanted.end(),
                                      [&](EntryIndex other) { return listing[other].size < orphan.size; });
    for (std::size_t offers = 0; entry != wanted.end() && offers < kNeighboursTried; ++entry, ++offers) {
      std::vector<std::string>& similar = all_similar[*entry];
      if (similar.size() < kMostSimilar) similar.push_back(fs::join(kPartialFolder, orphan.name));
    }
  }
}

std::vector<Presence> presence_of_entries(const Listing& listing, const Outcomes& outcomes,
                                          const Inventory& inventory) {
  std::vector<Presence> presence(listing.size());
  for (EntryIndex entry = 0; entry < listing.size(); ++entry) {
    const bool is_pending = outcomes.is_pending(entry);
    presence[entry] = {.is_here = inventory[entry].has_file_of(listing[entry].size) &&
                                  (is_pending || is_held(outcomes.outcome(entry))),
                       .is_pending = is_pending};
  }
  return presence;
}

}  // namespace

BaseChooser::BaseChooser(const Job& job, const Outcomes& outcomes, const Inventory& inventory)
    : has_index_(!job.base_index.empty()) {
  std::vector<EntryIndex> wanted;
  for (EntryIndex entry = 0; entry < job.listing.size(); ++entry) {
    if (outcomes.is_pending(entry) && job.listing[entry].size >= kSmallestSimilarFile) wanted.push_back(entry);
  }
  if (!job.writes() || wanted.empty()) return;
  similar_ = find_similar(job, wanted);
  offer_orphans(job.listing, inventory.orphans(), std::move(wanted), similar_);
  bases_ = choose_bases(job.listing, presence_of_entries(job.listing, outcomes, inventory));
}

std::span<const std::string> BaseChooser::similar_to(EntryIndex entry) const {
  const auto found = similar_.find(entry);
  return found == similar_.end() ? std::span<const std::string>() : found->second;
}

std::optional<EntryIndex> BaseChooser::base_of(EntryIndex entry) const {
  const auto found = bases_.find(entry);
  return found == bases_.end() ? std::nullopt : std::optional(found->second.front());
}

void BaseChooser::add_shards(std::vector<Basis>& bases, std::size_t most) const {
  for (std::size_t i = 0, count = bases.size(); i < count; ++i) {
    const EntryIndex entry = bases[i].entry;
    for (const EntryIndex shard : std::span(bases_.at(entry)).subspan(1)) {
      if (bases.size() < most) bases.push_back({entry, shard});
    }
  }
}

}  // namespace ptx::receiver
