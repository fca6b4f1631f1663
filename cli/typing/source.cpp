#include <algorithm>

#include "cli/typing/addresses.hpp"
#include "cli/typing/operands.hpp"
#include "common/base/text.hpp"

namespace ptx::cli {
namespace {

/// Makes one operand of a code that was pasted with spaces, so that no part of it is blamed or shown.
void join_code(Line& line) {
  const std::vector<std::size_t> operands = line.operands();
  const auto join = [&](std::size_t first, std::size_t end, bool (*fits)(std::string_view)) {
    std::string joined;
    for (std::size_t i = first; i < end; ++i) joined += cat(i == first ? "" : " ", line.text_at(operands[i]));
    if (!fits(joined)) return false;
    line.terms[operands[first]].text = joined;
    for (std::size_t i = end - 1; i > first; --i) line.erase(operands[i]);
    return true;
  };
  if (operands.empty() || join(0, operands.size(), is_code)) return;
  constexpr std::size_t kGroups = 6;
  for (std::size_t first = 0; first + kGroups <= operands.size(); ++first) {
    if (join(first, first + kGroups, is_code)) return;
  }
  const auto is_part = [&](std::size_t place) {
    return line.text_at(place).find_first_of("/.") == std::string::npos && !resembles_code(line.text_at(place));
  };
  if (std::all_of(operands.begin(), operands.end(), is_part)) join(0, operands.size(), resembles_code);
}

/// For a line that has no code or address.
void explain_first_operand(Line& line, std::size_t place, const Surroundings& here) {
  const std::string word = line.text_at(place);
  if (here.has(word)) {
    const std::string store = printable(shell_word(folder_store(word, here)));
    refuse(cat(named(word), " is a local path, and `ptx ", line.command, "` takes an address. If it is a store, write ",
               store, line.command == "receive" ? ". To send it, use `ptx send`" : ""));
  }
  if (lacks_scheme(word)) {
    line.blame("a URL starts with https://");
    line.terms[place].text = "https://" + word;
    return;
  }
  refuse_if_remote(word);
  if (word.find('/') != std::string::npos) {
    refuse(cat(named(word), " is neither a code nor an address. A store starts with gs://, s3:// or file:///"));
  }
}

void mend_extra_operand(Line& line, std::size_t place, bool takes_folder) {
  const std::string word = line.text_at(place);
  const std::string extra = named(word) + " is one word too many";
  if (line.follows_glob(place)) {
    if (!line.follows_glob(place - 1) || line.faults.empty()) line.blame(extra);
    line.repeat_glob_flag(place);
  } else if (is_address(word) || resembles_code(word)) {
    refuse(cat("`ptx ", line.command, "` takes one code or address. The code of a sealed store goes after --code"));
  } else if (line.command == "prune") {
    // No corrected line, since it would delete.
    refuse(extra + ". `ptx prune` takes one store, and the number to keep after --keep-last");
  } else if (takes_folder && !line.has_flag("-o") && !line.has_flag("--output")) {
    line.blame(extra + ", since the folder goes after -o");
    line.terms[place] = {"-o", word, "DIR"};
  } else {
    refuse(cat(extra, ". Put a path with spaces in quotes, or choose files with --include GLOB"));
  }
}

}  // namespace

void mend_source(Line& line, bool takes_folder, const Surroundings& here) {
  const std::vector<std::size_t> typed = line.operands();
  if (line.command == "receive" && typed.size() == 2 && line.text_at(typed.back()) == "-") {
    line.notices.push_back({Severity::warning, "the - has no effect. To receive to stdout, write -o -"});
  }
  join_code(line);
  const std::vector<std::size_t> operands = line.operands();
  if (operands.empty()) return;
  auto source = std::find_if(operands.begin(), operands.end(), [&](std::size_t place) {
    return is_address(line.text_at(place)) || resembles_code(line.text_at(place));
  });
  // With a code from elsewhere, a word is a folder only if it cannot be the remains of another code.
  const std::string& first = line.text_at(operands.front());
  const bool has_code = line.has_flag("--code") || here.has_code;
  const bool is_spare =
      line.follows_glob(operands.front()) ||
      (takes_folder && !lacks_scheme(first) && (here.has(first) || first.find('-') == std::string::npos));
  if (source == operands.end() && (!has_code || !is_spare || first.empty())) {
    const std::size_t faults = line.faults.size();
    explain_first_operand(line, operands.front(), here);
    if (line.faults.size() == faults) return;
    source = operands.begin();
  }
  for (const std::size_t place : operands) {
    if (source == operands.end() || place != *source) mend_extra_operand(line, place, takes_folder);
  }
}

}  // namespace ptx::cli
