// The governor against a model of a link and a processor.
#include <gtest/gtest.h>

#include "common/model/limits.hpp"
#include "sender/piping/compression_governor.hpp"

namespace ptx::test {
namespace {

using sender::CompressionGovernor;

constexpr double kMB = 1e6;

/// Rates are in bytes a second.
struct World {
  double link = 0;
  double coder = 0;
  double share = 0;   ///< Of a chunk that is left after coding.
  double buffer = 0;  ///< The bytes that the link takes without waiting, and carries while the next are coded.
};

class Governor : public testing::Test {
 protected:
  struct Outcome {
    double seconds = 0;
    double coded_share = 0;  ///< Of the chunks.
  };

  Outcome send(CompressionGovernor& governor, const World& world, double megabytes) {
    const int chunks = static_cast<int>(megabytes * kMB / kDefaultChunk);
    const Instant began = now = link_free_at;
    Outcome outcome;
    for (int chunk = 0; chunk < chunks; ++chunk) {
      const bool coded = governor.admit();
      const double bytes = kDefaultChunk * (coded ? world.share : 1);
      const double coding = coded ? kDefaultChunk / world.coder : 0;
      const Instant sending_from = now + duration_of(coding);
      link_free_at = std::max(link_free_at, sending_from) + duration_of(bytes / world.link);
      now = std::max(sending_from, link_free_at - duration_of(world.buffer / world.link));
      governor.record(now,
                      {kDefaultChunk, static_cast<std::size_t>(bytes), coded, duration_of(coding), now - sending_from});
      outcome = {to_seconds(link_free_at - began), outcome.coded_share + (coded ? 1.0 / chunks : 0)};
    }
    return outcome;
  }

  Outcome send(Compression mode, const World& world, double megabytes) {
    CompressionGovernor governor(mode);
    return send(governor, world, megabytes);
  }

  static Duration duration_of(double seconds) {
    return std::chrono::duration_cast<Duration>(std::chrono::duration<double>(seconds));
  }

  Instant now;
  Instant link_free_at;
};

TEST_F(Governor, CodesEveryChunkUpToAGigabitHoweverSlowTheCoderIs) {
  for (const double link : {1, 40, 100, 125}) {
    for (const double coder : {20, 300, 1000}) {
      const World world{link * kMB, coder * kMB, 0.83, 30 * kMB};
      EXPECT_NEAR(send(Compression::automatic, world, 500).coded_share, 1, 1e-9) << link << ' ' << coder;
    }
  }
}

TEST_F(Governor, CodesEveryChunkThatShrinksByMuchOnAnyLink) {
  EXPECT_NEAR(send(Compression::automatic, {3000 * kMB, 500 * kMB, 0.6}, 1000).coded_share, 1, 1e-9);
}

TEST_F(Governor, StaysNearTheBetterFixedChoiceOnAFasterLink) {
  for (const double link : {150, 400, 1000}) {
    for (const double coder : {500, 3000}) {
      for (const double buffer : {0.0, kMB}) {
        const World world{link * kMB, coder * kMB, 0.83, buffer};
        const double best =
            std::min(send(Compression::always, world, 2000).seconds, send(Compression::never, world, 2000).seconds);
        EXPECT_LE(send(Compression::automatic, world, 2000).seconds, 1.25 * best)
            << link << ' ' << coder << ' ' << buffer;
      }
    }
  }
}

TEST_F(Governor, CodesEveryChunkOnASlowLinkAndReturnsToThatAfterAFastOne) {
  const World slow{kMB, 300 * kMB, 0.83};
  CompressionGovernor governor(Compression::automatic);
  EXPECT_NEAR(send(governor, slow, 500).coded_share, 1, 1e-9);
  EXPECT_LT(send(governor, {1000 * kMB, 300 * kMB, 0.83}, 4000).coded_share, 0.1);
  EXPECT_GT(send(governor, slow, 100).coded_share, 0.95);
}

TEST_F(Governor, ObeysAnExplicitChoice) {
  EXPECT_NEAR(send(Compression::always, {1000 * kMB, 100 * kMB, 1}, 1000).coded_share, 1, 1e-9);
  EXPECT_EQ(send(Compression::never, {kMB, 1000 * kMB, 0.1}, 1000).coded_share, 0);
}

}  // namespace
}  // namespace ptx::test
