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
  double share = 0;      ///< Of a chunk that is left after coding.
  bool overlaps = true;  ///< Whether coding has a core of its own, or takes its time from the link.
};

class Governor : public testing::Test {
 protected:
  struct Outcome {
    double seconds = 0;
    double coded_share = 0;  ///< Of the chunks.
  };

  Outcome send(CompressionGovernor& governor, const World& world, double megabytes) {
    const int chunks = static_cast<int>(megabytes * kMB / kDefaultChunk);
    Outcome outcome;
    for (int chunk = 0; chunk < chunks; ++chunk) {
      const bool coded = governor.admit();
      const double bytes = kDefaultChunk * (coded ? world.share : 1);
      const double coding = coded ? kDefaultChunk / world.coder : 0;
      const double seconds = world.overlaps ? std::max(coding, bytes / world.link) : coding + bytes / world.link;
      now += duration_of(seconds);
      governor.record(now, {kDefaultChunk, static_cast<std::uint64_t>(bytes), duration_of(coding)});
      outcome = {outcome.seconds + seconds, outcome.coded_share + (coded ? 1.0 / chunks : 0)};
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

  Instant now{};
};

TEST_F(Governor, KeepsUpWithTheBetterFixedChoiceOnceTheBuffersAreFull) {
  for (const double link : {1, 25, 100, 400, 1000}) {
    for (const double coder : {100, 300, 1000}) {
      for (const double share : {0.02, 0.3, 0.83, 1.0}) {
        for (const bool overlaps : {false, true}) {
          const World world{link * kMB, coder * kMB, share, overlaps};
          const double best =
              std::min(send(Compression::always, world, 4000).seconds, send(Compression::never, world, 4000).seconds);
          const double filling_buffers = 32 * kMiB / share / world.coder;
          EXPECT_LE(send(Compression::automatic, world, 4000).seconds, 1.1 * best + filling_buffers)
              << link << ' ' << coder << ' ' << share << ' ' << overlaps;
        }
      }
    }
  }
}

TEST_F(Governor, CodesEveryChunkOnASlowLinkAndReturnsToThatAfterAFastOne) {
  const World slow{kMB, 300 * kMB, 0.83};
  CompressionGovernor governor(Compression::automatic);
  EXPECT_NEAR(send(governor, slow, 500).coded_share, 1, 1e-9);
  EXPECT_LT(send(governor, {1000 * kMB, 300 * kMB, 0.83}, 10'000).coded_share, 0.05);
  EXPECT_GT(send(governor, slow, 100).coded_share, 0.95);
}

TEST_F(Governor, ObeysAnExplicitChoice) {
  EXPECT_NEAR(send(Compression::always, {1000 * kMB, 100 * kMB, 1}, 1000).coded_share, 1, 1e-9);
  EXPECT_EQ(send(Compression::never, {kMB, 1000 * kMB, 0.1}, 1000).coded_share, 0);
}

}  // namespace
}  // namespace ptx::test
