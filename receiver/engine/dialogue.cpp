#include "receiver/engine/dialogue.hpp"

#include "common/base/text.hpp"
#include "common/checkpoint/layout.hpp"
#include "common/fs/path.hpp"

namespace ptx::receiver {
namespace {

const Problem kUnconfirmed{Reason::unconfirmed,
                           "it is unconfirmed: it may still have been growing at the source, and the sender stopped "
                           "answering. Run both ends again"};

}  // namespace

Dialogue::Dialogue(Source& source, Session& session)
    : source_(source), session_(session), retrier_(session, session.stop()) {
  session.meter().set_activity(Activity::waiting, {Reason::awaiting_list, "for the list of files"});
}

std::shared_ptr<const Listing> Dialogue::list(bool await_change) {
  std::shared_ptr<const Listing> listing;
  retrier_.persist([&] { listing = source_.list(await_change); });
  return listing;
}

void Dialogue::end_round(const Receipt& receipt) {
  retrier_.persist([&] { source_.confirm(receipt); });
}

std::vector<FileReport> Dialogue::end_transfer(const Listing& listing, const Receipt& receipt, const Format& format) {
  Meter& meter = session_.meter();
  meter.set_activity(Activity::waiting, {Reason::awaiting_sender, "for the sender to take the confirmation"});
  // Everything is safe by now, so --timeout must not turn a silent sender into a failure.
  meter.suspend_timeout();
  const bool told = retrier_.persist([&] { source_.confirm(receipt); }, 2 * session_.stall_timeout());
  if (told || receipt.verdict == Verdict::looked) return {};
  meter.clear_hold_up();
  session_.notice(Severity::warning, NoticeCode::sender_not_told,
                  "the sender could not be told how this ended; if it is still waiting, stop it");
  // A watch offers only what it has seen come to rest.
  if (listing.header().phase != WatchPhase::single) return {};

  using enum checkpoint::Wholeness;
  std::vector<FileReport> reports;
  for_each_index(receipt.held, [&](EntryIndex index) {
    const Entry& entry = listing[index];
    const std::string_view name = fs::name_of(entry.path);
    if (!entry.is_folder() && (entry.kind != EntryKind::file || checkpoint::is_log(name))) return;
    const auto wholeness = checkpoint::may_have_known_format(name) ? format(entry) : unknown;
    if (wholeness == unknown ? is_fresh(entry, source_.listed_at_ns()) : wholeness == cut)
      reports.push_back(make_report(entry.path, entry.size, FileStatus::undelivered, kUnconfirmed));
  });
  return reports;
}

void Dialogue::tell_of_failure(const std::string& message) {
  try {
    retrier_.persist([&] { source_.confirm({.verdict = Verdict::failed, .message = message}); },
                     session_.stall_timeout());
  } catch (const Error& unsent) {
    session_.notice(Severity::detail, NoticeCode::sender_not_told, cat("could not tell the sender: ", unsent.what()));
  }
}

}  // namespace ptx::receiver
