#include "receiver/inventory/occupants.hpp"

#include "common/base/text.hpp"
#include "common/checkpoint/file_contents.hpp"
#include "common/fs/path.hpp"

namespace ptx::receiver {

std::optional<fs::File> Occupants::open(EntryIndex entry) const {
  return fs::Confined(*job_.destination.root()).find_file(job_.listing[entry].path);
}

Clash Occupants::clash_of(EntryIndex entry) {
  if (job_.session.options().overwrite) return {.overwrite = true};
  Target& target = inventory_[entry];
  if (!target.origin) target.origin = find_origin(entry);
  return {.origin = *target.origin,
          .in_checkpoint = target.in_checkpoint,
          .is_link = target.existing->kind == fs::Kind::link};
}

Origin Occupants::find_origin(EntryIndex entry) const {
  const Entry& listed = job_.listing[entry];
  const RunId& run = job_.listing.header().run;
  const EarlierOutcome* earlier = job_.earlier(entry);
  const bool arrived_earlier =
      earlier != nullptr && earlier->had_by && earlier->seen == SizeAndTime::of(inventory_[entry].existing);
  if (arrived_earlier && earlier->had_by == run) return Origin::this_sender;
  const Origin otherwise = arrived_earlier ? Origin::earlier_watch : Origin::unknown;
  const std::optional<Hash>& first_version = listed.extras->first_version;
  if (ledger_ == nullptr || (ledger_->empty() && !first_version)) return otherwise;

  Hash mark{};
  if (inventory_[entry].existing->kind == fs::Kind::link) {
    fs::Confined tree(*job_.destination.root());
    mark =
        ledger_->mark_of_link(listed.path, tree.open(fs::parent_of(listed.path)).read_link(fs::name_of(listed.path)));
  } else if (const std::optional<fs::File> file = open(entry)) {
    std::vector<Hash> hashes;
    Bytes chunk(job_.listing.chunk_size());
    while (const std::size_t size = file->read_at(hashes.size() * chunk.size(), chunk)) {
      job_.session.stop().check();
      hashes.push_back(hash_of(ByteView(chunk).first(size)));
    }
    if (first_version == fingerprint_of(hashes)) return Origin::this_sender;
    mark = ledger_->mark(listed.path, hashes);
  }
  if (ledger_->contains(Ledger::mark_of_run(mark, run))) return Origin::this_sender;
  return ledger_->contains(mark) ? Origin::earlier_watch : otherwise;
}

Replacement Occupants::decide(EntryIndex entry, const fs::File* incoming) {
  Clash clash = clash_of(entry);
  const std::optional<fs::File> old = incoming != nullptr ? open(entry) : std::nullopt;
  if (old) {
    const std::string_view name = fs::name_of(job_.listing[entry].path);
    checkpoint::ByteSource contents = checkpoint::contents_of(*incoming);
    contents.size = job_.listing[entry].size;  // An unfinished file of an earlier version may have been longer.
    clash.cut_over_whole = checkpoint::is_cut_over_whole(name, contents, *old);
    clash.completes =
        clash.origin == Origin::earlier_watch && old->status().size < contents.size && is_start_of(entry, *incoming);
  }
  return decide_replacement(clash);
}

Problem Occupants::explain_refusal(EntryIndex entry) const {
  const Entry& listed = job_.listing[entry];
  const bool is_in_checkpoint = listed.save && listed.save->kind >= Save::Kind::rolling;
  const std::optional<fs::File> old = is_in_checkpoint ? open(entry) : std::nullopt;
  const checkpoint::Wholeness wholeness =
      old ? checkpoint::wholeness_of(fs::name_of(listed.path), checkpoint::contents_of(*old))
          : checkpoint::Wholeness::unknown;
  if (wholeness == checkpoint::Wholeness::cut)
    return {Reason::cut_here, "a different file has its name, and is cut short; --overwrite replaces it"};
  if (wholeness == checkpoint::Wholeness::whole && old->status().mtime_ns > listed.mtime_ns)
    return {Reason::newer_here, "a different file has its name, and is newer; --overwrite replaces it"};
  return kDiffers;
}

bool Occupants::is_start_of(EntryIndex entry, const fs::File& incoming) const {
  const std::optional<fs::File> start = open(entry);
  Bytes ours(kMiB);
  Bytes theirs(kMiB);
  for (std::uint64_t offset = 0; start; offset += kMiB) {
    job_.session.stop().check();
    theirs.resize(start->read_at(offset, theirs));
    ours.resize(theirs.size());
    if (theirs.empty()) break;
    if (incoming.read_at(offset, ours) != ours.size() || ours != theirs) return false;
  }
  return true;
}

bool Occupants::is_alias(EntryIndex entry) {
  const std::lock_guard lock(mutex_);
  if (!aliases_) aliases_.emplace(*job_.destination.root());
  return aliases_->is_alias(job_.listing[entry].path);
}

}  // namespace ptx::receiver
