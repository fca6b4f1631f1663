#include "common/store/index.hpp"

#include <algorithm>
#include <utility>

#include "common/base/backoff.hpp"
#include "common/base/text.hpp"
#include "common/checkpoint/table.hpp"
#include "common/fs/path.hpp"
#include "common/store/compare.hpp"

namespace ptx::store {
namespace {

/// How often to list again when what was listed has gone, as happens when a writer absorbs it.
constexpr int kMostMisses = 6;
/// Another sender's clock may be this far behind, or its part this long on the way.
constexpr Stamp kLatestArrival = 600'000;
/// More checkpoints than this in one send are more likely a data set, and cheaper to keep loose.
constexpr std::size_t kMostGroupsAtOnce = 4096;

/// Returns false if the object has gone.
bool read_own(ObjectStore& store, const Object& object, const std::function<void(Bytes&)>& decode, const Stop& stop) {
  if (object.size > kMostIndexObjectBytes) throw Malformed(cat("it is over ", kMostIndexObjectBytes / kMiB, " MiB"));
  try {
    read_and_decode(store, object, decode, stop);
    return true;
  } catch (const Refusal& refusal) {
    if (refusal.cause() != Refusal::Cause::gone) throw;
    return false;
  }
}

/// Repeats `attempt` while it finds that what it has just been told of has gone.
void until_found(ObjectStore& store, const std::string& name, const Stop& stop, const std::function<bool()>& attempt) {
  Backoff backoff;
  for (int misses = 1; !attempt(); ++misses) {
    if (misses == kMostMisses) {
      throw Refusal(Refusal::Cause::other, cat("cannot read ", quote(store.location().url_of(name)),
                                               " (not found, though the store says that it exists). Check any proxy "
                                               "and the server's address, then run this again"));
    }
    store.session().clock().sleep(backoff.next(), stop);
  }
}

}  // namespace

void Index::refresh(const Selection& selection, bool look_anyway, const Stop& stop) {
  if (!std::exchange(has_read_ahead_, false)) read_head(stop);
  if (!head_ && !look_anyway) {
    parts_.clear();
    faults_.clear();
    return sort_parts();
  }
  bool has_looked_again = false;
  until_found(store_, layout_.index_folder(), stop, [&] {
    list_parts(stop);
    choose_seal();
    sort_parts();
    // A list that ran beside a writer may be short of a part.
    return read_parts(selection, stop) && (!state_.lacks_a_part() || std::exchange(has_looked_again, true));
  });
}

void Index::read_ahead(const Stop& stop) {
  read_head(stop);
  has_read_ahead_ = has_own_head();
}

void Index::read_head(const Stop& stop) {
  until_found(store_, layout_.head(), stop, [&] {
    std::optional<Object> head = store_.stat(layout_.head(), stop);
    if (head && head_ && head->version == head_->version) return true;
    head_.reset();
    manifest_1_.reset();
    head_fault_.clear();
    const auto decode = [&](Bytes& bytes) {
      Manifest manifest{layout_};
      decode_manifest_1(bytes, manifest);
      manifest_1_ = std::move(manifest);
    };
    try {
      // No manifest is this short.
      if (head && head->size != kHeadText.size() && !read_own(store_, *head, decode, stop)) return false;
    } catch (const Malformed& error) {
      head_fault_ = error.what();
    }
    head_ = std::move(head);
    return true;
  });
}

void Index::list_parts(const Stop& stop) {
  std::map<std::string, Object> found;
  const auto add = [&](Object object) {
    std::string name(fs::name_of(object.name));
    if (kind_of_part(name) != PartKind::none) found.emplace(std::move(name), std::move(object));
    if (found.size() > kMostEntries)
      throw Malformed(
          cat(quote(store_.location().url_of(layout_.index_folder())), " has over ", kMostEntries, " parts"));
  };
  try {
    store_.list({layout_.index_folder(), true}, add, stop);
  } catch (const Refusal& refusal) {
    if (!refusal.is_denial() || !manifest_1_) throw;  // That needs no right to list.
  }
  parts_ = std::move(found);
  std::erase_if(faults_, [&](const auto& named) { return !parts_.contains(named.first); });
}

void Index::choose_seal() {
  const Options& options = store_.session().options();
  const std::string url = quote(store_.location().url_of(fs::join(layout_.prefix, layout_.stem)));
  const auto is_sealed = [](const auto& named) { return kind_of_part(named.first) == PartKind::sealed; };
  if (std::none_of(parts_.begin(), parts_.end(), is_sealed)) {
    if ((options.seal || seal_) && (manifest_1_ || !parts_.empty())) {
      throw Error(ErrorKind::remote,
                  cat(url,
                      " is not sealed. Use a new prefix for a sealed upload, or leave out --seal and --code "
                      "if you expect a plain one"),
                  ErrorCode::wrong_seal);
    }
    if (options.seal) seal_.emplace(crypto::Code::parse(options.seal_code), layout_.stem);
    return;
  }
  if (options.seal_code.empty()) {
    throw Error(ErrorKind::usage, cat(url, " is sealed. Add --seal, and give its code in PTX_CODE or with --code"),
                ErrorCode::wrong_seal);
  }
  seal_.emplace(crypto::Code::parse(options.seal_code), layout_.stem);
  if (std::none_of(parts_.begin(), parts_.end(), [&](const auto& named) { return opens_label(named.first, *seal_); })) {
    throw Error(
        ErrorKind::remote,
        cat(url, " is sealed under another code, or had another name when it was sent. Check PTX_CODE or --code"),
        ErrorCode::wrong_seal);
  }
  if (std::exchange(manifest_1_, std::nullopt)) head_fault_ = "a plain manifest was put in its place";
}

void Index::sort_parts() {
  std::map<std::string, Label> labels;
  for (const auto& [name, object] : parts_) {
    try {
      if (!faults_.contains(name)) labels.emplace(name, decode_label(name, seal_));
    } catch (const Malformed& error) {
      faults_.emplace(name, error.what());
    }
  }
  state_.set_parts(std::move(labels));
}

/// Returns false if a part has gone.
bool Index::read_parts(const Selection& selection, const Stop& stop) {
  for (std::vector<std::string> names; !(names = state_.wanted(selection)).empty(); sort_parts()) {
    std::mutex mutex;
    std::atomic<bool> all_found = true;
    run_in_lanes(store_.session(), stop, names.size(), [&](std::size_t i, const Stop& lane) {
      const auto decode = [&](Bytes& bytes) {
        Part part = decode_part(bytes, names[i], seal_);
        const std::lock_guard lock(mutex);
        state_.add(names[i], std::move(part));
      };
      try {
        if (!read_own(store_, parts_.at(names[i]), decode, lane)) all_found = false;
      } catch (const Malformed& error) {
        const std::lock_guard lock(mutex);
        faults_.emplace(names[i], error.what());
      }
    });
    if (!all_found) return false;
  }
  return true;
}

bool Index::has_news(const Stop& stop) const {
  if (manifest_1_) {
    throw Error(ErrorKind::remote,
                "ptx 1.0.0 left this watch unfinished, and it cannot be followed. Add --no-follow to take what is "
                "there, or run the watch again with this ptx",
                ErrorCode::other_version);
  }
  const std::string after = name_before(state_.newest_stamp() - std::min(state_.newest_stamp(), kLatestArrival));
  bool any = false;
  bool any_new = false;
  const auto see = [&](const Object& object) {
    const std::string name(fs::name_of(object.name));
    if (kind_of_part(name) == PartKind::none) return;
    any = true;
    any_new = any_new || !parts_.contains(name);
  };
  store_.list({layout_.index_folder(), true, fs::join(layout_.index_folder(), after)}, see, stop);
  return any_new || !any;
}

std::string Index::fault() const {
  const auto about = [](const std::string& name, std::string_view why) {
    return cat(quote(name), " is unusable: ", why);
  };
  if (!head_fault_.empty()) return about(layout_.head(), head_fault_);
  if (!faults_.empty()) return about(fs::join(layout_.index_folder(), faults_.begin()->first), faults_.begin()->second);
  const bool is_short = state_.lacks_a_part() || (head_ && !manifest_1_ && parts_.empty());
  return is_short ? cat("an object is missing from ", quote(layout_.index_folder())) : "";
}

Manifest Index::manifest() const {
  Manifest manifest{layout_, seal_};
  state_.fill(manifest);
  if (!manifest_1_) return manifest;
  manifest.id = manifest_1_->id;
  manifest.phase = manifest_1_->phase;
  for (const auto& [path, record] : manifest_1_->records) manifest.records.insert_or_assign(path, record);
  return manifest;
}

void Index::group_checkpoints(std::span<const Entry> entries) {
  for (const checkpoint::Run& run : checkpoint::read_table(entries).runs) {
    for (const checkpoint::RankedSave& save : run.saves) {
      if (!save.is_checkpoint() || run.saves.size() > kMostGroupsAtOnce) continue;
      // A reader passes over a group by its step, which is right only for one series whose times agree.
      const bool is_in_order = save.row->kind == Save::Kind::counted && save.row->counters.size() == 1;
      const std::optional<std::uint64_t> step = is_in_order ? save.summary.step : std::nullopt;
      state_.start_group(save.summary.path, step);
      for (const EntryIndex entry : save.members) state_.start_group(entries[entry].path, step);
    }
  }
}

void Index::write_tables(Manifest& manifest, const Stop& stop) {
  std::vector<Content*> contents;
  for (auto* records : {&manifest.records, &manifest.pruned}) {
    for (auto& [path, record] : *records) {
      if (record.has_table_apart() && record.content->table) contents.push_back(&*record.content);
    }
  }
  run_in_lanes(store_.session(), stop, contents.size(), [&](std::size_t i, const Stop& lane) {
    MemoryBody body(encode_table(*contents[i], seal_));
    put_own(store_, layout_.table_name(contents[i]->id), body, lane);
    contents[i]->table.reset();
  });
}

/// The names of the tables and sealed files that no record will speak of any more.
std::vector<std::string> Index::find_superseded(const Manifest& manifest) const {
  Manifest before;
  state_.fill(before);
  std::set<std::string> names;
  const auto for_each_name = [&](const Manifest& of, auto visit) {
    for (const auto* records : {&of.records, &of.pruned}) {
      for (const auto& [path, record] : *records) {
        if (record.has_table_apart()) visit(layout_.table_name(record.content->id));
        if (record.content && seal_) visit(layout_.sealed_name(record.content->id));
      }
    }
  };
  for_each_name(before, [&](std::string name) { names.insert(std::move(name)); });
  for_each_name(manifest, [&](const std::string& name) { names.erase(name); });
  return {names.begin(), names.end()};
}

void Index::save(Manifest& manifest, bool sets_phase, const Stop& stop) {
  if (manifest_1_) group_checkpoints(manifest.entries([](const Record&) { return true; }));
  std::erase_if(manifest.pruned, [&](const auto& named) { return manifest.records.contains(named.first); });
  write_tables(manifest, stop);
  const Stamp stamp = std::max<Stamp>(state_.newest_stamp() + 1, file_time_now() / 1'000'000);
  const auto phase = sets_phase || manifest_1_ ? std::optional(manifest.phase) : std::nullopt;
  std::vector<Draft> drafts = state_.plan(manifest, phase, stamp, !fault().empty());
  if (!drafts.empty()) {
    const std::vector<std::string> superseded = find_superseded(manifest);
    std::vector<Object> needless = write_parts(std::move(drafts), stop);
    for (std::optional<Object>& object : stat_all(store_, superseded, stop)) {
      if (object) needless.push_back(*std::move(object));
    }
    remove_own(needless, stop);
  }
  if (!parts_.empty()) write_head(stop);
}

/// Returns the parts that are needless now.
std::vector<Object> Index::write_parts(std::vector<Draft> drafts, const Stop& stop) {
  std::vector<std::string> needless = state_.needless();
  for (const auto& [name, fault] : std::exchange(faults_, {})) needless.push_back(name);
  std::vector<std::pair<std::string, Draft>> named;
  for (Draft& draft : drafts) {
    draft.label.nonce = crypto::random<decltype(draft.label.nonce)>();
    needless.insert(needless.end(), draft.absorbs.begin(), draft.absorbs.end());
    std::string name = encode_label(draft.label, seal_);
    named.emplace_back(std::move(name), std::move(draft));
  }
  std::vector<Object> written(named.size());
  const auto write = [&](std::size_t i, const Stop& lane) {
    const std::string name = fs::join(layout_.index_folder(), named[i].first);
    MemoryBody body(encode_part(named[i].second.part, named[i].first, seal_));
    std::optional<Object> object = store_.put({name}, body, lane);
    written[i] = object ? *std::move(object) : put_own(store_, name, body, lane);
    store_.session().meter().note_progress();
  };
  // Links and folders have no pending state, so they must be there before the last checkpoint loses its own.
  write(0, stop);
  run_in_lanes(store_.session(), stop, named.size() - 1, [&](std::size_t i, const Stop& lane) { write(i + 1, lane); });
  for (std::size_t i = 0; i < named.size(); ++i) parts_.emplace(named[i].first, std::move(written[i]));
  state_.add(std::move(named));

  std::vector<Object> objects;
  objects.reserve(needless.size());
  for (const std::string& name : needless) objects.push_back(std::move(parts_.extract(name).mapped()));
  return objects;
}

/// A running ptx 1.0.0 may have added to its manifest since it was read, and that must not be lost.
void Index::write_head(const Stop& stop) {
  if (has_own_head()) return;
  MemoryBody body(Bytes(kHeadText.begin(), kHeadText.end()));
  std::optional<Object> head = store_.put({layout_.head(), head_ ? head_->version : ""}, body, stop);
  if (!head) head = store_.stat(layout_.head(), stop);
  if (!head || head->size != kHeadText.size()) {
    throw Error(
        ErrorKind::remote,
        cat("cannot write ", quote(store_.location().url_of(layout_.head())),
            ". Stop any ptx 1.0.0 that is sending there, and check the bucket's policies. Then run this again"));
  }
  head_ = std::move(head);
  manifest_1_.reset();
  head_fault_.clear();
}

/// Where deleting is not allowed, what is needless does no harm.
void Index::remove_own(std::span<const Object> objects, const Stop& stop) {
  run_in_lanes(store_.session(), stop, objects.size(), [&](std::size_t i, const Stop& lane) {
    try {
      store_.remove(objects[i], lane);
    } catch (const Refusal& refusal) {
      store_.session().notice(Severity::detail, NoticeCode::diagnostic, refusal.what());
    }
  });
}

std::shared_ptr<const ChunkTable> fetch_table(ObjectStore& store, const Manifest& manifest, const Record& record,
                                              const Stop& stop) {
  std::shared_ptr<const ChunkTable> table = record.content->table;
  if (table) return table;
  const auto decode = [&](Bytes& bytes) {
    table = std::make_shared<const ChunkTable>(decode_table(bytes, record, manifest.seal));
  };
  const std::optional<Object> object = store.stat(manifest.layout.table_name(record.content->id), stop);
  if (!object || !read_own(store, *object, decode, stop)) throw Malformed("it has been deleted");
  return table;
}

}  // namespace ptx::store
