#include "cli/typing/line.hpp"

#include <algorithm>
#include <cctype>

#include "common/base/text.hpp"
#include "common/crypto/code.hpp"

namespace ptx::cli {
namespace {

bool is_alphanumeric(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0; }

bool has_login_or_query(std::string_view url) { return url.find_first_of("@?") != std::string_view::npos; }

/// A relay's own address is no secret, unlike the path of a plain stream.
std::string shown_value(const Term& term, const std::string& text) {
  if (term.value_type == "CODE") return "CODE";
  return shell_word(term.value_type == "URL" && !has_login_or_query(text) ? text : masked(text));
}

}  // namespace

const Flag* find_flag(const std::vector<Flag>& flags, std::string_view name) {
  const auto found = std::find_if(flags.begin(), flags.end(), [&](const Flag& flag) {
    return std::find(flag.names.begin(), flag.names.end(), name) != flag.names.end();
  });
  return found == flags.end() ? nullptr : &*found;
}

std::vector<std::size_t> Line::operands() const {
  std::vector<std::size_t> places;
  for (std::size_t place = 0; place < terms.size(); ++place) {
    if (terms[place].flag.empty()) places.push_back(place);
  }
  return places;
}

const std::string& Line::text_at(std::size_t place) const {
  static const std::string kNone;
  const std::optional<std::string>& text = terms.at(place).text;
  return text ? *text : kNone;
}

bool Line::has_flag(std::string_view name) const {
  return std::any_of(terms.begin(), terms.end(), [&](const Term& term) { return term.flag == name; });
}

bool Line::follows_glob(std::size_t place) const { return place != 0 && terms[place - 1].value_type == "GLOB"; }

void Line::repeat_glob_flag(std::size_t place) {
  const Term& before = terms[place - 1];
  blame(cat(before.flag, " takes one glob each time, in quotes so that the shell leaves it alone"));
  terms[place] = {before.flag, text_at(place), before.value_type};
}

void Line::erase(std::size_t place, std::size_t count) {
  const auto first = terms.begin() + static_cast<std::ptrdiff_t>(place);
  terms.erase(first, first + static_cast<std::ptrdiff_t>(count));
}

void Line::blame(std::string fault) {
  if (std::find(faults.begin(), faults.end(), fault) == faults.end()) faults.push_back(std::move(fault));
}

Words Line::words() const {
  Words all{command};
  for (const auto& [flag, text, value_type] : terms) {
    if (flag.empty()) continue;
    all.push_back(text && value_type.empty() ? cat(flag, '=', *text) : flag);
    if (text && !value_type.empty()) all.push_back(*text);
  }
  const std::vector<std::size_t> places = operands();
  if (!places.empty()) all.emplace_back("--");
  for (const std::size_t place : places) all.push_back(text_at(place));
  return all;
}

std::string Line::shown() const {
  std::string line = "ptx " + command;
  for (const Term& term : terms) {
    if (!term.flag.empty()) line += ' ' + term.flag;
    if (!term.text) continue;
    line += !term.flag.empty() && term.value_type.empty() ? '=' : ' ';
    line += shown_value(term, term.flag.empty() && looks_like_flag(*term.text) ? "./" + *term.text : *term.text);
  }
  return printable(line);
}

bool looks_like_flag(std::string_view word) {
  const std::size_t dashes = word.starts_with("--") ? 2 : 1;
  const std::string_view never_first = dashes == 2 ? "-! \n" : "-! \n0123456789";
  return word.starts_with('-') && word.size() > dashes && never_first.find(word[dashes]) == std::string_view::npos;
}

bool has_wildcard(std::string_view word) { return word.find_first_of("*?[") != std::string_view::npos; }

bool is_code(std::string_view text) {
  try {
    crypto::Code::parse(text);
    return true;
  } catch (const Error&) {
    return false;
  }
}

bool resembles_code(std::string_view text) {
  // A code is six groups of five. One slip spoils at most two groups, and words seldom have digits in them.
  const bool has_digit = text.find_first_of("0123456789") != std::string_view::npos;
  unsigned groups = 0;
  for (std::string_view rest = text; !rest.empty() && groups < 4;) {
    const auto size =
        static_cast<std::size_t>(std::find_if_not(rest.begin(), rest.end(), is_alphanumeric) - rest.begin());
    if (size >= 29 && size <= 31) groups += 4;
    if (size == 5) ++groups;
    rest.remove_prefix(size);
    if (groups < 4 && rest.find_first_of("/._") == 0) groups = 0;
    rest.remove_prefix(std::min<std::size_t>(rest.size(), 1));
  }
  return (groups >= 4 && has_digit) || is_code(text);
}

std::string masked(std::string_view word) {
  const bool is_url = word.find(":/") != std::string_view::npos;
  if (is_url &&
      (ascii_lower(word.substr(0, word.find(":/"))).find("http") != std::string::npos || has_login_or_query(word))) {
    return "URL";
  }
  return resembles_code(word) ? "CODE" : std::string(word);
}

std::string named(std::string_view word) {
  const std::string mask = masked(word);
  if (mask == word) return quote(word);
  return mask == "URL" ? "the URL" : "the code";
}

void refuse(const std::string& message) { throw Error(ErrorKind::usage, message); }

}  // namespace ptx::cli
