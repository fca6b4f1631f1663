// The resumable upload that Cloud Storage and Drive both speak.
#pragma once

#include "common/store/google/api.hpp"
#include "common/store/google/piece_sizer.hpp"

namespace ptx::store::google {

/// Up to this size an object goes in one request, which saves two round trips and risks little.
inline constexpr std::uint64_t kLargestSmallObject = 1 * kMiB;

/// What is particular to one service about one upload.
class UploadApi {
 public:
  virtual ~UploadApi() = default;

  /// The JSON that describes the object, which either goes `with_bytes` or starts a resumable upload.
  virtual std::string describe(bool with_bytes) = 0;
  /// The request that carries it.
  virtual http::Request first_request(std::string_view upload_type) = 0;
  /// A PUT to the path and query of a resumable upload.
  virtual http::Request piece_request(const std::string& upload) = 0;
  /// Whether that has a token. If not, the upload lasts only as long as the credentials that started it.
  [[nodiscard]] virtual bool signs_pieces() const = 0;
  /// These bytes of the body are about to be sent, perhaps not for the first time.
  virtual void note_sending(std::uint64_t /*offset*/, ByteView /*bytes*/) {}
  /// The object will exist once this request is through.
  virtual void prepare_last_piece(http::Request& request) = 0;
  /// Returns if the answer ends the upload, and otherwise throws what it means, without `secret`.
  /// Refusal::Cause::unfit starts the upload again, and is for bytes that arrived damaged.
  virtual void conclude(const http::Response& response, std::string_view secret) = 0;
};

/// What conclude() throws if the object does not hold the body.
Refusal wrong_bytes(std::string_view name);

struct UploadTask {
  std::string name;   ///< For messages.
  std::string place;  ///< These two are the `object` and `version` of its SavedUpload.
  std::string version;
  PieceSizer& sizer;
};

/// Returns once UploadApi::conclude() has. It outlasts a bad link, and a large upload resumes after a restart.
void upload(UploadApi& api, const UploadTask& task, Body& body, http::Client& client, Session& session,
            const Stop& stop);

}  // namespace ptx::store::google
