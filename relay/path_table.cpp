#include "relay/path_table.hpp"

#include <charconv>
#include <cstdint>
#include <limits>
#include <optional>
#include <utility>

#include "common/base/text.hpp"
#include "relay/form_reader.hpp"
#include "relay/pages.hpp"

// Clients match on the wording of these refusals, so those that Piping Server has are its own to the letter.

namespace ptx::relay {
namespace {

/// Time for a probe to go out and a reset to come back.
constexpr Duration kProbeTime = std::chrono::seconds(1);
constexpr const char* kMethods = "GET, HEAD, POST, PUT, OPTIONS";

using Objection = std::optional<std::string>;

bool is_sender(const Request& request) { return request.method == "PUT" || request.method == "POST"; }

/// The leading digits of `?n=`, or nothing if it has none.
std::optional<std::int64_t> wanted_receivers(const Request& request) {
  const std::string text = request.parameter("n").value_or("1");
  std::int64_t count = std::numeric_limits<std::int64_t>::max();  // Stays if the number is out of range.
  if (std::from_chars(text.data(), text.data() + text.size(), count).ptr == text.data()) return std::nullopt;
  return count;
}

Reply preflight_reply(const Request& request) {
  Reply reply{.headers = {{"Access-Control-Allow-Origin", "*"},
                          {"Access-Control-Allow-Methods", kMethods},
                          {"Access-Control-Allow-Headers", "Content-Type, Content-Disposition, X-Piping"},
                          {"Access-Control-Expose-Headers", "Access-Control-Allow-Headers"},
                          {"Access-Control-Max-Age", "86400"}}};
  if (find_header(request.headers, "Access-Control-Request-Private-Network") == "true") {
    reply.headers.push_back({"Access-Control-Allow-Private-Network", "true"});
  }
  return reply;
}

/// The reply to a request that is neither a sender nor a receiver.
std::optional<Reply> direct_reply(const Request& request, bool tls) {
  if (request.method == "OPTIONS") return preflight_reply(request);
  if (request.method == "GET" || request.method == "HEAD") {
    if (is_reserved(request.path())) return reserved_page(request, tls);
  }
  if (request.method == "GET" || is_sender(request)) return std::nullopt;
  Reply reply = error_reply(405, cat("Unsupported method: ", request.method, "."));
  reply.headers.push_back({"Allow", kMethods});
  return reply;
}

/// Why a sender or receiver could join no pipe at all.
Objection objection_to(const Request& request) {
  if (is_sender(request)) {
    if (is_reserved(request.path())) {
      return cat("Cannot send to the reserved path '", request.path(), "'. (e.g. '/mypath123')");
    }
    if (find_header(request.headers, "Content-Range")) {
      return cat("Content-Range is not supported for now in ", request.method);
    }
    if (is_form(request) && !form_boundary(request)) return "The multipart form has no valid boundary.";
  } else if (find_header(request.headers, "Service-Worker") == "script") {
    return "Service Worker registration is rejected.";
  }
  const std::optional<std::int64_t> count = wanted_receivers(request);
  if (!count) return is_sender(request) ? R"(Invalid "n" query parameter)" : R"(Invalid query parameter "n")";
  if (*count <= 0) return cat("n should > 0, but n = ", *count, ".");
  if (std::cmp_greater(*count, kMaxReceivers)) return cat("n should be at most ", kMaxReceivers, ".");
  return std::nullopt;
}

/// Why it cannot join this one.
Objection objection_to(const Request& request, std::size_t count, const Pipe& pipe) {
  if (pipe.started()) return cat("Connection on '", request.path(), "' has been established already.");
  if (is_sender(request) && pipe.has_sender()) {
    return cat("Another sender has been connected on '", request.path(), "'.");
  }
  if (count != pipe.wanted_receivers()) {
    return cat("The number of receivers should be ", pipe.wanted_receivers(), " but ", count, ".");
  }
  if (!is_sender(request) && pipe.receivers() == count) return "The number of receivers has reached limits.";
  return std::nullopt;
}

}  // namespace

PathTable::PathTable(const Limits& limits, bool tls, Notify on_notice)
    : limits_(limits), tls_(tls), on_notice_(std::move(on_notice)) {}

void PathTable::serve(Exchange& exchange) {
  if (const std::optional<Reply> reply = direct_reply(exchange.request(), tls_)) {
    exchange.reply(*reply);
  } else if (const Objection objection = objection_to(exchange.request())) {
    exchange.reply(error_reply(400, *objection));
  } else if (!challenge(exchange)) {
    join(exchange);
  }
}

/// Holds a sender back if the one in its way may be dead, as when an upload is interrupted and run again.
bool PathTable::challenge(Exchange& exchange) {
  const auto found = pipes_.find(exchange.request().path());
  if (!is_sender(exchange.request()) || found == pipes_.end() || !found->second->sender_in_doubt()) return false;
  found->second->probe_sender();
  const auto& challenger = challengers_.emplace_back(std::make_shared<Challenger>());
  challenger->exchange = &exchange;
  exchange.observe(challenger);
  return true;
}

void PathTable::join(Exchange& exchange) {
  const Request& request = exchange.request();
  const std::string path = request.path();
  const auto count = static_cast<std::size_t>(*wanted_receivers(request));
  std::shared_ptr<Pipe>& pipe = pipes_[path];
  if (!pipe) pipe = std::make_shared<Pipe>(count, limits_, on_notice_, [this, path] { pipes_.erase(path); });

  if (const Objection objection = objection_to(request, count, *pipe)) {
    exchange.reply(error_reply(400, *objection));
  } else if (is_sender(request)) {
    pipe->add_sender(exchange);
  } else {
    pipe->add_receiver(exchange);
  }
}

void PathTable::tick(Duration elapsed) {
  // A pipe may erase its own entry.
  for (auto next = pipes_.begin(); next != pipes_.end();) std::shared_ptr((next++)->second)->tick(elapsed);

  for (auto& challenger : std::exchange(challengers_, {})) {
    if (challenger->exchange == nullptr) continue;
    challenger->waited += elapsed;
    if (challenger->waited > kProbeTime) {
      join(*challenger->exchange);
    } else {
      challengers_.push_back(std::move(challenger));
    }
  }
}

}  // namespace ptx::relay
