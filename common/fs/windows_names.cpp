#include "common/fs/windows_names.hpp"

#include <algorithm>
#include <array>

#include "common/base/text.hpp"
#include "common/fs/path.hpp"

namespace ptx::fs {
namespace {

/// Unicode has a picture of each control character and the space, and a full-width form of the rest of ASCII.
std::string look_alike(char letter) {
  const auto code = static_cast<unsigned char>(letter);
  const unsigned point = code <= ' ' ? 0x2400U + code : 0xFEE0U + code;
  return {static_cast<char>(0xE0U | point >> 12U), static_cast<char>(0x80U | (point >> 6U & 0x3FU)),
          static_cast<char>(0x80U | (point & 0x3FU))};
}

std::string with_legal_letters(std::string_view name) {
  constexpr std::string_view kIllegal = R"(<>:"/\|?*)";
  std::string legal;
  while (!name.empty()) {
    const std::size_t size = utf8_letter_size(name);
    if (size == 0) {
      legal += '%' + to_hex(bytes_of(name.substr(0, 1)));
    } else if (size == 1 && (name.front() < ' ' || kIllegal.find(name.front()) != std::string_view::npos)) {
      legal += look_alike(name.front());
    } else {
      legal += name.substr(0, size);
    }
    name.remove_prefix(std::max<std::size_t>(size, 1));
  }
  return legal;
}

/// Also before spaces or an extension, as in aux.json.
bool is_device(std::string_view name) {
  std::string stem = ascii_lower(name.substr(0, name.find('.')));
  stem.erase(stem.find_last_not_of(' ') + 1);
  static constexpr auto kDevices =
      std::to_array<std::string_view>({"con", "prn", "aux", "nul", "conin$", "conout$", "clock$"});
  if (std::find(kDevices.begin(), kDevices.end(), stem) != kDevices.end()) return true;
  if (!stem.starts_with("com") && !stem.starts_with("lpt")) return false;
  const std::string number = stem.substr(3);
  return (number.size() == 1 && number >= "1" && number <= "9") || number == "\u00B9" || number == "\u00B2" ||
         number == "\u00B3";
}

std::size_t utf16_size(std::string_view text) {
  std::size_t size = 0;
  for (const std::uint8_t byte : bytes_of(text)) size += ((byte & 0xC0U) != 0x80 ? 1 : 0) + (byte >= 0xF0 ? 1 : 0);
  return size;
}

/// The place of the tilde in a name of the form PTX-PA~1 or MODEL~12.SAF, which may be an alias of a longer one.
std::size_t tilde_of_alias(std::string_view name) {
  const std::string_view stem = name.substr(0, name.find('.'));
  if (utf16_size(stem) > 8 || utf16_size(name.substr(stem.size())) > 4) return std::string_view::npos;
  const std::size_t place = stem.find_last_not_of("0123456789");
  const bool is_alias = place != std::string_view::npos && place + 1 != stem.size() && stem[place] == '~';
  return is_alias ? place : std::string_view::npos;
}

}  // namespace

std::string windows_name(std::string_view name) {
  if (name.empty() || name == "." || name == "..") return std::string(name);
  std::string stored = with_legal_letters(name);
  const auto disguise = [&](std::size_t place) { stored.replace(place, 1, look_alike(stored[place])); };
  if (stored.back() == '.' || stored.back() == ' ') disguise(stored.size() - 1);
  if (is_device(stored)) stored.insert(0, 1, '_');
  if (const std::size_t tilde = tilde_of_alias(stored); tilde != std::string::npos) disguise(tilde);
  return stored;
}

std::string windows_path(std::string_view path) {
  std::string stored;
  while (!path.empty()) stored = join(stored, windows_name(take_component(path)));
  return stored;
}

bool has_substitute(std::string_view path) {
  while (!path.empty()) {
    if (const std::string_view name = take_component(path); windows_name(name) != name) return true;
  }
  return false;
}

bool is_too_long_for_windows(std::string_view path) {
  while (!path.empty()) {
    if (utf16_size(take_component(path)) > 255) return true;
  }
  return false;
}

}  // namespace ptx::fs
