#include "common/store/journal.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "common/base/backoff.hpp"
#include "common/base/text.hpp"
#include "common/fs/path.hpp"
#include "common/store/choose_seal.hpp"
#include "common/store/compare.hpp"
#include "common/store/format.hpp"

namespace ptx::store {
namespace {

constexpr int kMostMisses = 6;
/// A longer table is worth a reading that can resume.
constexpr std::uint64_t kMostGlancedChunks = 8192;
constexpr std::size_t kReserveBytes = 64 * kKiB;
/// Listing this many objects costs about as much as asking for one.
constexpr std::size_t kListedPerLookUp = 25;

/// Repeats `attempt` while it returns the name of something that it was told of and could not find.
void until_found(ObjectStore& store, const Stop& stop, const std::function<std::optional<std::string>()>& attempt) {
  Backoff backoff;
  std::map<std::string, int> misses;
  while (const std::optional<std::string> name = attempt()) {
    if (++misses[*name] == kMostMisses) {
      throw Refusal(Refusal::Cause::other, cat("cannot read ", quote(store.location().url_of(*name)),
                                               " (not found, though the store says that it exists). Check any proxy "
                                               "and the server's address, then run this again"));
    }
    if (misses[*name] > 1) store.session().clock().sleep(backoff.next(), stop);
  }
}

/// Whether the store says that they have the same bytes.
bool are_alike(const ObjectStore& store, const Object& a, const Object& b) {
  return (a.crc32c && a.crc32c == b.crc32c) || (a.digest && a.digest == b.digest) ||
         (store.versions_follow_content() && a.version == b.version);
}

/// With the fault of a copy that was unusable. Neither, if it has gone.
std::pair<std::optional<Record>, std::string> read_any_copy(ObjectStore& store, const StoredRoot& root,
                                                            const Known& listed, const Stop& stop) {
  std::optional<Record> record;
  std::string fault;
  const auto decode = [&](Bytes& bytes) { record = decode_record(bytes, listed.label, root.seal); };
  for (const Object& copy : listed.objects) {
    if (record && are_alike(store, listed.objects.front(), copy)) continue;
    try {
      read_own(store, copy, decode, stop);
    } catch (const Malformed& error) {
      fault = cat(quote(copy.name), " is unusable: ", error.what());
    }
  }
  return {std::move(record), std::move(fault)};
}

/// Than to look up so many names in it. Drive lists the folder for each look-up, and on a disk one costs nothing.
bool is_cheaper_to_list(Kind kind, const StoredRoot& root, std::string_view folder, std::size_t names) {
  if (names <= 1 || kind == Kind::folder) return false;
  if (kind == Kind::drive) return true;
  const std::size_t most = names * kListedPerLookUp;
  if (folder == root.layout.data_folder()) return root.view.id_count() < most;
  const std::string_view path = root.layout.path_of(folder);
  return !path.empty() && path != kOwnFolder && root.view.beneath(path, most).size() < most;
}

}  // namespace

std::string StoredRoot::home_of(const StoredFile& file) const {
  return file.content->is_hidden ? layout.hidden_name(file.content->id, seal.has_value())
                                 : layout.plain_name(file.entry.path);
}

std::vector<std::string> StoredRoot::tables_of(const StoredFile& file) const {
  if (!file.has_table_apart()) return {};
  const std::string name = layout.table_name(file.content->id);
  return seal ? std::vector{name, cat(name, kSpareEnding)} : std::vector{name};
}

bool Journal::read_head(const Stop& stop) {
  load_head(store_.stat(root_.layout.head(), stop), stop);
  return head_.has_value();
}

void Journal::open_to_read(const Stop& stop) {
  early_lists_.clear();
  std::optional<Object> head;
  side_by_side(store_.session(), stop,
               {[&](const Stop& lane) { list_early(root_.layout.pending_folder(), lane); },
                [&](const Stop& lane) { head = store_.stat(root_.layout.head(), lane); }});
  const auto list_commits = [&](const Stop& lane) {
    if (head && !early_lists_.empty()) list_early(root_.layout.commit_folder(), lane);
  };
  side_by_side(store_.session(), stop, {list_commits, [&](const Stop& lane) { load_head(head, lane); }});
  if (!head_) early_lists_.clear();
}

void Journal::open_to_write(std::string_view name, const Stop& stop) {
  const auto ask_about_name = [&, plain = root_.layout.plain_name(name)](const Stop& lane) {
    try {
      if (store_.is_bucket() && !store_.session().options().seal && !store_.stat(plain, lane)) vacant_name_ = plain;
    } catch (const Refusal&) {  // NOLINT(bugprone-empty-catch): find() will ask again.
    }
  };
  side_by_side(store_.session(), stop,
               {[&](const Stop& lane) { list_early(root_.layout.commit_folder(), lane); },
                [&](const Stop& lane) { list_early(root_.layout.pending_folder(), lane); },
                [&](const Stop& lane) { read_head(lane); }, ask_about_name});
  look_closely(Depth::all, stop);
}

void Journal::load_head(std::optional<Object> head, const Stop& stop) {
  bool is_first = true;
  until_found(store_, stop, [&]() -> std::optional<std::string> {
    if (!std::exchange(is_first, false)) head = store_.stat(root_.layout.head(), stop);
    if (head && head_ && head->version == head_->version && !old_) return std::nullopt;
    old_.reset();
    head_fault_.clear();
    std::optional<Bytes> old_head;
    const auto decode = [&](Bytes& bytes) {
      BinaryReader in(bytes, "the head");
      if (migrate::is_old_head(bytes)) {
        old_head = std::move(bytes);
        return;
      }
      read_start(in, kHeadStart.substr(0, kHeadStart.size() - 1), kHeadStart.back());
      in.fill(root_.id);
    };
    try {
      if (head && !read_own(store_, *head, decode, stop)) return head->name;
      if (old_head) old_ = migrate::read_old_index(store_, root_.layout, *old_head, root_.seal, stop);
    } catch (const Malformed& error) {
      head_fault_ = error.what();
    }
    head_ = head;
    // A sender that converts the index deletes it, and may have done so just now.
    const bool has_moved = old_ && !old_->fault.empty() && store_.stat(head_->name, stop) != head_;
    return has_moved ? std::optional(head_->name) : std::nullopt;
  });
  if (old_) root_.id = old_->id;
  std::vector<Tag> outdated;
  for (const auto& [id, record] : view().records()) {
    if (record->objects.empty()) outdated.push_back(id);
  }
  for (const Tag& id : outdated) root_.view.erase(id);
}

std::vector<Object> Journal::fetch_list(const std::string& folder, std::uint64_t from, const Stop& stop) const {
  std::vector<Object> objects;
  const auto add = [&](Object object) {
    const std::optional<LabelledName> name = LabelledName::parse(fs::name_of(object.name));
    if (!name || name->number < from) return;
    if (objects.size() == kMostEntries)
      throw Malformed(cat(quote(store_.location().url_of(folder)), " has over ", kMostEntries, " records"));
    objects.push_back(std::move(object));
  };
  store_.list({folder, true, from == 0 ? "" : fs::join(folder, name_before(RecordKind::commit, from))}, add, stop);
  return objects;
}

void Journal::list_early(const std::string& folder, const Stop& stop) {
  if (!store_.is_bucket()) return;
  try {
    std::vector<Object> objects = fetch_list(folder, 0, stop);
    const std::lock_guard lock(mutex_);
    early_lists_[folder] = std::move(objects);
  } catch (const Refusal& refusal) {
    if (!refusal.is_denial()) throw;  // What a denial means depends on the head, so the look asks again.
  }
}

Journal::Listed Journal::list(const std::string& folder, std::uint64_t from, const Stop& stop) {
  std::vector<Object> objects;
  try {
    auto early = early_lists_.extract(folder);
    objects = early ? std::move(early.mapped()) : fetch_list(folder, from, stop);
  } catch (const Refusal& refusal) {
    if (!refusal.is_denial() || !old_) throw;  // The oldest format needs no right to list.
  }
  std::vector<LabelledName> names;
  for (const Object& object : objects) {
    store_time_ns_ = std::max(store_time_ns_, object.updated_ns);
    names.push_back(LabelledName::parse(fs::name_of(object.name)).value());
  }
  if (view().records().empty() && !old_) choose_seal(store_, root_.layout, names, root_.seal);
  if (from == 0) std::erase_if(bad_names_, [&](const auto& named) { return fs::is_beneath(named.first, folder); });
  std::map<std::string_view, const Label*> known;  // Opening a sealed label takes two new keys.
  for (const auto& [id, record] : view().records()) {
    for (const Object& copy : record->objects) known[copy.name] = &record->label;
  }
  Listed listed;
  for (std::size_t i = 0; i < names.size(); ++i) {
    try {
      const auto found = known.find(objects[i].name);
      const Label label = found == known.end() ? decode_label(names[i], root_.seal) : *found->second;
      std::vector<Object>& copies = listed.try_emplace(label.id, label, 0).first->second.second;
      if (std::find(copies.begin(), copies.end(), objects[i]) == copies.end()) copies.push_back(std::move(objects[i]));
    } catch (const Malformed& error) {
      bad_names_[objects[i].name] = error.what();
    }
  }
  return listed;
}

/// A commit that was there before the last look. While it stays, whoever has claimed since numbers above it.
const Known* Journal::find_anchor() const {
  const Known* anchor = nullptr;
  for (const auto& [id, record] : view().records()) {
    if (record->is_firm() && record->row && (anchor == nullptr || record->label.number > anchor->label.number))
      anchor = record.get();
  }
  return anchor;
}

bool Journal::list_records(Depth depth, const Stop& stop) {
  const Known* anchor = depth == Depth::news ? find_anchor() : nullptr;
  Listed listed = list(root_.layout.pending_folder(), 0, stop);
  std::uint64_t from = anchor == nullptr ? 0 : anchor->label.number;
  for (const auto& [id, record] : view().records()) {
    // A claim that has gone or been dropped no longer stands for its commits, which have any number above its own.
    if (record->is(RecordKind::claim) && (!listed.contains(id) || !record->protects()))
      from = std::min(from, record->label.number);
  }
  for (const auto& [id, found] : listed) {
    if (found.first.kind == RecordKind::drop && !view().records().contains(id)) from = 0;
  }
  Listed commits = list(root_.layout.commit_folder(), from, stop);
  if (from != 0 && !commits.contains(anchor->id())) commits = list(root_.layout.commit_folder(), from = 0, stop);
  listed.merge(commits);
  listed_from_ = from;

  std::vector<Tag> gone;
  for (const auto& [id, record] : view().records()) {
    record->is_checked = true;
    const bool is_covered = !record->is(RecordKind::commit) || record->label.number >= from;
    // An old format's records have no objects yet, and a list that lags may lack what was written just now.
    const bool is_excused = record->objects.empty() || (record->is_own && store_.lists_lag());
    if (is_covered && !listed.contains(id) && !is_excused) gone.push_back(id);
  }
  for (const Tag& id : gone) root_.view.erase(id);
  const std::size_t before = view().records().size();
  for (auto& [id, found] : listed) root_.view.add(found.first).objects = std::move(found.second);
  for (const Record& record : old_ ? std::span(old_->records) : std::span<Record>()) {
    if (!root_.view.add(record.label).is_read) root_.view.fill(record);
  }
  return !gone.empty() || view().records().size() != before;
}

/// Returns the name of a record that has gone since it was listed.
std::optional<std::string> Journal::read_records(const CommitChoice& selection, const Stop& stop) {
  for (;;) {
    root_.view.settle();
    std::vector<const Known*> wanted = selection ? selection(view()) : std::vector<const Known*>();
    for (const auto& [id, record] : view().records()) {
      if (!selection || !record->is(RecordKind::commit)) wanted.push_back(record.get());
    }
    std::erase_if(wanted, [this](const Known* record) {
      return record->is_read || !record->fault.empty() || passes_over(*record);
    });
    if (wanted.empty()) return std::nullopt;
    std::optional<std::string> missing;
    run_in_lanes(store_.session(), stop, wanted.size(), [&](std::size_t i, const Stop& lane) {
      auto [record, fault] = read_any_copy(store_, root_, *wanted[i], lane);
      const std::lock_guard lock(mutex_);
      if (!record && fault.empty()) missing = wanted[i]->objects.front().name;
      root_.view.add(wanted[i]->label).fault = std::move(fault);
      if (record) root_.view.fill(*std::move(record));
    });
    if (missing) return missing;
  }
}

/// A commit that was not listed may have been replaced by one that has come and gone unseen.
void Journal::recheck_rivals(const Stop& stop) {
  KnownSet rivals;
  for (const auto& [id, record] : view().records()) {
    if (record->is_checked || !record->is(RecordKind::commit)) continue;
    for (const StoredFile& file : record->files) {
      for (const RecordedFile& use : file.has_data() ? view().at(file.entry.path) : std::vector<RecordedFile>()) {
        if (use.record->is_visible() && use.record->label.number < listed_from_)
          rivals.insert(use.record->shared_from_this());
      }
    }
  }
  for (const KnownPtr& rival : rivals) recheck(*rival, stop);
}

bool Journal::look(Depth depth, const Stop& stop, const CommitChoice& selection) {
  const bool is_early = !early_lists_.empty();
  bool has_changed = false;
  until_found(store_, stop, [&] {
    has_changed = list_records(depth, stop) || has_changed;
    std::optional<std::string> missing = read_records(selection, stop);
    if (listed_from_ != 0) recheck_rivals(stop);
    if (missing) depth = Depth::all;
    return missing;
  });
  // A conversion writes its records before the head, so a list from before the head was read may lack some.
  const auto is_converted = [](const auto& named) { return named.second->is_read && named.second->seat == Tag(); };
  if (is_early && !old_ && std::ranges::any_of(view().records(), is_converted))
    has_changed = look(depth, stop, selection) || has_changed;
  return has_changed;
}

bool Journal::look_closely(Depth depth, const Stop& stop) {
  bool has_changed = look(depth, stop);
  const auto is_new = [this](const auto& named) {
    return named.second->is_visible() && !named.second->is_checked && !passes_over(*named.second);
  };
  for (int looks = 1; looks < kMostMisses && std::any_of(view().records().begin(), view().records().end(), is_new);
       ++looks)
    has_changed = look(Depth::news, stop) || has_changed;
  return has_changed;
}

bool Journal::recheck(const Known& commit, const Stop& stop) {
  const auto is_there = [&](const Object& object) { return store_.stat(object.name, stop).has_value(); };
  if (commit.objects.empty() || std::any_of(commit.objects.begin(), commit.objects.end(), is_there)) return true;
  root_.view.erase(Tag(commit.id()));
  root_.view.settle();
  return false;
}

std::string Journal::fault() const {
  const auto about = [](const std::string& name, std::string_view why) {
    return cat(quote(name), " is unusable: ", why);
  };
  if (!head_fault_.empty()) return about(root_.layout.head(), head_fault_);
  if (old_ && !old_->fault.empty()) return old_->fault;
  if (!bad_names_.empty()) return about(bad_names_.begin()->first, bad_names_.begin()->second);
  for (const auto& [id, record] : view().records()) {
    const auto makes_up_for_it = [&, &label = record->label](const auto& other) {
      const Known& commit = *other.second;
      return commit.is_read && commit.label.name == label.name && commit.label.number > label.number;
    };
    if (record->is_read || record->fault.empty() || !record->is_visible()) continue;
    if (std::none_of(view().records().begin(), view().records().end(), makes_up_for_it)) return record->fault;
  }
  return "";
}

std::chrono::nanoseconds Journal::age_of(const Known& record) const {
  const std::int64_t written = record.objects.empty() ? 0 : record.objects.front().updated_ns;
  return std::chrono::nanoseconds(written > 0 ? store_time_ns_ - written : 0);
}

void Journal::require_usable_head() const {
  const std::string url = quote(store_.location().url());
  if ((!head_fault_.empty() || (old_ && !old_->fault.empty())) && !store_.session().options().overwrite) {
    throw Error(
        ErrorKind::remote,
        cat("cannot add to ", url, ", since ", fault(), ". Add --overwrite to do without it, or send to a new prefix"),
        ErrorCode::unreadable_index);
  }
}

void Journal::prepare_to_write(const Stop& stop, const Task& beside) {
  if (is_prepared_) return beside(stop);
  require_usable_head();
  if (old_) convert(stop);
  if (old_ || !head_fault_.empty()) write_head(stop);
  const bool is_new = !head_;
  const auto write_first_head = [&](const Stop& lane) {
    if (is_new) write_head(lane);
  };
  side_by_side(store_.session(), stop,
               {write_first_head, [&](const Stop& lane) { keep_reserve(lane, !is_new); }, beside});
  is_prepared_ = true;
}

void Journal::write_head(const Stop& stop) {
  if (!old_) root_.id = hash_of(writer_.run);
  Bytes bytes(kHeadStart.begin(), kHeadStart.end());
  append(bytes, root_.id);
  MemoryBody body(std::move(bytes));
  const std::optional<Object> head = store_.put({root_.layout.head(), head_ ? head_->version : ""}, body, stop);
  const std::vector<Object> parts = old_ ? old_->parts : std::vector<Object>();
  if (!head && (!read_head(stop) || old_ || !head_fault_.empty())) {
    throw Error(
        ErrorKind::remote,
        cat("cannot write the head of ", quote(store_.location().url()),
            ". Stop any older ptx that is sending there, and check the bucket's policies. Then run this again"));
  }
  if (head) head_ = head;
  old_.reset();
  head_fault_.clear();
  migrate::remove_parts(store_, parts, stop);
}

/// Each record's name follows from what it says, so doing this again, or twice at once, writes the same objects.
void Journal::convert(const Stop& stop) {
  for (const Record& record : old_->records) {
    for (const StoredFile& file : record.files) {
      if (record.is(RecordKind::commit) && file.has_table_apart() && file.content->table)
        put_table(store_, root_, file, stop);
    }
  }
  run_in_lanes(store_.session(), stop, old_->records.size(), [&](std::size_t i, const Stop& lane) {
    std::vector<Object> objects = put_record(old_->records[i], lane);
    const std::lock_guard lock(mutex_);
    root_.view.add(old_->records[i].label).objects = std::move(objects);
  });
}

Record Journal::start(RecordKind kind) {
  return {
      .label = {.kind = kind, .number = view().highest(), .id = tag_of(cat(text_of(writer_.run), ++records_started_))},
      .seat = writer_.seat};
}

std::vector<Object> Journal::put_record(const Record& record, const Stop& stop) {
  const bool is_commit = record.is(RecordKind::commit);
  const std::string name = fs::join(is_commit ? root_.layout.commit_folder() : root_.layout.pending_folder(),
                                    encode_label(record.label, root_.seal));
  MemoryBody body(encode_record(record, root_.seal));
  std::vector objects{put_own(store_, name, body, false, stop)};
  if (is_commit && root_.seal) objects.push_back(put_own(store_, cat(name, kSpareEnding), body, false, stop));
  store_.session().meter().note_progress();
  return objects;
}

KnownPtr Journal::write(Record record, const Stop& stop) {
  std::vector<Object> objects;
  prepare_to_write(stop, [&](const Stop& lane) { objects = put_record(record, lane); });
  const std::lock_guard lock(mutex_);
  Known& known = root_.view.add(record.label);
  known.objects = std::move(objects);
  known.is_own = true;
  root_.view.fill(std::move(record));
  root_.view.settle();
  return known.shared_from_this();
}

void Journal::erase(const Known& record, const Stop& stop) {
  for (const Object& object : record.objects) store_.remove(object, stop);
  const std::lock_guard lock(mutex_);
  root_.view.erase(Tag(record.id()));
  root_.view.settle();
}

void Journal::keep_reserve(const Stop& stop, bool may_be_there) {
  try {
    if (may_be_there && store_.stat(root_.layout.reserve(), stop)) return;
    // A disk that compresses must find nothing to save.
    Bytes bytes(sizeof(Hash));
    while (bytes.size() < kReserveBytes) append(bytes, hash_of(ByteView(bytes).last(sizeof(Hash))));
    MemoryBody body(std::move(bytes));
    store_.put({root_.layout.reserve()}, body, stop);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::remote) throw;
    store_.session().notice(Severity::detail, NoticeCode::diagnostic, error.what());
  }
}

