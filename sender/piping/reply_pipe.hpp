#pragma once

#include <functional>

#include "common/piping/relay.hpp"
#include "sender/piping/reply_limits.hpp"
#include "sender/piping/responder.hpp"

namespace ptx::sender {

/// Adds the frames of a reply. `stop` is requested if the reply breaks while none is being sent.
using ReplyFiller = std::function<void(Outlet&, const Stop& stop)>;

/// Sends one reply through the relay. One that the relay never took is filled and sent again, smaller if it was too
/// large, for as long as the receiver may be waiting. Throws ErrorKind::link if it does not get through.
void send_reply(piping::Relay& relay, ReplyLimits& limits, const wire::Request& request, const Stop& stop,
                const ReplyFiller& fill);

}  // namespace ptx::sender
