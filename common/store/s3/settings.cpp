#include "common/store/s3/settings.hpp"

#include <algorithm>
#include <map>

#include "common/base/environment.hpp"
#include "common/base/text.hpp"
#include "common/fs/file.hpp"
#include "common/http/message.hpp"

namespace ptx::store::s3 {
namespace {

using Section = std::map<std::string, std::string>;

/// Pasting brings spaces and line ends, and a notebook's `%env` keeps quotes.
std::string trimmed(std::string_view text) {
  constexpr std::string_view kAround = " \t\r\n\"'";
  text.remove_prefix(std::min(text.find_first_not_of(kAround), text.size()));
  return std::string(text.substr(0, text.find_last_not_of(kAround) + 1));
}

/// What is indented under `s3 =` gets the key "s3.KEY".
std::optional<Section> find_section(std::string_view text, std::initializer_list<std::string> titles) {
  if (text.starts_with("\uFEFF")) text.remove_prefix(3);
  std::optional<Section> found;
  bool is_inside = false;
  std::string parent;
  while (!text.empty()) {
    const std::string_view raw = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(raw.size() + 1, text.size()));
    const std::string line = trimmed(raw);
    const std::size_t equals = line.find('=');
    if (line.starts_with('[')) {
      is_inside = std::find(titles.begin(), titles.end(), trimmed(line.substr(1, line.find(']') - 1))) != titles.end();
      if (is_inside && !found) found.emplace();
      parent.clear();
    } else if (is_inside && equals != std::string::npos && !line.starts_with('#') && !line.starts_with(';')) {
      const std::string key = ascii_lower(trimmed(line.substr(0, equals)));
      const std::string value = trimmed(line.substr(equals + 1));
      if (raw.front() != ' ' && raw.front() != '\t') parent = value.empty() ? key + '.' : "";
      (*found)[parent + key] = value;
    }
  }
  return found;
}

[[noreturn]] void refuse(const std::string& message) { throw Error(ErrorKind::usage, message); }

std::string first_of(std::initializer_list<std::string> values) {
  const auto* found =
      std::find_if(values.begin(), values.end(), [](const std::string& value) { return !value.empty(); });
  return found == values.end() ? "" : *found;
}

std::string clean_endpoint(const std::string& text) {
  if (text.empty()) return text;
  const auto url = http::Url::parse(text.find("://") == std::string::npos ? "https://" + text : text);
  if (!url || url->origin.find('@') != std::string::npos || !url->query.empty()) {
    refuse(
        "the S3 endpoint is not a server's URL. Set AWS_ENDPOINT_URL to one such as https://s3.hf.co/NAMESPACE, with "
        "no login in it");
  }
  return url->origin + url->path.substr(0, url->path.find_last_not_of('/') + 1);
}

void check_keys(const Settings& settings) {
  const Keys& keys = settings.keys;
  if (keys.access_key.empty() != keys.secret_key.empty()) {
    refuse(
        cat("there is only one of AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY in ", settings.keys_from, ". Set both"));
  }
  const std::string all = keys.access_key + keys.secret_key + keys.session_token + settings.region;
  if (std::any_of(all.begin(), all.end(), [](unsigned char letter) { return letter < ' ' || letter > '~'; })) {
    refuse(cat("the region or a key in ", settings.keys_from, " has a character that none has. Copy it again"));
  }
}

std::string read_file(const char* variable, std::string_view name) {
  std::string path = first_of({environment(variable), cat("~/.aws/", name)});
  if (path.starts_with("~/")) path.replace(0, 1, platform::home_folder());
  return fs::status_of(path) ? fs::File::open_to_read(path).read_all(kMiB) : "";
}

}  // namespace

Settings resolve_settings(const Lookup& variable, std::string_view credentials, std::string_view config) {
  const auto from_environment = [&](const char* name) { return trimmed(variable(name)); };
  const std::string name =
      first_of({from_environment("AWS_PROFILE"), from_environment("AWS_DEFAULT_PROFILE"), "default"});
  const std::optional<Section> secrets = find_section(credentials, {name});
  const std::optional<Section> options = find_section(config, {"profile " + name, name});
  if (!secrets && !options && name != "default") {
    refuse(cat("AWS_PROFILE names ", quote(name),
               ", which is in neither ~/.aws/credentials nor ~/.aws/config. Correct it, or unset it"));
  }
  Section profile = secrets.value_or(Section());
  profile.merge(options.value_or(Section()));
  Section services = find_section(config, {"services " + profile["services"]}).value_or(Section());

  Settings settings{.keys = {from_environment("AWS_ACCESS_KEY_ID"), from_environment("AWS_SECRET_ACCESS_KEY"),
                             from_environment("AWS_SESSION_TOKEN")},
                    .keys_from = "the environment",
                    .region = first_of({from_environment("AWS_REGION"), from_environment("AWS_DEFAULT_REGION"),
                                        profile["region"], "us-east-1"}),
                    .endpoint = clean_endpoint(
                        first_of({from_environment("AWS_ENDPOINT_URL_S3"), from_environment("AWS_ENDPOINT_URL"),
                                  services["s3.endpoint_url"], profile["s3.endpoint_url"], profile["endpoint_url"]})),
                    .ca_file = first_of({from_environment("AWS_CA_BUNDLE"), profile["ca_bundle"]})};
  if (settings.keys.access_key.empty() && settings.keys.secret_key.empty()) {
    settings.keys = {profile["aws_access_key_id"], profile["aws_secret_access_key"], profile["aws_session_token"]};
    settings.keys_from = cat("the profile ", quote(name));
  }
  check_keys(settings);
  return settings;
}

Settings find_settings() {
  return resolve_settings(environment, read_file("AWS_SHARED_CREDENTIALS_FILE", "credentials"),
                          read_file("AWS_CONFIG_FILE", "config"));
}

}  // namespace ptx::store::s3
