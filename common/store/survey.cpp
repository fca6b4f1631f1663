#include "common/store/survey.hpp"

#include <algorithm>

#include "common/base/text.hpp"
#include "common/checkpoint/layout.hpp"
#include "common/fs/path.hpp"
#include "common/store/compare.hpp"

namespace ptx::store {
namespace {

/// More than one, since the newest may be unfinished.
constexpr std::size_t kNewestPerSeries = 3;
/// How often to look again when objects have gone, as they do when their commit is replaced or pruned just then.
constexpr int kMostLooks = 8;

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

/// The newest few of each series, and those that they name as the best.
std::vector<const Known*> select_newest(const View& view, std::vector<const Known*> commits) {
  std::sort(commits.begin(), commits.end(), [](auto* a, auto* b) { return a->label.sequence > b->label.sequence; });
  if (commits.empty()) return commits;
  std::map<Tag, std::set<Tag>> saves;  // By series.
  std::set<Tag> names;
  for (const Known* commit : commits) {
    std::set<Tag>& newer = saves[commit->label.series];
    const Tag& save = commit->is_part() ? commit->label.share.whole : commit->id();
    if (commit->label.series != Tag() && newer.size() >= kNewestPerSeries && !newer.contains(save)) continue;
    if (!commit->is_part() || view.has_all_parts(save)) newer.insert(save);
    names.insert(commit->label.name);
    for (const std::string& best : commit->row ? commit->row->best : std::vector<std::string>()) {
      for (std::string_view end = best; !end.empty(); fs::take_component(end))
        names.insert(tag_of(fs::join(commit->row->run, end)));
    }
  }
  // A link may lead to any of them.
  for (const auto& [id, record] : view.records()) {
    for (const StoredFile& file : record->files) {
      const std::string& target = file.entry.target();
      if (target.empty() || !record->is_visible()) continue;
      names.insert(tag_of(fs::normalised(fs::join(fs::parent_of(file.entry.path), target))));
      // A pointer that holds only a step gives no name to look for.
      const auto has_step = [&](const Known* commit) {
        return commit->row && commit->row->step && std::to_string(*commit->row->step) == target;
      };
      const bool is_step = target.find_first_not_of("0123456789") == std::string::npos;
      if (is_step && std::none_of(commits.begin(), commits.end(), has_step) && commits.front()->is_read) return commits;
    }
  }
  std::erase_if(commits, [&](const Known* commit) { return !names.contains(commit->label.name); });
  return commits;
}

/// Leaves the hidden homes that no record can be naming.
void erase_recorded(const StoredRoot& root, std::set<std::string>& homes) {
  for (const auto& [id, record] : root.view.records()) {
    if (!record->is_read) homes.clear();
    for (const StoredFile& file : record->files) {
      if (file.content) homes.erase(root.layout.hidden_name(file.content->id, root.seal.has_value()));
    }
  }
}

}  // namespace

const Object* Holdings::object_for(const StoredRoot& root, const StoredFile& file) const {
  const auto home = recorded.find(root.home_of(file));
  const auto copy = root.seal ? recorded.end() : recorded.find(root.layout.plain_name(file.entry.path));
  const auto fits = [&](auto found) { return found != recorded.end() && file.content->may_fit(found->second); };
  if (!fits(home) && fits(copy)) return &copy->second;
  return home == recorded.end() ? nullptr : &home->second;
}

Survey::Survey(ObjectStore& store, Scope scope)
    : store_(store), stop_(store.session().stop()), name_(store.location().name), scope_(scope) {
  for (const RootNames& layout : RootNames::above(store.location()))
    journals_.try_emplace(layout.head(), store, layout);
}

void Survey::take() {
  take_once();
  if (holdings_.roots.empty() && (scope_.wants_all || holdings_.foreign.empty()) && find_headless()) take_once();
  std::map<const StoredRoot*, std::set<std::string>> strays = list_strays();
  if (strays.empty()) return;
  // Each had a record before this look, unless it has been deleted since.
  take_once();
  for (auto& [root, names] : strays) {
    erase_recorded(*root, names);
    std::vector<std::string> lost;
    for (const auto& [name, object] : journals_.at(root->layout.head()).find({names.begin(), names.end()}, stop_))
      lost.push_back(name);
    if (lost.empty()) continue;
    holdings_.faults.push_back(
        {Reason::unreadable_index,
         cat("records may have been deleted from its .ptx folder, since none names ", quote_some(lost),
             ". Put them back, send the same files again, or delete those objects to give them up"),
         true});
  }
}

/// The commits of a root that has lost its head are as good as before. Returns whether there is such a root.
bool Survey::find_headless() {
  const std::vector<RootNames> layouts = RootNames::above(store_.location());
  const std::size_t before = heads_found_.size();
  std::mutex mutex;
  run_in_lanes(store_.session(), stop_, layouts.size(), [&](std::size_t i, const Stop& lane) {
    const auto note = [&](const Object& /*commit*/) {
      const std::lock_guard lock(mutex);
      heads_found_.insert(layouts[i].head());
    };
    std::ignore = denial_of([&] { store_.list({layouts[i].commit_folder(), true}, note, lane); });
  });
  return heads_found_.size() != before;
}

void Survey::take_once() {
  heads_read_.clear();
  if (scope_.newest_only) look(Journal::Depth::all);
  Objects listed;
  const std::exception_ptr denial = list_and_look(listed);
  // Where objects may be read but not listed, one object or an upload in the oldest format can still be fetched.
  const auto has_commits = [](const StoredRoot* root) { return !root->view.records().empty(); };
  if (denial && listed.empty() && std::none_of(holdings_.roots.begin(), holdings_.roots.end(), has_commits))
    std::rethrow_exception(denial);
  if (is_denied_ && holdings_.roots.empty()) {
    store_.session().notice_once(Severity::warning, NoticeCode::index_denied,
                                 "access to the .ptx folder above these objects is denied, so if ptx uploaded them it "
                                 "cannot tell whether that upload finished");
  }
  holdings_.foreign.clear();
  for (const auto& [name, object] : listed) {
    if (!is_accounted_for(object)) holdings_.foreign.emplace(name, object);
  }
  if (!holdings_.foreign.empty() && !holdings_.roots.empty()) {
    // What a deleter has finished with meanwhile has no record either.
    Objects again;
    std::ignore = list_objects(again, !unread_.empty(), stop_);
    std::erase_if(holdings_.foreign, [&](const auto& named) {
      const auto found = again.find(named.first);
      // The same bytes may get the same version when they are written again.
      return found == again.end() || found->second.version != named.second.version ||
             found->second.updated_ns != named.second.updated_ns;
    });
  }
  holdings_.recorded.clear();
  for (int looks = 1; !find_recorded(listed) && looks < kMostLooks && !denial && look(Journal::Depth::all); ++looks)
    listed.clear();
  if (scope_.newest_only && !has_each_latest()) {
    scope_.newest_only = false;
    take_once();
  }
}

bool Survey::follow() {
  for (auto& [head, journal] : journals_) {
    if (journal.view().phase() != Phase::watching || !journal.is_old_format()) continue;
    if (journal.read_head(stop_) && !journal.is_old_format()) continue;
    throw Error(ErrorKind::remote,
                "an older ptx left this watch unfinished, and it cannot be followed. Add --no-follow to take what is "
                "there, or run the watch again with this ptx",
                ErrorCode::other_version);
  }
  if (!look(Journal::Depth::news)) return false;
  for (int looks = 1; !find_recorded({}) && looks < kMostLooks && look(Journal::Depth::all);) ++looks;
  std::erase_if(holdings_.foreign, [&](const auto& named) { return is_accounted_for(named.second); });
  return true;
}

bool Survey::look_at(const std::string& head, Journal& journal, Journal::Depth depth, const Stop& stop) const {
  if (!heads_read_.contains(head)) journal.open_to_read(stop);
  if (!journal.exists() && !heads_found_.contains(head)) return false;
  return journal.look(depth, stop, [&](const View& view) { return select(view, journal.root().layout); });
}

void Survey::take_in(const Journal& journal) {
  holdings_.roots.push_back(&journal.root());
  if (const std::string fault = journal.fault(); !fault.empty())
    holdings_.faults.push_back(
        {Reason::unreadable_index, "its files cannot be listed for certain, since " + fault, true});
  for (const auto& [id, record] : journal.view().records()) {
    if (!record->is_read && record->fault.empty()) unread_.emplace(&journal.root(), record->label.name);
  }
}

bool Survey::look(Journal::Depth depth) {
  std::vector<std::pair<const std::string, Journal>*> journals;
  for (auto& named : journals_) {
    if (depth == Journal::Depth::all || named.second.exists()) journals.push_back(&named);
  }
  std::vector<std::exception_ptr> denials(journals.size());
  std::vector<std::string> refusals(journals.size());
  std::atomic<bool> has_changed = false;
  run_in_lanes(store_.session(), stop_, journals.size(), [&](std::size_t i, const Stop& lane) {
    const std::string& head = journals[i]->first;
    const auto look_at_one = [&] {
      if (look_at(head, journals[i]->second, depth, lane)) has_changed = true;
    };
    try {
      denials[i] = denial_of(look_at_one);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::wrong_seal || !scope_.passes_sealed || !heads_found_.contains(head) ||
          heads_found_.size() == 1)
        throw;
      refusals[i] = error.what();
    }
  });
  holdings_.roots.clear();
  holdings_.faults.clear();
  unread_.clear();
  for (std::size_t i = 0; i < journals.size(); ++i) {
    const auto& [head, journal] = *journals[i];
    // Access may have been granted to the name alone. One object needs no record to say that it is whole.
    if (denials[i] && (heads_found_.contains(head) || (journal.exists() && !store_.stat(name_, stop_))))
      std::rethrow_exception(denials[i]);
    if (!refusals[i].empty()) holdings_.faults.push_back({Reason::not_sealed, refusals[i], true});
    if (denials[i] || !refusals[i].empty() || !journal.exists()) continue;
    heads_read_.insert(head);
    take_in(journal);
  }
  is_denied_ = std::any_of(denials.begin(), denials.end(), [](auto& denial) { return denial; });
  return has_changed;
}

