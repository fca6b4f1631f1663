#include "common/store/stored_saves.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "common/checkpoint/find_saves.hpp"
#include "common/checkpoint/table.hpp"
#include "common/checkpoint/wholeness.hpp"
#include "common/fs/path.hpp"

namespace ptx::store {
namespace {

void read_pointers(ObjectStore& store, std::span<Entry> entries,
                   const std::function<std::optional<Object>(EntryIndex)>& object_of) {
  bool has_pointer = false;
  for (EntryIndex index = 0; index < entries.size(); ++index) {
    Entry& entry = entries[index];
    if (entry.kind != EntryKind::file || !entry.target().empty() || !checkpoint::is_pointer(fs::name_of(entry.path)))
      continue;
    const std::optional<Object> object = object_of(index);
    if (object) entry.extras.set(&Extras::target, checkpoint::name_in_pointer(contents_of(store, *object)));
    has_pointer = true;
  }
  if (has_pointer) checkpoint::find_saves(entries);
}

}  // namespace

checkpoint::ByteSource contents_of(ObjectStore& store, const Object& object) {
  return {object.size, [&store, &object](std::uint64_t offset, MutableByteView into) {
            const auto take = [&](ByteView bytes) {
              std::copy(bytes.begin(), bytes.end(), into.begin());
              into = into.subspan(bytes.size());
            };
            read_range(store, {&object, offset, offset + into.size(), take}, store.session().stop());
          }};
}

void read_missing_rows(ObjectStore& store, std::span<Entry> entries, std::size_t newest,
                       const std::function<std::optional<Object>(EntryIndex)>& object_of) {
  read_pointers(store, entries, object_of);
  std::map<EntryIndex, checkpoint::Recorded> recorded;
  const auto read_one = [&](EntryIndex index) {
    const std::string_view name = fs::name_of(entries[index].path);
    if (entries[index].kind != EntryKind::file || !checkpoint::may_record_best(name)) return;
    const std::optional<Object> object = object_of(index);
    // A sealed Trainer's state has always come with a note.
    if (object) recorded[index] = checkpoint::recorded_in(name, contents_of(store, *object));
    if (!object && name != checkpoint::kTrainerState) recorded[index].best = {""};
  };
  for (const checkpoint::Run& run : checkpoint::read_table(entries).runs) {
    std::size_t count = 0;
    for (const checkpoint::RankedSave& save : run.saves) {
      if (!save.is_checkpoint() || !save.is_finished() || count++ >= newest) continue;
      if (save.row->witness != RunId() || !save.row->best.empty()) continue;
      for (const EntryIndex index : save.members) read_one(index);
    }
  }
  if (recorded.empty()) return;
  checkpoint::revise_rows(entries, [&](Save& row, std::span<const EntryIndex> members) {
    for (const EntryIndex index : members) {
      if (const auto found = recorded.find(index); found != recorded.end()) found->second.add_to(row);
    }
  });
}

}  // namespace ptx::store
