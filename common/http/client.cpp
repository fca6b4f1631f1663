#include "common/http/client.hpp"

#include <curl/curl.h>

#include <algorithm>
#include <charconv>
#include <cstring>
#include <new>

#include "common/base/environment.hpp"
#include "common/base/text.hpp"
#include "common/http/failure.hpp"
#include "common/platform/certificates.hpp"
#include "common/platform/sockets.hpp"

namespace ptx::http {
namespace {

constexpr long kBufferBytes = 256 * kKiB;
constexpr long kKeepAliveSeconds = 20;
constexpr std::size_t kMostHeaders = 256;

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kSpace), text.size()));
  return text.substr(0, text.find_last_not_of(kSpace) + 1);
}

/// Keeps little unsent data in the kernel, so that an upload's progress is the link's and stalls can be judged by it.
int limit_unsent_bytes(void* /*unused*/, curl_socket_t socket, curlsocktype /*purpose*/) {
  platform::limit_unsent_bytes(socket, 2 * kBufferBytes);
  return CURL_SOCKOPT_OK;
}

}  // namespace

struct Client::State {
  State(Context& shared, const Stop& stop_request)
      : context(shared),
        stop(stop_request),
        connections(shared.take_connections()),
        waker(std::in_place, stop, [this] { curl_multi_wakeup(connections->multi); }) {}

  void collect_finished_calls() const;

  Context& context;
  const Stop& stop;
  std::unique_ptr<Connections> connections;
  std::optional<Stop::Waker> waker;
  /// Whether anything happened that a caller of poll() may be waiting for.
  bool eventful = false;
};

struct Call::State {
  State(Client& owner, Request to_send)
      : client(owner),
        request(std::move(to_send)),
        url(Url::parse(request.url)),
        over_tls(ascii_lower(request.url).starts_with("https:")) {}

  [[nodiscard]] Context& context() const { return client.state_->context; }
  [[nodiscard]] Session& session() const { return context().session(); }
  [[nodiscard]] Clock& clock() const { return session().clock(); }
  /// Whether the wait for its answer is the link's doing.
  [[nodiscard]] bool times_the_link() const { return !request.may_wait && !request.streamed; }
  void touch() {
    active_at = clock().now();
    client.state_->eventful = true;
  }

  template <typename Value>
  void set(CURLoption option, Value value) const {
    const CURLcode code = curl_easy_setopt(easy.get(), option, value);
    if (code != CURLE_OK) throw Error(ErrorKind::usage, cat("libcurl refused a setting: ", curl_easy_strerror(code)));
  }
  void add_header(const std::string& line);
  void configure_connection();
  void configure_request();
  void resume_body();
  void take_status();
  void finish(CURLcode code);
  [[nodiscard]] Error failure_of(CURLcode code, long proxy_status) const;

  /// libcurl does not say whether it chose a proxy, but the port that it dials does.
  static curl_socket_t open_socket(void* self, curlsocktype /*purpose*/, curl_sockaddr* address) noexcept {
    auto& state = *static_cast<State*>(self);
    const std::string port = platform::port_of(address->addr, address->addrlen);
    state.dialled_proxy = !port.empty() && state.url->port != port;
    return ::socket(address->family, address->socktype, address->protocol);
  }

  std::size_t take_header(MutableByteView line);
  std::size_t take_body(MutableByteView bytes);
  std::size_t give_body(MutableByteView into);

  /// Adapts a method to libcurl, which no exception may pass through.
  template <std::size_t (State::*Method)(MutableByteView)>
  static std::size_t callback(char* data, std::size_t /*one*/, std::size_t size, void* self) noexcept {
    auto& state = *static_cast<State*>(self);
    try {
      return (state.*Method)({reinterpret_cast<std::uint8_t*>(data), size});
    } catch (...) {
      state.failure = std::current_exception();
      return CURL_READFUNC_ABORT;
    }
  }

  Client& client;
  Request request;
  const std::optional<Url> url;
  const bool over_tls;
  Response response;
  std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> headers{nullptr, curl_slist_free_all};
  std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> easy{curl_easy_init(), curl_easy_cleanup};
  ByteView unsent;
  bool body_ended = false;
  bool paused = false;
  bool complete = false;
  bool dialled_proxy = false;
  std::exception_ptr failure;
  Duration patience{};
  Instant began_at;
  Instant active_at;
};

