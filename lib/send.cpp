#include "common/base/text.hpp"
#include "common/crypto/code.hpp"
#include "common/piping/relay.hpp"
#include "common/plain/relay_path.hpp"
#include "lib/options.hpp"
#include "sender/piping/send_by_code.hpp"
#include "sender/plain/send_plain.hpp"
#include "sender/source/fixed_source.hpp"
#include "sender/source/piped_input.hpp"
#include "sender/source/watched_source.hpp"
#include "sender/store/send_to_bucket.hpp"

namespace ptx {
namespace {

Result preview(const sender::Snapshot& snapshot, Session& session) {
  const Tally tally = Tally::of(snapshot.listing.entries());
  session.overview({tally.files, tally.bytes});
  for (const Entry& entry : snapshot.listing.entries()) {
    if (entry.kind == EntryKind::file || entry.kind == EntryKind::link) {
      session.report({entry.path, entry.size, FileStatus::missing});
    }
  }
  for (const FileReport& problem : snapshot.problems()) session.report(problem);
  return {.files = tally.files, .bytes = tally.bytes};
}

std::unique_ptr<sender::SnapshotSource> open_source(const std::vector<sender::Root>& roots, const SendOptions& options,
                                                    Session& session) {
  const auto run = crypto::random<RunId>();
  if (options.watch) return std::make_unique<sender::WatchedSource>(roots, run, options, session);
  return std::make_unique<sender::FixedSource>(roots, run, options.chunk_size, session);
}

/// A pipe can be read only once, so a relay that is mistyped or out of reach must come to light before that.
sender::Root read_pipe(sender::PipedInput& pipe, const SendOptions& options, const crypto::Code& code, Session& session) {
  const Route route = route_of(options.destination);
  session.meter().set_activity(Activity::waiting, "for the relay");
  if (route == Route::code && !options.dry_run) piping::Relay(session, code).probe();
  if (route == Route::plain && !options.dry_run) plain::RelayPath(options.destination, session).make_contact();
  return pipe.read(session);
}

}  // namespace

Result send(const std::vector<std::string>& paths, const SendOptions& options) {
  const Route route = route_of(options.destination);
  check_options(options, route);
  const crypto::Code code = options.code.empty() ? crypto::Code::generate() : crypto::Code::parse(options.code);
  RealClock clock;
  Session session(options, clock);
  return session.run([&] {
    session.meter().set_activity(Activity::waiting, "for the list of files");
    std::optional<sender::PipedInput> pipe = sender::PipedInput::open(paths, options, session);
    const std::vector<sender::Root> roots =
        pipe ? std::vector{read_pipe(*pipe, options, code, session)} : sender::resolve_roots(paths);
    if (route == Route::plain && !options.dry_run) return sender::send_plain(roots, options, session);
    const std::unique_ptr<sender::SnapshotSource> source = open_source(roots, options, session);
    if (route == Route::bucket) return sender::send_to_bucket(*source, options, session);
    if (options.dry_run) return preview(*source->latest(session.stop()), session);
    return sender::send_by_code(*source, code, options.compression, session);
  });
}

std::string make_code() { return crypto::Code::generate().text(); }

std::string_view version() { return PTX_VERSION; }

}  // namespace ptx
