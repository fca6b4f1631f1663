#include "common/store/survey.hpp"

#include <algorithm>
#include <atomic>

#include "common/base/text.hpp"
#include "common/checkpoint/table.hpp"
#include "common/fs/path.hpp"
#include "common/store/compare.hpp"

namespace ptx::store {
namespace {

/// Beyond this many sealed files, one list is cheaper than asking for each.
constexpr std::size_t kMostLookUps = 64;

/// Runs `request`, and returns the refusal if access was denied.
std::exception_ptr denial_of(const std::function<void()>& request) {
  try {
    request();
    return nullptr;
  } catch (const Refusal& refusal) {
    if (!refusal.is_denial()) throw;
    return std::current_exception();
  }
}

/// The path of `name` below the prefix, or "" if it lies elsewhere.
std::string_view path_in(const Layout& layout, std::string_view name) {
  if (layout.prefix.empty()) return name;
  return fs::is_beneath(name, layout.prefix) ? name.substr(layout.prefix.size() + 1) : "";
}

}  // namespace

const Object* Holdings::object_for(const Manifest& manifest, const Record& record) const {
  const auto found = objects.find(manifest.object_name(record));
  return found == objects.end() ? nullptr : &found->second;
}

Survey::Survey(ObjectStore& store, bool newest_only)
    : store_(store), stop_(store.session().stop()), scope_(store.location().name), newest_only_(newest_only) {
  for (std::string_view above = scope_; !above.empty(); above = fs::parent_of(above)) {
    const Layout layout = Layout::of_root(store.location().kind, fs::parent_of(above), fs::name_of(above));
    indexes_.try_emplace(layout.head(), store, layout);
  }
}

void Survey::take() {
  const auto refresh_all = [this] {
    std::vector<std::string> heads;
    heads.reserve(indexes_.size());
    for (const auto& [head, index] : indexes_) heads.push_back(head);
    refresh(heads);
  };
  holdings_.objects.clear();
  heads_in_scope_.clear();
  shallow_folders_.clear();
  if (newest_only_) {
    refresh_all();
    find_shallow_folders();
  }
  const std::exception_ptr denial = find_objects();
  // The indexes are read after the objects are listed, so that each object of an upload is known for one.
  refresh_all();
  // Where objects may be read but not listed, one object or an upload of ptx 1.0.0 can still be fetched.
  if (denial && holdings_.objects.empty() && holdings_.manifests.empty()) std::rethrow_exception(denial);
  std::erase_if(holdings_.objects, [this](const auto& named) { return is_unread(named.first); });
  look_up_recorded_objects();
  if (!newest_only_ || has_each_latest()) return;
  newest_only_ = false;
  take();
}

void Survey::refresh(const std::vector<std::string>& heads) {
  std::vector<std::atomic<bool>> denied(heads.size());
  run_in_lanes(store_.session(), stop_, heads.size(), [&](std::size_t i, const Stop& lane) {
    Index& index = indexes_.at(heads[i]);
    const Selection selection{std::string(path_in(index.layout(), scope_)), newest_only_};
    const bool is_in_scope = heads_in_scope_.contains(heads[i]);
    const std::exception_ptr denial = denial_of([&] { index.refresh(selection, is_in_scope, lane); });
    // Access may have been granted to the scope alone. One object needs no index to say that it is whole.
    if (denial && (is_in_scope || (index.exists() && !holdings_.objects.contains(scope_))))
      std::rethrow_exception(denial);
    denied[i] = denial != nullptr;
  });
  for (std::size_t i = 0; i < heads.size(); ++i) {
    const Index& index = indexes_.at(heads[i]);
    holdings_.manifests.erase(heads[i]);
    if (index.exists() && !denied[i])
      holdings_.manifests.emplace(heads[i], StoredManifest{index.manifest(), index.fault()});
  }
  if (holdings_.manifests.empty() && std::find(denied.begin(), denied.end(), true) != denied.end()) {
    store_.session().notice_once(Severity::warning, NoticeCode::index_denied,
                                 "access to the .ptx folder above these objects is denied, so if ptx "
                                 "uploaded them it cannot tell whether that upload finished");
  }
}

void Survey::find_shallow_folders() {
  for (const auto& [head, stored] : holdings_.manifests) {
    const std::set<GroupId> runs = indexes_.at(head).state().runs_with_unread();
    for (const auto& [path, record] : stored.manifest.records) {
      for (auto folder = fs::parent_of(path); !folder.empty(); folder = fs::parent_of(folder)) {
        if (!runs.contains(group_id_of(folder))) continue;
        std::string name = fs::join(stored.manifest.layout.prefix, folder);
        while (!name.empty() && shallow_folders_.insert(name).second) name.resize(fs::parent_of(name).size());
      }
    }
  }
}

/// Returns the refusal, if listing or reading was denied. Requests that do not depend on each other go out together.
std::exception_ptr Survey::find_objects() {
  std::exception_ptr list_denial;
  std::exception_ptr read_denial;
  std::optional<Object> at_scope;
  std::vector<std::function<void(const Stop&)>> requests{
      [&](const Stop& lane) { list_denial = denial_of([&] { list_beneath(scope_, lane); }); },
      [&](const Stop& lane) { read_denial = denial_of([&] { at_scope = store_.stat(scope_, lane); }); }};
  for (auto& named : indexes_) {
    // A denial is for refresh() to judge.
    requests.emplace_back([&index = named.second](const Stop& lane) { denial_of([&] { index.read_ahead(lane); }); });
  }
  run_in_lanes(store_.session(), stop_, requests.size(), [&](std::size_t i, const Stop& lane) { requests[i](lane); });
  if (at_scope) add(*std::move(at_scope));
  return list_denial ? list_denial : read_denial;
}

void Survey::list_beneath(const std::string& folder, const Stop& stop) {
  const bool is_shallow = shallow_folders_.contains(folder);
  std::set<std::string> inner;
  const auto visit = [&](Object object) {
    if (!object.version.empty()) return add(std::move(object));
    object.name.pop_back();
    if (!is_unread(object.name)) inner.insert(std::move(object.name));
  };
  store_.list({folder, is_shallow}, visit, stop);
  for (const std::string& name : inner) list_beneath(name, stop);
}

void Survey::add(Object object) {
  if (holdings_.objects.size() + indexes_.size() >= kMostEntries) {
    throw Error(ErrorKind::remote, cat("there are over ", kMostEntries, " objects there. Receive them in parts"));
  }
  const std::optional<Layout> layout = Layout::of_own_name(store_.location().kind, object.name);
  if (layout && is_in_scope(layout->prefix, scope_)) {
    indexes_.try_emplace(layout->head(), store_, *layout);
    heads_in_scope_.insert(layout->head());
    if (!fs::is_beneath(object.name, layout->data_folder())) return;
  }
  std::string name = object.name;
  holdings_.objects.emplace(std::move(name), std::move(object));
}

bool Survey::is_unread(std::string_view name) const {
  for (std::string_view above = name; !above.empty(); above = fs::parent_of(above)) {
    const auto index =
        indexes_.find(Layout::of_root(store_.location().kind, fs::parent_of(above), fs::name_of(above)).head());
    if (index != indexes_.end() && index->second.state().is_unread(path_in(index->second.layout(), name))) return true;
  }
  return false;
}

/// Asks about the recorded objects that the list was too early for, or did not cover.
void Survey::look_up_recorded_objects() {
  std::vector<std::string> names;
  for (const auto& [head, stored] : holdings_.manifests) {
    const Manifest& manifest = stored.manifest;
    const auto find_unknown = [&] {
      std::vector<std::string> unknown;
      for (const auto& [path, record] : manifest.records) {
        if (!record.content || !is_in_scope(fs::join(manifest.layout.prefix, path), scope_)) continue;
        const Object* listed = holdings_.object_for(manifest, record);
        if (listed == nullptr || listed->version != record.content->version)
          unknown.push_back(manifest.object_name(record));
      }
      return unknown;
    };
    if (manifest.seal && find_unknown().size() > kMostLookUps) {
      store_.list(
          {manifest.layout.data_folder()}, [&](const Object& object) { holdings_.objects[object.name] = object; },
          stop_);
    }
    for (std::string& name : find_unknown()) names.push_back(std::move(name));
  }
  std::vector<std::optional<Object>> objects = stat_all(store_, names, stop_);
  for (std::size_t i = 0; i < names.size(); ++i) {
    holdings_.objects.erase(names[i]);
    if (objects[i]) holdings_.objects.emplace(names[i], *std::move(objects[i]));
  }
}

/// Whether each run that has checkpoints left out also has a finished one, which is newer than all of those.
bool Survey::has_each_latest() const {
  for (const auto& [head, stored] : holdings_.manifests) {
    const Manifest& manifest = stored.manifest;
    const IndexState& state = indexes_.at(head).state();
    std::set<GroupId> runs = state.runs_with_unread();
    const auto is_there = [&](const Record& record) {
      const Object* object = holdings_.object_for(manifest, record);
      return object != nullptr && record.fit_of(*object) != Fit::no;
    };
    for (const checkpoint::Run& run : checkpoint::read_table(manifest.entries(is_there)).runs) {
      for (const checkpoint::RankedSave& save : run.saves) {
        const Checkpoint& found = save.summary;
        if (save.is_finished() && found.step && state.is_above_unread(found.path, *found.step))
          runs.erase(group_id_of(fs::parent_of(found.path)));
      }
    }
    if (!runs.empty() && !state.is_in_group(path_in(manifest.layout, scope_))) return false;
  }
  return true;
}

bool Survey::follow_watches() {
  std::vector<std::string> heads;
  for (const auto& [head, stored] : holdings_.manifests) {
    if (stored.manifest.phase == WatchPhase::watching && indexes_.at(head).has_news(stop_)) heads.push_back(head);
  }
  if (heads.empty()) return false;
  std::set<std::string> recorded;
  const auto for_each_name = [&](auto visit) {
    for (const std::string& head : heads) {
      const auto stored = holdings_.manifests.find(head);
      if (stored == holdings_.manifests.end()) continue;
      for (const auto& [path, record] : stored->second.manifest.records)
        visit(stored->second.manifest.object_name(record));
    }
  };
  for_each_name([&](std::string name) { recorded.insert(std::move(name)); });
  refresh(heads);
  for_each_name([&](const std::string& name) { recorded.erase(name); });
  // What has been pruned must not come back as another tool's objects.
  for (const std::string& name : recorded) holdings_.objects.erase(name);
  look_up_recorded_objects();
  return true;
}

void Survey::prove_objects() {
  std::vector<Object*> objects;
  for (const auto& [head, stored] : holdings_.manifests) {
    for (const auto& [path, record] : stored.manifest.records) {
      const auto found = holdings_.objects.find(stored.manifest.object_name(record));
      if (found == holdings_.objects.end() || !is_in_scope(fs::join(stored.manifest.layout.prefix, path), scope_))
        continue;
      const Fit fit = record.fit_of(found->second);
      if (fit == Fit::unproven || (fit == Fit::yes && !store_.versions_follow_content()))
        objects.push_back(&found->second);
    }
  }
  std::sort(objects.begin(), objects.end());
  objects.erase(std::unique(objects.begin(), objects.end()), objects.end());
  run_in_lanes(store_.session(), stop_, objects.size(),
               [&](std::size_t i, const Stop& lane) { objects[i]->crc32c = crc32c_of(store_, *objects[i], lane); });
}

}  // namespace ptx::store
