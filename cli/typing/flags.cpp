#include "cli/typing/flags.hpp"

#include <algorithm>
#include <array>
#include <span>
#include <utility>

#include "cli/typing/nearest.hpp"
#include "common/base/text.hpp"

namespace ptx::cli {
namespace {

/// Flags of curl, wget, rsync, rclone, gsutil, aws and croc. `theirs` has a space on each side of every name.
struct Habit {
  std::string_view theirs;
  std::string_view answer;
};

constexpr auto kSynonyms = std::to_array<Habit>({
    {" --out --dest --destination --dir --directory --output-dir --outdir --directory-prefix -d ", "--output"},
    {" --bwlimit --throttleupload --max-bandwidth ", "--limit-rate"},
    {" --force --replace ", "--overwrite"},
    {" --silent -s --no-progress ", "--quiet"},
    {" --debug ", "--verbose"},
    {" --parallel --transfers --jobs --threads --connections -j ", "--streams"},
    {" --ignore ", "--exclude"},
    {" --unzip --untar --unpack ", "--extract"},
    {" --follow ", "--watch"},
    {" --encrypt ", "--seal"},
    {" --pass --password --secret ", "--code"},
    {" --ca-certificate --ca-bundle ", "--cacert"},
    {" --newest --last ", "--latest"},
    {" --keep --save-total-limit ", "--keep-last"},
});

constexpr auto kNeedless = std::to_array<Habit>({
    {" -r -R --recursive -a --archive -p ", "folders go whole, with their modes and times"},
    {" -c --continue --resume --partial --retry-all-errors ", "ptx always retries and resumes"},
    {" -P --progress -# ", "ptx shows its progress"},
    {" -z --gzip --compressed ", "ptx compresses where that pays"},
    {" -m ", "ptx uses several connections"},
    {" --checksum --verify ", "ptx verifies every byte"},
    {" -y --yes ", "ptx never asks"},
    {" -O -J -L --remote-name -T --upload-file ", "ptx takes just the paths and the address"},
});

constexpr auto kAdvice = std::to_array<Habit>({
    {" -k --insecure --no-check-certificate ", "To trust a private certificate, give --cacert FILE"},
    {" --proxy --socks5 ", "Set HTTPS_PROXY instead"},
    {" --delete ", "It deletes nothing at the destination. For old checkpoints in a store, see `ptx prune --help`"},
    {" --remove-source-files ", "Only a watch deletes what it has sent: see --remove-sent in `ptx send --help`"},
    {" --retry --retries --tries -C --continue-at ",
     "It retries and resumes by itself, so leave that out with its value"},
    {" --stdout ", "To receive to stdout, give -o -"},
    {" --port --host ", "A relay takes --listen HOST:PORT, and a transfer --server URL"},
    {" --profile ", "Set AWS_PROFILE instead"},
    {" --endpoint-url --endpoint ", "Set AWS_ENDPOINT_URL instead"},
    {" --region ", "Set AWS_REGION instead"},
});

std::string_view answer_to(std::string_view flag, std::span<const Habit> habits) {
  const auto found = std::find_if(habits.begin(), habits.end(), [&](const Habit& habit) {
    return habit.theirs.find(cat(' ', flag, ' ')) != std::string_view::npos;
  });
  return found == habits.end() ? "" : found->answer;
}

/// Word processors and web pages turn "--" into one long dash.
std::string_view without_dashes(std::string_view word) {
  for (const std::string_view dash : {"\u2010", "\u2011", "\u2013", "\u2014", "\u2212", "-"}) {
    if (word.starts_with(dash)) return without_dashes(word.substr(dash.size()));
  }
  return word;
}

std::string regular_spelling(std::string_view flag) {
  std::string name(without_dashes(unwrapped(flag)));
  if (name.size() == 1) return '-' + name;
  std::replace(name.begin(), name.end(), '_', '-');
  return "--" + ascii_lower(name);
}

class TermReader {
 public:
  TermReader(Line& line, const Words& words, const Grammar& grammar, const Surroundings& here)
      : line_(line), rest_(words), grammar_(grammar), flags_(grammar.at(line.command)), here_(here) {}

  void read() {
    while (!rest_.empty() && rest_.front() != "--") read_word(take());
    if (!rest_.empty()) take();
    while (!rest_.empty()) line_.terms.push_back(Term::operand(take()));
  }

 private:
  const std::string& take() { return std::exchange(rest_, rest_.subspan(1)).front(); }

  void read_word(const std::string& word) {
    const std::string name = word.substr(0, word.find('='));
    const std::optional<std::string> value = name == word ? std::nullopt : std::optional(word.substr(name.size() + 1));
    const bool is_short = looks_like_flag(word) && !word.starts_with("--");
    if (is_short && are_known_letters(word)) {
      warn_of_long_name(word, name);
      read_letters(word);
    } else if (looks_like_flag(word) && find_flag(flags_, name) != nullptr) {
      add(name, value);
    } else if (looks_like_flag(word) && line_.command == "send" && here_.has(word)) {
      line_.blame(cat(named(word), " is read as a flag, so it needs ./ before it"));
      line_.terms.push_back(Term::operand(word));
    } else if (is_short && (name.size() <= 3 || meaning_of(name).empty())) {
      read_letters(word);
    } else if (looks_like_flag(word) || has_wrong_dash(word, name)) {
      add_unknown(name, value);
    } else {
      line_.terms.push_back(Term::operand(word));
    }
  }

