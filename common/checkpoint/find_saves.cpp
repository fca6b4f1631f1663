#include "common/checkpoint/find_saves.hpp"

#include <algorithm>

#include "common/base/little_endian.hpp"
#include "common/base/text.hpp"
#include "common/checkpoint/save_folders.hpp"
#include "common/fs/path.hpp"
#include "common/model/filter.hpp"

namespace ptx::checkpoint {
namespace {

using Kind = Save::Kind;
using Fault = Save::Fault;

/// More files than this, with nothing but a bare number to tell them apart, are data.
constexpr std::size_t kMostNumbered = 2000;

/// A file or folder that lies directly in a run, and is all or part of a save.
struct Top {
  std::string_view path;
  const SaveFolder* folder = nullptr;  ///< Null for a file.
  bool is_declared = false;
  Name name;
  std::vector<EntryIndex> members;

  [[nodiscard]] std::string_view own_name() const { return fs::name_of(path); }
  [[nodiscard]] const Layout* layout() const { return folder != nullptr ? folder->layout : nullptr; }
  /// It serves a save, and is none by itself.
  [[nodiscard]] bool is_accessory() const {
    return folder == nullptr && (is_training_state(own_name()) || !(is_declared || is_weights(own_name())));
  }
};

/// The tops of one save.
struct Group {
  Kind kind = Kind::unknown;
  std::vector<const Top*> tops;
};

std::uint32_t hash_of_shape(std::string_view shape) {
  return static_cast<std::uint32_t>(little_endian(hash_of(bytes_of(shape)), 0, 4));
}

std::uint32_t count_files(std::span<const Entry> entries, std::span<const EntryIndex> members) {
  return static_cast<std::uint32_t>(std::count_if(members.begin(), members.end(), [&](EntryIndex index) {
    return !entries[index].is_folder() && !is_set_aside(entries[index].path);
  }));
}

/// Turns the tops of one run into rows.
class RunBuilder {
 public:
  RunBuilder(std::span<Entry> entries, std::string_view run, std::vector<Top>& tops, const Rules& rules)
      : entries_(entries), run_(run), tops_(tops), rules_(rules) {
    for (const Top& top : tops) {
      has_config_ = has_config_ || top.own_name().ends_with("config.json");
      has_trainer_ = has_trainer_ || top.layout() == &layouts().front();
      if (top.folder == nullptr && !top.name.counters.empty() && !top.name.is_labelled) ++numbered_;
    }
  }

  /// Accessories come last, so that each can join a save that is there.
  void build() {
    std::stable_partition(tops_.begin(), tops_.end(), [](const Top& top) { return !top.is_accessory(); });
    for (Top& top : tops_) place(top);
    for (const auto& [key, group] : groups_) make_row(key, group);
  }

 private:
  [[nodiscard]] Kind kind_of(const Top& top) const {
    const std::string_view name = top.own_name();
    if (top.name.counters.empty()) {
      if (top.folder != nullptr || top.is_declared || is_rolling_name(name, false)) return Kind::rolling;
      return has_config_ || is_final_name(name) ? Kind::exported : Kind::unknown;
    }
    if (top.name.is_labelled || top.is_declared || top.layout() != nullptr) return Kind::counted;
    if (name.ends_with(".gguf")) return Kind::exported;
    return numbered_ > kMostNumbered ? Kind::unknown : Kind::numbered;
  }

  /// What shares a counter is one save, and so are the files of a kind that have none. The best is a save of its own.
  static std::string key_of(const Top& top, Kind kind) {
    std::string key = cat(static_cast<int>(kind), has_word(top.own_name(), "best") ? "best " : " ");
    if (kind == Kind::rolling && top.folder != nullptr) return cat(key, top.own_name());
    if (kind < Kind::numbered) return key;
    for (const std::uint64_t counter : top.name.counters) key += cat(counter, ' ');
    return cat(key, '/', top.name.variant);
  }

