// What the Hub's own tools read from the environment and the disk.
#pragma once

#include <string>
#include <string_view>

namespace ptx::store::hub {

/// The server, without a slash at its end. Throws ErrorKind::usage.
std::string find_endpoint();

/// Empty if there is none. It is read afresh, since the Hub's client renews the file. Throws ErrorKind::usage.
std::string find_token();

/// Where an hf:// address lies in the local cache, whether or not it is there. Throws ErrorKind::usage.
std::string path_in_cache(std::string_view url);

}  // namespace ptx::store::hub
