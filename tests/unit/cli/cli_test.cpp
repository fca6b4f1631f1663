// What the command line reads and shows.
#include "cli/arguments.hpp"
#include "cli/output.hpp"
#include "cli/progress_line.hpp"
#include "cli/units.hpp"
#include "cli/words.hpp"
#include "common/base/text.hpp"
#include "tests/unit/support/dice.hpp"
#include "tests/unit/support/errors.hpp"

namespace ptx::test {
namespace {

using namespace std::chrono_literals;

using Words = std::vector<std::string>;

cli::Arguments parse(const Words& words) { return cli::parse_arguments(words); }

TEST(Arguments, ValuesArriveAsTyped) {
  const Words odd{"[final]", "[]",    "[a,b]", "[[aa]]", "[0-9]*.p[ty]", "{}", "%%",     "++", "",    "a,b",
                  "'a'",     "\"a\"", "`a`",   " a ",    "a\\n",         "a=", "send.x", "-",  "code"};
  for (const std::string& word : odd) {
    SCOPED_TRACE(word);
    EXPECT_EQ(parse({"send", word}).paths, Words{word});
    EXPECT_EQ(parse({"send", "--", word}).paths, Words{word});
    for (const std::string& next : odd) EXPECT_EQ(parse({"send", word, next}).paths, (Words{word, next}));

    const cli::Arguments sending = parse({"send", "--include", word, "a", "--exclude=" + word, "b", "--exclude", word,
                                          "--watch", "--ready-file", word, "--cacert=" + word, "c"});
    EXPECT_EQ(sending.paths, (Words{"a", "b", "c"}));
    EXPECT_EQ(sending.send.include, Words{word});
    EXPECT_EQ(sending.send.exclude, (Words{word, word}));
    EXPECT_EQ(sending.send.watch.value_or(WatchOptions()).ready_file, word);
    EXPECT_EQ(sending.send.ca_file, word);

    const cli::Arguments receiving = parse({"receive", "-o", "first", "x", word, "-o", word});
    EXPECT_EQ(receiving.source, "x" + word);
    EXPECT_EQ(receiving.receive.directory, word);
  }
  EXPECT_EQ(parse({"receive", "x", "-o[[aa]]"}).receive.directory, "[[aa]]");
}

TEST(Arguments, AnEmptyCodeIsRefused) {
  for (const Words& words : {Words{"send", "--code", "", "run"}, Words{"send", "--code=", "run"}}) {
    EXPECT_TRUE(fails_with(ErrorKind::usage, "--code is empty", [&] { parse(words); }));
  }
}

TEST(Arguments, HelpEndsWithItsOwnExamplesAsTheyAreLaidOut) {
  EXPECT_TRUE(parse({"verify", "--help"})
                  .help.ends_with("\n\nExamples:\n  ptx verify CODE -o models\n"
                                  "  ptx verify gs://bucket/prefix/run -o models\n"));
  EXPECT_TRUE(parse({"--help"}).help.ends_with("stopped by signal N.\n"));
  EXPECT_EQ(parse({"code", "--help"}).help.find("Examples"), std::string::npos);
}

TEST(Units, SizesAsPeopleTypeThem) {
  for (const auto& [text, bytes] : std::vector<std::pair<std::string, std::uint64_t>>{{"1", 1},
                                                                                      {"500k", 500'000},
                                                                                      {"2.5M", 2'500'000},
                                                                                      {".5g", 500'000'000},
                                                                                      {"25 MB/s", 25'000'000},
                                                                                      {"256KiB", 256 * kKiB},
                                                                                      {"1Gi", kGiB},
                                                                                      {"3TB", 3'000'000'000'000}}) {
    EXPECT_EQ(cli::parse_size(text, "--limit-rate"), bytes) << text;
  }
  EXPECT_EQ(cli::parse_binary_size("256k", "--chunk-size"), 256 * kKiB);
  for (const char* text : {"", "0", "0.1", "-1", ".", "1.2.3", "1e6", "k", "5x", "5kk", "5i", "nan", "1,5M", "\x1b",
                           "9999999T", "99999999999999999999"}) {
    EXPECT_TRUE(fails_with(ErrorKind::usage, "--limit-rate takes", [&] { cli::parse_size(text, "--limit-rate"); }))
        << text;
  }
}

TEST(Units, AnySizeThatIsShownCanBeTyped) {
  Dice dice(1);
  for (int round = 0; round < 2000; ++round) {
    const std::uint64_t bytes = 1 + dice.number() % 900'000'000'000'000;
    const auto typed = static_cast<double>(cli::parse_size(format_size(bytes), ""));
    ASSERT_NEAR(typed / static_cast<double>(bytes), 1, 0.05) << bytes;
  }
}

TEST(Units, Durations) {
  EXPECT_EQ(cli::parse_duration("15", ""), 15s);
  EXPECT_EQ(cli::parse_duration("0.25s", ""), 250ms);
  EXPECT_EQ(cli::parse_duration("10m", ""), 10min);
  EXPECT_EQ(cli::parse_duration("1.5h", ""), 90min);
  EXPECT_GT(cli::parse_duration("999999999999999h", ""), 24h * 366) << "it must not wrap round";
  for (const char* text : {"", "-1", "s", "5ms", "1h30m", "inf"}) {
    EXPECT_TRUE(fails_with(ErrorKind::usage, "--timeout takes", [&] { cli::parse_duration(text, "--timeout"); }))
        << text;
  }
}

TEST(ProgressLine, SaysWhatIsHappening) {
  Progress progress{Activity::moving, "", "checkpoint-500/optimizer.pt", 3'620'000'000, 8'600'000'000, 0, 25e6, 200s};
  EXPECT_EQ(cli::progress_line(progress, 80),
            " 42%  3.6 GB of 8.6 GB  25.0 MB/s  ETA 3m20s  checkpoint-500/optimizer.pt");
  EXPECT_EQ(cli::progress_line(progress, 65), " 42%  3.6 GB of 8.6 GB  25.0 MB/s  ETA 3m20s  ...500/optimizer.pt");
  progress.activity = Activity::checking;
  EXPECT_EQ(cli::progress_line(progress, 80), " 42%  3.6 GB of 8.6 GB  checking  checkpoint-500/optimizer.pt");
  progress.activity = Activity::reconnecting;
  progress.reason = "connection reset";
  progress.bytes_done = progress.bytes_total - 1;
  EXPECT_EQ(cli::progress_line(progress, 80), " 99%  8.6 GB of 8.6 GB  reconnecting: connection reset");
  EXPECT_EQ(cli::progress_line({.reason = "for the sender", .code = Reason::awaiting_sender}, 80),
            "waiting for the sender");
}

TEST(ProgressLine, IsOneLineOfTextThatFitsAnyWidth) {
  Dice dice(2);
  for (int round = 0; round < 5000; ++round) {
    Progress progress{.activity = static_cast<Activity>(dice.below(5)),
                      .reason = printable(dice.bytes(20)) + "\u65E5\u672C",
                      .file = dice.bytes(20) + "\u65E5\u672C/\U0001F600\u00E9",
                      .bytes_total = dice.number(),
                      .bytes_moved = dice.number(),
                      .bytes_per_second = static_cast<double>(dice.number32())};
    progress.bytes_done = std::min(dice.number(), progress.bytes_total);
    if (dice.one_in(2)) progress.time_left = std::chrono::seconds(dice.number32());
    const std::size_t width = dice.below(130);
    const std::string line = cli::progress_line(progress, width);
    ASSERT_LE(cli::columns_of(line), width) << line;
    ASSERT_EQ(printable(line), line);
  }
}

TEST(Json, EventsAreAsReleased) {
  const auto output = cli::make_json_output(cli::Verbosity::normal);
  testing::internal::CaptureStdout();
  output->overview({2, 300, "CODE", "ptx receive CODE"});
  output->overview({2, 300});
  output->progress(
      {Activity::moving, "", "run/a", 100, 300, 80, 50, 4s, std::chrono::system_clock::from_time_t(1'700'000'000)});
  output->progress({.reason = "for the sender", .code = Reason::awaiting_sender});
  output->file({"caf\u00E9\n", 5});
  output->file({"\xff.pt", 5, FileStatus::different, "why", Reason::differs});
  output->notice({Severity::detail, NoticeCode::diagnostic, "only with -v"});
  output->notice({Severity::warning, NoticeCode::no_effect, "careful"});
  output->contents({.files = {{.path = "run/p", .reason = "why", .code = Reason::never_sent}},
                    .problems = {{"run", 0, FileStatus::undelivered, "why", Reason::unfinished_upload}}},
                   true);
  output->result({1, 2, 3, 4, 5, 1500ms, "ab", {{"a", 6, FileStatus::undelivered, "why", Reason::vanished}}}, 4);
  output->error(Error(ErrorKind::link, "gave up"), 3);
  output->error(cli::Resumable(Error(ErrorKind::link, "gave up", ErrorCode::timed_out), "Run it again"), 3);
  EXPECT_EQ(testing::internal::GetCapturedStdout(), read_file(golden("events.jsonl")));
}

template <typename... Values>
std::string words_for(Values... values) {
  return cat(cat(cli::word_for(values), ' ')...);
}

TEST(Json, WordsAreAsReleased) {
  EXPECT_EQ(
      words_for(Activity::waiting, Activity::checking, Activity::moving, Activity::reconnecting, Activity::watching),
      "waiting checking moving reconnecting watching ");
  EXPECT_EQ(words_for(FileStatus::delivered, FileStatus::identical, FileStatus::missing, FileStatus::different,
                      FileStatus::undelivered, FileStatus::removed),
            "delivered identical missing different undelivered removed ");
  EXPECT_EQ(words_for(Severity::detail, Severity::note, Severity::warning), "detail note warning ");
  EXPECT_EQ(words_for(ErrorKind::usage, ErrorKind::storage, ErrorKind::remote, ErrorKind::link, ErrorKind::cancelled),
            "usage storage remote link cancelled ");
}

}  // namespace
}  // namespace ptx::test