  void place(Top& top) {
    if (!top.is_accessory()) {
      const Kind kind = kind_of(top);
      groups_.try_emplace(key_of(top, kind), Group{kind}).first->second.tops.push_back(&top);
      return;
    }
    const bool is_state = is_training_state(top.own_name());
    std::vector<Kind> hosts{Kind::exported};
    if (is_state) hosts = {Kind::rolling, Kind::exported, Kind::unknown};
    if (is_state && !top.name.counters.empty()) hosts = {Kind::counted, Kind::numbered};
    for (const Kind kind : hosts) {
      if (const auto host = groups_.find(key_of(top, kind)); host != groups_.end())
        return host->second.tops.push_back(&top);
    }
    if (is_state) entries_[top.members.front()].role = Role::state;
  }

  [[nodiscard]] std::int64_t time_of(const Top& top) const {
    std::int64_t last = 0;
    for (const EntryIndex index : top.members) {
      // What is added to a finished save, such as the results of an evaluation, does not make it newer.
      const Entry& entry = entries_[index];
      if (entry.role == Role::marker) return entry.mtime_ns;
      if (entry.kind == EntryKind::file) last = std::max(last, entry.mtime_ns);
    }
    return last;
  }

  /// What a trainer resumes from: a folder, or else the largest of the files that were written last.
  [[nodiscard]] const Top& main_of(const Group& group, std::int64_t time_ns) const {
    const auto rank = [&](const Top* top) {
      const bool is_last = !is_later(time_ns, time_of(*top), rules_.settle);
      return std::tuple(!top->is_accessory(), is_last, top->folder != nullptr, entries_[top->members.front()].size);
    };
    return **std::max_element(group.tops.begin(), group.tops.end(),
                              [&](const Top* a, const Top* b) { return rank(a) < rank(b); });
  }

  [[nodiscard]] std::string name_of(const Top& main, const Group& group) const {
    const std::string_view name = main.own_name();
    if (main.path == run_ || (group.kind == Kind::exported && has_config_ && !run_.empty())) return "";
    // TensorFlow is given what the names of an index and its data share.
    static const NamePatterns tensorflow = "*.data-#-of-# *.index";
    if (main.folder == nullptr) return std::string(tensorflow.match(name) ? name.substr(0, name.rfind('.')) : name);
    // A metric called `val/loss` puts Lightning's file in a folder.
    const std::string_view last = entries_[main.members.back()].path;
    const bool is_one_file =
        main.name.has_other_words && last.ends_with(".ckpt") && count_files(entries_, main.members) == 1;
    return std::string(is_one_file ? last.substr(main.path.size() - name.size()) : name);
  }

  [[nodiscard]] const Entry* child_of(const Top& top, std::string_view name) const {
    const std::string path = fs::join(top.path, name);
    const auto found = std::find_if(top.members.begin(), top.members.end(),
                                    [&](EntryIndex index) { return entries_[index].path == path; });
    return found == top.members.end() || name.empty() ? nullptr : &entries_[*found];
  }

  /// The one rule for which marker a folder must have. The Trainer's first files have no name of their own, so a
  /// `checkpoint-N` is taken for its work if another is, or if that may yet show.
  [[nodiscard]] const Layout* layout_of(const Top& top) const {
    const bool is_presumed =
        top.folder != nullptr && is_certain_name(top.own_name()) && (has_trainer_ || rules_.is_being_written);
    const bool shows_another = top.layout() != nullptr && !top.layout()->is_also_for_exports;
    return is_presumed && !shows_another ? &layouts().front() : top.layout();
  }

  [[nodiscard]] std::string_view marker_of(const Top& top) const {
    if (top.folder == nullptr) return "";
    if (rules_.ready_file) return *rules_.ready_file;
    const Layout* layout = layout_of(top);
    return layout == nullptr || (layout->marker_is_optional && child_of(top, layout->marker) == nullptr)
               ? ""
               : layout->marker;
  }