std::vector<const Known*> Survey::select(const View& view, const RootNames& layout) const {
  std::set<Tag> names;
  for (std::string_view path = layout.path_of(name_); !path.empty(); path = fs::parent_of(path))
    names.insert(tag_of(path));
  std::vector<const Known*> commits;
  bool is_in_save = false;
  for (const auto& [id, record] : view.records()) {
    if (!record->is(RecordKind::commit)) continue;
    commits.push_back(record.get());
    is_in_save = is_in_save || (record->label.series != Tag() && names.contains(record->label.name));
  }
  if (!is_in_save) return scope_.newest_only ? select_newest(view, std::move(commits)) : commits;
  std::erase_if(commits,
                [&](auto* commit) { return commit->label.series != Tag() && !names.contains(commit->label.name); });
  return commits;
}

/// Only a look that follows the list can show that an object belongs to no upload. Most places have no such object,
/// so in a bucket the first look runs beside the list. Returns what list_objects() does.
std::exception_ptr Survey::list_and_look(Objects& objects) {
  const bool looks_beside = store_.is_bucket() && holdings_.roots.empty() && !scope_.newest_only;
  const bool skips_unread = !looks_beside && !unread_.empty();
  std::exception_ptr denial;
  const auto look_early = [&](const Stop& /*lane*/) {
    if (looks_beside) look(Journal::Depth::all);
  };
  side_by_side(store_.session(), stop_,
               {look_early, [&](const Stop& lane) { denial = list_objects(objects, skips_unread, lane); }});
  store_.await_greeting();
  for (const auto& [name, object] : objects) {
    const std::optional<RootNames> layout = RootNames::of_own_name(store_.location().kind, name);
    if (!layout || !is_in_scope(layout->prefix, name_)) continue;
    journals_.try_emplace(layout->head(), store_, *layout);
    heads_found_.insert(layout->head());
  }
  const auto is_known = [this](const auto& named) { return is_accounted_for(named.second); };
  if (!looks_beside || !heads_found_.empty() || !std::ranges::all_of(objects, is_known)) look(Journal::Depth::all);
  return denial;
}

