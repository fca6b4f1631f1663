#include "cli/typing/review.hpp"

#include <algorithm>
#include <array>
#include <iterator>
#include <sstream>
#include <utility>

#include "cli/typing/addresses.hpp"
#include "cli/typing/flags.hpp"
#include "cli/typing/nearest.hpp"
#include "cli/typing/operands.hpp"
#include "common/base/text.hpp"
#include "common/platform/paths.hpp"

namespace ptx::cli {
namespace {

constexpr std::string_view kChoices = "send, receive, verify, ls, prune, code or relay. See `ptx --help`";
/// Stands for a command that sends or receives, as the order of its operands has it.
constexpr std::string_view kCopy = "cp";

constexpr auto kSynonyms = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"recv", "receive"},    {"get", "receive"}, {"fetch", "receive"},  {"download", "receive"}, {"pull", "receive"},
    {"restore", "receive"}, {"cat", "receive"}, {"resume", "receive"}, {"put", "send"},         {"upload", "send"},
    {"push", "send"},       {"share", "send"},  {"watch", "send"},     {"list", "ls"},          {"dir", "ls"},
    {"check", "verify"},    {"diff", "verify"}, {"serve", "relay"},    {"server", "relay"},     {"cp", kCopy},
    {"clean", "prune"},     {"gc", "prune"},    {"forget", "prune"},   {"copy", kCopy},         {"sync", kCopy},
    {"rsync", kCopy},
});

bool is_source(const std::string& word, const Surroundings& here) {
  return !here.has(word) && (resembles_code(word) || lacks_scheme(word) || is_address(regular_address(word, here)));
}

/// The command that `word` is or is another name for, or "".
std::string_view command_called(std::string_view word, const Grammar& grammar) {
  if (grammar.contains(word)) return word;
  const auto* synonym =
      std::find_if(kSynonyms.begin(), kSynonyms.end(), [&](const auto& pair) { return pair.first == word; });
  return synonym != kSynonyms.end() && (synonym->second == kCopy || grammar.contains(synonym->second)) ? synonym->second
                                                                                                       : "";
}

/// Sets `line.command`, and returns the other words.
Words take_command(Line& line, Words words, const Grammar& grammar, const Surroundings& here) {
  if (looks_like_flag(words.front())) {
    const auto command = std::find_if(words.begin(), words.end(),
                                      [&](const std::string& word) { return !command_called(word, grammar).empty(); });
    if (command != words.end()) line.blame("flags go after the command");
    const auto first = command != words.end() ? command : std::find_if_not(words.begin(), words.end(), looks_like_flag);
    if (first == words.end()) refuse(cat("name a command: ", kChoices));
    std::rotate(words.begin(), first, first + 1);
  }
  const std::string typed = words.front();
  line.command = command_called(typed, grammar);
  if (line.command.empty() && (here.has(typed) || is_source(typed, here))) {
    line.command = here.has(typed) ? "send" : "receive";
    line.blame(cat("a command has to come before ", named(typed)));
    return words;
  }
  if (line.command.empty()) {
    Words names;
    for (const auto& [name, flags] : grammar) names.push_back(name);
    line.command = nearest(unwrapped(typed), names).value_or("");
    if (line.command.empty()) refuse(cat(named(typed), " is no command. Choose from ", kChoices));
  }
  words.erase(words.begin());
  if (line.command == kCopy) {
    const auto first = std::find_if_not(words.begin(), words.end(), looks_like_flag);
    line.command = first != words.end() && is_source(*first, here) ? "receive" : "send";
  }
  if (typed == "watch") words.insert(words.begin(), "--watch");
  if (typed == "cat") words.insert(words.end(), {"-o", "-"});
  if (line.command != typed) line.blame(cat(named(typed), " is no command, but ", line.command, " is"));
  return words;
}

/// The sender prints a whole command, and that is what gets pasted: after "ptx" or "ptx receive", in quotes or not.
Words without_pasted_command(Line& line, const Words& typed) {
  const std::size_t start = typed.front() == "receive" ? 1 : 0;
  if (start == typed.size()) return typed;
  Words words(typed.begin() + static_cast<std::ptrdiff_t>(start), typed.end());
  if (const std::string first(unwrapped(words.front())); first.starts_with("ptx receive ")) {
    std::istringstream pasted(first);
    words.erase(words.begin());
    words.insert(words.begin(), std::istream_iterator<std::string>(pasted), {});
  }
  if (words.size() < 2 || words.front() != "ptx") return typed;
  line.blame("the command was pasted into another");
  return {words.begin() + 1, words.end()};
}