  [[nodiscard]] Role role_in(const Top& top, const Entry& entry, bool has_direct_weights) const {
    const std::string_view name = fs::name_of(entry.path);
    const bool is_direct = entry.path == top.path || fs::parent_of(entry.path) == top.path;
    for (auto above = entry.is_folder() ? entry.path : fs::parent_of(entry.path); above.size() > top.path.size();
         above = fs::parent_of(above)) {
      if (is_training_state(fs::name_of(above), true)) return Role::state;
    }
    if (entry.is_folder() || entry.kind == EntryKind::link) return Role::other;
    if (is_training_state(name)) return Role::state;
    if (is_direct && name == marker_of(top)) return Role::marker;
    // Beside such weights, what lies deeper is a trainer's own copy of them.
    return name != kTrainerState && (is_direct || !has_direct_weights) ? Role::model : Role::other;
  }

  void give_roles(const Top& top) const {
    const bool has_direct_weights = std::any_of(top.members.begin(), top.members.end(), [&](EntryIndex index) {
      const std::string_view name = fs::name_of(entries_[index].path);
      return fs::parent_of(entries_[index].path) == top.path && is_weights(name) && !is_hollow_weights(name);
    });
    for (const EntryIndex index : top.members) entries_[index].role = role_in(top, entries_[index], has_direct_weights);
  }

  /// Where nothing else could hold the weights, what looks like training state does.
  void find_hidden_weights(std::span<const EntryIndex> members) const {
    const auto any_model = [&](auto test) {
      return std::any_of(members.begin(), members.end(), [&](EntryIndex index) {
        return entries_[index].role == Role::model && test(fs::name_of(entries_[index].path));
      });
    };
    const bool is_zero3 = any_model(is_hollow_weights);
    const bool has_none = !any_model([](std::string_view name) { return !is_model_companion(name); });
    for (const EntryIndex index : members) {
      Entry& entry = entries_[index];
      if (entry.role == Role::state && !entry.is_folder() &&
          (has_none || (is_zero3 && entry.path.ends_with("_optim_states.pt"))))
        entry.role = Role::model;
    }
  }

  /// A save stands in for another only if it has all that the other has, so what lies in a folder counts too.
  void add_shapes(const Top& top, std::set<std::uint32_t>& shapes) const {
    shapes.insert(hash_of_shape(top.name.shape));
    if (top.folder == nullptr) return;
    for (const EntryIndex index : top.members) {
      const Entry& entry = entries_[index];
      const bool has_tensors = entry.role == Role::state || precedes_marker(fs::name_of(entry.path));
      if (entry.is_folder() || !has_tensors) continue;
      std::string_view inside = std::string_view(entry.path).substr(std::min(entry.path.size(), top.path.size() + 1));
      const std::string_view child = fs::take_component(inside);
      // A marker vouches for the files, so there it only matters whether training can go on.
      const std::string shape = !marker_of(top).empty() ? cat(entry.role == Role::state ? "state" : "")
                                                        : parse_name(cat("0 ", child), !inside.empty()).shape;
      shapes.insert(hash_of_shape(cat(top.name.shape, '/', shape)));
    }
  }

  void find_fault(const Top& main, std::span<const EntryIndex> members, Save& row) const {
    const auto blame = [&](Fault fault, std::string_view culprit) {
      if (row.fault == Fault::none) std::tie(row.fault, row.culprit) = std::tie(fault, culprit);
    };
    for (const EntryIndex index : members) {
      if (entries_[index].lacks_data()) blame(Fault::incomplete, fs::name_of(entries_[index].path));
    }
    if (!row.marker.empty() && child_of(main, row.marker) == nullptr) blame(Fault::no_marker, row.marker);
    const Layout* layout = layout_of(main);
    if (layout != nullptr && child_of(main, layout->unfinished_flag) != nullptr)
      blame(Fault::flagged, layout->unfinished_flag);
    if (row.files == 0) blame(Fault::no_marker, "files");
  }

