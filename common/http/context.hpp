#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "common/base/session.hpp"
#include "common/http/throttle.hpp"

namespace ptx::http {

/// A few open connections, which one Client at a time uses.
struct Connections {
  /// One that has idled for longer may have died without a word, and Node closes it at 5 s anyway.
  static constexpr std::chrono::seconds kLongestIdle = 4s;

  Connections();
  ~Connections();
  Connections(const Connections&) = delete;
  Connections& operator=(const Connections&) = delete;

  void* multi;  ///< A CURLM.
  /// When one connection goes silent its idle siblings may have too, so they are passed over until they expire.
  Instant distrust_idle_until;
  Instant last_used;
};

/// What all the connections of one transfer share. Only the constructor and session() are for use outside this layer.
/// Thread-safe.
class Context {
 public:
  /// `ca_file` stands in for Options::ca_file where that is empty.
  explicit Context(Session& session, std::string ca_file = {});

  [[nodiscard]] Session& session() const { return session_; }

  /// The most recently used ones that are idle, since opening a connection costs up to three round trips.
  std::unique_ptr<Connections> take_connections();
  void return_connections(std::unique_ptr<Connections> connections);

  /// See Throttle::try_to_start().
  Duration try_to_start();
  /// While it is, no connection is kept idle, since a server that is full counts those too.
  [[nodiscard]] bool is_throttled();
  void note_answer(const std::string& host, long status, Duration retry_after, bool over_tls);

  /// A certificate or a proxy's login that fails before any server has answered is a mistake in the set-up, and ends
  /// the transfer. Later it is a Wi-Fi portal, and worth waiting out.
  [[nodiscard]] bool has_worked(bool over_tls) const { return over_tls ? tls_has_worked_ : has_worked_; }
  /// In PEM, or "" for the system's own.
  const std::string& certificates();

 private:
  Session& session_;
  std::string ca_file_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<Connections>> idle_;
  Throttle throttle_;
  std::optional<std::string> certificates_;
  std::atomic<bool> has_worked_ = false;
  std::atomic<bool> tls_has_worked_ = false;
};

}  // namespace ptx::http