bool may_be_path(const Term& term) {
  const std::string& type = term.value_type;
  return term.text && (term.flag.empty() || type == "DIR" || type == "FILE" || type == "PATH");
}

void turn_backslashes(Line& line, const Surroundings& here) {
  for (Term& term : line.terms) {
    const bool has_slashes = may_be_path(term) || term.value_type == "GLOB";
    if (has_slashes && term.text && term.text->find('\\') != std::string::npos)
      term.text = here.with_slashes(*term.text);
  }
}

void expand_wildcards(Line& line, const Surroundings& here) {
  for (const Term& term : std::exchange(line.terms, {})) {
    const bool names_files = term.flag.empty() ? line.command == "send" : term.value_type == "PATH";
    if (!names_files || !term.text) {
      line.terms.push_back(term);
      continue;
    }
    for (std::string& path : here.expand_wildcards(*term.text))
      line.terms.push_back({term.flag, std::move(path), term.value_type});
  }
}

/// A shell leaves ~ alone after = and in quotes.
void expand_home(Line& line, const Surroundings& here) {
  for (Term& term : line.terms) {
    std::optional<std::string>& text = term.text;
    if (!may_be_path(term) || !text || !cat(*text, '/').starts_with("~/") || here.home.empty()) continue;
    if (here.has(*text)) {
      line.notices.push_back(
          {Severity::warning,
           cat(named(*text), " is taken as the folder called ~ that is here. For your home folder, write $HOME")});
    } else {
      text->replace(0, 1, here.home);
    }
  }
}

/// Values that are valid, and that another tool would read otherwise.
void warn_of_values(Line& line) {
  for (const auto& [flag, value, type] : line.terms) {
    const std::string text = value.value_or("");
    const std::string start = platform::is_absolute(text) ? "" : text.substr(0, text.find('/'));
    if (type == "DIR" && (is_address(text) || start.find(':', start.find('@')) != std::string::npos)) {
      line.notices.push_back(
          {Severity::warning, cat(flag, " takes a local folder, so ", named(text),
                                  " is read as one. To fill a store or another machine, use `ptx send`")});
    }
    if (type == "GLOB" && has_wildcard(text) && text.find_first_of(",|") != std::string::npos) {
      line.notices.push_back(
          {Severity::warning, cat(named(text), " is one glob, and no list. Give ", flag, " once for each")});
    }
  }
}

/// What asks for help or the version, in the parser's words.
std::optional<Words> request_for_help(const Words& typed, const Grammar& grammar) {
  if (typed.empty()) return typed;
  const std::string& first = typed.front();
  if (first == "help" || first == "-help" || first == "-?") {
    return typed.size() > 1 && grammar.contains(typed[1]) ? Words{typed[1], "--help"} : Words{"--help"};
  }
  if (first == "version" || (typed.size() == 1 && (first == "-v" || first == "-V" || first == "-version")))
    return Words{"--version"};
  const auto end = std::find(typed.begin(), typed.end(), "--");
  const auto asks = [](const std::string& word) { return word == "-h" || word == "--help"; };
  return first == "--version" || std::any_of(typed.begin(), end, asks) ? std::optional(typed) : std::nullopt;
}

}  // namespace

Reviewed review(const Words& typed, const Grammar& grammar, const Surroundings& here) {
  if (const std::optional<Words> request = request_for_help(typed, grammar)) return {*request};
  Line line;
  const Words rest = take_command(line, without_pasted_command(line, typed), grammar, here);
  read_terms(line, rest, grammar, here);
  turn_backslashes(line, here);
  expand_home(line, here);
  expand_wildcards(line, here);
  warn_of_values(line);
  const std::vector<Flag>& flags = grammar.at(line.command);
  if (find_flag(flags, "--code") != nullptr) {
    mend_addresses(line, here);
    if (line.command == "send") {
      mend_paths(line, here);
    } else {
      mend_source(line, find_flag(flags, "-o") != nullptr, here);
    }
  } else if (const std::vector<std::size_t> operands = line.operands(); !operands.empty()) {
    refuse(cat(named(line.text_at(operands.front())), " is one word too many. See `ptx ", line.command, " --help`"));
  }
  if (line.faults.empty()) return {line.words(), line.notices};

  std::string message;
  for (const std::string& fault : line.faults) message += cat(message.empty() ? "" : "; ", fault);
  refuse(cat(message, ". Try: ", line.shown()));
}

}  // namespace ptx::cli
