// What the sources of this folder share.
#pragma once

#include <windows.h>

#include <string>
#include <string_view>

namespace ptx::platform {

/// Bytes that are not UTF-8, and halves of UTF-16 pairs, become U+FFFD.
std::wstring to_wide(std::string_view text);
std::string to_utf8(std::wstring_view text);

/// The text from a call that takes a buffer and its size, and returns the size that it needs if that is more. Empty if
/// the call fails.
template <typename Call>
std::wstring text_from(Call call) {
  std::wstring text(MAX_PATH, L'\0');
  for (;;) {
    const DWORD size = call(text.data(), static_cast<DWORD>(text.size()));
    const bool fitted = size < text.size();
    text.resize(size);
    if (fitted) return text;
  }
}

}  // namespace ptx::platform
