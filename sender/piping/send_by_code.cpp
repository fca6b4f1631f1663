#include "sender/piping/send_by_code.hpp"

#include "common/base/text.hpp"
#include "common/platform/environment.hpp"
#include "sender/piping/reply_pipe.hpp"
#include "sender/piping/request_listener.hpp"
#include "sender/piping/worker_pool.hpp"

namespace ptx::sender {
namespace {

/// A whole reply can vanish into the relay's buffers at once, and a receiver sizes it to last about half this long. So
/// this much silence after a request is still progress.
constexpr Duration kRequestAllowance = 30s;

std::string receive_command(const crypto::Code& code, const Options& options, const std::vector<std::string>& bases) {
  const bool usual_relay = options.server == Options().server;
  return cat("ptx receive ", code.text(), usual_relay ? "" : " --server " + shell_word(options.server),
             base_flags(bases, platform::home_folder()));
}

/// Works out what the sender is doing from the replies that are under way. Thread-safe.
class Attendance {
 public:
  explicit Attendance(Session& session) : session_(session) {}

  void heard(const wire::Request& request) {
    const std::lock_guard lock(mutex_);
    const Instant now = session_.clock().now();
    const auto* data = std::get_if<wire::GetData>(&request.body);
    const Outlook& outlook = request.outlook;
    if (data != nullptr) {
      activity_ = outlook.rechecking ? Activity::checking : Activity::moving;
      moved_at_ = now;
      // A request for nothing only reports the receiver's progress.
      if (!data->chunks.empty() || outlook.bytes_per_second != 0) next_request_due_ = now + kRequestAllowance;
    } else if (std::holds_alternative<wire::Done>(request.body)) {
      activity_ = Activity::waiting;
    } else if (std::holds_alternative<wire::GetHashes>(request.body) && now - moved_at_ > 2s) {
      activity_ = Activity::checking;
    }
    heard_at_ = now;
  }

  void lost_reply() {
    const std::lock_guard lock(mutex_);
    next_request_due_ = {};
  }

  void show(const SnapshotSource& source) {
    const std::lock_guard lock(mutex_);
    Meter& meter = session_.meter();
    const Instant now = session_.clock().now();
    if (const std::uint64_t moved = meter.moved(); std::exchange(moved_, moved) != moved) moved_at_ = now;
    if (activity_ != Activity::waiting && now < next_request_due_) meter.note_progress();
    const bool silent = now - std::max(heard_at_, moved_at_) > 2 * session_.patience().usual();
    if (activity_ != Activity::waiting && (!silent || meter.since_progress() < session_.stall_timeout())) {
      meter.set_activity(activity_);
    } else if (const std::optional<Problem> reason = source.idle_reason()) {
      meter.set_activity(Activity::watching, *reason);
      meter.note_progress();
    } else {
      meter.set_activity(
          Activity::waiting,
          {Reason::awaiting_receiver, heard_at_ == Instant() ? "for the receiver" : "for the receiver to return"});
    }
  }

 private:
  Session& session_;
  std::mutex mutex_;
  Activity activity_ = Activity::waiting;
  Instant heard_at_;
  Instant moved_at_;
  Instant next_request_due_;
  std::uint64_t moved_ = 0;
};

}  // namespace

Result send_by_code(SnapshotSource& source, const crypto::Code& code, Compression compression, Session& session,
                    const std::vector<std::string>& given_bases) {
  piping::Relay relay(session, code);
  session.meter().set_activity(Activity::waiting, {Reason::awaiting_relay, "for the relay"});
  relay.probe();

  RunId run{};
  {
    const std::shared_ptr<const Snapshot> first = source.latest(session.stop());
    run = first->listing.header().run;
    std::ignore = first->listing.encode();  // A listing over the limit is refused now, and not when it is asked for.
    const Tally tally = Tally::of(first->listing.entries());
    session.overview({tally.files, tally.bytes, code.text(), receive_command(code, session.options(), given_bases)});
    session.meter().set_position(0, tally.bytes);
  }

  Responder responder(source, compression, session);
  Attendance attendance(session);
  ReplyLimits limits;
  std::optional<WorkerPool> workers;
  std::optional<RequestListener> listener;
  Stop confirmed(&session.stop());

  const auto reply = [&](const wire::Request& request, const Stop& stop) {
    try {
      responder.hear(request);
      send_reply(relay, limits, request, stop,
                 [&](Outlet& outlet, const Stop& broken) { responder.answer(request, outlet, broken); });
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::link) throw;
      attendance.lost_reply();
      session.notice(Severity::detail, NoticeCode::retrying, cat("a reply ended early: ", error.what()));
    }
    if (std::holds_alternative<wire::Done>(request.body) && responder.result()) confirmed.request();
  };
  ThreadGroup threads(confirmed);
  workers.emplace(threads);
  listener.emplace(relay, run, [&](wire::Request request) {
    attendance.heard(request);
    workers->submit([&reply, request = std::move(request)](const Stop& stop) { reply(request, stop); });
  });
  for (unsigned door = 0; door < piping::kDoors; ++door) {
    // Made here, so that it is the first door that gets the probe's open connection.
    auto client = std::make_shared<http::Client>(relay.http(), threads.stop());
    threads.spawn(
        [&, door, client = std::move(client)]() mutable { listener->keep(door, std::move(client), threads.stop()); });
  }

  // The answer to the last Done is a courtesy, and gets one stall time.
  std::optional<Instant> leave_at;
  do {
    attendance.show(source);
    if (!leave_at && responder.result()) leave_at = session.clock().now() + session.patience().usual();
    if (leave_at && session.clock().now() > *leave_at) threads.stop().request();
  } while (!threads.stop().wait_for(200ms));
  threads.join();
  if (!responder.result()) session.stop().check();
  return responder.result().value();
}

}  // namespace ptx::sender