void Call::State::add_header(const std::string& line) {
  if (line.find_first_of(std::string_view("\r\n\0", 3)) != std::string::npos) {
    throw Error(ErrorKind::usage, "refused to send a header that has a line break in it");
  }
  curl_slist* extended = curl_slist_append(headers.get(), line.c_str());
  if (extended == nullptr) throw std::bad_alloc();
  if (!headers) headers.reset(extended);
}

void Call::State::configure_connection() {
  set(CURLOPT_NOSIGNAL, 1L);
#if CURL_AT_LEAST_VERSION(7, 87, 0)
  // Ending a call would otherwise wait for a name lookup that hangs. Despite its name, all that this does is to detach
  // the lookup's thread, which frees what it holds when it ends. An older library may refuse it.
  curl_easy_setopt(easy.get(), CURLOPT_QUICK_EXIT, 1L);
#endif
  // Over HTTP/2 a relay is far slower, and a sender that dies looks like one that finished.
  set(CURLOPT_HTTP_VERSION, static_cast<long>(CURL_HTTP_VERSION_1_1));
  set(CURLOPT_BUFFERSIZE, kBufferBytes);
  set(CURLOPT_UPLOAD_BUFFERSIZE, kBufferBytes);
  set(CURLOPT_SOCKOPTFUNCTION, limit_unsent_bytes);
  set(CURLOPT_OPENSOCKETFUNCTION, open_socket);
  set(CURLOPT_OPENSOCKETDATA, this);
  // A plain stream may wait in silence for hours, which a NAT would take for its end.
  set(CURLOPT_TCP_KEEPALIVE, 1L);
  set(CURLOPT_TCP_KEEPIDLE, kKeepAliveSeconds);
  set(CURLOPT_TCP_KEEPINTVL, kKeepAliveSeconds);
  set(CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
  // To the server, a connection has been idle for a round trip longer.
  const auto longest_idle =
      Connections::kLongestIdle - std::chrono::round<std::chrono::seconds>(session().patience().quickest());
  set(CURLOPT_MAXAGE_CONN, std::max(static_cast<long>(longest_idle.count()), 2L));
  const Connections& connections = *client.state_->connections;
  if (began_at < connections.distrust_idle_until ||
      began_at - connections.last_used > session().patience().usual() / 2) {
    set(CURLOPT_FRESH_CONNECT, 1L);
  }
  if (context().is_throttled()) set(CURLOPT_FORBID_REUSE, 1L);
  if (!request.use_proxy) set(CURLOPT_PROXY, "");
  const char* proxy = proxy_variable(over_tls);
  if (!over_tls && (proxy == nullptr || !ascii_lower(environment(proxy)).starts_with("https:"))) return;
  if (const std::string& pem = context().certificates(); !pem.empty()) {
    curl_blob blob{const_cast<char*>(pem.data()), pem.size(), CURL_BLOB_NOCOPY};
    set(CURLOPT_CAINFO_BLOB, &blob);
    set(CURLOPT_PROXY_CAINFO_BLOB, &blob);
  } else {
    platform::trust_system_certificates(easy.get());
  }
}

void Call::State::configure_request() {
  if (!url) throw Error(ErrorKind::usage, "a server's address must be an http or https URL");
  set(CURLOPT_URL, request.url.c_str());
  set(CURLOPT_CUSTOMREQUEST, request.method.c_str());
  if (request.method == "HEAD") set(CURLOPT_NOBODY, 1L);
  if (request.keeps_path) set(CURLOPT_PATH_AS_IS, 1L);
  set(CURLOPT_USERAGENT, "ptx/" PTX_VERSION);
  if (request.body || request.streamed) {
    unsent = request.body.value_or(ByteView());
    body_ended = !request.streamed;
    const std::optional<std::uint64_t> size = request.streamed ? request.streamed_size : unsent.size();
    set(CURLOPT_UPLOAD, 1L);
    if (size) set(CURLOPT_INFILESIZE_LARGE, static_cast<curl_off_t>(*size));
    add_header("Expect:");
  }
  for (const auto& [name, value] : request.headers) add_header(cat(name, ": ", value));
  set(CURLOPT_HTTPHEADER, headers.get());
  set(CURLOPT_HEADERFUNCTION, callback<&State::take_header>);
  set(CURLOPT_WRITEFUNCTION, callback<&State::take_body>);
  set(CURLOPT_READFUNCTION, callback<&State::give_body>);
  for (const CURLoption option : {CURLOPT_HEADERDATA, CURLOPT_WRITEDATA, CURLOPT_READDATA, CURLOPT_PRIVATE}) {
    set(option, this);
  }
}

std::size_t Call::State::take_header(MutableByteView line) {
  touch();
  const std::string_view text = trimmed(text_of(line));
  const std::size_t colon = text.find(':');
  if (text.empty()) {
    take_status();
  } else if (colon != std::string_view::npos && !text.starts_with("HTTP/")) {
    if (response.headers.size() == kMostHeaders) throw Error(ErrorKind::link, "the server sent too many headers");
    response.headers.emplace_back(ascii_lower(text.substr(0, colon)), trimmed(text.substr(colon + 1)));
  }
  return line.size();
}

void Call::State::take_status() {
  long status = 0;
  curl_off_t retry_after = 0;
  curl_easy_getinfo(easy.get(), CURLINFO_RESPONSE_CODE, &status);
  curl_easy_getinfo(easy.get(), CURLINFO_RETRY_AFTER, &retry_after);
  // As in `RateLimit: "api";r=0;t=55`, which the Hugging Face Hub sends in place of Retry-After.
  const std::string_view limit = response.header("ratelimit").value_or("");
  if (const std::size_t reset = limit.find(";t="); retry_after == 0 && reset != std::string_view::npos)
    std::from_chars(&limit[reset] + 3, limit.data() + limit.size(), retry_after);
  if (status == 407) throw failure_of(CURLE_OK, status);
  if (status < 200 || std::exchange(response.status, status) != 0) return;
  if (times_the_link()) session().patience().note_answer(clock().now() - began_at);
  context().note_answer(url->host, status, std::chrono::seconds(std::clamp<curl_off_t>(retry_after, 0, INT32_MAX)),
                        over_tls);
}

std::size_t Call::State::take_body(MutableByteView bytes) {
  if (request.on_body) {
    request.on_body(response, bytes);
  } else if (response.body.size() + bytes.size() <= request.most_body_bytes) {
    response.body += text_of(bytes);
  } else {
    throw Error(ErrorKind::link,
                std::string(response.is_login_page() ? kLoginPageReason : "the server's answer is too long"));
  }
  touch();
  return bytes.size();
}

std::size_t Call::State::give_body(MutableByteView into) {
  if (unsent.empty()) {
    paused = !body_ended;
    client.state_->eventful = true;
    return paused ? CURL_READFUNC_PAUSE : 0;
  }
  const std::size_t size = std::min(into.size(), unsent.size());
  std::memcpy(into.data(), unsent.data(), size);
  unsent = unsent.subspan(size);
  touch();
  return size;
}

void Call::State::resume_body() {
  active_at = clock().now();
  if (std::exchange(paused, false)) curl_easy_pause(easy.get(), CURLPAUSE_CONT);
}

void Call::State::finish(CURLcode code) {
  touch();
  complete = code == CURLE_OK;
  if (complete || failure) return;
  long proxy_status = 0;
  curl_easy_getinfo(easy.get(), CURLINFO_HTTP_CONNECTCODE, &proxy_status);
  failure = std::make_exception_ptr(failure_of(code, proxy_status));
}

Error Call::State::failure_of(CURLcode code, long proxy_status) const {
  const bool via_proxy = dialled_proxy || proxy_status != 0 || code == CURLE_COULDNT_RESOLVE_PROXY;
  return explain(
      {code, url->host, via_proxy ? proxy_variable(over_tls) : nullptr, proxy_status, context().has_worked(over_tls)});
}

void Client::State::collect_finished_calls() const {
  int queued = 0;
  while (const CURLMsg* message = curl_multi_info_read(connections->multi, &queued)) {
    void* call = nullptr;
    curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &call);
    if (message->msg == CURLMSG_DONE) static_cast<Call::State*>(call)->finish(message->data.result);
  }
}

