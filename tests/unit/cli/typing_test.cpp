// What becomes of the words that people type.
#include <set>
#include <sstream>

#include "cli/arguments.hpp"
#include "common/base/text.hpp"
#include "tests/unit/support/dice.hpp"
#include "tests/unit/support/errors.hpp"

namespace ptx::test {
namespace {

using cli::Words;
using Table = std::vector<std::pair<std::string, std::string>>;

const std::string kCode = "6mghy-hfbpn-0fn7z-xb174-knqzz-e96c0";

cli::Surroundings surroundings() {
  static const std::set<std::string> kPaths{
      ".",    "run",       "logs",  "drive/backup", "/home/u/run", "/mnt/My Drive",     "~/kept", "gs:/odd", "a.pt",
      "b.pt", "model.bin", "-x.pt", "step-10",      "step-20",     "model.ckpt/weights"};
  return {"/home/u", [](const std::string& path) { return kPaths.contains(path); }};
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

cli::Arguments parse(const std::string& line) { return cli::parse_arguments(words_of(line), surroundings()); }

std::string refusal_of(const std::string& line) {
  try {
    parse(line);
    return "accepted";
  } catch (const Error& error) {
    EXPECT_EQ(error.kind(), ErrorKind::usage) << line;
    return error.what();
  }
}

std::string notices_of(const std::string& line) {
  std::string all;
  for (const Notice& notice : parse(line).notices) {
    EXPECT_EQ(notice.code, NoticeCode::command_line) << line;
    all += notice.text + '\n';
  }
  return all;
}

void expect_to_say(std::string (*answer)(const std::string&), const Table& table) {
  for (const auto& [typed, part] : table) {
    EXPECT_NE(answer(typed).find(part), std::string::npos) << typed << "\n  gave: " << answer(typed);
  }
}

TEST(Typing, TheNearestCommandIsShown) {
  EXPECT_EQ(refusal_of("recieve CODE"), "'recieve' is no command, but receive is. See `ptx --help`");
  expect_to_say(refusal_of, {{"SEND run", "but send is"},
                             {"snd run --exlude x", "but send is"},
                             {"ver CODE", "but verify is"},
                             {"prnue s3://bkt/run", "but prune is"},
                             {"frobnicate", "'frobnicate' is no command. Choose from send"},
                             {"CODE", "'CODE' is no command"},
                             {"ppng.io/secret", "'URL' is no command"},
                             {"ptx send run", "'ptx' is no command"},
                             {"--relay https://r.example send run", "a command comes before any flag"},
                             {"--json", "a command comes before any flag"},
                             {"", "name a command"}});
}

TEST(Typing, TheNearestFlagIsShown) {
  EXPECT_EQ(refusal_of("send run --exlude=*.pt"),
            "'--exlude' is no flag of `ptx send`, but --exclude is. See `ptx send --help`");
  expect_to_say(refusal_of, {{"send run -exclude x", "but --exclude is"},
                             {"send run --dry_run", "but --dry-run is"},
                             {"send run --Latest", "but --latest is"},
                             {"send run --weights", "but --weights-only is"},
                             {"send run --json\r", "but --json is"},
                             {"send run -- a.pt", "accepted"},
                             {"send --wach run --prune 2", "but --watch is"},
                             {"prune s3://bkt/run --keep 2", "but --keep-last is"},
                             {"receive CODE --out models", "but --output is"},
                             {"send -r run", "'-r' is no flag of `ptx send`. See `ptx send --help`"},
                             {"receive CODE --watch", "'--watch' is no flag of `ptx receive`. See"}});
}

TEST(Typing, AWordOutOfPlaceNamesTheNextStep) {
  expect_to_say(refusal_of, {{"receive CODE models", "goes after -o"},
                             {"receive models CODE", "goes after -o"},
                             {"receive CODE -", "goes after -o"},
                             {"receive --code CODE models", "goes after -o"},
                             {"verify gs://bkt/x run", "goes after -o"},
                             {"receive ptx receive CODE", "give one code"},
                             {"receive CODE --exclude a.pt b.pt", "glob in quotes"},
                             {"prune s3://bkt/run --keep-last 1 --checkpoints a.pt b.pt", "glob in quotes"},
                             {"receive s3://bkt/run CODE", "goes after --code"},
                             {"receive CODE -o", "See `ptx receive --help`"},
                             {"prune s3://bkt/run 2", "--keep-last"},
                             {"code 8080", "'8080' is one word too many"},
                             {"send gs://bkt/x run", "use `ptx receive`"},
                             {"send run gs://b/y --exclude a.pt b.pt", "glob in quotes"},
                             {"send run CODE", "goes after --code"},
                             {"send run --server CODE", "--server takes no code"},
                             {"receive --exclude=CODE", "--exclude takes no code"},
                             {"send run ppng.io/secret", "'URL' is no path here"},
                             {"receive ppng.io/secret", "'URL' is neither a code nor an address"},
                             {"ls run", "file:///"},
                             {"ls bucket/run", "gs://"},
                             {"receive https://drive.google.com/drive/shared-with-me", "gdrive://PATH"},
                             {"ls https://console.cloud.google.com/home", "names no bucket"}});
}

TEST(Typing, ACommandThatDeletesTakesNoRespelledStore) {
  expect_to_say(refusal_of, {{"prune s3a://bkt/run --keep-last 2", "If you mean 's3://bkt/run'"},
                             {"prune s3a://bkt/run@2 --keep-last 2", "needs the exact address"},
                             {"prune https://bkt.s3.amazonaws.com/run --keep-last 2", "If you mean 's3://bkt/run'"},
                             {"send --watch run gs:/bkt --prune 2", "If you mean 'gs://bkt'"},
                             {"send --watch run file://~/x --remove-sent", "If you mean 'file:///home/u/x'"},
                             {"send --watch run gs://bkt --prune 2 --remove-sent", "accepted"}});
}

TEST(Typing, WhatIsValidButUnlikelyGetsANotice) {
  expect_to_say(notices_of, {{"send . --exclude a.pt b.pt", "--exclude \"*.pt\""},
                             {"send --include step-10 step-20 .", "--include \"step-*\""},
                             {"send . --checkpoints step-10 step-20", "--checkpoints \"step-*\""},
                             {"send run --exclude *.{pt,bin}", "once for each"},
                             {"receive CODE -o gs://bkt/x", "use `ptx send`"},
                             {"receive CODE -o me@host:models", "use `ptx send`"},
                             {"receive CODE -overwrite", "-o takes 'verwrite'"},
                             {"receive CODE -o=models", "-o takes '=models'"},
                             {"receive CODE -o --latest", "-o takes '--latest'"},
                             {"receive CODE -o ~/kept", "the folder called ~"},
                             {"receive gcs://bkt/run", "taken as 'gs://bkt/run'"},
                             {"receive https://storage.googleapis.com/bkt/m.pt?sig=1", "write 'gs://bkt/m.pt'"}});
  for (const char* line : {"send model.bin logs", "send --exclude a.pt b.pt", "send --exclude a.pt run logs",
                           "send a.pt b.pt --exclude *.pt", "send run drive/backup gs://bkt", "receive CODE -qomodels",
                           "receive CODE -o -", "receive CODE -o C:/me@host:x", "receive https://ppng.io/x"}) {
    EXPECT_EQ(notices_of(line), "") << line;
  }
}

TEST(Typing, WhatTheShellsOfWindowsLeaveUndoneIsDone) {
  cli::Surroundings windows = surroundings();
  windows.with_slashes = [](std::string path) {
    std::replace(path.begin(), path.end(), '\\', '/');
    return path;
  };
  windows.expand_wildcards = [](const std::string& path) { return path == "x/*" ? Words{"x/a", "x/b"} : Words{path}; };
  const cli::Arguments sending =
      cli::parse_arguments(words_of(R"(send x\* ~\run --base x\* --exclude x\* --name a\b)"), windows);
  EXPECT_EQ(sending.paths, (Words{"x/a", "x/b", "/home/u/run"}));
  EXPECT_EQ(sending.send.bases, (Words{"x/a", "x/b"}));
  EXPECT_EQ(sending.send.exclude, Words{"x/*"});
  EXPECT_EQ(sending.send.name, R"(a\b)");
  const cli::Arguments receiving = cli::parse_arguments(words_of(R"(receive CODE -o x\y --base x\*)"), windows);
  EXPECT_EQ(receiving.receive.directory, "x/y");
  EXPECT_EQ(receiving.receive.bases, (Words{"x/a", "x/b"}));
}

TEST(Typing, ValidLinesKeepTheirMeaning) {
  EXPECT_EQ(parse("send run drive/backup").paths, (Words{"run", "drive/backup"}));
  EXPECT_EQ(parse("send run -- -x.pt").paths, (Words{"run", "-x.pt"}));
  EXPECT_EQ(parse("send - \u2013watch gs:/odd").paths, (Words{"-", "\u2013watch", "gs:/odd"}));
  EXPECT_EQ(parse("send --exclude -- --exclude= --exclude ~/x run").send.exclude, (Words{"--", "", "~/x"}));
  EXPECT_FALSE(parse("send run --json=false").json);
  EXPECT_EQ(parse("receive CODE -nqo ~/kept").receive.directory, "~/kept");
  EXPECT_EQ(parse("receive CODE -overwrite").receive.directory, "verwrite");
  EXPECT_EQ(parse("receive 6mghy hfbpn -q 0fn7z xb174 knqzz e96c0").source, "6mghyhfbpn0fn7zxb174knqzze96c0");
  EXPECT_EQ(parse("receive s3://bkt/run --code CODE").receive.seal_code, kCode);
  EXPECT_EQ(parse("send model.ckpt/weights").paths, Words{"model.ckpt/weights"});
  EXPECT_EQ(parse("send run logs -q -- ls --help --").paths, (Words{"run", "logs", "ls", "--help", "--"}));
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
  EXPECT_NE(parse("help send").help.find("[PATH...]"), std::string::npos);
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
  const Words pool = words_of(
      cat("send receive recv ls ptx run absent --code --exlude --exclude -o -r --  * - \x1b[2J ",
          "--\x1b[2J 7mghy-hfbpn-0fn7z-xb174-knqzz-e96c https://r.example/knqzz s3://key:knqzz@bkt/x ", kCode,
          " --cod=", kCode, " -c", kCode, " ptx^receive^", kCode, " -qc", kCode,
          " --streams --limit-rate --timeout=", kCode, " --json=", kCode,
          " 6mghy^hfbpn^0fn7z^xb174^knqzz^e96c0 r.example/knqzz https://r.example/ -ohttps://r.example/knqzz"));
  Dice dice(3);
  for (int round = 0; round < 1000; ++round) {
    Words words(1 + dice.below(3));
    for (std::string& word : words) word = pool[dice.below(pool.size())];
    if (!dice.one_in(4)) words.insert(words.begin(), dice.one_in(2) ? "send" : "receive");
    std::string said;
    try {
      for (const Notice& notice : cli::parse_arguments(words, surroundings()).notices) said += notice.text;
    } catch (const Error& error) {
      said = error.what();
    }
    ASSERT_EQ(said.find("knqzz"), std::string::npos) << testing::PrintToString(words) << said;
    ASSERT_EQ(printable(said), said);
  }
}

}  // namespace
}  // namespace ptx::test
