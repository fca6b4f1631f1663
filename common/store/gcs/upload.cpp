#include "common/store/gcs/upload.hpp"

#include "common/base/text.hpp"
#include "common/store/compare.hpp"
#include "common/store/crc32c.hpp"
#include "common/store/gcs/json.hpp"
#include "common/store/google/upload.hpp"

namespace ptx::store::gcs {
namespace {

class ObjectUpload final : public google::UploadApi {
 public:
  ObjectUpload(Connection& connection, NewObject& object, Body& body)
      : connection_(connection), object_(object), body_(body) {}

  std::string describe(bool with_bytes) override {
    return describe_new_object(object_.name, object_.attributes,
                               with_bytes ? std::optional(body_.crc32c()) : std::nullopt);
  }

  http::Request first_request(std::string_view upload_type) override {
    return connection_.request("POST", cat("/upload/storage/v1/b/", connection_.bucket().name(), "/o"),
                               cat("uploadType=", upload_type, "&name=", http::escape(object_.name),
                                   "&ifGenerationMatch=", generation_of(object_.replaces)));
  }

  http::Request piece_request(const std::string& upload) override {
    return {.method = "PUT", .url = connection_.bucket().origin() + upload};
  }

  [[nodiscard]] bool signs_pieces() const override { return false; }

  void prepare_last_piece(http::Request& request) override {
    request.headers.emplace_back("X-Goog-Hash", "crc32c=" + format_crc32c(body_.crc32c()));
  }

  void conclude(const http::Response& response, std::string_view secret) override {
    if (response.status == 412) return;
    connection_.check(response, Action::write, object_.name, secret);
    std::optional<Object> object = parse_object(response.body);
    if (!object || object->name != object_.name) throw garbled_answer();
    if (object->crc32c && may_hold_body(*object, body_)) {
      committed_ = std::move(object);
      return;
    }
    object_.replaces = object->version;
    throw google::wrong_bytes(object_.name);
  }

  [[nodiscard]] const std::optional<Object>& committed() const { return committed_; }

 private:
  Connection& connection_;
  NewObject& object_;
  Body& body_;
  std::optional<Object> committed_;
};

}  // namespace

std::optional<Object> upload(Connection& connection, NewObject object, Body& body) {
  Bucket& bucket = connection.bucket();
  const google::UploadTask task{object.name, cat(bucket.origin(), '/', bucket.name(), '/', object.name),
                                cat(body.size(), ' ', object.attributes.mtime_ns.value_or(0), ' ',
                                    object.attributes.mode.value_or(0), ' ', generation_of(object.replaces)),
                                bucket.sizer()};
  ObjectUpload api(connection, object, body);
  google::upload(api, task, body, connection.client(), connection.session(), connection.stop());
  return api.committed();
}

}  // namespace ptx::store::gcs
