#pragma once

#include <algorithm>
#include <condition_variable>
#include <functional>
#include <list>
#include <mutex>
#include <thread>
#include <vector>

#include "tests/unit/support/dice.hpp"

namespace ptx::test {

/// Runs blocking code as actors. Each has a thread, but only one runs at a time, and the dice say which. So a seed
/// always plays out in the same way.
class Turns {
 public:
  /// An actor keeps its turn for about `streak` calls of pass().
  Turns(Dice& dice, unsigned streak) : dice_(dice), streak_(streak) {}

  /// `act` must not throw.
  void add(std::function<void()> act) { actors_.emplace_back().act = std::move(act); }

  /// Returns when all have ended.
  void run() {
    std::vector<std::thread> threads;
    running_ = choose();
    for (Actor& actor : actors_) {
      threads.emplace_back([this, &actor] {
        wait_for_turn(actor);
        actor.act();
        actor.wakes_at = kNever;
        hand_to(choose());
      });
    }
    for (std::thread& thread : threads) thread.join();
  }

  /// Others may run now. If there are any, they get at least `pause` turns. Outside run() it does nothing.
  void pass(unsigned pause = 0) {
    if (running_ == nullptr) return;
    Actor& self = *running_;
    self.wakes_at = ++turn_ + pause;
    if (pause == 0 && !dice_.one_in(streak_)) return;
    hand_to(choose());
    wait_for_turn(self);
  }

 private:
  static constexpr std::uint64_t kNever = UINT64_MAX;

  struct Actor {
    std::function<void()> act;
    std::uint64_t wakes_at = 0;
    std::condition_variable has_turn;
  };

  Actor* choose() {
    std::uint64_t earliest = kNever;
    for (const Actor& actor : actors_) earliest = std::min(earliest, actor.wakes_at);
    if (earliest == kNever) return nullptr;
    turn_ = std::max(turn_, earliest);
    std::vector<Actor*> awake;
    for (Actor& actor : actors_) {
      if (actor.wakes_at <= turn_) awake.push_back(&actor);
    }
    return awake[dice_.below(awake.size())];
  }

  void hand_to(Actor* next) {
    {
      const std::lock_guard lock(mutex_);
      running_ = next;
    }
    if (next != nullptr) next->has_turn.notify_one();
  }

  void wait_for_turn(Actor& actor) {
    std::unique_lock lock(mutex_);
    actor.has_turn.wait(lock, [&] { return running_ == &actor; });
  }

  Dice& dice_;
  unsigned streak_;
  std::list<Actor> actors_;
  std::mutex mutex_;
  Actor* running_ = nullptr;
  std::uint64_t turn_ = 0;
};

}  // namespace ptx::test
