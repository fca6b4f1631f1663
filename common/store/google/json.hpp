// Reading Google's JSON, which is untrusted. Only for the files that turn documents into types, since it is slow to
// compile.
#pragma once

#include <nlohmann/json.hpp>

namespace ptx::store::google {

using Json = nlohmann::json;

/// What is no JSON gives a value without members.
inline Json parse(std::string_view text) { return Json::parse(text, nullptr, false); }

/// Null if `json` is no object or lacks the key.
inline const Json& member(const Json& json, const char* key) {
  static const Json absent;
  const auto found = json.find(key);
  return found == json.end() ? absent : *found;
}

/// A string or a whole number as text, and "" for anything else.
inline std::string text_at(const Json& json, const char* key) {
  const Json& value = member(json, key);
  if (value.is_number_integer()) return value.dump();
  return value.is_string() ? value.get<std::string>() : "";
}

}  // namespace ptx::store::google
