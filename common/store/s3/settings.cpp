#include "common/store/s3/settings.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "common/base/environment.hpp"
#include "common/base/text.hpp"
#include "common/fs/file.hpp"
#include "common/http/message.hpp"
#include "common/platform/subprocess.hpp"
#include "common/store/s3/aws_file.hpp"

namespace ptx::store::s3 {
namespace {

/// A notebook's `%env` keeps them.
constexpr std::string_view kQuotes = "\"'";
constexpr std::string_view kExportCommand = "aws configure export-credentials --format process";

[[noreturn]] void refuse(const std::string& message) { throw Error(ErrorKind::usage, message); }

/// The last one that is called "KIND NAME", where the name may be in quotes, or else `alias`.
std::optional<Section> find_section(const std::vector<Section>& sections, std::string_view kind, std::string_view name,
                                    std::string_view alias) {
  const auto found = std::find_if(sections.rbegin(), sections.rend(), [&](const Section& section) {
    const std::string title = trimmed(section.title);
    return (!alias.empty() && title == alias) ||
           (!kind.empty() && title.starts_with(kind) && title.find_first_of(" \t") == kind.size() &&
            trimmed(title.substr(kind.size()), kQuotes) == name);
  });
  return found == sections.rend() ? std::nullopt : std::optional(*found);
}

/// "" if it is not set. The AWS tools would take a comment or a further line for part of the value, and fail later.
std::string value_in(const Section& section, const std::string& key) {
  const auto found = section.settings.find(key);
  if (found == section.settings.end()) return "";
  const auto& [value, place] = found->second;
  for (const char* mark : {" #", "\t#", " ;", "\t;"}) {
    if (value.find(mark) != std::string::npos)
      refuse(cat(place, ", has a comment after the value of ", key, ". Move it to a line of its own"));
  }
  if (trimmed(value).find('\n') != std::string::npos)
    refuse(cat(place, ", is followed by an indented line, which counts as part of ", key, ". Remove the indent"));
  return trimmed(value, kQuotes);
}

Keys keys_in(const Section& section) {
  const std::string token = value_in(section, "aws_security_token");
  return {value_in(section, "aws_access_key_id"), value_in(section, "aws_secret_access_key"),
          token.empty() ? value_in(section, "aws_session_token") : token};
}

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

AwsFile read_file(const char* variable, std::string_view name) {
  std::string path = first_of({environment(variable), cat("~/.aws/", name)});
  if (path.starts_with("~/")) path.replace(0, 1, platform::home_folder());
  return {fs::status_of(path) ? fs::File::open_to_read(path).read_all(kMiB) : "", path};
}

/// One profile, as the two files have it.
struct Profile {
  std::string name;
  Section secrets;
  Section options;
  Section all;
  Section services;
};

Profile find_profile(const std::string& name, const AwsFile& credentials, const AwsFile& config) {
  const std::vector<Section> sections = parse_aws_file(config.path, config.text);
  const auto secrets = find_section(parse_aws_file(credentials.path, credentials.text), "", "", name);
  auto options = find_section(sections, "profile", name, name == "default" ? name : "");
  if (!secrets && !options) options = find_section(sections, "", "", name);
  if (!secrets && !options && name != "default") {
    refuse(cat("--to-profile or AWS_PROFILE names ", quote(name), ", which is in neither ", quote(credentials.path),
               " nor ", quote(config.path), ". Correct it, or unset it"));
  }
  Profile profile{name, secrets.value_or(Section()), options.value_or(Section()), secrets.value_or(Section())};
  profile.all.settings.insert(profile.options.settings.begin(), profile.options.settings.end());
  profile.services = find_section(sections, "services", value_in(profile.all, "services"), "").value_or(Section());
  return profile;
}

/// In the order of the AWS tools. Their own command does whatever needs a call to Amazon.
void take_keys_from(const Profile& profile, bool has_role_in_environment, Settings& settings) {
  const auto has = [&](const char* key) { return profile.all.settings.contains(key); };
  settings.keys_from = cat("the profile ", quote(profile.name));
  settings.keys_may_change = true;
  settings.keys = keys_in(profile.secrets);
  const bool has_keys = settings.keys != Keys();
  if (has("role_arn") || has("sso_account_id") || (!has_keys && has("login_session"))) {
    settings.key_command = cat(kExportCommand, " --profile ", shell_word(profile.name));
  } else if (!has_keys && has("credential_process")) {
    settings.key_command = profile.all.settings.at("credential_process").value;
    std::replace(settings.key_command.begin(), settings.key_command.end(), '\n', ' ');
  } else if (!has_keys) {
    settings.keys = keys_in(profile.options);
    if (settings.keys == Keys() && has_role_in_environment) settings.key_command = kExportCommand;
  }
}

Keys run_key_command(const Settings& settings, const Stop& stop) {
  using Json = nlohmann::json;
  const Json json =
      Json::parse(platform::output_of(settings.key_command, 5min, 64 * kKiB, stop).value_or(""), nullptr, false);
  const auto text_at = [&](const char* key) {
    return json.contains(key) && json[key].is_string() ? json[key].get<std::string>() : "";
  };
  Keys keys{text_at("AccessKeyId"), text_at("SecretAccessKey"), text_at("SessionToken")};
  if (!keys.access_key.empty() && !keys.secret_key.empty()) return keys;
  // The user's own command is not shown, since its arguments may be secret.
  throw Error(
      ErrorKind::remote,
      settings.key_command.starts_with(kExportCommand)
          ? cat("`", printable(settings.key_command), "` gave no keys. Install version 2 of the AWS CLI if need be, ",
                "and run that to see why. Single sign-on needs `aws sso login` first")
          : cat("the credential_process of ", settings.keys_from, " gave no keys. Run it yourself to see why"),
      ErrorCode::access_denied);
}

}  // namespace

Settings resolve_settings(const Lookup& variable, const AwsFile& credentials, const AwsFile& config) {
  const auto from_environment = [&](const char* name) { return trimmed(variable(name), kQuotes); };
  const Profile profile =
      find_profile(first_of({from_environment("AWS_PROFILE"), from_environment("AWS_DEFAULT_PROFILE"), "default"}),
                   credentials, config);
  const auto from_profile = [&](const char* key) { return value_in(profile.all, key); };
  Settings settings{.keys = {from_environment("AWS_ACCESS_KEY_ID"), from_environment("AWS_SECRET_ACCESS_KEY"),
                             from_environment("AWS_SESSION_TOKEN")},
                    .keys_from = "the environment",
                    .region = first_of({from_environment("AWS_REGION"), from_environment("AWS_DEFAULT_REGION"),
                                        from_profile("region"), "us-east-1"}),
                    .endpoint = clean_endpoint(
                        first_of({from_environment("AWS_ENDPOINT_URL_S3"), from_environment("AWS_ENDPOINT_URL"),
                                  value_in(profile.services, "s3.endpoint_url"), from_profile("endpoint_url"),
                                  from_profile("s3.endpoint_url")})),
                    .addressing_style = from_profile("s3.addressing_style"),
                    .ca_file = first_of({from_environment("AWS_CA_BUNDLE"), from_profile("ca_bundle")})};
  const std::string ignores = first_of(
      {from_environment("AWS_IGNORE_CONFIGURED_ENDPOINT_URLS"), from_profile("ignore_configured_endpoint_urls")});
  if (ascii_lower(ignores) == "true") settings.endpoint.clear();
  if (settings.keys.access_key.empty() && settings.keys.secret_key.empty()) {
    const std::string role =
        first_of({variable("AWS_WEB_IDENTITY_TOKEN_FILE"), variable("AWS_CONTAINER_CREDENTIALS_FULL_URI"),
                  variable("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI")});
    take_keys_from(profile, !role.empty(), settings);
  }
  check_keys(settings);
  return settings;
}

Settings find_settings(const std::string& sole_profile, const Stop& stop) {
  const Lookup variable = [&](const char* name) {
    if (sole_profile.empty()) return environment(name);
    return std::string_view(name) == "AWS_PROFILE" ? sole_profile : "";
  };
  Settings settings = resolve_settings(variable, read_file("AWS_SHARED_CREDENTIALS_FILE", "credentials"),
                                       read_file("AWS_CONFIG_FILE", "config"));
  settings.sole_profile = sole_profile;
  if (!settings.key_command.empty()) settings.keys = run_key_command(settings, stop);
  check_keys(settings);
  return settings;
}

}  // namespace ptx::store::s3
