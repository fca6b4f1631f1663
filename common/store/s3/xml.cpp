#include "common/store/s3/xml.hpp"

#include <algorithm>
#include <pugixml.hpp>
#include <sstream>

#include "common/base/text.hpp"
#include "common/store/download.hpp"
#include "common/store/number.hpp"

namespace ptx::store::s3 {
namespace {

class Document {
 public:
  explicit Document(std::string_view text) {
    // A slow answer starts with spaces. A key may be nothing else.
    text.remove_prefix(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
    if (!document_.load_buffer(text.data(), text.size(), pugi::parse_default | pugi::parse_ws_pcdata_single,
                               pugi::encoding_utf8))
      document_.reset();
  }

  /// Empty unless the document is of this kind.
  [[nodiscard]] pugi::xml_node root(const char* name) const { return document_.child(name); }

 private:
  pugi::xml_document document_;
};

bool is_truncated(pugi::xml_node page) { return std::string_view(page.child_value("IsTruncated")) == "true"; }

/// Only a server that says so has encoded its keys.
std::string key_in(pugi::xml_node page, pugi::xml_node item, const char* field) {
  std::string key = item.child_value(field);
  if (std::string_view(page.child_value("EncodingType")) != "url") return key;
  std::replace(key.begin(), key.end(), '+', ' ');
  return http::unescape(key);
}

}  // namespace

Version version_in(std::string_view etag) {
  constexpr std::size_t kLongest = 256;
  if (etag.starts_with("W/")) etag.remove_prefix(2);
  if (etag.size() >= 2 && etag.starts_with('"') && etag.ends_with('"')) etag = etag.substr(1, etag.size() - 2);
  const bool is_fit = std::all_of(etag.begin(), etag.end(), [](char letter) { return letter > ' ' && letter <= '~'; });
  return is_fit && etag.size() <= kLongest ? Version(etag) : Version();
}

std::optional<Fault> parse_fault(std::string_view text) {
  const Document document(text);
  const pugi::xml_node error = document.root("Error");
  if (error.empty()) return std::nullopt;
  return Fault{error.child_value("Code"), error.child_value("Message"), error.child_value("Region")};
}

std::optional<ObjectPage> parse_objects(std::string_view text) {
  const Document document(text);
  const pugi::xml_node root = document.root("ListBucketResult");
  if (root.empty()) return std::nullopt;
  ObjectPage page{.has_more = is_truncated(root), .next_token = root.child_value("NextContinuationToken")};
  for (const pugi::xml_node item : root.children("Contents")) {
    const std::optional<std::uint64_t> size = parse_number(item.child_value("Size"));
    Object object{.name = key_in(root, item, "Key"),
                  .version = version_in(item.child_value("ETag")),
                  .size = size.value_or(0),
                  .updated_ns = parse_time(item.child_value("LastModified"), "%Y-%m-%dT%H:%M:%S").value_or(0)};
    if (object.version.empty() && object.name.ends_with('/')) object.version = "folder";
    if (object.name.empty() || object.version.empty() || !size) return std::nullopt;
    page.objects.push_back(std::move(object));
  }
  for (const pugi::xml_node item : root.children("CommonPrefixes")) {
    page.objects.push_back({.name = key_in(root, item, "Prefix")});
    if (!page.objects.back().name.ends_with('/')) return std::nullopt;
  }
  return page;
}

std::optional<UploadPage> parse_uploads(std::string_view text) {
  const Document document(text);
  const pugi::xml_node root = document.root("ListMultipartUploadsResult");
  if (root.empty()) return std::nullopt;
  UploadPage page{.has_more = is_truncated(root)};
  for (const pugi::xml_node item : root.children("Upload"))
    page.uploads.push_back({key_in(root, item, "Key"), item.child_value("UploadId")});
  return page;
}

std::optional<PartPage> parse_parts(std::string_view text) {
  const Document document(text);
  const pugi::xml_node root = document.root("ListPartsResult");
  if (root.empty()) return std::nullopt;
  PartPage page{.has_more = is_truncated(root)};
  for (const pugi::xml_node item : root.children("Part")) {
    const std::optional<std::uint64_t> number = parse_number(item.child_value("PartNumber"));
    if (!number) return std::nullopt;
    page.etags[*number] = version_in(item.child_value("ETag"));
  }
  return page;
}

std::optional<std::string> parse_upload_id(std::string_view text) {
  const Document document(text);
  for (const char* kind : {"InitiateMultipartUploadResult", "InitiateMultipartUpload"}) {  // The second is rclone's.
    if (std::string id = document.root(kind).child_value("UploadId"); !id.empty()) return id;
  }
  return std::nullopt;
}

std::optional<Version> parse_new_version(std::string_view text) {
  const Document document(text);
  for (const char* kind : {"CompleteMultipartUploadResult", "CopyObjectResult"}) {
    if (Version version = version_in(document.root(kind).child_value("ETag")); !version.empty()) return version;
  }
  return std::nullopt;
}

std::string describe_parts(std::span<const std::string> etags) {
  pugi::xml_document document;
  pugi::xml_node root = document.append_child("CompleteMultipartUpload");
  root.append_attribute("xmlns") = "http://s3.amazonaws.com/doc/2006-03-01/";
  for (std::size_t i = 0; i < etags.size(); ++i) {
    pugi::xml_node part = root.append_child("Part");
    part.append_child("ETag").text() = cat('"', etags[i], '"').c_str();
    part.append_child("PartNumber").text() = cat(i + 1).c_str();
  }
  std::ostringstream text;
  document.save(text, "", pugi::format_raw | pugi::format_no_declaration);
  return text.str();
}

}  // namespace ptx::store::s3
