// What is decided for Windows, tested on every system.
#include <gtest/gtest.h>

#include <random>

#include "common/base/text.hpp"
#include "common/fs/windows_names.hpp"
#include "common/platform/paths.hpp"
#include "common/platform/windows/glob.hpp"

namespace ptx {
namespace {

std::string random_text(std::mt19937& random, const std::vector<std::string>& pieces) {
  std::string text;
  for (auto count = 1 + random() % 6; count > 0; --count) text += pieces[random() % pieces.size()];
  return text;
}

TEST(WindowsNames, OrdinaryNamesStay) {
  for (const std::string_view name : {"model.pt", ".ptx-partial", " a", "com0", "com10", "console", "a~b", "notes~",
                                      "checkpoint~1", "\u6A21\u578B", "100%"}) {
    EXPECT_EQ(fs::windows_name(name), name);
  }
}

TEST(WindowsNames, SubstitutesNeverChange) {
  for (const auto& [name, stored] :
       std::vector<std::pair<std::string, std::string>>{{"22:00", "22\uFF1A00"},
                                                        {"..\\x", "..\uFF3Cx"},
                                                        {"<>\"|?*", "\uFF1C\uFF1E\uFF02\uFF5C\uFF1F\uFF0A"},
                                                        {"a\nb", "a\u240Ab"},
                                                        {"a\xFF", "a%ff"},
                                                        {".ptx-partial.", ".ptx-partial\uFF0E"},
                                                        {"a ", "a\u2420"},
                                                        {"...", "..\uFF0E"},
                                                        {"NUL", "_NUL"},
                                                        {"aux.tar.gz", "_aux.tar.gz"},
                                                        {"conout$ .x", "_conout$ .x"},
                                                        {"COM\u00B9", "_COM\u00B9"},
                                                        {"PTX-PA~1", "PTX-PA\uFF5E1"},
                                                        {"model~12.saf", "model\uFF5E12.saf"}}) {
    EXPECT_EQ(fs::windows_name(name), stored);
  }
  EXPECT_EQ(fs::windows_path("run/22:00/con/a"), "run/22\uFF1A00/_con/a");
  EXPECT_TRUE(fs::has_substitute("../22:00/a"));
  EXPECT_FALSE(fs::has_substitute("../checkpoint-500/"));
}

TEST(WindowsNames, ASubstituteIsLegalAndNeedsNoOther) {
  std::mt19937 random(::testing::UnitTest::GetInstance()->random_seed());
  for (int i = 0; i < 20000; ++i) {
    const std::string name = random_text(random, {"con", "a", ".", " ", ":", "\\", "~", "1", "\xFF", "\u6A21", "\t"});
    if (name == "." || name == "..") continue;
    const std::string stored = fs::windows_name(name);
    ASSERT_TRUE(is_utf8(stored) && stored.find_first_of(":\\\t") == std::string::npos) << quote(name);
    ASSERT_FALSE(stored.ends_with('.') || stored.ends_with(' ')) << quote(name);
    ASSERT_EQ(fs::windows_name(stored), stored) << quote(name);
  }
}

TEST(WindowsNames, LengthIsCountedInUtf16) {
  EXPECT_FALSE(fs::is_too_long_for_windows("a/" + fs::windows_name(std::string(255, ':'))));
  EXPECT_TRUE(fs::is_too_long_for_windows(std::string(254, 'a') + "\U0001F600/b"));
}

TEST(WindowsGlobs, MatchWhatFnmatchDoes) {
  const std::vector<std::string> pieces{"a", "b", ".", "-", "*", "?", "[ab]", "[!a]", "[a-c]", "[]a]", "\\*"};
  std::mt19937 random(::testing::UnitTest::GetInstance()->random_seed());
  for (int i = 0; i < 50000; ++i) {
    const std::string glob = random_text(random, pieces);
    const std::string name = random_text(random, {"a", "b", "c", ".", "-", "*", "]"});
    ASSERT_EQ(platform::glob_matches(glob, name), platform::matches_glob(glob, name)) << glob << " on " << name;
  }
}

TEST(ShellWords, HaveDoubleQuotesWhereEveryShellTakesThem) {
  EXPECT_EQ(shell_word("https://relay.example/a"), "https://relay.example/a");
  EXPECT_EQ(shell_word("my run's a&b"), "\"my run's a&b\"");
  EXPECT_EQ(shell_word("$HOME's"), "'$HOME'\\''s'");
}

}  // namespace
}  // namespace ptx
