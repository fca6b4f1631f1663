#include "sender/store/piece_sizer.hpp"

#include <gtest/gtest.h>

namespace ptx::sender {
namespace {

TEST(PieceSizer, StaysLargeWhereTheServerKeepsWhatItGot) {
  PieceSizer sizer;
  sizer.note_sent(16 * kMiB);
  sizer.note_cut(kGranule);
  EXPECT_EQ(sizer.size(), 64 * kMiB);
  for (int piece = 0; piece < 100; ++piece) sizer.note_stored();
  EXPECT_EQ(sizer.size(), 256 * kMiB);
}

TEST(PieceSizer, ShrinksAfterALossAndGrowsOnlyWithTheRunSince) {
  PieceSizer sizer;
  sizer.note_sent(16 * kMiB + 1);
  sizer.note_cut(16 * kMiB);
  EXPECT_EQ(sizer.size(), 2 * kMiB);
  sizer.note_sent(2 * kMiB);
  sizer.note_stored();
  EXPECT_EQ(sizer.size(), 2 * kMiB);
  sizer.note_sent(78 * kMiB);
  sizer.note_stored();
  EXPECT_EQ(sizer.size(), 10 * kMiB);
  sizer.note_cut(0);
  sizer.note_sent(1);
  sizer.note_cut(1);
  EXPECT_EQ(sizer.size(), kGranule);
}

}  // namespace
}  // namespace ptx::sender