bool Journal::spend_reserve(const Stop& stop) {
  const std::optional<Object> reserve = store_.stat(root_.layout.reserve(), stop);
  if (reserve) store_.remove(*reserve, stop);
  return reserve.has_value();
}

Objects Journal::find(std::vector<std::string> names, const Stop& stop) const {
  if (!is_prepared_) std::erase(names, vacant_name_);
  std::sort(names.begin(), names.end());
  names.erase(std::unique(names.begin(), names.end()), names.end());
  std::map<std::string_view, std::vector<std::string_view>> folders;
  for (const std::string& name : names) folders[fs::parent_of(name)].push_back(name);
  std::vector<std::pair<std::string_view, bool>> requests;  // With whether it is a folder to list.
  for (const auto& [folder, inside] : folders) {
    if (is_cheaper_to_list(store_.location().kind, root_, folder, inside.size())) {
      requests.emplace_back(folder, true);
    } else {
      for (const std::string_view name : inside) requests.emplace_back(name, false);
    }
  }
  Objects found;
  std::mutex mutex;
  const auto add = [&](const Object& object) {
    const std::lock_guard lock(mutex);
    if (std::binary_search(names.begin(), names.end(), object.name)) found[object.name] = object;
  };
  run_in_lanes(store_.session(), stop, requests.size(), [&](std::size_t i, const Stop& lane) {
    const std::string name(requests[i].first);
    try {
      if (requests[i].second) return store_.list({name, true}, add, lane);
    } catch (const Refusal& refusal) {
      if (!refusal.is_denial()) throw;
    }
    for (const std::string_view one : requests[i].second ? folders.at(name) : std::vector{requests[i].first}) {
      if (const std::optional<Object> object = store_.stat(std::string(one), lane)) add(*object);
    }
  });
  return found;
}

