// The keys, region and endpoint, from where the AWS tools look for them.
#pragma once

#include <functional>
#include <string>

#include "common/base/stop.hpp"

namespace ptx::store::s3 {

struct Keys {
  std::string access_key;  ///< Empty for an anonymous caller.
  std::string secret_key;
  std::string session_token;

  bool operator==(const Keys&) const = default;
};

struct Settings {
  Keys keys;
  std::string keys_from;         ///< For messages.
  std::string key_command;       ///< If set, it prints the keys.
  bool keys_may_change = false;  ///< They come from a file or a command, which may give others later.
  std::string region;
  std::string endpoint;          ///< Without a slash at its end. Empty for Amazon's own.
  std::string addressing_style;  ///< "virtual", "path", or anything else to let ptx choose.
  std::string ca_file;
  std::string sole_profile;  ///< As given to find_settings().
};

using Lookup = std::function<std::string(const char* variable)>;

struct AwsFile {
  std::string text;
  std::string path;
};

/// Runs no command. Throws ErrorKind::usage for settings that cannot work.
Settings resolve_settings(const Lookup& variable, const AwsFile& credentials, const AwsFile& config);
/// From this process's environment and this user's files, with the keys that their command gives. With a
/// `sole_profile`, the environment only says where the files are.
Settings find_settings(const std::string& sole_profile, const Stop& stop);

}  // namespace ptx::store::s3
