#include "common/crypto/code.hpp"

#include <algorithm>

#include "common/base/text.hpp"

namespace ptx::crypto {
namespace {

constexpr std::string_view kAlphabet = "0123456789abcdefghjkmnpqrstvwxyz";
constexpr std::size_t kSymbols = 30;
constexpr std::size_t kSymbolBits = 5;
constexpr std::size_t kGroup = 5;

/// The bytes of the decoration that `text` starts with, or 0.
std::size_t decoration_at(std::string_view text) {
  if (std::string_view(" \t\r\n-'\"`").find(text.front()) != std::string_view::npos) return 1;
  // No-break space, soft hyphen and guillemets.
  for (const std::string_view mark : {"\u00A0", "\u00AD", "\u00AB", "\u00BB"}) {
    if (text.starts_with(mark)) return mark.size();
  }
  // U+2000 to U+203F hold the typographic spaces, dashes and quotes. The others are a byte-order mark, a minus sign
  // and an ideographic space.
  for (const std::string_view mark : {"\xE2\x80", "\uFEFF", "\u2212", "\u3000"}) {
    if (text.size() >= 3 && text.starts_with(mark)) return 3;
  }
  return 0;
}

[[noreturn]] void refuse(std::string_view fault) {
  throw Error(
      ErrorKind::usage,
      cat("that is not a ptx code: ", fault, ". Copy the code that `ptx send` printed, or make one with `ptx code`"),
      ErrorCode::bad_code);
}

std::string symbols_of(std::string_view text) {
  std::string symbols;
  while (!text.empty()) {
    const std::size_t skipped = decoration_at(text);
    if (skipped == 0) symbols += text.front();
    text.remove_prefix(std::max<std::size_t>(skipped, 1));
  }
  symbols = ascii_lower(symbols);
  for (char& symbol : symbols) {
    if (symbol == 'o') symbol = '0';
    if (symbol == 'i' || symbol == 'l') symbol = '1';
  }
  return symbols;
}

}  // namespace

Code Code::parse(std::string_view text) {
  const std::string symbols = symbols_of(text);
  if (symbols.size() != kSymbols) refuse(cat("it has ", symbols.size(), " characters and a code has ", kSymbols));
  if (symbols.find_first_not_of(kAlphabet) != std::string::npos) refuse("it has a character that no code has");

  Secret secret{};
  for (std::size_t bit = 0; bit < 8 * secret.size(); ++bit) {
    const std::size_t value = kAlphabet.find(symbols[bit / kSymbolBits]) >> (kSymbolBits - 1 - bit % kSymbolBits);
    secret[bit / 8] |= static_cast<std::uint8_t>((value & 1U) << (7 - bit % 8));
  }
  const Code code(secret);
  if (symbols_of(code.text()) != symbols) refuse("its checksum shows a typo");
  return code;
}

std::string Code::text() const {
  Bytes bits(secret_.begin(), secret_.end());
  append(bits, derive("checksum"));
  std::string text;
  for (std::size_t symbol = 0; symbol < kSymbols; ++symbol) {
    if (symbol != 0 && symbol % kGroup == 0) text += '-';
    const std::size_t bit = symbol * kSymbolBits;
    const unsigned window = bits[bit / 8] * 256U + bits[bit / 8 + 1];
    text += kAlphabet[(window >> (16 - kSymbolBits - bit % 8)) & 31U];
  }
  return text;
}

Key Code::derive(std::string_view purpose, ByteView salt) const {
  return crypto::derive(secret_, salt, cat("ptx ", purpose));
}

}  // namespace ptx::crypto
