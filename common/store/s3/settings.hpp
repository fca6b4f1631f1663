// The keys, region and endpoint, from where the AWS tools look for them.
#pragma once

#include <functional>
#include <string>

namespace ptx::store::s3 {

struct Keys {
  std::string access_key;  ///< Empty for an anonymous caller.
  std::string secret_key;
  std::string session_token;
};

struct Settings {
  Keys keys;
  std::string keys_from;  ///< For messages.
  std::string region;
  std::string endpoint;  ///< Without a slash at its end. Empty for Amazon's own.
  std::string ca_file;
};

using Lookup = std::function<std::string(const char* variable)>;

/// Takes the texts of the two files. Throws ErrorKind::usage for settings that cannot work.
Settings resolve_settings(const Lookup& variable, std::string_view credentials, std::string_view config);
/// From this process's environment and this user's files.
Settings find_settings();

}  // namespace ptx::store::s3