  void make_row(const std::string& key, const Group& group) const {
    Save row{.run = std::string(run_), .key = key, .kind = group.kind, .is_deletable = group.kind == Kind::counted};
    std::vector<EntryIndex> members;
    std::set<std::uint32_t> shapes;
    for (const Top* top : group.tops) {
      give_roles(*top);
      add_shapes(*top, shapes);
      members.insert(members.end(), top->members.begin(), top->members.end());
      row.time_ns = std::max(row.time_ns, time_of(*top));
      const bool is_certain =
          top->folder != nullptr && is_certain_name(top->own_name()) && (rules_.ready_file || !marker_of(*top).empty());
      row.is_deletable = row.is_deletable && (top->is_declared || is_certain);
    }
    const Top& main = main_of(group, row.time_ns);
    const Layout* layout = layout_of(main);
    const auto is_state = [&](EntryIndex index) { return entries_[index].role == Role::state; };
    row.name = name_of(main, group);
    row.is_folder = main.folder != nullptr && main.folder->goes_whole;
    row.is_named_best = has_word(main.own_name(), "best");
    row.is_resumable = group.kind >= Kind::rolling && (layout == nullptr || !layout->needs_training_state ||
                                                       std::any_of(members.begin(), members.end(), is_state));
    // A checkpoint that is all that the user has named to be sent stays too.
    row.is_deletable = row.is_deletable && !row.is_named_best && !run_.empty();
    if (group.kind >= Kind::numbered) std::tie(row.counters, row.step) = std::tie(main.name.counters, main.name.step);
    row.counters_are_labelled = main.name.is_labelled;
    row.shapes.assign(shapes.begin(), shapes.end());
    row.files = count_files(entries_, members);
    row.marker = marker_of(main);
    find_fault(main, members, row);
    find_hidden_weights(members);
    const SharedSave shared(std::move(row));
    for (const EntryIndex index : members) entries_[index].save = shared;
  }

