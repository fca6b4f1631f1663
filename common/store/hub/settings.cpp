#include "common/store/hub/settings.hpp"

#include <algorithm>

#include "common/base/environment.hpp"
#include "common/base/text.hpp"
#include "common/fs/file.hpp"
#include "common/fs/path.hpp"
#include "common/http/message.hpp"
#include "common/platform/paths.hpp"
#include "common/store/hub/address.hpp"

namespace ptx::store::hub {
namespace {

std::string trimmed(std::string_view text) {
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);  // Notepad's mark of UTF-8.
  text.remove_prefix(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
  return std::string(text.substr(0, text.find_last_not_of(" \t\r\n") + 1));
}

std::string path_in(const char* variable, const std::string& otherwise) {
  const std::string path = platform::path_from_user(environment(variable));
  if (path.starts_with("~/")) return platform::home_folder() + path.substr(1);
  return path.empty() ? otherwise : path;
}

std::string hub_home() {
  return path_in("HF_HOME", fs::join(path_in("XDG_CACHE_HOME", platform::home_folder() + "/.cache"), "huggingface"));
}

/// Empty if the file is not there.
std::string read_word(const std::string& path) {
  return fs::status_of(path) ? trimmed(fs::File::open_to_read(path).read_all(64 * kKiB)) : "";
}

}  // namespace

std::string find_endpoint() {
  std::string endpoint = trimmed(environment("HF_ENDPOINT"));
  if (endpoint.empty()) return "https://huggingface.co";
  if (!http::Url::parse(endpoint))
    throw Error(ErrorKind::usage, "HF_ENDPOINT must be a URL that starts with https:// or http://");
  endpoint.erase(endpoint.find_last_not_of('/') + 1);
  return endpoint;
}

std::string find_token() {
  const std::string given = trimmed(environment("HF_TOKEN"));
  const std::string path = path_in("HF_TOKEN_PATH", fs::join(hub_home(), "token"));
  std::string token = given.empty() ? read_word(path) : given;
  if (std::ranges::all_of(token, [](char letter) { return letter > ' ' && letter <= '~'; })) return token;
  throw Error(ErrorKind::usage,
              cat(given.empty() ? quote(path) : "HF_TOKEN",
                  " must hold a token and nothing else, in plain ASCII. Set it again, or run `hf auth login`"));
}

std::string path_in_cache(std::string_view url) {
  const Address address = Address::parse(url);
  const std::string folder =
      fs::join(path_in("HF_HUB_CACHE", fs::join(hub_home(), "hub")),
               cat(address.is_dataset ? "datasets--" : "models--", address.owner, "--", address.name));
  const std::string commit = read_word(cat(folder, "/refs/", address.revision));
  // What was downloaded by its commit has no ref.
  if (!is_commit(commit) && address.revision == "main" && address.path.empty()) return folder + "/snapshots";
  return cat(folder, "/snapshots/", is_commit(commit) ? commit : address.revision, address.path.empty() ? "" : "/",
             address.path);
}

}  // namespace ptx::store::hub
