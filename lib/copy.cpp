#include "common/base/text.hpp"
#include "common/crypto/primitives.hpp"
#include "common/fs/path.hpp"
#include "common/platform/paths.hpp"
#include "common/store/open.hpp"
#include "common/store/saved_upload.hpp"
#include "lib/options.hpp"
#include "receiver/sources/stored_files.hpp"
#include "sender/store/copied_file.hpp"
#include "sender/store/send_to_store.hpp"

namespace ptx {
namespace {

/// Files that never change.
class FixedSnapshot final : public sender::SnapshotSource {
 public:
  explicit FixedSnapshot(sender::Snapshot snapshot)
      : snapshot_(std::make_shared<const sender::Snapshot>(std::move(snapshot))) {}

  std::shared_ptr<const sender::Snapshot> latest(const Stop& /*stop*/) override { return snapshot_; }
  bool disowns(const sender::Snapshot& /*snapshot*/, const Receipt& /*receipt*/, const Stop& /*stop*/) override {
    return false;
  }
  void will_send(const sender::Snapshot& /*snapshot*/, EntryIndex /*entry*/) override {}
  void acknowledge(const sender::Snapshot& /*snapshot*/, const Receipt& /*receipt*/) override {}

 private:
  std::shared_ptr<const sender::Snapshot> snapshot_;
};

/// What goes up as one send.
struct Group {
  std::string folder;  ///< See Snapshot::copy_folder.
  bool is_sealed = false;

