#include "common/store/s3/aws_file.hpp"

#include <algorithm>

#include "common/base/text.hpp"

namespace ptx::store::s3 {
namespace {

std::string_view take_line(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
  text.remove_prefix(line.size());
  text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<std::size_t>(1, text.size()));
  return line;
}

void add_defaults(std::vector<Section>& sections) {
  const auto defaults =
      std::find_if(sections.begin(), sections.end(), [](const Section& one) { return one.title == "DEFAULT"; });
  if (defaults == sections.end()) return;
  const std::map<std::string, Setting> settings = std::move(defaults->settings);
  sections.erase(defaults);
  for (Section& section : sections) section.settings.insert(settings.begin(), settings.end());
}

}  // namespace

std::string trimmed(std::string_view text, std::string_view also) {
  const std::string around = cat(" \t\r\n", also);
  text.remove_prefix(std::min(text.find_first_not_of(around), text.size()));
  return std::string(text.substr(0, text.find_last_not_of(around) + 1));
}

std::vector<Section> parse_aws_file(std::string_view path, std::string_view text) {
  if (text.find('\0') != std::string_view::npos) {
    throw Error(ErrorKind::usage,
                cat(quote(path), ", line 1, is in UTF-16, which no AWS tool reads. Save the file as UTF-8"));
  }
  if (text.starts_with("\uFEFF")) text.remove_prefix(3);
  std::vector<Section> sections;
  std::string key;  // The last one, which a line that is indented further continues.
  std::size_t key_indent = 0;
  for (int number = 1; !text.empty(); ++number) {
    const std::string_view raw = take_line(text);
    const std::string line = trimmed(raw);
    if (line.empty() || line.starts_with('#') || line.starts_with(';')) continue;
    const std::string place = cat(quote(path), ", line ", number);
    const std::size_t indent = raw.find_first_not_of(" \t");
    const std::size_t equals = line.find_first_of("=:");
    if (!key.empty() && indent > key_indent) {
      std::map<std::string, Setting>& settings = sections.back().settings;
      settings[key].value += '\n' + line;
      if (equals != std::string::npos)
        settings[cat(key, '.', trimmed(line.substr(0, equals)))] = {trimmed(line.substr(equals + 1)), place};
    } else if (line.starts_with('[') && line.find(']') != std::string::npos) {
      sections.push_back({line.substr(1, line.rfind(']') - 1)});
      key.clear();
    } else if (equals != std::string::npos && !sections.empty()) {
      key = ascii_lower(trimmed(line.substr(0, equals)));
      key_indent = indent;
      sections.back().settings[key] = {trimmed(line.substr(equals + 1)), place};
    } else {
      throw Error(ErrorKind::usage,
                  cat(place, ", is neither a [profile] nor a `name = value` under one. Correct it, or delete it"));
    }
  }
  add_defaults(sections);
  return sections;
}

}  // namespace ptx::store::s3
