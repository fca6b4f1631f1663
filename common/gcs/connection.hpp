// Requests to Cloud Storage's JSON API.
#pragma once

#include <functional>

#include "common/base/retry.hpp"
#include "common/gcs/bucket.hpp"

namespace ptx::gcs {

/// The bucket said no, and would say so again.
class Refusal : public Error {
 public:
  Refusal(long status, const std::string& message) : Error(ErrorKind::remote, message), status_(status) {}
  [[nodiscard]] long status() const { return status_; }
  [[nodiscard]] bool is_denial() const { return status_ == 401 || status_ == 403; }

 private:
  long status_;
};

/// What a request tries to do.
enum class Action { list, read, write };

/// One lane's way to a bucket. One thread at a time.
class Connection {
 public:
  Connection(Bucket& bucket, const Stop& stop) : bucket_(bucket), stop_(stop), client_(bucket.context(), stop) {}

  /// Call before a transfer's other requests. Throws ErrorKind::remote if the server is out of reach or has no such
  /// bucket.
  void greet();

  // These three outlast a bad link, and throw Refusal.

  /// The live version, if there is one.
  std::optional<Object> stat(const std::string& name);
  /// Visits every object whose name starts with `prefix`.
  void list(const std::string& prefix, const std::function<void(Object)>& visit);
  /// Copies an object inside the bucket, and returns the copy. Nothing if another object has that name.
  std::optional<Object> copy(const Object& object, const std::string& new_name);

  /// A request with credentials for the object `name`, or for the list of objects if that is empty.
  http::Request read_request(const std::string& name, std::string_view query);
  /// A request with credentials that starts an upload.
  http::Request upload_request(std::string_view query);
  /// Returns if `response` is a success, and otherwise throws Refusal or ErrorKind::link. `secret` is kept out of the
  /// message, as the token is.
  void check(const http::Response& response, Action action, std::string_view name, std::string_view secret = {});

  [[nodiscard]] Bucket& bucket() const { return bucket_; }
  [[nodiscard]] Session& session() const { return bucket_.session(); }
  [[nodiscard]] const Stop& stop() const { return stop_; }
  [[nodiscard]] http::Client& client() { return client_; }

 private:
  http::Request request(std::string method, std::string_view path, std::string_view query);
  [[nodiscard]] std::string advice(long status, Action action) const;

  Bucket& bucket_;
  const Stop& stop_;
  http::Client client_;
  std::string token_;  ///< The one in the latest request.
};

/// Whether something between here and the bucket, such as a Wi-Fi portal, answered with a redirect or a web page.
bool is_intercepted(const http::Response& response);

/// What to throw for an answer that breaks the protocol, which a damaged link can cause.
Error garbled_answer();

/// Calls `work` with each index below `count`, in order, on as many connections at once as Options::streams allows.
/// The first exception ends the rest and is rethrown.
void run_in_lanes(Bucket& bucket, std::size_t count, const std::function<void(Connection&, std::size_t)>& work);

}  // namespace ptx::gcs
