// The format of ~/.aws/config and ~/.aws/credentials, which is whatever Python's configparser reads. No I/O.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace ptx::store::s3 {

struct Setting {
  std::string value;  ///< With a line break before each line that continues it.
  std::string place;  ///< The file and the line, for messages.
};

struct Section {
  std::string title;
  /// With those of [DEFAULT]. What is indented under `s3 =` has the key "s3.KEY".
  std::map<std::string, Setting> settings;
};

/// In the file's order. Throws ErrorKind::usage with the line's number, and never its text, which may be a secret.
std::vector<Section> parse_aws_file(std::string_view path, std::string_view text);

/// Without the blanks and line ends that pasting brings, and whatever `also` holds.
std::string trimmed(std::string_view text, std::string_view also = "");

}  // namespace ptx::store::s3