/// Returns the refusal, if listing or reading was denied. Only if it `skips_unread` does it use what a look changes.
std::exception_ptr Survey::list_objects(Objects& objects, bool skips_unread, const Stop& stop) const {
  std::array<std::exception_ptr, 2> denials;
  std::optional<Object> at_name;
  run_in_lanes(store_.session(), stop, denials.size(), [&](std::size_t i, const Stop& lane) {
    denials.at(i) = denial_of(
        [&] { i == 0 ? list_beneath(name_, objects, skips_unread, lane) : void(at_name = store_.stat(name_, lane)); });
  });
  if (at_name) objects[name_] = *std::move(at_name);
  return denials[0] ? denials[0] : denials[1];
}

/// It goes folder by folder where that lets it pass over the saves that are left unread.
void Survey::list_beneath(const std::string& folder, Objects& objects, bool skips_unread, const Stop& stop) const {
  bool is_shallow = false;
  for (const StoredRoot* root : skips_unread ? holdings_.roots : std::vector<const StoredRoot*>()) {
    for (const auto& [run, saves] : root->view.runs())
      is_shallow = is_shallow || is_in_scope(fs::join(root->layout.prefix, run), folder);
  }
  std::set<std::string> inner;
  const auto visit = [&](Object object) {
    if (objects.size() + journals_.size() >= kMostEntries)
      throw Error(ErrorKind::remote, cat("there are over ", kMostEntries, " objects there. Receive them in parts"));
    if (object.version.empty()) {
      object.name.pop_back();
      if (!skips_unread || !is_unread(object.name)) inner.insert(std::move(object.name));
      return;
    }
    objects[object.name] = std::move(object);
  };
  store_.list({folder, is_shallow}, visit, stop);
  for (const std::string& name : inner) list_beneath(name, objects, skips_unread, stop);
}

