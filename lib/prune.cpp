#include "sender/store/prune.hpp"

#include "common/base/text.hpp"
#include "common/checkpoint/table.hpp"
#include "common/crypto/primitives.hpp"
#include "common/store/open.hpp"
#include "lib/options.hpp"
#include "receiver/sources/stored_files.hpp"
#include "sender/store/remove.hpp"

namespace ptx {
namespace {

/// Calls `work` with the store, and a writer that no sender shares.
void delete_from(const std::string& address, const Options& options,
                 const std::function<void(store::ObjectStore&, const store::Writer&)>& work) {
  if (!store::kind_of(address))
    throw Error(ErrorKind::usage, cat("ptx deletes only from a store. Give ", store::kAddressForms));
  if (!options.include.empty() || !options.exclude.empty() || options.latest || options.best || options.weights_only) {
    throw Error(ErrorKind::usage,
                "ptx deletes whole checkpoints, and takes no filter for that. For one run, name that run's folder");
  }
  check_options(options, Route::store);
  RealClock clock;
  Session session(options, clock);
  session.run([&] {
    session.meter().set_activity(Activity::checking);
    work(*store::open(address, store::Action::remove, session),
         {crypto::random<store::Tag>(), crypto::random<RunId>()});
    return Result();
  });
}

/// Sets `names` to the same files.
Contents find_recorded(receiver::StoredFiles& there, sender::FileNames& names) {
  Contents contents;
  const receiver::Catalog& catalog = there.catalog();
  for (std::size_t index = 0; index < catalog.entries.size(); ++index) {
    const receiver::Catalog::Storage& place = catalog.places[index];
    if (place.recorded == nullptr) continue;
    names.insert(sender::name_of(*there.commit_of(place), *place.recorded));
    const Entry& entry = catalog.entries[index];
    if (!entry.is_folder()) contents.files.push_back({entry.path, entry.size, time_of(entry)});
  }
  for (const checkpoint::Run& run : checkpoint::read_table(catalog.entries).runs) {
    for (const checkpoint::RankedSave& save : run.saves) {
      if (save.is_checkpoint() && catalog.places[save.members.front()].recorded != nullptr)
        contents.checkpoints.push_back(save.summary);
    }
  }
  return contents;
}

std::vector<FileReport> report_left(const receiver::StoredFiles& there) {
  std::vector<FileReport> left;
  std::vector<std::string> paths;
  for (const auto& [name, object] : there.holdings().foreign) {
    if (name.ends_with('/')) continue;
    paths.push_back(there.store().location().local_path(name));
    left.push_back(make_report(paths.back(), object.size, FileStatus::different,
                               {Reason::unrecorded, "it stays, since ptx has no record of it"}));
  }
  if (!left.empty()) {
    there.store().session().notice(Severity::warning, NoticeCode::leftovers,
                                   cat("ptx deletes only what it has recorded, and leaves ", store::quote_some(paths)));
  }
  return left;
}

}  // namespace

std::vector<Checkpoint> prune(const std::string& store, unsigned keep_last, const Options& options) {
  std::vector<Checkpoint> gone;
  delete_from(store, options, [&](store::ObjectStore& opened, const store::Writer& writer) {
    gone = sender::prune_store(opened, keep_last, writer);
  });
  return gone;
}

Contents remove(const std::string& store, const Options& options) {
  Contents gone;
  delete_from(store, options, [&](store::ObjectStore& opened, const store::Writer& writer) {
    receiver::StoredFiles before(opened, true);
    sender::FileNames names;
    gone = find_recorded(before, names);
    sender::remove_from_store(opened, names, writer);
    gone.problems = options.dry_run ? report_left(before) : report_left(receiver::StoredFiles(opened, true));
  });
  return gone;
}

}  // namespace ptx
