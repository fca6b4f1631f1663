#include <algorithm>
#include <cctype>

#include "cli/typing/typing.hpp"
#include "common/base/text.hpp"
#include "common/crypto/code.hpp"

namespace ptx::cli {
namespace {

bool is_alphanumeric(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0; }

/// The path of a plain stream is a secret, and so is a login or a query in any address.
bool is_secret_address(std::string_view word) {
  const std::size_t colon = word.find(":/");
  if (colon == std::string_view::npos) return lacks_scheme(word);
  return ascii_lower(word.substr(0, colon)).find("http") != std::string::npos ||
         word.find_first_of("@?") != std::string_view::npos;
}

/// Also true of a code with a typo, and of text that holds one.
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

}  // namespace

bool is_code(std::string_view text) {
  try {
    crypto::Code::parse(text);
    return true;
  } catch (const Error&) {
    return false;
  }
}

std::string masked(std::string message, const Words& typed) {
  Words secrets;
  for (const std::string& word : typed) {
    const std::string value = word.starts_with("--") ? word.substr(word.find('=') + 1) : word;
    if (is_secret_address(value) || resembles_code(value)) secrets.push_back(printable(value));
  }
  // One secret may be the start of another.
  std::sort(secrets.rbegin(), secrets.rend());
  for (const std::string& secret : secrets) {
    for (std::size_t at = message.find(secret); at != std::string::npos; at = message.find(secret, at))
      message.replace(at, secret.size(), is_secret_address(secret) ? "URL" : "CODE");
  }
  return message;
}

std::string named(const std::string& word) { return masked(quote(word), {word}); }

}  // namespace ptx::cli
