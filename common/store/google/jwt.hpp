#pragma once

#include "common/store/google/documents.hpp"

namespace ptx::store::google {

/// The RS256 assertion that a service account trades for a token. Nothing if the file holds no usable RSA key.
std::optional<std::string> sign_assertion(const KeyFile& key, std::string_view scope,
                                          std::chrono::system_clock::time_point now);

}  // namespace ptx::store::google
