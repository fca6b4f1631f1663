#include "common/store/drive/upload.hpp"

#include "common/base/text.hpp"
#include "common/crypto/primitives.hpp"
#include "common/store/google/upload.hpp"

namespace ptx::store::drive {
namespace {

/// Drive takes no checksum, so the file is compared once it exists, and deleted if it differs.
class FileUpload final : public google::UploadApi {
 public:
  FileUpload(Connection& connection, Item& file, Body& body) : connection_(connection), file_(file), body_(body) {}

  std::string describe(bool /*with_bytes*/) override {
    if (file_.id.empty()) file_.id = connection_.new_id();
    return drive::describe(file_);
  }

  http::Request first_request(std::string_view upload_type) override {
    return connection_.request("POST", cat("/upload", files_target(""), "&uploadType=", upload_type), file_.parent);
  }

  http::Request piece_request(const std::string& upload) override { return connection_.request("PUT", upload); }
  [[nodiscard]] bool signs_pieces() const override { return true; }

  void note_sending(std::uint64_t offset, ByteView bytes) override {
    if (offset > hashed_ || offset + bytes.size() <= hashed_) return;
    hasher_.update(bytes.subspan(hashed_ - offset));
    hashed_ = offset + bytes.size();
  }

  /// If the source fails now, no unchecked file is left.
  void prepare_last_piece(http::Request& /*request*/) override { finish_hash(); }

  void conclude(const http::Response& response, std::string_view secret) override {
    // An upload that an earlier run began has that run's ID, so a clash says nothing that could be looked up.
    if (response.status == 409 && file_.id.empty()) throw google::wrong_bytes(file_.name);
    const Item made = connection_.created(response, file_.id, secret);
    finish_hash();
    if (made.size == body_.size() && made.md5.hex == md5_) {
      file_ = made;
      return;
    }
    connection_.remove_file(made.id);
    file_.id.clear();
    throw google::wrong_bytes(file_.name);
  }

 private:
  void finish_hash() {
    while (hashed_ < body_.size()) note_sending(hashed_, body_.read(hashed_));
    if (md5_.empty()) md5_ = to_hex(hasher_.finish());
  }

  Connection& connection_;
  Item& file_;
  Body& body_;
  crypto::Md5 hasher_;
  std::uint64_t hashed_ = 0;
  std::string md5_;
};

}  // namespace

Item upload(Connection& connection, Item file, Body& body) {
  const google::UploadTask task{file.name, cat(connection.account().origin(), '/', file.parent, '/', file.name),
                                cat(body.size(), ' ', file.mtime_ns.value_or(0)), connection.account().sizer()};
  FileUpload api(connection, file, body);
  google::upload(api, task, body, connection.client(), connection.session(), connection.stop());
  return file;
}

}  // namespace ptx::store::drive
