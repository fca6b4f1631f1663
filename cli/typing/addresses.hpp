// Addresses as people paste them: from a browser, a cloud's console or another tool's manual.
#pragma once

#include "cli/typing/line.hpp"

namespace ptx::cli {

/// Whether the word starts with SCHEME://.
bool is_address(std::string_view word);

struct StoreLink {
  std::string store;     ///< Such as gs://BUCKET/NAME. Empty for a console's page that shows no bucket.
  bool is_page = false;  ///< It is for a browser. Otherwise it serves the object itself, to those who may have it.
};

/// Nothing unless `url` is a web address of Cloud Storage or S3.
std::optional<StoreLink> store_behind(const std::string& url);

/// The address that `word` can only have been meant as, or else `word`.
std::string regular_address(const std::string& word, const Surroundings& here);

/// Whether the word is a web address that lacks its https://.
bool lacks_scheme(std::string_view word);

/// Respells or refuses the operands that are addresses, and says so.
void mend_addresses(Line& line, const Surroundings& here);

}  // namespace ptx::cli
