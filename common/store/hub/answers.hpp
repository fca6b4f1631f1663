// What the Hub's answers mean. No I/O.
#pragma once

#include <vector>

#include "common/http/message.hpp"
#include "common/store/hub/address.hpp"
#include "common/store/object.hpp"

namespace ptx::store::hub {

struct Commit {
  std::string hash;
  std::int64_t time_ns = 0;
};

/// These give nothing for an answer that is garbled.
std::optional<Commit> parse_commit(std::string_view json);
/// Each name is a path in the repository. A folder has no version.
std::optional<std::vector<Object>> parse_tree(std::string_view json);

/// Where the next page of a list is, or "".
std::string_view next_page(const http::Response& response);

/// Throws what a refusal means, with the next step. `token` is the one that was sent, if any.
[[noreturn]] void throw_refusal(const http::Response& response, const Address& address, std::string_view endpoint,
                                std::string_view token);

}  // namespace ptx::store::hub
