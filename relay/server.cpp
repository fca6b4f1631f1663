#include "relay/server.hpp"

#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>
#include <charconv>
#include <cstdint>
#include <set>
#include <utility>

#include "common/base/text.hpp"
#include "relay/connection.hpp"
#include "relay/path_table.hpp"
#include "relay/socket_stream.hpp"

namespace ptx::relay {
namespace {

namespace asio = boost::asio;
using asio::ip::tcp;
using boost::system::error_code;
using Acceptor = asio::basic_socket_acceptor<tcp, asio::io_context::executor_type>;
using Connections = std::set<std::shared_ptr<Connection>>;

constexpr Duration kTick = std::chrono::milliseconds(250);
constexpr Duration kNoticeInterval = std::chrono::minutes(1);
/// Connections beyond the limit that are kept long enough to be told so. Any more are just closed.
constexpr std::size_t kMaxRefused = 64;

tcp::endpoint resolve(asio::io_context& io, const std::string& address) {
  const std::size_t colon = address.rfind(':');
  std::string host = address.substr(0, colon == std::string::npos ? 0 : colon);
  const bool bracketed = host.starts_with('[') && host.ends_with(']');
  if (bracketed) host = host.substr(1, host.size() - 2);

  std::uint16_t port = 0;
  const char* end = address.data() + address.size();
  const auto parsed = std::from_chars(address.data() + (colon + 1), end, port);
  if (host.empty() || (!bracketed && host.find(':') != std::string::npos) || parsed.ec != std::errc{} ||
      parsed.ptr != end) {
    throw Error(ErrorKind::usage,
                cat("cannot listen on ", quote(address), ": give HOST:PORT, such as 127.0.0.1:8080 or [::]:8080"));
  }
  error_code error;
  const auto found = tcp::resolver(io).resolve(host, cat(port), tcp::resolver::numeric_service, error);
  if (error) {
    throw Error(ErrorKind::usage,
                cat("cannot listen on ", quote(address), ": ", error.message(), "; give an address of this machine"));
  }
  return found.begin()->endpoint();
}

Acceptor listen_on(asio::io_context& io, const std::string& address) {
  try {
    return {io.get_executor(), resolve(io, address), platform::listener_reuses_address()};
  } catch (const boost::system::system_error& failure) {
    throw Error(ErrorKind::remote, cat("cannot listen on ", quote(address), ": ", failure.code().message(),
                                       "; choose another address or port with --listen"));
  }
}

std::optional<asio::ssl::context> load_tls(const std::string& cert, const std::string& key) {
  if (cert.empty() && key.empty()) return std::nullopt;
  if (cert.empty() || key.empty()) throw Error(ErrorKind::usage, "TLS needs both --tls-cert and --tls-key");

  asio::ssl::context tls(asio::ssl::context::tls_server);
  SSL_CTX_set_min_proto_version(tls.native_handle(), TLS1_2_VERSION);
  // OpenSSL would otherwise ask at the terminal for an encrypted key's passphrase.
  tls.set_password_callback([](std::size_t, asio::ssl::context::password_purpose) { return std::string(); });
  if (SSL_CTX_use_certificate_chain_file(tls.native_handle(), cert.c_str()) != 1) {
    throw Error(ErrorKind::usage, cat("cannot load a certificate from ", quote(cert), "; give a readable PEM file"));
  }
  if (SSL_CTX_use_PrivateKey_file(tls.native_handle(), key.c_str(), SSL_FILETYPE_PEM) != 1 ||
      SSL_CTX_check_private_key(tls.native_handle()) != 1) {
    throw Error(ErrorKind::usage, cat("cannot load the key of ", quote(cert), " from ", quote(key),
                                      "; give the matching key, as a readable PEM file without a passphrase"));
  }
  return tls;
}

void refuse(Exchange& exchange) {
  Reply reply = error_reply(503, "The relay has too many connections. Try again later.");
  reply.headers.insert(reply.headers.end(), {{"Retry-After", "5"}, {"Connection", "close"}});
  exchange.reply(reply);
}

}  // namespace

class Server::Loop {
 public:
  explicit Loop(ServerOptions options)
      : options_(std::move(options)),
        tls_(load_tls(options_.tls_cert, options_.tls_key)),
        acceptor_(listen_on(io_, options_.listen)),
        paths_(options_.limits, tls_.has_value(), notifier()) {
    for (const int signal : options_.stop_signals) signals_.add(signal);
  }