Client::Client(Context& context, const Stop& stop) : state_(std::make_unique<State>(context, stop)) {}

Client::~Client() {
  state_->waker.reset();
  state_->context.return_connections(std::move(state_->connections));
}

Response Client::perform(Request request) {
  Call call(*this, std::move(request));
  call.wait();
  return std::move(call.state_->response);
}

void Client::poll(Duration most) {
  const auto advance = [this] {
    state_->stop.check();
    int running = 0;
    const CURLMcode code = curl_multi_perform(state_->connections->multi, &running);
    if (code != CURLM_OK) throw Error(ErrorKind::link, curl_multi_strerror(code));
    state_->collect_finished_calls();
  };
  state_->eventful = false;
  advance();
  if (state_->eventful || most <= Duration::zero()) return;
  const auto milliseconds = std::chrono::ceil<std::chrono::milliseconds>(most).count();
  curl_multi_poll(state_->connections->multi, nullptr, 0, static_cast<int>(milliseconds), nullptr);
  advance();
}

Call::Call(Client& client, Request request) : state_(std::make_unique<State>(client, std::move(request))) {
  if (!state_->easy) throw std::bad_alloc();
  for (Duration wait{}; (wait = state_->context().try_to_start()) != Duration::zero();) client.poll(wait);
  state_->began_at = state_->active_at = state_->clock().now();
  state_->patience = state_->request.stall_timeout.value_or(state_->session().patience().limit());
  state_->configure_request();
  state_->configure_connection();
  const CURLMcode code = curl_multi_add_handle(client.state_->connections->multi, state_->easy.get());
  if (code != CURLM_OK) throw Error(ErrorKind::link, curl_multi_strerror(code));
}

