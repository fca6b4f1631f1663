#include "common/base/text.hpp"
#include "common/crypto/code.hpp"
#include "common/fs/path.hpp"
#include "common/piping/relay.hpp"
#include "common/plain/relay_path.hpp"
#include "common/store/open.hpp"
#include "common/store/saved_upload.hpp"
#include "lib/options.hpp"
#include "lib/overlap.hpp"
#include "sender/piping/send_by_code.hpp"
#include "sender/plain/send_plain.hpp"
#include "sender/source/fixed_source.hpp"
#include "sender/source/piped_input.hpp"
#include "sender/source/watched_source.hpp"
#include "sender/store/send_to_store.hpp"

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
  // A receiver takes the uploads of a store together, and cannot read a sealed file in chunks of another size.
  return std::make_unique<sender::FixedSource>(roots, run, options.seal ? kDefaultChunk : options.chunk_size, session);
}

/// A pipe can be read only once, so a relay or store that is mistyped or out of reach must come to light before that.
sender::Root read_pipe(sender::PipedInput& pipe, const SendOptions& options, const crypto::Code& code,
                       Session& session) {
  const Route route = route_of(options.destination);
  session.meter().set_activity(Activity::waiting, {Reason::awaiting_relay, "for the relay"});
  if (route == Route::code && !options.dry_run) piping::Relay(session, code).probe();
  if (route == Route::plain && !options.dry_run) plain::RelayPath(options.destination, session).make_contact();
  if (route == Route::store) store::open(options.destination, store::Action::write, session);
  return pipe.read(session);
}

void guard_against_overlap(const std::vector<sender::Root>& roots, SendOptions& options, Session& session) {
  const store::Location location = store::Location::parse(options.destination);
  refuse_overlap(roots, location);
  // A sealed object never has its file's name, so no mount shows it as the source.
  if (!options.watch || !options.watch->remove_sent || options.seal) return;
  for (const sender::Root& root : roots) {
    if (!may_show_its_copy(root, location)) continue;
    options.watch->remove_sent = false;
    session.notice(Severity::warning, NoticeCode::not_removed,
                   cat("--remove-sent removes nothing: ", quote(root.disk_path), " is on a mount that may show ",
                       quote(location.url_of(fs::join(location.name, root.name))),
                       " itself, so it could delete the only copy. Add --seal, or train on this machine's own disk"));
  }
}

Result send_to(const std::vector<sender::Root>& roots, sender::SnapshotSource& source, const SendOptions& options,
               Session& session) {
  const std::unique_ptr<store::ObjectStore> store =
      store::open_soon(options.destination, store::Action::write, session);
  if (options.watch) store->await_greeting();  // Its first request may be hours away.
  refuse_overlap(roots, store->location());    // A link has become a path.
  if (!options.dry_run) store::sweep_saved_uploads(session);
  const store::Seat seat(session, store->location().url());
  return sender::send_to_store(source, *store, options, seat.tag());
}

}  // namespace

Result send(const std::vector<std::string>& paths, const SendOptions& options) {
  const Route route = route_of(options.destination);
  check_options(options, route);
  SendOptions local = options;
  local.bases = local_bases(options.bases);
  const crypto::Code code = local.code.empty() ? crypto::Code::generate() : crypto::Code::parse(local.code);
  RealClock clock;
  Session session(local, clock);
  return session.run([&] {
    session.meter().set_activity(Activity::waiting, {Reason::awaiting_list, "for the list of files"});
    std::optional<sender::PipedInput> pipe = sender::PipedInput::open(paths, local, session);
    const std::vector<sender::Root> roots =
        pipe ? std::vector{read_pipe(*pipe, local, code, session)} : sender::resolve_roots(paths);
    if (route == Route::plain && !local.dry_run) return sender::send_plain(roots, local, session);
    if (route == Route::store) guard_against_overlap(roots, local, session);
    const std::unique_ptr<sender::SnapshotSource> source = open_source(roots, local, session);
    if (route == Route::store) return send_to(roots, *source, local, session);
    if (local.dry_run) return preview(*source->latest(session.stop()), session);
    return sender::send_by_code(*source, code, local.compression, session, options.bases);
  });
}

std::string make_code() { return crypto::Code::generate().text(); }

std::string_view version() { return PTX_VERSION; }

}  // namespace ptx
