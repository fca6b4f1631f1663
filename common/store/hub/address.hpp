// Addresses on the Hugging Face Hub. No I/O.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace ptx::store::hub {

/// hf://[datasets/]OWNER/NAME[@REVISION][/PATH]
struct Address {
  bool is_dataset = false;
  std::string owner;
  std::string name;
  std::string revision = "main";
  std::string path;  ///< Empty for the whole repository.

  /// Throws ErrorKind::usage.
  static Address parse(std::string_view url);
  /// OWNER/NAME or datasets/OWNER/NAME, as the Hub's pages have it.
  [[nodiscard]] std::string repository() const;

  bool operator==(const Address&) const = default;
};

/// The hf:// address of a page or a download link on the Hub, from its host and its path, which is still escaped.
/// Nothing for another host, and "" for a page that shows no model or dataset.
std::optional<std::string> address_of_page(std::string_view host, std::string_view path);

/// Whether this has the form of a commit's hash.
bool is_commit(std::string_view text);

}  // namespace ptx::store::hub
