#include "sender/store/prune.hpp"

#include "common/base/text.hpp"
#include "common/crypto/primitives.hpp"
#include "common/store/open.hpp"
#include "lib/options.hpp"

namespace ptx {

std::vector<Checkpoint> prune(const std::string& store, unsigned keep_last, const Options& options) {
  if (!store::kind_of(store))
    throw Error(ErrorKind::usage, cat("only a store can be pruned. Give ", store::kAddressForms));
  if (keep_last == 0)
    throw Error(ErrorKind::usage, "the newest checkpoint always stays, so --keep-last must be at least 1");
  if (!options.include.empty() || !options.exclude.empty() || options.latest || options.best || options.weights_only) {
    throw Error(ErrorKind::usage,
                "pruning takes whole checkpoints, and no filter. To prune one run, name that run's folder");
  }
  check_options(options, Route::store);
  RealClock clock;
  Session session(options, clock);
  std::vector<Checkpoint> gone;
  session.run([&] {
    session.meter().set_activity(Activity::checking);
    gone = sender::prune_store(*store::open(store, store::Action::remove, session), keep_last,
                               {crypto::random<store::Tag>(), crypto::random<RunId>()});
    return Result();
  });
  return gone;
}

}  // namespace ptx
