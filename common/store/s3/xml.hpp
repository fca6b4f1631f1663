// The XML documents of the S3 API. No I/O. Parsers take untrusted text, and return nothing if it is not the whole of
// the document that they expect.
#pragma once

#include <map>
#include <span>
#include <string_view>
#include <vector>

#include "common/store/object.hpp"

namespace ptx::store::s3 {

struct Fault {
  std::string code;
  std::string message;  ///< Not yet safe to print.
  std::string region;
};
std::optional<Fault> parse_fault(std::string_view text);

struct ObjectPage {
  std::vector<Object> objects;  ///< With the folders of a shallow list.
  bool has_more = false;
  std::string next_token;
};
std::optional<ObjectPage> parse_objects(std::string_view text);

struct UnfinishedUpload {
  std::string name;
  std::string id;
};
struct UploadPage {
  std::vector<UnfinishedUpload> uploads;
  bool has_more = false;
};
std::optional<UploadPage> parse_uploads(std::string_view text);

struct PartPage {
  std::map<std::uint64_t, std::string> etags;  ///< By part number.
  bool has_more = false;
};
std::optional<PartPage> parse_parts(std::string_view text);

std::optional<std::string> parse_upload_id(std::string_view text);
/// From the answer that completes an upload or a copy.
std::optional<Version> parse_new_version(std::string_view text);
std::string describe_parts(std::span<const std::string> etags);

/// An ETag without its quotes. Empty if it is not fit to go in a header.
Version version_in(std::string_view etag);

}  // namespace ptx::store::s3
