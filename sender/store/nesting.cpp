#include "sender/store/nesting.hpp"

#include <algorithm>

#include "common/base/text.hpp"
#include "common/fs/path.hpp"

namespace ptx::sender {
namespace {

using store::RootNames;

/// Access may have been granted to a part of the store, and a sealed root has no plain objects.
void unless_shut_out(const std::function<void()>& work) {
  try {
    work();
  } catch (const store::Refusal& refusal) {
    if (!refusal.is_denial()) throw;
  } catch (const Error& error) {
    if (error.code() != ErrorCode::wrong_seal) throw;
  }
}

std::string top_name_of(const RootNames& layout) { return fs::join(layout.prefix, layout.stem); }

bool has_files_at(const store::StoredRoot& root, const std::string& name) {
  const std::string_view path = root.layout.path_of(name);
  std::vector<store::RecordedFile> uses = root.view.beneath(path, SIZE_MAX);
  std::ranges::copy(root.view.at(path), std::back_inserter(uses));
  return std::ranges::any_of(
      uses, [](const store::RecordedFile& use) { return use.record->protects() && use.file->has_data(); });
}

}  // namespace

std::vector<RootNames> find_nested_roots(store::ObjectStore& store, const std::string& prefix, const Listing& listing) {
  store::Location place = store.location();
  place.name = prefix;
  const std::vector<RootNames> above = RootNames::above(place);
  std::set<std::string> names;
  std::vector<std::string> folders;
  for (const Entry& entry : listing.entries()) {
    if (entry.is_in_save_folder() && entry.path != entry.save->path()) continue;
    names.insert(fs::join(prefix, entry.path));
    // A request for each save would make a send's cost grow with the run.
    if (entry.is_folder() && !entry.is_in_save_folder()) folders.push_back(fs::join(prefix, entry.path));
  }

  std::vector<RootNames> found;
  std::mutex mutex;
  const auto add = [&](const RootNames& layout) {
    const std::lock_guard lock(mutex);
    found.push_back(layout);
  };
  const auto add_if_listed = [&](const store::Object& object) {
    const std::optional<RootNames> layout = RootNames::of_own_name(place.kind, object.name);
    if (layout && layout->head() == object.name && names.contains(top_name_of(*layout))) add(*layout);
  };
  store::run_in_lanes(store.session(), store.session().stop(), folders.size() + above.size(),
                      [&](std::size_t i, const Stop& lane) {
                        unless_shut_out([&] {
                          if (i < folders.size())
                            return store.list({fs::join(folders[i], store::kOwnFolder), true}, add_if_listed, lane);
                          if (const RootNames& layout = above[i - folders.size()]; store.stat(layout.head(), lane))
                            add(layout);
                        });
                      });
  std::ranges::sort(found, {}, top_name_of);
  return found;
}

void refuse_taken_places(store::ObjectStore& store, const store::StoredRoot& own, std::span<const RootNames> others) {
  const Stop& stop = store.session().stop();
  const auto url_of = [&](const std::string& name) { return quote(store.location().url_of(name)); };
  for (const RootNames& other : others) {
    const bool is_inside = fs::is_beneath(top_name_of(other), top_name_of(own.layout));
    const std::string shared = top_name_of(is_inside ? other : own.layout);
    if (own.seal || !store::is_in_scope(shared, top_name_of(other)) || has_files_at(own, shared)) continue;
    store::Journal journal(store, other);
    unless_shut_out([&] {
      journal.read_head(stop);
      journal.look(store::Journal::Depth::all, stop);
    });
    if (journal.root().seal || !has_files_at(journal.root(), shared)) continue;
    throw Error(ErrorKind::usage,
                cat(url_of(shared), " already belongs to the upload of ", quote(other.stem), " to ",
                    url_of(other.prefix), ". Add to it in that way",
                    is_inside ? " and leave it out here with --exclude" : "", ", or choose another place"));
  }
}

}  // namespace ptx::sender
