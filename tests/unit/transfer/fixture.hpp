#pragma once

#include <gtest/gtest.h>

#include "tests/unit/support/dice.hpp"
#include "tests/unit/support/errors.hpp"
#include "tests/unit/support/files.hpp"
#include "tests/unit/support/memory_link.hpp"

namespace ptx::test {

inline constexpr std::size_t kChunk = kSmallestChunk;

/// Bytes in which no two chunks are alike, and which code to very little.
inline std::string lettered(std::size_t size, char first) {
  std::string text(size, first);
  for (std::size_t i = 0; i < size; ++i) text[i] = static_cast<char>(first + static_cast<char>(i / kChunk));
  return text;
}

/// The same 32-bit numbers, each moved a little, so that every chunk differs.
inline std::string trained(std::string weights, std::uint64_t seed) {
  Dice dice(seed);
  for (std::size_t i = 0; i < weights.size(); i += 4) weights[i] = static_cast<char>(weights[i] ^ (1 + dice.below(3)));
  return weights;
}

/// How many chunks the receiver has asked for, repeats included.
inline std::size_t chunks_requested(const MemoryTransport& transport) {
  std::size_t count = 0;
  for (const Exchange& exchange : transport.history()) {
    if (const auto* data = exchange.asks<wire::GetData>()) for_each_index(data->chunks, [&](ChunkIndex) { ++count; });
  }
  return count;
}

/// Lets a test drop or change frames before they are sealed.
class EditingOutlet final : public sender::Outlet {
 public:
  explicit EditingOutlet(std::function<void(const wire::Frame&)> edit) : edit_(std::move(edit)) {}
  void send(const wire::Frame& frame) override { edit_(frame); }

 private:
  std::function<void(const wire::Frame&)> edit_;
};

/// The folder `run`, and a destination for it.
class Transfer : public testing::Test {
 protected:
  Transfer() { options.directory = out; }

  [[nodiscard]] testing::AssertionResult arrived(const Result& result) const {
    if (!result.problems.empty()) {
      return testing::AssertionFailure() << result.problems[0].path << ": " << result.problems[0].reason;
    }
    const Tree copy = read_tree(options.directory);
    if (copy == read_tree(folder / "source")) return testing::AssertionSuccess();
    testing::AssertionResult failure = testing::AssertionFailure() << "the copy differs, and holds";
    for (const auto& [path, content] : copy) failure << ' ' << path << " (" << content.size() << ')';
    return failure;
  }

  TemporaryFolder folder;
  std::string run = folder / "source/run";
  std::string out = folder / "out";
  ReceiveOptions options;
};

}  // namespace ptx::test