bool Survey::is_unread(std::string_view name) const {
  for (const StoredRoot* root : unread_.empty() ? std::vector<const StoredRoot*>() : holdings_.roots) {
    for (std::string_view path = root->layout.path_of(name); !path.empty(); path = fs::parent_of(path)) {
      if (unread_.contains({root, tag_of(path)})) return true;
    }
  }
  return false;
}

bool Survey::is_accounted_for(const Object& object) const {
  const bool is_own =
      RootNames::of_own_name(store_.location().kind, object.name) || is_substitute_name(object.name) ||
      (fs::name_of(fs::parent_of(object.name)) == kOwnFolder && checkpoint::is_apple_double(fs::name_of(object.name)));
  if ((is_own && object.name.find(kOwnFolder, name_.size()) != std::string::npos && !heads_found_.empty()) ||
      is_unread(object.name))
    return true;
  for (std::string_view above = object.name; !above.empty(); above = fs::parent_of(above)) {
    const auto found =
        journals_.find(RootNames::of_root(store_.location().kind, fs::parent_of(above), fs::name_of(above)).head());
    if (found == journals_.end() || found->second.root().seal) continue;
    const StoredRoot& root = found->second.root();
    for (const auto& [record, file] : root.view.at(root.layout.path_of(object.name))) {
      // What lingers of an upload or a deletion hides only what it may have left.
      const bool is_users = record->is(RecordKind::claim) && file->content && !file->content->version.empty();
      if (file->entry.kind == EntryKind::file &&
          (record->is_visible() || (file->entry.size == object.size && !is_users)))
        return true;
    }
  }
  return false;
}

void Survey::for_each_file(const std::function<void(const StoredRoot&, const StoredFile&)>& visit) const {
  for (const StoredRoot* root : holdings_.roots) {
    const bool has_all = is_in_scope(fs::join(root->layout.prefix, root->layout.stem), name_);
    for (const auto& [id, record] : root->view.records()) {
      for (const StoredFile& file : record->is_visible() ? std::span(record->files) : std::span<StoredFile>()) {
        if (file.content && (has_all || may_be_in_scope(fs::join(root->layout.prefix, file.entry.path), name_)))
          visit(*root, file);
      }
    }
  }
}