bool Journal::proves(const Content& content, const Object& object, const Stop& stop, Proof proof) {
  if (!content.may_fit(object)) return false;
  // A name in ptx's own folder stands for the content, so there a checksum need only rule out damage.
  const bool is_own_name = fs::is_beneath(object.name, root_.layout.data_folder());
  if (is_own_name && object.crc32c) return true;
  // A disk's versions are sizes and times, which a plain name can share with the home of another save.
  const bool trusts_times = proof == Proof::version && (is_own_name || !content.is_hidden);
  if (object.version == content.version && (trusts_times || store_.versions_follow_content())) return true;
  std::unique_lock lock(mutex_);
  if (proven_.contains({object.name, object.version, content.fingerprint})) return true;
  lock.unlock();
  try {
    if (is_own_name ? crc32c_of(store_, object, stop) != content.crc32c
                    : fingerprint_of_object(store_, object, content.chunk_size, stop) != content.fingerprint)
      return false;
  } catch (const Refusal& refusal) {
    if (refusal.cause() != Refusal::Cause::gone) throw;
    return false;
  }
  note_proven(content, object);
  return true;
}

void Journal::note_proven(const Content& content, const Object& object) {
  const std::lock_guard lock(mutex_);
  proven_.emplace(object.name, object.version, content.fingerprint);
}

