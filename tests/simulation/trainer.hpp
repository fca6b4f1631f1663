#pragma once

#include <deque>
#include <functional>

#include "common/base/text.hpp"
#include "tests/simulation/memory_disk.hpp"
#include "tests/unit/support/dice.hpp"

namespace ptx::test {

inline constexpr std::string_view kLastFile = "run/last.pt";

/// Writes Trainer checkpoints and a `last.pt`, one half of a file at a time. It pauses, shards, saves a step again,
/// rotates, and adds a slow rank's file.
class Trainer {
 public:
  Trainer(MemoryDisk& disk, Dice& dice) : disk_(disk), dice_(dice) {}

  void step() {
    if (writes_.empty()) plan_save();
    writes_.front()();
    writes_.pop_front();
  }
  /// Dies where it is. If it is stepped again, it goes on from `step`.
  void crash(unsigned step) {
    writes_.clear();
    step_ = step;
  }
  [[nodiscard]] unsigned current_step() const { return step_; }
  /// The files that a save must have, by its number.
  [[nodiscard]] const std::vector<std::string>& files_of(unsigned save) const { return saves_.at(save); }

 private:
  void plan_file(const std::string& path, bool has_format) {
    const auto save = static_cast<unsigned>(saves_.size() - 1);
    saves_.back().push_back(path);
    writes_.emplace_back([=, this] { disk_.write(path, {save, false, has_format}); });
    writes_.emplace_back([=, this] { disk_.write(path, {save, true, has_format}); });
  }

  void plan_save() {
    const auto save = static_cast<unsigned>(saves_.size());
    saves_.emplace_back();
    if (dice_.one_in(3)) {
      if (dice_.one_in(2)) return plan_file(std::string(kLastFile), true);
      writes_.emplace_back([=, this] { disk_.write(std::string(kLastFile), {save}, true); });
      return;
    }
    if (step_ == 0 || !dice_.one_in(4)) ++step_;
    const std::string folder = cat("run/checkpoint-", step_);
    // A new sender cannot tell a step that is saved again within a minute from a copy.
    if (disk_.files.contains(folder + "/trainer_state.json")) writes_.emplace_back([this] { disk_.now += 2min; });
    const std::string flag = folder + "/checkpoint-is-incomplete.txt";
    if (dice_.one_in(5)) writes_.emplace_back([=, this] { disk_.write(flag, {save, false, false}); });
    for (unsigned shard = 1; shard <= 1 + step_ % 3; ++shard)
      plan_file(cat(folder, "/model-", shard, "-of-3.safetensors"), true);
    plan_file(folder + "/optimizer.pt", dice_.one_in(2));
    plan_file(folder + "/trainer_state.json", true);
    writes_.emplace_back([=, this] { disk_.remove(flag); });
    if (dice_.one_in(4)) writes_.emplace_back([=, this] { disk_.write(folder + "/rng_state_1.pth", {save}); });
    if (step_ > 2 && dice_.one_in(2))
      writes_.emplace_back([old = step_ - 2, this] { disk_.remove(cat("run/checkpoint-", old)); });
  }

  MemoryDisk& disk_;
  Dice& dice_;
  std::deque<std::function<void()>> writes_;
  std::vector<std::vector<std::string>> saves_{{}};
  unsigned step_ = 0;
};

}  // namespace ptx::test
