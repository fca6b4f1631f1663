#include "common/checkpoint/declare.hpp"

#include <algorithm>

#include "common/base/text.hpp"
#include "common/checkpoint/find_saves.hpp"
#include "common/checkpoint/name.hpp"
#include "common/checkpoint/save_folders.hpp"
#include "common/checkpoint/wholeness.hpp"
#include "common/fs/path.hpp"

namespace ptx::checkpoint {
namespace {

/// What the names alone would say, if nothing else lay around them. So a declared save keeps the roles of its files,
/// and stays in one series with those that were restored or sent undeclared.
Save guess_row(std::span<Entry> members, const std::vector<std::string>& paths) {
  Rules rules;
  std::vector<Entry> alone;
  for (const Entry& member : members) {
    const std::string& top = *std::find_if(paths.begin(), paths.end(), [&](const std::string& path) {
      return member.path == path || fs::is_beneath(member.path, path);
    });
    const std::string name = cat("run/", fs::name_of(top));
    rules.declared.insert(name);
    alone.push_back({.path = name + member.path.substr(top.size()), .kind = member.kind, .size = member.size});
  }
  find_saves(alone, rules);
  for (std::size_t index = 0; index < members.size(); ++index) members[index].role = alone[index].role;
  return alone.front().save ? *alone.front().save : Save{.is_resumable = true};
}

std::string_view common_parent(const std::vector<std::string>& paths) {
  std::string_view parent = fs::parent_of(paths.front());
  for (const std::string& path : paths) {
    while (!parent.empty() && !fs::is_beneath(path, parent)) parent = fs::parent_of(parent);
  }
  return parent;
}

/// Saves go by the counters in their names where those are the steps or have labels, and else by their steps.
void give_order(Save& row, std::optional<std::uint64_t> step, bool is_reused) {
  const std::string_view own_name = fs::name_of(row.name);
  const Name name = parse_name(own_name, row.is_folder, true);
  const bool name_counts =
      !name.counters.empty() &&
      (!step || name.is_labelled || std::find(name.counters.begin(), name.counters.end(), step) != name.counters.end());
  const bool is_counted = !is_reused && (name_counts || (step && !has_word(own_name, "last latest best")));
  row.kind = is_counted ? Save::Kind::counted : Save::Kind::rolling;
  row.counters = is_counted ? name.counters : std::vector<std::uint64_t>();
  if (is_counted && !name_counts) {
    row.counters = {step.value()};
    row.shapes = {0};
  }
  row.counters_are_labelled = true;
  row.step = step ? step : name.step;
  row.is_named_best = has_word(own_name, "best");
  row.is_deletable = is_counted && !row.is_named_best && !row.run.empty();
}

}  // namespace

void check_declaration(const Saved& saved) {
  const auto require = [](bool holds, const std::string& rule) {
    if (!holds) throw Error(ErrorKind::usage, rule);
  };
  const auto is_short = [](const std::string& label) { return label.size() <= Save::kMostLabelBytes; };
  require(!saved.paths.empty(), "a save needs a path. Name its files or its folder");
  require(saved.metrics.size() <= Save::kMostMetrics,
          cat("a save has at most ", Save::kMostMetrics, " metrics. Leave some out"));
  require(
      std::all_of(saved.metrics.begin(), saved.metrics.end(), [&](auto& metric) { return is_short(metric.name); }) &&
          is_short(saved.main_metric) && is_short(saved.part.attempt),
      cat("the name of a metric or an attempt has at most ", Save::kMostLabelBytes, " bytes. Shorten it"));
  require(saved.best.size() <= Save::kMostBest, cat("at most ", Save::kMostBest, " saves can be the best"));
  require(saved.part.index < saved.part.count && saved.part.count <= Save::kMostParts,
          cat("a part is number i of n, where i is from 0 to n - 1, and n is at most ", Save::kMostParts));
  require(saved.part.count == 1 || !saved.part.attempt.empty(),
          "a part needs an attempt. Give a name that is the same on every machine, and new each time training starts");
}

Save declare_save(std::span<Entry> members, const Saved& saved, bool is_reused) {
  const Save guess = guess_row(members, saved.paths);
  Save row{.run = std::string(common_parent(saved.paths)),
           .is_folder = members.front().is_folder(),
           .is_resumable = guess.is_resumable,
           .is_declared = true,
           .shapes = guess.shapes,
           .marker = guess.fault == Save::Fault::no_marker ? "" : guess.marker,
           .metrics = saved.metrics,
           .main_metric = saved.main_metric,
           .part = saved.part.count > 1 ? saved.part : Part()};
  row.name = saved.paths.front().substr(row.run.empty() ? 0 : row.run.size() + 1);
  give_order(row, saved.step, is_reused);
  row.key = cat("declared ", row.step.value_or(0), ' ', row.name);
  for (const std::string& path : saved.best) row.best.push_back(end_of_path(path));
  for (const Entry& member : members) {
    if (member.is_folder() || is_set_aside(member.path)) continue;
    ++row.files;
    row.time_ns = std::max(row.time_ns, member.mtime_ns);
  }
  return row;
}

bool may_be_rewritten(const Entry& top) { return parse_name(fs::name_of(top.path), top.is_folder()).counters.empty(); }

}  // namespace ptx::checkpoint
