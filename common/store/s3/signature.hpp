// AWS Signature Version 4. No I/O.
#pragma once

#include <chrono>

#include "common/http/message.hpp"
#include "common/store/s3/settings.hpp"

namespace ptx::store::s3 {

/// For a body that Content-MD5 covers.
inline constexpr std::string_view kUnsignedPayload = "UNSIGNED-PAYLOAD";

using Query = std::vector<std::pair<std::string, std::string>>;

// These give the one spelling that is both signed and sent.
std::string encode_path(std::string_view path);
std::string encode_query(const Query& query);
std::string sha256_hex(ByteView bytes);

/// Adds the headers that sign `request`, and all those that it has. Its URL must be spelt as above.
void sign(http::Request& request, std::string_view payload_hash, const Keys& keys, std::string_view region,
          std::chrono::system_clock::time_point time);

}  // namespace ptx::store::s3
