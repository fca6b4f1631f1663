// Text for people, and everything that depends on time.
#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <set>

#include "common/base/retry.hpp"
#include "common/base/text.hpp"
#include "common/http/throttle.hpp"
#include "tests/unit/support/dice.hpp"
#include "tests/unit/support/errors.hpp"
#include "tests/unit/support/fake_clock.hpp"

namespace ptx::test {
namespace {

TEST(Text, PrintableEscapesWhatSteersATerminal) {
  EXPECT_EQ(printable("caf\u00E9 \u65E5\u672C \U0001F600"), "caf\u00E9 \u65E5\u672C \U0001F600");
  EXPECT_EQ(printable("a\nb\r\t\x1b[2J\x7f"), R"(a\nb\r\x09\x1b[2J\x7f)");
  EXPECT_EQ(printable("\u009B"), R"(\xc2\x9b)");
  EXPECT_EQ(printable("\xff.pt"), R"(\xff.pt)");
  EXPECT_EQ(printable("\xc0\xaf \xed\xa0\x80 \xe6\x97"), R"(\xc0\xaf \xed\xa0\x80 \xe6\x97)");
  for (const int last : {0x8E, 0x8F, 0xA8, 0xAE}) {
    const std::string direction_mark = cat("\xe2\x80", static_cast<char>(last));
    EXPECT_TRUE(printable(direction_mark).starts_with(R"(\xe2\x80)")) << last;
  }
}

TEST(Text, PrintableMakesAnyBytesPlainUtf8) {
  Dice dice(1);
  for (int round = 0; round < 5000; ++round) {
    const std::string text = printable(dice.bytes(12));
    ASSERT_TRUE(is_utf8(text));
    ASSERT_TRUE(std::none_of(text.begin(), text.end(), [](std::uint8_t c) { return c < 0x20 || c == 0x7F; }));
    ASSERT_EQ(printable(text), text);
  }
}

TEST(Text, ShellReadsAShellWordBackUnchanged) {
  EXPECT_EQ(shell_word("https://relay.example:8080/a"), "https://relay.example:8080/a");
  constexpr std::string_view kAwkward = "a '\"\\$`*?[]{}()<>|&;#~=!\n\t\xff";
  const TemporaryFolder folder;
  Dice dice(2);
  std::string script = "printf '%s/'";
  std::string expected;
  for (int round = 0; round < 500; ++round) {
    std::string word(dice.below(5), ' ');
    for (char& c : word) c = kAwkward[dice.below(kAwkward.size())];
    script += ' ' + shell_word(word);
    expected += word + '/';
  }
  const std::string command = cat("cd ", shell_word(folder.path()), " && ", script, " > words");
  // NOLINTNEXTLINE(bugprone-command-processor,concurrency-mt-unsafe): a shell is the judge here
  ASSERT_EQ(std::system(command.c_str()), 0);
  EXPECT_EQ(read_file(folder / "words"), expected);
}

TEST(Text, SizesAndDurations) {
  EXPECT_EQ(format_size(999), "999 B");
  EXPECT_EQ(format_size(1000), "1.0 kB");
  EXPECT_EQ(format_size(999'949), "999.9 kB");
  EXPECT_EQ(format_size(999'951), "1.0 MB");
  EXPECT_EQ(format_size(8'600'000'000), "8.6 GB");
  EXPECT_EQ(format_size(UINT64_MAX), "18.4 EB");
  EXPECT_EQ(format_duration(59s), "59s");
  EXPECT_EQ(format_duration(725s), "12m05s");
  EXPECT_EQ(format_duration(100h + 59s), "100h00m");
}

TEST(Text, NaturalOrderIsATotalOrderThatCountsUpwards) {
  EXPECT_TRUE(natural_less("checkpoint-500", "checkpoint-1000"));
  EXPECT_TRUE(natural_less("99999999999999999999999", "100000000000000000000000"));
  Dice dice(3);
  std::vector<std::string> names(300);
  for (std::string& name : names) {
    for (std::uint32_t length = dice.below(5); length > 0; --length)
      name += std::string_view("0019-a\xff")[dice.below(7)];
  }
  std::sort(names.begin(), names.end(), natural_less);
  for (std::size_t i = 0; i < names.size(); ++i) {
    for (std::size_t j = 0; j < names.size(); ++j) {
      ASSERT_EQ(natural_less(names[i], names[j]), i < j && names[i] != names[j]) << names[i] << ' ' << names[j];
    }
  }
}

TEST(Backoff, DoublesToItsCapWithJitterAndStartsOver) {
  Backoff backoff;
  std::set<Duration> pauses;
  for (int round = 0; round < 20; ++round, backoff.reset()) {
    Duration ceiling = 20ms;
    for (int failure = 0; failure < 100; ++failure, ceiling = std::min<Duration>(2 * ceiling, 4s)) {
      const Duration pause = backoff.next();
      ASSERT_TRUE(pause >= ceiling / 2 && pause <= ceiling) << failure;
      pauses.insert(pause);
    }
  }
  EXPECT_GT(pauses.size(), 1000U);
}

class Timed : public testing::Test {
 protected:
  /// A second of payload, sampled as a session does.
  Progress move(std::uint64_t link_bytes, std::uint64_t file_bytes) {
    clock.advance(1s);
    meter.count_moved(link_bytes);
    meter.count_carried(file_bytes);
    return meter.sample();
  }

  FakeClock clock;
  Options options;
  Session session{options, clock};
  Meter& meter = session.meter();
  Stop stop;
};

TEST_F(Timed, LimiterHoldsItsRateForAnySizes) {
  Dice dice(4);
  RateLimiter limiter(clock, 50'000);
  double bytes = 0;
  for (int round = 0; round < 2000; ++round) {
    const std::uint32_t size = dice.below(20'000);
    limiter.admit(size, stop);
    bytes += size;
    ASSERT_NEAR(to_seconds(clock.elapsed()), bytes / 50'000, 0.051);
  }
}

TEST_F(Timed, LimiterSavesUpNothingWhileIdleAndCanBeStopped) {
  RateLimiter(clock, 0).admit(kGiB, stop);
  EXPECT_EQ(clock.elapsed(), 0s);
  RateLimiter limiter(clock, 10);
  EXPECT_EQ(limiter.slice(), 1U);
  clock.advance(1h);
  limiter.admit(100, stop);
  EXPECT_GT(clock.elapsed(), 1h + 9s);
  stop.request();
  EXPECT_TRUE(fails_with(ErrorKind::cancelled, "", [&] { limiter.admit(1, stop); }));
}

TEST_F(Timed, RateCountsFileBytesFromTheFirstSample) {
  meter.set_activity(Activity::moving);
  meter.count_carried(1000);
  meter.set_position(1000, 11'000);
  const Progress progress = move(500, 0);
  EXPECT_DOUBLE_EQ(progress.bytes_per_second, 1000);
  EXPECT_EQ(progress.time_left, 10s);
}

TEST_F(Timed, RateIsSmoothedAndFollowsTheLink) {
  Dice dice(5);
  meter.set_activity(Activity::moving);
  for (const std::uint64_t rate : {1000, 4000}) {
    for (int second = 0; second < 200; ++second) {
      const std::uint64_t bytes = rate / 2 + dice.below(rate);
      const double shown = move(bytes, bytes).bytes_per_second;
      ASSERT_TRUE(second < 40 || std::abs(shown / static_cast<double>(rate) - 1) < 0.25) << shown;
    }
  }
}

TEST_F(Timed, HoldUpShowsUntilBytesMoveAndSparesTheRate) {
  meter.set_activity(Activity::moving);
  move(1000, 1000);
  meter.hold_up(Activity::reconnecting, {Reason::link_failed, "reset"});
  clock.advance(1h);
  const Progress held = meter.sample();
  EXPECT_EQ(held.activity, Activity::reconnecting);
  EXPECT_EQ(held.reason, "reset");
  EXPECT_EQ(held.code, Reason::link_failed);
  EXPECT_FALSE(held.time_left);
  EXPECT_EQ(meter.since_progress(), 1h);
  EXPECT_DOUBLE_EQ(move(1000, 1000).bytes_per_second, 1000);
  EXPECT_EQ(meter.since_progress(), 0s);
}

TEST_F(Timed, TimeLeftIsSteadyWhileChunksTakeLongToArrive) {
  constexpr std::uint64_t kRate = 20'000;
  constexpr std::uint64_t kChunk = 260'000;
  meter.set_activity(Activity::moving);
  for (std::uint64_t second = 1; second < 130; ++second) {
    const std::uint64_t arrived = second * kRate;
    meter.set_position(arrived - arrived % kChunk, 10 * kChunk);
    meter.set_arriving(arrived % kChunk);
    ASSERT_EQ(move(kRate, arrived % kChunk == 0 ? kChunk : 0).time_left, std::chrono::seconds(130 - second));
  }
}

TEST_F(Timed, AChunkThatHasJustArrivedIsNotCountedTwice) {
  meter.set_activity(Activity::moving);
  meter.set_position(0, 10'000);
  meter.set_arriving(990);
  EXPECT_DOUBLE_EQ(move(1000, 1000).bytes_per_second, 1000);
}

TEST_F(Timed, ASenderShowsItsReceiversOutlook) {
  meter.set_activity(Activity::moving);
  meter.follow(0, 1000, Outlook{});
  EXPECT_FALSE(move(900, 900).time_left) << "those bytes may only have reached a buffer";
  meter.follow(600, 1000, Outlook{.bytes_per_second = 10, .seconds_left = 40});
  EXPECT_EQ(move(0, 0).time_left, 39s);
}

TEST_F(Timed, OnlyARecheckIsReportedAsOne) {
  meter.set_rechecked_position(100, 1000);
  EXPECT_EQ(meter.sample().activity, Activity::checking);
  EXPECT_TRUE(meter.standing().outlook.rechecking);
  meter.set_position(600, 1000);
  EXPECT_FALSE(meter.standing().outlook.rechecking) << "a wait for hashes shows as checking too";
}

TEST_F(Timed, ASendersPositionFallsOnlyForAReceiverThatHoldsLess) {
  const auto shown_after = [&](std::uint64_t done, std::uint64_t total, const Outlook& outlook) {
    meter.follow(done, total, outlook);
    return meter.sample().bytes_done;
  };
  EXPECT_EQ(shown_after(600, 1000, Outlook{}), 600U);
  EXPECT_EQ(shown_after(500, 1000, Outlook{}), 600U) << "that request was overtaken";

  meter.follow_anew();
  EXPECT_EQ(shown_after(100, 1000, Outlook{.rechecking = true}), 600U);
  EXPECT_EQ(shown_after(300, 1000, Outlook{}), 300U) << "that is all that this receiver has";
  EXPECT_EQ(shown_after(200, 1000, Outlook{}), 300U);
  EXPECT_EQ(shown_after(50, 2000, Outlook{.rechecking = true}), 50U) << "these are other files";
}

TEST(Patience, FollowsTheSlowestOfTheRecentAnswers) {
  Patience patience(15s);
  patience.note_answer(2s);
  EXPECT_EQ(patience.limit(), 15s);
  patience.note_answer(20s);
  EXPECT_EQ(patience.limit(), 40s);
  for (int answer = 0; answer < 16; ++answer) patience.note_answer(1s);
  EXPECT_EQ(patience.limit(), 15s);
}

TEST(Patience, DoublesWhileNothingAnswersAndThenStartsOver) {
  Patience patience(15s);
  for (const Duration limit : {15s, 30s, 60s, 15s, 30s}) {
    EXPECT_EQ(patience.limit(), limit);
    patience.note_no_answer(limit);
    patience.note_no_answer(limit);
  }
  patience.note_answer(1s);
  EXPECT_EQ(patience.limit(), 15s);
}

TEST(Throttle, ObeysRetryAfterThenSpacesRequestsUntilTheServerIsContent) {
  http::Throttle throttle;
  const Instant start(1h);
  EXPECT_EQ(throttle.try_to_start(start), 0s);
  throttle.note_refusal(start, 7s);
  EXPECT_EQ(throttle.try_to_start(start + 2s), 5s);
  EXPECT_EQ(throttle.try_to_start(start + 7s), 0s);
  EXPECT_GT(throttle.try_to_start(start + 7s), 0s);
  for (int answer = 0; answer < 20; ++answer) throttle.note_answer();
  EXPECT_FALSE(throttle.is_active());
  throttle.note_refusal(start, 1000h);
  EXPECT_EQ(throttle.try_to_start(start), http::Throttle::kLongestRetryAfter);
}

TEST_F(Timed, RetrierRepeatsOnlyLinkFailures) {
  Retrier retrier(session, stop);
  int attempts = 0;
  EXPECT_TRUE(retrier.persist([&] {
    if (++attempts < 1000) throw Error(ErrorKind::link, "reset");
  }));
  EXPECT_GT(clock.elapsed(), 30min);
  EXPECT_TRUE(fails_with(ErrorKind::storage, "full",
                         [&] { retrier.persist([] { throw Error(ErrorKind::storage, "full"); }); }));
}

TEST_F(Timed, ServerThatNeverAnswersIsAnErrorWithinThirtySeconds) {
  for (const Duration attempt_takes : {Duration::zero(), Duration(7s), first_contact_stall(session)}) {
    const Instant began = clock.now();
    const auto attempt = [&] {
      clock.advance(attempt_takes);
      throw Error(ErrorKind::link, "no route");
    };
    EXPECT_TRUE(fails_with(ErrorKind::remote, "cannot reach it: no route. Look",
                           [&] { make_first_contact(session, "it", "Look", attempt); }));
    EXPECT_LE(clock.now() - began, 30s);
  }
}

}  // namespace
}  // namespace ptx::test