bool Journal::has_objects_of(std::span<const StoredFile> files, const Stop& stop, Proof proof) {
  std::vector<std::string> names;
  for (const StoredFile& file : files) {
    if (file.content) names.push_back(root_.home_of(file));
    for (std::string& name : root_.tables_of(file)) names.push_back(std::move(name));
  }
  const Objects objects = find(std::move(names), stop);
  return std::all_of(files.begin(), files.end(), [&](const StoredFile& file) {
    if (!file.content) return true;
    const std::vector<std::string> tables = root_.tables_of(file);
    const auto is_there = [&](const std::string& name) { return objects.contains(name); };
    const auto home = objects.find(root_.home_of(file));
    return (file.content->table || std::any_of(tables.begin(), tables.end(), is_there)) && home != objects.end() &&
           proves(*file.content, home->second, stop, proof);
  });
}

std::shared_ptr<const ChunkTable> fetch_table(ObjectStore& store, const StoredRoot& root, const StoredFile& file,
                                              const Stop& stop) {
  std::shared_ptr<const ChunkTable> table = file.content->table;
  const auto decode = [&](Bytes& bytes) {
    table = std::make_shared<const ChunkTable>(decode_table(bytes, file, root.seal));
  };
  std::string fault = "it has been deleted";
  for (const std::string& name : root.tables_of(file)) {
    try {
      std::optional<Bytes> bytes =
          !table && file.chunk_count() <= kMostGlancedChunks ? store.glance(name, stop) : std::nullopt;
      if (bytes) decode(*bytes);
    } catch (const Malformed&) {  // NOLINT(bugprone-empty-catch): the link may be to blame, which read_own() finds out.
    }
    try {
      if (const auto object = table ? std::nullopt : store.stat(name, stop)) read_own(store, *object, decode, stop);
    } catch (const Malformed& error) {
      fault = error.what();
    }
  }
  if (!table) throw Malformed(fault);
  return table;
}

void put_table(ObjectStore& store, const StoredRoot& root, const StoredFile& file, const Stop& stop) {
  for (const std::string& name : root.tables_of(file)) {
    MemoryBody body(encode_table(*file.content, root.seal));
    put_own(store, name, body, false, stop);
  }
}

}  // namespace ptx::store
