#pragma once

#include <map>

#include "common/store/google/credentials.hpp"
#include "common/store/google/piece_sizer.hpp"
#include "common/store/object_store.hpp"

namespace ptx::store::drive {

inline constexpr const char* kEndpointVariable = "PTX_DRIVE_ENDPOINT";

/// What all the connections to Drive share. Thread-safe.
class Account {
 public:
  /// Takes the server and the credentials from the environment. Makes no request.
  explicit Account(Session& session);

  /// The server's scheme, host and port.
  [[nodiscard]] const std::string& origin() const { return origin_; }
  [[nodiscard]] Session& session() const { return context_.session(); }
  [[nodiscard]] http::Context& context() { return context_; }
  [[nodiscard]] google::Credentials& credentials() { return credentials_; }
  [[nodiscard]] google::PieceSizer& sizer() { return sizer_; }

  /// The resource key that requests about an item need, or "".
  [[nodiscard]] std::string key_of(const std::string& id) const;
  void note_key(const std::string& id, const std::string& key);

  /// An ID that nothing has yet. `generate` gives more when none is left.
  std::string take_id(const std::function<std::vector<std::string>()>& generate);

  /// How long a limit has held up such requests, counting this one.
  Duration note_limited(Action action);
  void note_served(Action action);

 private:
  std::string origin_;
  http::Context context_;
  google::Credentials credentials_;
  google::PieceSizer sizer_;

  mutable std::mutex mutex_;
  std::map<std::string, std::string> keys_;
  std::map<Action, Instant> limited_since_;
  std::mutex ids_mutex_;
  std::vector<std::string> ids_;
};

}  // namespace ptx::store::drive