/// Asks about the homes that `listed` was too early for, or did not cover. Returns whether each is there.
bool Survey::find_recorded(const Objects& listed) {
  Objects found;
  const auto find_all = [&](const std::function<std::string(const StoredRoot&, const StoredFile&)>& name_of) {
    std::map<const StoredRoot*, std::vector<std::string>> unknown;
    for_each_file([&](const StoredRoot& root, const StoredFile& file) {
      std::string name = name_of(root, file);
      const Objects& known = listed.contains(name) ? listed : holdings_.recorded;
      const auto object = known.find(name);
      if (object != known.end() && object->second.version == file.content->version) {
        found.insert(*object);
      } else if (!name.empty()) {
        unknown[&root].push_back(std::move(name));
      }
    });
    for (auto& [root, names] : unknown) {
      const Journal& journal = journals_.at(root->layout.head());
      found.merge(journal.find(std::move(names), stop_));
    }
  };
  find_all([](const StoredRoot& root, const StoredFile& file) { return root.home_of(file); });
  bool has_all = true;
  find_all([&](const StoredRoot& root, const StoredFile& file) {
    const auto home = found.find(root.home_of(file));
    if (home != found.end() && file.content->may_fit(home->second)) return std::string();
    has_all = false;
    return file.content->is_hidden && !root.seal ? root.layout.plain_name(file.entry.path) : "";
  });
  holdings_.recorded = std::move(found);
  return has_all;
}

/// Whether each series that has saves left unread also has a whole one that was read.
bool Survey::has_each_latest() const {
  for (const StoredRoot* root : holdings_.roots) {
    const auto is_there = [&](const StoredFile& file) {
      const Object* object = file.content ? holdings_.object_for(*root, file) : nullptr;
      return !file.content || (object != nullptr && file.content->may_fit(*object));
    };
    std::map<Tag, std::uint64_t> newest;
    for (const auto& [id, record] : root->view.records()) {
      if (record->row && record->is_visible() && record->is_whole() &&
          (!record->is_part() || root->view.has_all_parts(record->label.share.whole)) &&
          std::all_of(record->files.begin(), record->files.end(), is_there))
        newest[record->label.series] = std::max(newest[record->label.series], record->label.sequence);
    }
    for (const auto& [id, record] : root->view.records()) {
      if (!record->is_read && record->fault.empty() && record->label.sequence >= newest[record->label.series])
        return false;
    }
  }
  return true;
}

/// The hidden homes that no record of the last look names, where the scope asks about lost commits.
std::map<const StoredRoot*, std::set<std::string>> Survey::list_strays() const {
  std::map<const StoredRoot*, std::set<std::string>> strays;
  std::mutex mutex;
  run_in_lanes(store_.session(), stop_, holdings_.roots.size(), [&](std::size_t i, const Stop& lane) {
    const StoredRoot& root = *holdings_.roots[i];
    if (!scope_.wants_all && !(scope_.wants_a_save && root.view.runs().empty())) return;
    std::set<std::string> names;
    const auto add = [&](const Object& object) {
      if (object.name.ends_with(".sealed") || object.name.ends_with(".plain")) names.insert(object.name);
    };
    std::ignore = denial_of([&] { store_.list({root.layout.data_folder()}, add, lane); });
    erase_recorded(root, names);
    const std::lock_guard lock(mutex);
    if (!names.empty()) strays[&root] = std::move(names);
  });
  return strays;
}

void Survey::prove_objects() {
  std::set<std::string> names;
  for_each_file([&](const StoredRoot& root, const StoredFile& file) {
    const Object* object = holdings_.object_for(root, file);
    if (object == nullptr || object->crc32c || !file.content->may_fit(*object)) return;
    if (object->version != file.content->version || !store_.versions_follow_content()) names.insert(object->name);
  });
  const std::vector<std::string> list(names.begin(), names.end());
  run_in_lanes(store_.session(), stop_, list.size(), [&](std::size_t i, const Stop& lane) {
    Object& object = holdings_.recorded.at(list[i]);
    object.crc32c = crc32c_of(store_, object, lane);
  });
}

std::vector<RootNames> find_roots(ObjectStore& store) {
  const Location& location = store.location();
  std::map<std::string, RootNames> by_head;
  for (const RootNames& layout : RootNames::above(location)) by_head.emplace(layout.head(), layout);
  const auto add = [&](const Object& object) {
    const std::optional<RootNames> layout = RootNames::of_own_name(location.kind, object.name);
    if (layout && is_in_scope(layout->prefix, location.name)) by_head.emplace(layout->head(), *layout);
  };
  store.list({location.name}, add, store.session().stop());
  std::vector<RootNames> layouts;
  layouts.reserve(by_head.size());
  for (auto& [head, layout] : by_head) layouts.push_back(std::move(layout));
  return layouts;
}

}  // namespace ptx::store