  auto operator<=>(const Group&) const = default;
};

/// Each root below the source's address stays a root, so that its sender can go on in the copy.
std::map<Group, std::vector<EntryIndex>> find_groups(const store::Location& source, const receiver::Catalog& catalog) {
  std::map<std::string_view, Group> roots;  // By their paths.
  for (EntryIndex index = 0; index < catalog.entries.size(); ++index) {
    const store::StoredRoot* root = catalog.places[index].root;
    if (root == nullptr) continue;
    const std::string& prefix = root->layout.prefix;
    const std::string folder = store::is_in_scope(prefix, source.name) ? fs::normalised(source.local_path(prefix)) : "";
    const std::string_view path = catalog.entries[index].path;
    roots.try_emplace(path.substr(0, path.find('/', folder.size() + 1)), Group{folder, root->seal.has_value()});
  }
  std::map<Group, std::vector<EntryIndex>> groups;
  for (EntryIndex index = 0; index < catalog.entries.size(); ++index) {
    std::string_view above = catalog.entries[index].path;
    while (!above.empty() && !roots.contains(above)) above = fs::parent_of(above);
    groups[above.empty() ? Group() : roots.at(above)].push_back(index);
  }
  return groups;
}

sender::Snapshot make_snapshot(receiver::StoredFiles& source, const Group& group, std::span<const EntryIndex> members) {
  const receiver::Catalog& catalog = source.catalog();
  const std::uint32_t chunk_size = source.store().session().options().seal ? kDefaultChunk : catalog.chunk_size;
  const std::size_t cut = group.folder.empty() ? 0 : group.folder.size() + 1;
  std::map<const Save*, SharedSave> rows;
  std::vector<Entry> entries;
  std::vector<std::shared_ptr<sender::SourceFile>> files;
  for (const EntryIndex index : members) {
    const receiver::Catalog::Storage& place = catalog.places[index];
    Entry& entry = entries.emplace_back(catalog.entries[index]);
    entry.path.erase(0, cut);
    if (entry.save && !rows.contains(entry.save.get())) {
      Save row = *entry.save;
      row.run.erase(0, cut);
      row.part = {};
      rows[entry.save.get()] = SharedSave(std::move(row));
    }
    if (entry.save) entry.save = rows.at(entry.save.get());
    if (place.object != nullptr && place.object->gzipped) {
      entry = skipped_entry(entry, {Reason::unreadable, "the store keeps it gzipped; receive it, and send that"});
    } else if (place.file != nullptr) {
      entry.extras.set(&Extras::first_version, place.file->content->fingerprint);
    }
    files.emplace_back();
    if (entry.kind != EntryKind::file) continue;
    files.back() = std::make_shared<sender::CopiedFile>(source.store(), *place.object, place.root,
                                                        store::RecordedFile{source.commit_of(place), place.recorded},
                                                        entry, chunk_size);
  }
  return {.listing = Listing({crypto::random<RunId>(), chunk_size}, std::move(entries)),
          .files = std::move(files),
          .copy_folder = group.folder};
}

void refuse_copy_onto_itself(const store::Location& source, const store::Location& destination) {
  store::Location copy = destination;
  copy.name = fs::join(destination.name, source.name.empty() ? source.bucket : fs::name_of(source.name));
  const auto real = [&](const std::string& name) {
    return source.kind == store::Kind::folder ? fs::resolve_existing_part(platform::path_from_root(name)) : name;
  };
  if (source.kind != copy.kind || source.bucket != copy.bucket) return;
  if (!store::is_in_scope(real(source.name), real(copy.name)) &&
      !store::is_in_scope(real(copy.name), real(source.name)))
    return;
  throw Error(ErrorKind::usage, cat("the copy ", quote(copy.url()), " and its source ", quote(source.url()),
                                    " would overlap. Choose a store outside the source"));
}

}  // namespace

Result copy(const std::string& source, const std::string& destination, const CopyOptions& options) {
  if (!store::kind_of(source) || !store::kind_of(destination)) {
    throw Error(ErrorKind::usage, cat("a copy goes from a store or hf://OWNER/NAME to a store. Give ",
                                      store::kAddressForms, ". For local files, use `ptx send` or `ptx receive`"));
  }
  if (store::Location::parse(destination).kind != store::Kind::s3 && !options.to_profile.empty())
    throw Error(ErrorKind::usage, "--to-profile is for a destination at s3://");
  check_options(options, Route::store);
  SendOptions sending{static_cast<const Options&>(options)};
  RealClock clock;
  Session session(sending, clock);
  return session.run([&] {
    session.meter().set_activity(Activity::waiting, {Reason::awaiting_list, "for the list of files"});
    const std::unique_ptr<store::ObjectStore> from = store::open(source, store::Action::read, session);
    receiver::StoredFiles files(*from);
    std::set<std::string> paths;
    for (const Entry& entry : files.catalog().entries) paths.insert(entry.path);
    files.select();
    const std::unique_ptr<store::ObjectStore> to =
        store::open(destination, store::Action::write, session, options.to_profile);
    if (options.to_profile.empty()) refuse_copy_onto_itself(from->location(), to->location());
    const store::Seat seat(session, to->location().url());
    // What a copy gives up must be what a copy from this very source has announced.
    const store::Tag seat_of_copy = store::tag_of(cat(text_of(seat.tag()), from->location().url()));
    const receiver::Catalog& catalog = files.catalog();
    const Tally tally = Tally::of(catalog.entries);
    session.overview({tally.files, tally.bytes});

    Result all;
    for (const auto& [group, members] : find_groups(from->location(), catalog)) {
      sending.seal = group.is_sealed || options.seal;
      sender::Snapshot snapshot = make_snapshot(files, group, members);
      snapshot.source_lacks = [&](std::string_view path) { return !paths.contains(fs::join(group.folder, path)); };
      FixedSnapshot fixed(std::move(snapshot));
      const Result one = sender::send_to_store(fixed, *to, sending, seat_of_copy);
      all.files += one.files;
      all.bytes += one.bytes;
      all.bytes_reused += one.bytes_reused;
      all.problems.insert(all.problems.end(), one.problems.begin(), one.problems.end());
    }
    for (const SourceProblem& problem : catalog.problems) all.problems.push_back(problem.report());
    all.bytes_moved = session.meter().moved();
    all.bytes_repaired = session.meter().repaired();
    return all;
  });
}

}  // namespace ptx
