// Requests to one bucket through the S3 API.
#pragma once

#include <atomic>
#include <mutex>

#include "common/store/download.hpp"
#include "common/store/s3/signature.hpp"
#include "common/store/s3/xml.hpp"

namespace ptx::store::s3 {

struct Command {
  std::string method = "GET";
  std::string name;  ///< Empty for the bucket itself.
  Query query;
  http::Headers headers;
  std::optional<ByteView> body;  ///< One that is short enough to be signed.
};

/// Learns the bucket's region and the server's time from its answers, and renews keys that expire. Thread-safe.
class Endpoint final : public DownloadApi {
 public:
  Endpoint(Location location, Settings settings, Session& session);

  /// Signed for now, so make one for each attempt. With `streamed_size` the body follows, and needs a Content-MD5.
  http::Request request(Command command, std::optional<std::uint64_t> streamed_size = std::nullopt);
  /// One attempt.
  http::Response perform(Command command, const Stop& stop);
  /// Returns if `response` is a success, and otherwise throws Refusal or ErrorKind::link.
  void check(const http::Response& response, Action action, std::string_view name);
  /// Outlasts a bad link.
  std::optional<Object> stat(const std::string& name, const Stop& stop);

  http::Request request_for(const Object& object) override;
  std::optional<bool> names_version(const http::Response& response, const Object& object) override;
  std::string explain_or_redirect(const http::Response& response, const Object& object) override;

  /// The bucket's URL, without a slash at its end.
  [[nodiscard]] std::string base_url() const;
  [[nodiscard]] Session& session() const { return context_.session(); }
  [[nodiscard]] http::Context& context() { return context_; }

  /// Repeats `requests` if they are refused while another has learned the bucket's region or time, too late for them.
  void while_learning(const std::function<void()>& requests) const;

 private:
  void learn_from_refusal(const http::Response& response, const Fault& fault);
  void renew_keys();
  [[nodiscard]] std::string advice(Refusal::Cause cause, const Fault& fault, Action action) const;

  const Location location_;
  const Settings settings_;
  http::Context context_;

  mutable std::recursive_mutex mutex_;
  Keys keys_;
  std::string region_;
  std::atomic<unsigned> lessons_ = 0;
  std::chrono::nanoseconds clock_error_{0};
  std::optional<int> rejections_;  ///< Of signatures in a row, once one has been accepted.
};

/// The code in an answer's error document, or "".
inline std::string fault_code_of(const http::Response& response) {
  return parse_fault(response.body).value_or(Fault()).code;
}

}  // namespace ptx::store::s3
