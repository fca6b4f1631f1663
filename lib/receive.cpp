#include "common/base/text.hpp"
#include "common/fs/file.hpp"
#include "common/fs/path.hpp"
#include "common/platform/paths.hpp"
#include "common/store/open.hpp"
#include "lib/options.hpp"
#include "receiver/engine/contents.hpp"
#include "receiver/engine/engine.hpp"
#include "receiver/extract/extractor.hpp"
#include "receiver/pipe/receive_to_output.hpp"
#include "receiver/plain/receive_plain.hpp"
#include "receiver/sources/piping_transport.hpp"
#include "receiver/sources/sender_source.hpp"
#include "receiver/sources/store_source.hpp"
#include "receiver/sources/stored_files.hpp"

namespace ptx {
namespace {

/// Calls `work` with a store or a sender.
Result with_source(const std::string& address, receiver::OnWatch on_watch, bool verifies, Session& session,
                   const std::function<Result(receiver::Source&)>& work) {
  if (route_of(address) == Route::store) {
    const std::unique_ptr<store::ObjectStore> store = store::open_soon(address, store::Action::read, session);
    return work(*receiver::open_store_source(*store, on_watch, verifies));
  }
  piping::Relay relay(session, crypto::Code::parse(address));
  receiver::PipingTransport transport(relay);
  receiver::SenderSource sender(relay.code(), transport, session);
  return work(sender);
}

Result fetch(const std::string& source, ReceiveOptions options, receiver::Mode mode) {
  const Route route = route_of(source);
  check_options(options, route);
  options.bases = local_bases(options.bases);
  const bool to_output = receiver::means_standard_output(options.directory);
  if (to_output && (mode != receiver::Mode::receive || options.extract)) {
    throw Error(ErrorKind::usage, options.extract
                                      ? "--extract needs a folder after -o. Or leave it out, and pipe into tar"
                                      : "a verify or a dry run compares with a folder. Give one after -o");
  }
  auto on_watch = mode == receiver::Mode::receive ? receiver::OnWatch::follow : receiver::OnWatch::look_once;
  if (!options.follow || to_output || options.latest || options.best) {
    on_watch = receiver::OnWatch::take_finished;
    if (mode == receiver::Mode::receive) mode = receiver::Mode::receive_once;
  }
  RealClock clock;
  Session session(options, clock);
  return session.run([&] {
    if (options.extract && (options.latest || options.best || options.weights_only)) {
      session.notice(Severity::warning, NoticeCode::no_effect,
                     "--latest, --best and --weights-only choose among the files at the source, and not inside "
                     "archives. To leave out members, use --exclude");
    }
    std::optional<receiver::StandardOutput> output;
    if (to_output) output.emplace(session);
    receiver::Extractor extractor(session);
    const auto take = [&](receiver::Source& opened) {
      return output ? receiver::receive_to_output(opened, *output, session)
                    : receiver::run_engine(opened, options.directory, mode, session,
                                           options.extract ? &extractor : nullptr);
    };
    if (route != Route::plain) return with_source(source, on_watch, mode == receiver::Mode::verify, session, take);
    return receiver::receive_plain(source, options, session,
                                   [&](store::ObjectStore& file) { return take(*receiver::open_store_source(file)); });
  });
}

/// Whether the copy in `directory` is the store's own folder.
bool is_own_copy(const std::string& source, const std::string& directory) {
  if (store::kind_of(source) != store::Kind::folder) return false;
  const store::Location location = store::Location::parse(source);
  const std::optional<std::string> copy =
      fs::resolve(fs::join(directory.empty() ? "." : directory, fs::name_of(location.name)));
  return copy && copy == fs::resolve(platform::path_from_root(location.name));
}

}  // namespace

Result receive(const std::string& source, const ReceiveOptions& options) {
  return fetch(source, options, options.dry_run ? receiver::Mode::dry_run : receiver::Mode::receive);
}

Result verify(const std::string& source, const ReceiveOptions& options) {
  if (route_of(source) == Route::plain) {
    throw Error(ErrorKind::usage, "a plain stream cannot be verified afterwards. Receive it with --sha256 instead");
  }
  // Only a record can say anything of files that would be compared with themselves.
  return is_own_copy(source, options.directory) ? check(source, options)
                                                : fetch(source, options, receiver::Mode::verify);
}

Result check(const std::string& store, const Options& options) {
  if (store::kind_of(store).value_or(store::Kind::hub) == store::Kind::hub) {
    throw Error(ErrorKind::usage, cat("only a store can be checked. Give ", store::kAddressForms,
                                      ", or compare a copy with its source by `ptx verify`"));
  }
  check_options(options, Route::store);
  RealClock clock;
  Session session(options, clock);
  return session.run([&] { return receiver::check_store(*store::open(store, store::Action::read, session)); });
}

Contents list(const std::string& source, const Options& options) {
  const Route route = route_of(source);
  if (route == Route::plain) throw Error(ErrorKind::usage, "a plain stream has no list. Give a code or a store");
  check_options(ReceiveOptions{options}, route);
  RealClock clock;
  Session session(options, clock);
  Contents contents;
  session.run([&] {
    return with_source(source, receiver::OnWatch::look_once, false, session, [&](receiver::Source& opened) {
      contents = receiver::list_contents(opened, session);
      return Result();
    });
  });
  return contents;
}

}  // namespace ptx