  [[nodiscard]] bool has_wrong_dash(const std::string& word, const std::string& name) const {
    return without_dashes(name) != name && !word.starts_with('-') &&
           find_flag(flags_, regular_spelling(name)) != nullptr && !here_.has(word);
  }

  [[nodiscard]] bool are_known_letters(std::string_view word) const {
    for (const char letter : word.substr(1)) {
      const Flag* flag = find_flag(flags_, cat('-', letter));
      if (flag == nullptr || !flag->value_type.empty()) return flag != nullptr;
    }
    return true;
  }

  /// "-overwrite" and "-o=DIR" are valid, and so must keep their meaning.
  void warn_of_long_name(const std::string& word, const std::string& name) {
    const bool is_long_name = find_flag(flags_, '-' + name) != nullptr;
    if (!is_long_name && (name.size() != 2 || name == word)) return;
    line_.notices.push_back({Severity::warning, cat(named(word), " is read as ", word.substr(0, 2), " with the value ",
                                                    named(word.substr(2)), ". You may have meant ",
                                                    is_long_name ? '-' + name : "a space in place of the =")});
  }

  void read_letters(const std::string& word) {
    for (std::size_t i = 1; i < word.size(); ++i) {
      const std::string name = cat('-', word[i]);
      const Flag* flag = find_flag(flags_, name);
      if (flag == nullptr) flag = find_flag(flags_, answer_to(name, kSynonyms));
      if (flag == nullptr && answer_to(name, kNeedless).empty()) refuse_unknown(word.size() > 5 ? word : name);
      const bool ends_in_value = flag != nullptr && !flag->value_type.empty() && i + 1 < word.size();
      const std::optional<std::string> value = ends_in_value ? std::optional(word.substr(i + 1)) : std::nullopt;
      if (find_flag(flags_, name) != nullptr) {
        add(name, value);
      } else {
        add_unknown(name, value);
      }
      if (ends_in_value) return;
    }
  }

  void add(const std::string& name, std::optional<std::string> value) {
    const std::string& type = find_flag(flags_, name)->value_type;
    if (!type.empty() && !value) {
      if (rest_.empty()) refuse(cat(name, " needs a value after it, as in ", name, ' ', type));
      value = take();
      if (find_flag(flags_, *value) != nullptr) {
        line_.notices.push_back(
            {Severity::warning, cat(quote(*value), " is read as the value of ", name,
                                    ", and not as a flag. Check that the ", type, " is not missing")});
      }
    }
    line_.terms.push_back({name, std::move(value), type});
  }

  /// The flag of this command that was probably meant, or "".
  [[nodiscard]] std::string meaning_of(std::string_view typed) const {
    std::string name = regular_spelling(typed);
    if (find_flag(flags_, name) != nullptr) return name;
    if (const std::string_view ours = answer_to(name, kSynonyms); find_flag(flags_, ours) != nullptr)
      return std::string(ours);
    if (!commands_with(name).empty() || !answer_to(name, kNeedless).empty() || !answer_to(name, kAdvice).empty())
      return "";
    Words long_names;
    for (const Flag& flag : flags_) {
      for (const std::string& known : flag.names) {
        if (known.starts_with("--")) long_names.push_back(known.substr(2));
      }
    }
    const std::optional<std::string> near = nearest(without_dashes(name), long_names);
    return near ? "--" + *near : "";
  }

  void add_unknown(const std::string& name, const std::optional<std::string>& value) {
    const std::string_view why_not = answer_to(regular_spelling(name), kNeedless);
    if (const std::string meant = meaning_of(name); !meant.empty()) {
      line_.blame(cat(named(name), " is no flag of ptx, but ", meant, " is"));
      add(meant, value);
      // The other tools count a bare rate in kilobytes.
      const std::string& text = line_.text_at(line_.terms.size() - 1);
      const bool is_bare_rate = meant == "--limit-rate" && !answer_to(regular_spelling(name), kSynonyms).empty() &&
                                text.find_first_not_of("0123456789") == std::string::npos;
      if (is_bare_rate) line_.terms.back().text = text + 'k';
    } else if (!why_not.empty()) {
      line_.blame(cat(printable(name), " is not needed, since ", why_not));
    } else {
      refuse_unknown(name);
    }
  }

  [[nodiscard]] std::string commands_with(std::string_view name) const {
    std::string commands;
    for (const auto& [command, flags] : grammar_) {
      if (find_flag(flags, name) != nullptr) commands += cat(commands.empty() ? "" : " and ", "`ptx ", command, '`');
    }
    return commands;
  }

  [[noreturn]] void refuse_unknown(const std::string& typed) const {
    const std::string name = regular_spelling(typed);
    const std::string help = cat("See `ptx ", line_.command, " --help`");
    if (const std::string owners = commands_with(name); !owners.empty()) {
      refuse(cat(name, " is for ", owners, ", not for `ptx ", line_.command, "`. ", help));
    }
    const std::string_view advice = answer_to(name, kAdvice);
    refuse(cat(named(typed), " is no flag of ptx. ", advice.empty() ? help : advice));
  }

  Line& line_;
  std::span<const std::string> rest_;
  const Grammar& grammar_;
  const std::vector<Flag>& flags_;
  const Surroundings& here_;
};

}  // namespace

void read_terms(Line& line, const Words& words, const Grammar& grammar, const Surroundings& here) {
  TermReader(line, words, grammar, here).read();
}

}  // namespace ptx::cli
