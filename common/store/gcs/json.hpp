// The JSON documents of Cloud Storage. No I/O. Parsers take untrusted text, and return nothing if it is not
// the document that they expect.
#pragma once

#include <string_view>
#include <vector>

#include "common/store/object.hpp"

namespace ptx::store::gcs {

/// The fields that parse_object() reads, for a request's `fields` parameter.
inline constexpr std::string_view kObjectFields =
    "name,generation,size,crc32c,md5Hash,contentEncoding,updated,metadata";

std::optional<Object> parse_object(std::string_view text);

struct Page {
  std::vector<Object> objects;  ///< With the folders of a shallow list.
  std::string next_token;       ///< Empty on the last page.
};
std::optional<Page> parse_page(std::string_view text);

/// How far a copy inside the bucket has come.
struct CopyState {
  std::optional<Object> copy;  ///< Once it is done.
  std::string token;           ///< Until then, for the next request.
};
std::optional<CopyState> parse_copy_state(std::string_view text);

/// The body that starts an upload. `name` must be UTF-8.
std::string describe_new_object(const std::string& name, const Attributes& attributes,
                                std::optional<std::uint32_t> crc32c);

}  // namespace ptx::store::gcs