  [[nodiscard]] std::string url() const {
    const tcp::endpoint local = acceptor_.local_endpoint();
    const std::string host = local.address().to_string();
    return cat(tls_ ? "https://" : "http://", local.address().is_v6() ? cat('[', host, ']') : host, ':', local.port());
  }

  int run() {
    int stopped_by = 0;
    signals_.async_wait([&](const error_code& /*error*/, int signal) {
      stopped_by = signal;
      io_.stop();
    });
    accept();
    tick();
    io_.run();
    for (const auto& connection : all_connections()) connection->close();
    return stopped_by;
  }

 private:
  void accept() {
    accepting_ = true;
    acceptor_.async_accept([this](const error_code& error, Socket socket) {
      if (error) {
        // Out of descriptors, most likely. Clients wait in the backlog until the next tick, where trying at once would
        // spin.
        accepting_ = false;
        notice(cat("cannot accept connections for now: ", error.message()));
        return;
      }
      admit(std::move(socket));
      accept();
    });
  }

  void admit(Socket socket) {
    if (served_.size() < options_.limits.max_connections) {
      open(std::move(socket), served_, [this](Exchange& exchange) { paths_.serve(exchange); });
      return;
    }
    notice("refusing connections beyond --max-connections");
    if (refused_.size() < kMaxRefused) open(std::move(socket), refused_, refuse);
  }

  void open(Socket socket, Connections& group, std::function<void(Exchange&)> on_request) {
    const auto connection = std::make_shared<Connection>(
        std::make_shared<SocketStream>(std::move(socket), tls_ ? &*tls_ : nullptr), options_.limits.stall_timeout,
        Connection::Hooks{std::move(on_request), [&group](const auto& closed) { group.erase(closed); }, notifier()});
    group.insert(connection);
    connection->start();
  }

  /// One timer serves every time limit, so moving a piece costs no timer work. Counting ticks rather than reading
  /// the clock means that clients are not blamed for a time when the relay itself was suspended.
  void tick() {
    timer_.expires_after(kTick);
    timer_.async_wait([this](const error_code& /*error*/) {
      for (const auto& connection : all_connections()) connection->tick(kTick);
      paths_.tick(kTick);
      if (!accepting_) accept();
      if (++ticks_ % (kNoticeInterval / kTick) == 0) recent_notices_.clear();
      tick();
    });
  }

  /// A copy, since a connection that closes leaves its group.
  [[nodiscard]] std::vector<std::shared_ptr<Connection>> all_connections() const {
    std::vector<std::shared_ptr<Connection>> all(served_.begin(), served_.end());
    all.insert(all.end(), refused_.begin(), refused_.end());
    return all;
  }

  void notice(const std::string& text) {
    if (options_.on_notice && recent_notices_.insert(text).second) options_.on_notice(text);
  }

  Notify notifier() {
    return [this](const std::string& text) { notice(text); };
  }

  const ServerOptions options_;
  std::optional<asio::ssl::context> tls_;
  asio::io_context io_{1};
  asio::signal_set signals_{io_};
  asio::steady_timer timer_{io_};
  Acceptor acceptor_;
  PathTable paths_;
  Connections served_;
  Connections refused_;
  std::set<std::string> recent_notices_;
  std::int64_t ticks_ = 0;
  bool accepting_ = false;
};

Server::Server(ServerOptions options) : loop_(std::make_unique<Loop>(std::move(options))) {}
Server::~Server() = default;
std::string Server::url() const { return loop_->url(); }
int Server::run() { return loop_->run(); }

}  // namespace ptx::relay