Call::~Call() {
  Connections& connections = *state_->client.state_->connections;
  connections.last_used = state_->clock().now();
  // One that is given up before it could have connected and been answered says nothing about its siblings.
  const bool was_silent = silence() >= std::min(3 * state_->session().patience().quickest(), state_->patience);
  if (!state_->complete && !state_->failure && was_silent) {
    connections.distrust_idle_until = connections.last_used + Connections::kLongestIdle + 1s;
  }
  curl_multi_remove_handle(connections.multi, state_->easy.get());
}

bool Call::write(ByteView bytes) {
  if (finished()) return false;
  state_->unsent = bytes;
  state_->resume_body();
  try {
    // libcurl asks for more only once it has sent what it took, so a pause shows that nothing is left with it. After
    // the last byte of a sized body it does not ask, and wait() sends the rest.
    while (!finished() && !(state_->unsent.empty() && (state_->paused || state_->request.streamed_size))) {
      state_->client.poll();
      check_stall();
    }
  } catch (...) {
    state_->unsent = {};
    throw;
  }
  return std::exchange(state_->unsent, {}).empty();
}

void Call::end_body() {
  state_->body_ended = true;
  if (!finished()) state_->resume_body();
}

const Response& Call::wait() {
  while (!finished()) {
    state_->client.poll();
    check_stall();
  }
  return state_->response;
}

bool Call::finished() const {
  if (state_->failure) std::rethrow_exception(state_->failure);
  return state_->complete;
}

const Response& Call::response() const { return state_->response; }

Duration Call::silence() const { return state_->clock().now() - state_->active_at; }

void Call::check_stall() const {
  Session& session = state_->session();
  if (finished() || silence() <= std::min(state_->patience, session.stall_timeout())) return;
  const auto waited = std::chrono::ceil<std::chrono::seconds>(std::min(state_->patience, silence()));
  const std::string reason = cat("the connection was silent for ", format_duration(waited));
  if (silence() <= state_->patience) {
    if (!state_->request.stall_timeout) session.meter().hold_up(Activity::reconnecting, {Reason::link_failed, reason});
    return;
  }
  if (state_->response.status == 0 && state_->times_the_link()) session.patience().note_no_answer(state_->patience);
  throw Error(ErrorKind::link, reason);
}

}  // namespace ptx::http