  std::span<Entry> entries_;
  std::string_view run_;
  std::vector<Top>& tops_;
  const Rules& rules_;
  bool has_config_ = false;
  bool has_trainer_ = false;
  std::size_t numbered_ = 0;
  std::map<std::string, Group> groups_;
};

/// By run.
std::map<std::string_view, std::vector<Top>> find_tops(std::span<const Entry> entries, const SaveFolders& folders,
                                                       const IsDeclared& is_declared) {
  std::map<std::string_view, Top> tops;
  for (EntryIndex index = 0; index < entries.size(); ++index) {
    const Entry& entry = entries[index];
    const std::string_view name = fs::name_of(entry.path);
    if (entry.save) continue;
    std::string_view above = folders.empty() ? "" : std::string_view(entry.path);
    while (!above.empty() && !folders.contains(above)) above = fs::parent_of(above);
    if (!above.empty()) {
      const SaveFolder& folder = folders.at(above);
      if (!folder.goes_whole && (entry.is_folder() || is_log(name))) continue;
      tops.try_emplace(above, Top{above, &folder, folder.is_declared}).first->second.members.push_back(index);
    } else if (entry.kind == EntryKind::file || entry.lacks_data()) {
      const bool declared = is_declared(entry.path) && !is_log(name) && !is_pointer(name) && !is_apple_double(name);
      if ((declared || holds_tensors(name) || is_model_companion(name)) && !is_set_aside(entry.path))
        tops.emplace(entry.path, Top{.path = entry.path, .is_declared = declared, .members = {index}});
    }
  }
  std::map<std::string_view, std::vector<Top>> runs;
  for (auto& [path, top] : tops) {
    const bool is_own_run = top.folder != nullptr && !top.folder->goes_whole;
    if (!is_own_run) top.name = parse_name(top.own_name(), top.folder != nullptr, top.is_declared);
    runs[is_own_run ? path : fs::parent_of(path)].push_back(std::move(top));
  }
  return runs;
}

/// A save that a pointer has yet to name is unfinished. But one that is older than the pointer belongs to a run that
/// has begun again from an earlier step.
void follow_pointers(std::span<Entry> entries, std::chrono::nanoseconds settle) {
  std::map<std::string_view, const Entry*> pointers;
  for (const Entry& entry : entries) {
    if (entry.kind == EntryKind::file && !entry.target().empty()) pointers.emplace(fs::parent_of(entry.path), &entry);
  }
  if (pointers.empty()) return;
  revise_rows(entries, [&](Save& row, std::span<const EntryIndex> /*members*/) {
    const auto found = pointers.find(row.run);
    if (found == pointers.end() || row.fault != Fault::none || row.is_named_best || row.is_declared) return;
    const Entry& pointer = *found->second;
    const Name named = parse_name(pointer.target(), true);
    const bool is_of_series = named.shape == "#" ? row.is_folder : parse_name(row.name, true).shape == named.shape;
    if (!is_of_series || row.counters <= named.counters || is_later(pointer.mtime_ns, row.time_ns, settle)) return;
    row.fault = Fault::unnamed;
    row.culprit = fs::name_of(pointer.path);
  });
}

/// What --checkpoints says of rows that were made without it. A guess makes way, and a checkpoint is declared.
void declare_rows(std::span<Entry> entries, const Filter& declared) {
  for (Entry& entry : entries) {
    if (entry.save && !entry.save->is_declared && (entry.save->kind < Kind::rolling || declared.wants(entry.save->run)))
      entry.save = {};
  }
  revise_rows(entries, [&](Save& row, std::span<const EntryIndex> members) {
    const auto is_declared = [&](EntryIndex index) { return declared.wants(entries[index].path); };
    if (row.is_declared || row.counters.empty() || !std::all_of(members.begin(), members.end(), is_declared)) return;
    row.kind = Kind::counted;
    row.is_deletable = !row.is_named_best && !row.run.empty();
  });
}

}  // namespace

void find_saves(std::span<Entry> entries, const Rules& rules) {
  const Filter declared(rules.checkpoints, {});
  const IsDeclared is_declared = [&](std::string_view path) {
    return (!rules.checkpoints.empty() && declared.wants(path)) || rules.declared.contains(path);
  };
  if (!rules.checkpoints.empty()) declare_rows(entries, declared);
  const SaveFolders folders = find_save_folders(entries, is_declared);
  for (auto& [run, tops] : find_tops(entries, folders, is_declared)) RunBuilder(entries, run, tops, rules).build();
  follow_pointers(entries, rules.settle);
  // Training state that belongs to no save may be the only thing that was saved.
  if (std::any_of(entries.begin(), entries.end(), [](const Entry& entry) { return entry.role == Role::model; })) return;
  for (Entry& entry : entries) entry.role = entry.save ? entry.role : Role::other;
}

void revise_rows(std::span<Entry> entries, const std::function<void(Save&, std::span<const EntryIndex>)>& revise) {
  std::map<std::pair<std::string, std::string>, std::vector<EntryIndex>> saves;
  for (EntryIndex index = 0; index < entries.size(); ++index) {
    if (const SharedSave& row = entries[index].save) saves[{row->run, row->key}].push_back(index);
  }
  for (const auto& [key, members] : saves) {
    Save revised = *newest_row(entries, members);
    revise(revised, members);
    const SharedSave shared(std::move(revised));
    for (const EntryIndex index : members) entries[index].save = shared;
  }
}

const SharedSave& newest_row(std::span<const Entry> entries, std::span<const EntryIndex> members) {
  const auto is_older = [&](EntryIndex a, EntryIndex b) { return entries[a].save->time_ns < entries[b].save->time_ns; };
  return entries[*std::max_element(members.begin(), members.end(), is_older)].save;
}

bool holds_weights(const Entry& entry) {
  const std::string_view name = fs::name_of(entry.path);
  return entry.role == Role::model && is_weights(name) && !is_model_companion(name);
}

void fit_rows_to(std::span<Entry> entries, const std::vector<bool>& selected) {
  revise_rows(entries, [&](Save& row, std::span<const EntryIndex> members) {
    std::vector<EntryIndex> kept;
    for (const EntryIndex index : members) {
      if (selected[index]) kept.push_back(index);
      if (!selected[index] && (entries[index].role == Role::state || holds_weights(entries[index])))
        row.is_resumable = false;
    }
    row.files = count_files(entries, kept);
  });
}

}  // namespace ptx::checkpoint
