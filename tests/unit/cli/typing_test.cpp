// What becomes of the words that people type.
#include <set>
#include <sstream>

#include "cli/arguments.hpp"
#include "cli/typing/addresses.hpp"
#include "cli/typing/review.hpp"
#include "common/base/text.hpp"
#include "common/fs/path.hpp"
#include "tests/unit/support/dice.hpp"
#include "tests/unit/support/errors.hpp"

namespace ptx::test {
namespace {

using cli::Words;
using Table = std::vector<std::pair<std::string, std::string>>;

const std::string kCode = "6mghy-hfbpn-0fn7z-xb174-knqzz-e96c0";

cli::Surroundings surroundings() {
  static const std::set<std::string> kFolders{".",           "run",           "logs",     "empty",
                                              "drive",       "drive/backup",  "My Drive", "/",
                                              "/home/u/run", "/mnt/My Drive", "~/kept",   "gs:/odd"};
  static const std::set<std::string> kFiles{"a.pt",   "b.pt",    "model.bin", "-x.pt",      "run/a",
                                            "logs/a", "step-10", "step-20",   "\u2013watch"};
  const auto find = [](const std::string& path) {
    const std::string bare = path.size() > 1 && path.ends_with('/') ? path.substr(0, path.size() - 1) : path;
    if (kFolders.contains(bare)) return cli::Found::folder;
    return kFiles.contains(path) ? cli::Found::file : cli::Found::nothing;
  };
  const auto names_in = [](const std::string& folder) {
    Words names;
    for (const auto* paths : {&kFolders, &kFiles}) {
      for (const std::string& path : *paths) {
        if (fs::join(folder == "." ? "" : folder, fs::name_of(path)) == path) names.emplace_back(fs::name_of(path));
      }
    }
    return names;
  };
  return {"/home/u", "/work", false, find, names_in};
}

/// Splits at spaces. CODE stands for a real code, and ^ for a space inside a word.
Words words_of(std::string line) {
  if (const std::size_t at = line.find("CODE"); at != std::string::npos) line.replace(at, 4, kCode);
  std::istringstream stream(line);
  Words words;
  for (std::string word; std::getline(stream, word, ' '); words.push_back(word))
    std::replace(word.begin(), word.end(), '^', ' ');
  return words;
}

cli::Reviewed review(const Words& words) {
  static const cli::Grammar kGrammar = cli::declared_grammar();
  return cli::review(words, kGrammar, surroundings());
}

std::string refusal_of(const std::string& line) {
  try {
    review(words_of(line));
    return "accepted";
  } catch (const Error& error) {
    return error.what();
  }
}

std::string notices_of(const std::string& line) {
  std::string all;
  for (const cli::Notice& notice : review(words_of(line)).notices) all += notice.text + '\n';
  return all;
}

cli::Arguments parse(const std::string& line) { return cli::parse_arguments(review(words_of(line)).words); }

void expect_corrections(const Table& table) {
  for (const auto& [typed, corrected] : table) {
    const std::string message = refusal_of(typed);
    EXPECT_TRUE(message.ends_with(". Try: ptx " + corrected)) << typed << "\n  gave: " << message;
  }
}

void expect_to_say(std::string (*answer)(const std::string&), const Table& table) {
  for (const auto& [typed, part] : table) {
    EXPECT_NE(answer(typed).find(part), std::string::npos) << typed << "\n  gave: " << answer(typed);
  }
}

TEST(Typing, TheNearestCommandIsShown) {
  expect_corrections({{"CODE", "receive CODE"},
                      {"recv CODE -o x", "receive CODE -o x"},
                      {"recieve CODE", "receive CODE"},
                      {"SEND run", "send run"},
                      {"snd run", "send run"},
                      {"run", "send run"},
                      {"gs://bkt/run", "receive gs://bkt/run"},
                      {"ppng.io/secret", "receive URL"},
                      {"cat gs://bkt/x", "receive gs://bkt/x -o -"},
                      {"watch run", "send --watch run"},
                      {"-m cp -r run gs://bkt/x", "send run gs://bkt/x"},
                      {"cp gs://bkt/x .", "receive gs://bkt/x -o ."},
                      {"--relay https://r.example send run", "send --relay https://r.example run"},
                      {"--yes CODE", "receive CODE"},
                      {"ptx send run", "send run"},
                      {"receive ptx receive CODE", "receive CODE"},
                      {"receive ptx^receive^CODE^--server^http://r:1", "receive CODE --server http://r:1"}});
}

TEST(Typing, TheNearestFlagIsShown) {
  expect_corrections({{"send run --exlude *.pt", "send run --exclude \"*.pt\""},
                      {"send run --exlude=*.pt", "send run --exclude \"*.pt\""},
                      {"send run -exclude x", "send run --exclude x"},
                      {"send run \u2014exclude x", "send run --exclude x"},
                      {"send run --dry_run --Latest --weights", "send run --dry-run --latest --weights-only"},
                      {"send run --json\r", "send run --json"},
                      {"send -avzP --bwlimit=500 run", "send -v --limit-rate 500k run"},
                      {"send run --limitrate 500", "send run --limit-rate 500"},
                      {"send -j4 run", "send --streams 4 run"},
                      {"send -x.pt", "send ./-x.pt"},
                      {"receive CODE --out models --force", "receive CODE --output models --overwrite"}});
}

TEST(Typing, AWordTooManyIsBlamed) {
  expect_corrections(
      {{"receive CODE models", "receive CODE -o models"},
       {"receive models CODE", "receive -o models CODE"},
       {"receive --code CODE models", "receive --code CODE -o models"},
       {"receive 6mghy hfbpn 0fn7z xb174 knqzz e96c0 models", "receive CODE -o models"},
       {"verify gs://bkt/x run", "verify gs://bkt/x -o run"},
       {"receive CODE --exclude *.pt *.bin c", "receive CODE --exclude \"*.pt\" --exclude \"*.bin\" --exclude c"},
       {"send run gs://b/y --exclude *.pt *.bin", "send run gs://b/y --exclude \"*.pt\" --exclude \"*.bin\""},
       {"send run --exclude *.pt *.bin", "send run --exclude \"*.pt\" --exclude \"*.bin\""}});
  expect_to_say(refusal_of, {{"receive CODE models", "'models' is one word too many"},
                             {"receive CODE --exclude *.pt *.bin", "'*.bin' is one word too many"},
                             {"receive CODE -o My Drive", "'Drive' is one word too many"},
                             {"code 8080", "'8080' is one word too many"}});
}

TEST(Typing, APathThatIsNotThereIsExplained) {
  expect_corrections({{"send gs://bkt/x run", "receive gs://bkt/x -o run"},
                      {"send CODE", "receive CODE"},
                      {"send run CODE", "send run --code CODE"},
                      {"send modle.bin", "send model.bin"},
                      {"send Drive/bakcup", "send drive/backup"},
                      {"send My Drive -q", "send \"My Drive\" -q"},
                      {"send \u201Crun\u201D", "send run"},
                      {"send run\r", "send run"},
                      {"send file:///home/u/run", "send /home/u/run"},
                      {"send run drive/copies", "send run file:///work/drive/copies"},
                      {"send run ppng.io/secret", "send run URL"},
                      {"receive ppng.io/secret", "receive URL"}});
}

TEST(Typing, WhatCannotBeCorrectedNamesTheNextStep) {
  expect_to_say(refusal_of, {{"frobnicate", "'frobnicate' is no command. Choose from send"},
                             {"--json", "name a command"},
                             {"send run -o x", "-o is for `ptx receive` and `ptx verify`"},
                             {"receive CODE --watch", "--watch is for `ptx send`"},
                             {"receive CODE -k", "--cacert FILE"},
                             {"receive CODE -o", "-o needs a value"},
                             {"send run --delete", "It deletes nothing"},
                             {"send run --zebra", "See `ptx send --help`"},
                             {"send run me@laptop:models", "logs in to neither"},
                             {"receive remote:bucket/x", "logs in to neither"},
                             {"send run/*.pt", "--include \"*.pt\""},
                             {"send gs://a/x gs://b/y", "at most one address"},
                             {"send run gs://b/y logs", "after all of its paths"},
                             {"send run gs://b/y --exclude *.pt logs", "after all of its paths"},
                             {"ls drive/backup", "file:///work/drive/backup"},
                             {"ls bucket/run", "neither a code nor an address"},
                             {"receive https://drive.google.com/file/d/1/view", "Mount Google Drive"},
                             {"ls https://console.cloud.google.com/home", "names no bucket"}});
}

TEST(Typing, StoresAreCovered) {
  expect_corrections({{"prnue s3://bkt/run --keep 2", "prune s3://bkt/run --keep-last 2"},
                      {"gc s3://bkt/run --keep-last 2 --dryrun", "prune s3://bkt/run --keep-last 2 --dry-run"},
                      {"prune s3a://bkt/run --keep-last 2", "prune s3://bkt/run --keep-last 2"},
                      {"send run s3://bkt/x --encrypt", "send run s3://bkt/x --seal"},
                      {"send --watch run s3://bkt/x --prnue 2", "send --watch run s3://bkt/x --prune 2"},
                      {"send s3://bkt/x run", "receive s3://bkt/x -o run"},
                      {"sync file:///mnt/x run", "receive file:///mnt/x -o run"}});
  expect_to_say(refusal_of, {{"prune s3://bkt/run 2", "after --keep-last"},
                             {"prune drive/backup --keep-last 2", "file:///work/drive/backup"},
                             {"receive s3://bkt/run CODE", "goes after --code"},
                             {"receive s3://bkt/run --prune 2", "--prune is for `ptx send`"},
                             {"ls s3://bkt --endpoint-url http://minio:9000", "AWS_ENDPOINT_URL"}});
  EXPECT_EQ(parse("receive s3://bkt/run --code CODE").receive.seal_code, kCode);
  EXPECT_EQ(parse("prune file:///mnt/x --keep-last=2").keep_last, 2U);
}

TEST(Typing, WhatIsValidButUnlikelyGetsANotice) {
  expect_to_say(notices_of, {{"send . --exclude a.pt b.pt", "--exclude \"*.pt\""},
                             {"send --exclude step-10 step-20 .", "--exclude \"step-*\""},
                             {"send run drive/backup", "file:///work/drive/backup"},
                             {"receive CODE -o gs://bkt/x", "takes a local folder"},
                             {"receive CODE -o me@host:models", "takes a local folder"},
                             {"receive CODE -", "write -o -"},
                             {"send run --exclude *.{pt,bin}", "once for each"},
                             {"send run empty", "file:///work/empty"},
                             {"receive CODE -overwrite", "meant --overwrite"},
                             {"receive CODE -o=models", "the value '=models'"},
                             {"receive CODE -o --latest", "read as the value of -o"},
                             {"receive CODE -o ~/kept", "the folder called ~"},
                             {"receive gs://bkt/run/*.pt", "ptx receive gs://bkt/run --include \"*.pt\""},
                             {"receive https://storage.googleapis.com/bkt/m.pt?sig=1", "write gs://bkt/m.pt"}});
  for (const char* line : {"send model.bin logs/", "send --exclude a.pt b.pt", "send --exclude a.pt run logs",
                           "send run drive/backup gs://bkt", "receive CODE -qomodels", "receive https://ppng.io/x"}) {
    EXPECT_EQ(notices_of(line), "") << line;
  }
}

TEST(Typing, ValidLinesKeepTheirMeaning) {
  EXPECT_EQ(parse("send run drive/backup").paths, (Words{"run", "drive/backup"}));
  EXPECT_EQ(parse("send run -- -x.pt").paths, (Words{"run", "-x.pt"}));
  EXPECT_EQ(parse("send - \u2013watch gs:/odd").paths, (Words{"-", "\u2013watch", "gs:/odd"}));
  EXPECT_EQ(parse("send --exclude -- --exclude= --exclude ~/x run").send.exclude, (Words{"--", "", "~/x"}));
  EXPECT_FALSE(parse("send run --json=false").json);
  EXPECT_EQ(parse("receive CODE -nqo ~/kept").receive.directory, "~/kept");
  EXPECT_EQ(parse("receive CODE -overwrite").receive.directory, "verwrite");
  EXPECT_EQ(parse("receive 6mghy hfbpn -q 0fn7z xb174 knqzz e96c0").source, "6mghy hfbpn 0fn7z xb174 knqzz e96c0");
  for (const std::string address : {"gs://bkt/a'", "gs://bkt/a%20b?c", "https://storage.googleapis.com/bkt/m.pt"}) {
    EXPECT_EQ(parse("receive " + address).source, address);
  }
}

TEST(Typing, WhatCanMeanOnlyOneThingIsTakenSo) {
  EXPECT_EQ(parse("receive CODE --output=~/models").receive.directory, "/home/u/models");
  EXPECT_EQ(parse("send ~/run --cacert=~/ca.pem").send.ca_file, "/home/u/ca.pem");
  EXPECT_EQ(parse("send ~/run").paths, Words{"/home/u/run"});
  EXPECT_EQ(parse("send run gcs://bkt/x").send.destination, "gs://bkt/x");
  EXPECT_EQ(parse("help send").help, parse("send --help").help);
  EXPECT_EQ(parse("version").help, parse("--version").help);
  for (const auto& [pasted, address] :
       Table{{"https://storage.cloud.google.com/bkt/run/m%201.pt?authuser=1", "gs://bkt/run/m 1.pt"},
             {"storage.cloud.google.com/bkt/a+b", "gs://bkt/a+b"},
             {"https://console.cloud.google.com/storage/browser/bkt/run;tab=objects?project=p", "gs://bkt/run"},
             {"https://console.cloud.google.com/storage/browser/_details/bkt/m.pt;tab=live_object", "gs://bkt/m.pt"},
             {"https://storage.googleapis.com/bkt/run/", "gs://bkt/run"},
             {"https://my.bkt.storage.googleapis.com/run", "gs://my.bkt/run"},
             {"https://storage.googleapis.com/download/storage/v1/b/bkt/o/run%2Fm.pt?alt=media", "gs://bkt/run/m.pt"},
             {"https://us-east-1.console.aws.amazon.com/s3/buckets/bkt?region=us-east-1&prefix=my+run/",
              "s3://bkt/my run"},
             {"https://s3.console.aws.amazon.com/s3/object/bkt?prefix=run/a%2Bb.pt&region=x", "s3://bkt/run/a+b.pt"},
             {"https://s3.console.aws.amazon.com/s3/buckets/bkt", "s3://bkt"},
             {"https://my.s3.bkt.s3.eu-west-1.amazonaws.com/run", "s3://my.s3.bkt/run"},
             {"https://s3-eu-west-1.amazonaws.com/bkt/run", "s3://bkt/run"},
             {"arn:aws:s3:::bkt/run", "s3://bkt/run"},
             {"s3a://bkt/run", "s3://bkt/run"},
             {"gs:/bkt/run", "gs://bkt/run"},
             {"gs://bkt/run\r", "gs://bkt/run"},
             {"\u201Cgs://bkt/run\u201D", "gs://bkt/run"},
             {"file:/mnt/x", "file:///mnt/x"},
             {"file://~/x", "file:///home/u/x"},
             {"file:///mnt/My%20Drive/x", "file:///mnt/My Drive/x"},
             {"file:///mnt/50%25", "file:///mnt/50%25"}}) {
    EXPECT_EQ(parse("ls " + pasted).source, address);
  }
}

TEST(Typing, NoAnswerHoldsASecretOrSteersATerminal) {
  const Words pool =
      words_of(cat("send receive recv ls ptx run absent --code --exlude --exclude -o -r --  * - \x1b[2J ",
                   "--\x1b[2J 7mghy-hfbpn-0fn7z-xb174-knqzz-e96c https://r.example/knqzz s3://key:knqzz@bkt/x ", kCode,
                   " --cod=", kCode, " -c", kCode, " ptx^receive^", kCode));
  Dice dice(3);
  for (int round = 0; round < 20'000; ++round) {
    Words words(1 + dice.below(5));
    for (std::string& word : words) word = pool[dice.below(pool.size())];
    std::string said;
    try {
      for (const cli::Notice& notice : review(words).notices) said += notice.text;
    } catch (const Error& error) {
      said = error.what();
    }
    ASSERT_EQ(said.find("knqzz"), std::string::npos) << testing::PrintToString(words) << said;
    ASSERT_EQ(printable(said), said);
  }
}

}  // namespace
}  // namespace ptx::test
