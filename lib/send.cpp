#include "common/base/text.hpp"
#include "common/crypto/code.hpp"
#include "lib/options.hpp"
#include "sender/piping/send_by_code.hpp"
#include "sender/plain/send_plain.hpp"
#include "sender/source/fixed_source.hpp"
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

}  // namespace

Result send(const std::vector<std::string>& paths, const SendOptions& options) {
  const Route route = route_of(options.destination);
  check_options(options, route);
  const crypto::Code code = options.code.empty() ? crypto::Code::generate() : crypto::Code::parse(options.code);
  RealClock clock;
  Session session(options, clock);
  return session.run([&] {
    session.meter().set_activity(Activity::waiting, "for the list of files");
    const std::vector<sender::Root> roots = sender::resolve_roots(paths);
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
