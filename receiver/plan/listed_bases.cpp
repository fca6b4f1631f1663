#include "receiver/plan/listed_bases.hpp"

#include <algorithm>
#include <map>

#include "common/base/text.hpp"
#include "common/checkpoint/layout.hpp"
#include "common/checkpoint/wholeness.hpp"
#include "common/fs/path.hpp"

namespace ptx::receiver {
namespace {

constexpr std::size_t kListedNeighboursTried = 8;
constexpr std::size_t kMostShards = 16;

/// The place nearest to `place`, below `count`, that `suits`. Earlier ones come first.
template <typename Suits>
std::optional<std::size_t> nearest(std::size_t place, std::size_t count, Suits suits) {
  for (std::size_t distance = 1; distance <= kListedNeighboursTried; ++distance) {
    if (place >= distance && suits(place - distance)) return place - distance;
    if (place + distance < count && suits(place + distance)) return place + distance;
  }
  return std::nullopt;
}

bool is_within(std::uint64_t size, std::uint64_t other, std::uint64_t one_part_in) {
  return std::max(size, other) - std::min(size, other) <= size / one_part_in;
}

bool is_shard(std::string_view name) { return without_digits(name).find("--of-.") != std::string::npos; }

/// One file of weights, or all the shards of one.
struct Model {
  std::vector<EntryIndex> files;
  std::uint64_t size = 0;
};

class BaseSearch {
 public:
  BaseSearch(const Listing& listing, std::span<const Presence> presence) : listing_(listing), presence_(presence) {}

  ListedBases choose() && {
    std::unordered_map<std::string, std::vector<EntryIndex>> families;
    for (EntryIndex entry = 0; entry < listing_.size(); ++entry) {
      if (listing_[entry].size >= kSmallestSimilarFile) families[without_digits(name(entry))].push_back(entry);
    }
    for (auto& [stem, family] : families) choose_within(family);
    choose_among(find_models());
    shorten_chains();
    return std::move(bases_);
  }

 private:
  [[nodiscard]] std::string_view name(EntryIndex entry) const { return fs::name_of(listing_[entry].path); }

  [[nodiscard]] bool can_serve(EntryIndex base, EntryIndex entry) const {
    return presence_[base].is_here || (base < entry && presence_[base].is_pending);
  }

  /// Files whose names differ only in their numbers.
  void choose_within(std::vector<EntryIndex>& family) {
    std::sort(family.begin(), family.end(),
              [&](EntryIndex a, EntryIndex b) { return by_name(listing_[a].path, listing_[b].path); });
    // Tensors are paired wherever they lie, and other bytes only at the same offset.
    const std::uint64_t one_part_in = checkpoint::may_have_known_format(name(family[0])) ? 8 : 256;
    const bool are_shards = is_shard(name(family[0]));
    for (std::size_t place = 0; place < family.size(); ++place) {
      const EntryIndex entry = family[place];
      if (!presence_[entry].is_pending) continue;
      const auto suits = [&](std::size_t other) {
        return is_within(listing_[entry].size, listing_[family[other]].size, one_part_in) &&
               can_serve(family[other], entry);
      };
      const auto is_namesake = [&](std::size_t other) { return name(family[other]) == name(entry) && suits(other); };
      std::optional<std::size_t> base = nearest(place, family.size(), is_namesake);
      if (!base && !are_shards) base = nearest(place, family.size(), suits);
      if (base) bases_[entry] = {family[*base]};
    }
  }

  [[nodiscard]] std::vector<Model> find_models() const {
    std::vector<Model> models;
    std::map<std::string, std::size_t> sharded;
    for (EntryIndex entry = 0; entry < listing_.size(); ++entry) {
      if (listing_[entry].size < kSmallestSimilarFile || !checkpoint::is_weights(name(entry))) continue;
      std::size_t model = models.size();
      if (is_shard(name(entry))) {
        const std::string series = fs::join(fs::parent_of(listing_[entry].path), without_digits(name(entry)));
        model = sharded.try_emplace(series, model).first->second;
      }
      if (model == models.size()) models.emplace_back();
      models[model].files.push_back(entry);
      models[model].size += listing_[entry].size;
    }
    return models;
  }

  /// Models of nearly one size, whatever their names, formats and shards.
  void choose_among(const std::vector<Model>& models) {
    for (std::size_t place = 0; place < models.size(); ++place) {
      const Model& model = models[place];
      const std::optional<std::size_t> other = nearest(place, models.size(), [&](std::size_t candidate) {
        return is_within(model.size, models[candidate].size, 32) &&
               can_serve(models[candidate].files.back(), model.files.front());
      });
      if (other) pair_shards(model, models[*other]);
    }
  }

  void pair_shards(const Model& model, const Model& other) {
    const std::size_t count = std::min(kMostShards, other.files.size());
    for (std::size_t place = 0; place < model.files.size(); ++place) {
      const EntryIndex entry = model.files[place];
      const auto chosen = bases_.find(entry);
      const bool has_its_match =
          chosen != bases_.end() &&
          (!is_shard(name(entry)) || is_within(listing_[entry].size, listing_[chosen->second.front()].size, 4096));
      if (!presence_[entry].is_pending || has_its_match) continue;
      // Both are cut in about the same order, so the tensors lie at about the same share of the way through.
      const std::size_t middle = (2 * place + 1) * other.files.size() / (2 * model.files.size());
      const std::size_t first = std::min(middle - std::min(middle, count / 2), other.files.size() - count);
      std::vector<EntryIndex> shards;
      for (std::size_t shard = first + count; shard-- > first;) {
        if (can_serve(other.files[shard], entry)) shards.push_back(other.files[shard]);
      }
      if (!shards.empty()) bases_[entry] = std::move(shards);
    }
  }

  /// Each link of a chain waits a round trip for the one before, so chains of small files are kept short.
  void shorten_chains() {
    std::unordered_map<EntryIndex, std::uint64_t> depths;
    for (EntryIndex entry = 0; entry < listing_.size(); ++entry) {
      const auto chosen = bases_.find(entry);
      if (chosen == bases_.end()) continue;
      const EntryIndex base = chosen->second.front();
      const std::uint64_t depth = presence_[base].is_here ? 0 : depths[base] + 1;
      if (depth > std::max<std::uint64_t>(8, listing_[entry].size / kMiB)) {
        bases_.erase(chosen);
      } else {
        depths[entry] = depth;
      }
    }
  }

  const Listing& listing_;
  std::span<const Presence> presence_;
  ListedBases bases_;
};

}  // namespace

std::string without_digits(std::string_view name) {
  std::string stem(name);
  std::erase_if(stem, [](char c) { return c >= '0' && c <= '9'; });
  return stem;
}

bool by_name(std::string_view a, std::string_view b) {
  return fs::name_of(a) != fs::name_of(b) ? natural_less(fs::name_of(a), fs::name_of(b)) : natural_less(a, b);
}

ListedBases choose_bases(const Listing& listing, std::span<const Presence> presence) {
  return BaseSearch(listing, presence).choose();
}

}  // namespace ptx::receiver
