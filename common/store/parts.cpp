#include "common/store/parts.hpp"

#include <algorithm>
#include <utility>

#include "common/fs/path.hpp"

namespace ptx::store {
namespace {

bool follows(const Known& later, const Known& save) {
  return later.is_whole() && later.row->kind >= Save::Kind::rolling && later.label.sequence > save.label.sequence;
}

bool is_outdone(const Known& save, std::span<const Known* const> run, unsigned keep_last) {
  const Save& row = *save.row;
  unsigned later = 0;
  bool is_best = false;
  for (const Known* other : run) {
    for (const std::string& best : other->row->best) is_best = is_best || fs::name_of(best) == fs::name_of(row.name);
    if (!other->is_firm() || !follows(*other, save)) continue;
    const bool is_saved_again = other->row->kind == Save::Kind::rolling && other->descends_from(save);
    if (other->row->name == row.name && (is_saved_again || lacks_parts(save))) return true;
    if (other->row->counters >= row.counters) ++later;
  }
  return keep_last != 0 && later >= keep_last && lacks_parts(save) && row.is_deletable && !is_best;
}

}  // namespace

std::map<Tag, Parts> group_parts(const View::Records& records) {
  std::map<Tag, std::map<std::uint32_t, KnownPtr>> saves;
  const auto rank = [](const Known& part) { return std::pair(!part.label.share.is_short, part.label.number); };
  for (const auto& [id, record] : records) {
    const bool is_unusable = record->is_read ? !record->row : !record->fault.empty();
    if (!record->is_part() || !record->is_visible() || is_unusable) continue;
    KnownPtr& part = saves[record->label.share.whole][record->label.share.index];
    if (!part || rank(*record) > rank(*part)) part = record;
  }
  std::map<Tag, Parts> groups;
  for (const auto& [whole, machines] : saves) {
    Parts& parts = groups[whole] = {.are_all_there = true, .sequence = UINT64_MAX};
    for (const auto& [index, part] : machines) {
      const Share& share = part->label.share;
      parts.are_all_there = parts.are_all_there && !share.is_short && share.count == machines.size();
      parts.sequence = std::min(parts.sequence, part->label.sequence);
      if (part->is_read) parts.read.push_back(part);
    }
  }
  return groups;
}

std::shared_ptr<Known> join(const Parts& parts) {
  const auto save = std::make_shared<Known>();
  static_cast<Record&>(*save) = *parts.read.front();
  save->label.id = std::exchange(save->label.share, {}).whole;
  save->is_read = true;
  save->parts = parts.read;
  Save row = *save->row;
  std::map<std::string_view, const StoredFile*> files;
  for (const KnownPtr& part : parts.read) {
    for (const StoredFile& file : part->files) {
      const StoredFile*& newest = files[file.entry.path];
      if (newest == nullptr || file.entry.mtime_ns > newest->entry.mtime_ns) newest = &file;
    }
    row.time_ns = std::max(row.time_ns, part->row->time_ns);
    row.is_resumable = row.is_resumable || part->row->is_resumable;
  }
  save->files.clear();
  row.files = 0;
  for (const auto& [path, file] : files) {
    save->files.push_back(*file);
    row.files += file->entry.is_folder() ? 0 : 1;
  }
  row.part = {};
  save->row = SharedSave(std::move(row));
  return save;
}

void update_joined(Known& save, const Parts& parts) {
  const auto all = [&](auto test) { return std::all_of(parts.read.begin(), parts.read.end(), test); };
  save.is_checked = all([](const KnownPtr& part) { return part->is_checked; });
  save.standing =
      all([](const KnownPtr& part) { return part->standing == Validity::live; }) ? Validity::live : Validity::doubtful;
  save.label.sequence = parts.sequence;
  Save row = *save.row;
  row.seen_at = parts.sequence;  // A watch that is started again within an attempt counts from 1.
  row.fault = parts.are_all_there ? Save::Fault::none : Save::Fault::incomplete;
  row.culprit = parts.are_all_there ? "" : "the part of another machine";
  save.row = SharedSave(std::move(row));
}

bool is_passed(const Known& save, std::span<const Known* const> run) {
  return std::any_of(run.begin(), run.end(), [&](const Known* other) { return follows(*other, save); });
}

std::vector<KnownPtr> find_outdone_parts(const View& view, unsigned keep_last) {
  std::vector<KnownPtr> outdone;
  for (const auto& [folder, run] : view.runs()) {
    for (const Known* save : run) {
      if (!save->parts.empty() && is_outdone(*save, run, keep_last))
        outdone.insert(outdone.end(), save->parts.begin(), save->parts.end());
    }
  }
  return outdone;
}

}  // namespace ptx::store
