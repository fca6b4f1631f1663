#include "receiver/overwrite_policy.hpp"

#include "common/fs/path.hpp"

namespace ptx::receiver {

bool OverwritePolicy::may_replace(EntryIndex entry) const {
  if (job_.session.options().overwrite) return true;
  const EarlierOutcome* earlier = job_.earlier(entry);
  const bool ours = earlier != nullptr && earlier->ours && earlier->stamp == Stamp::of(inventory_[entry].existing);
  // Another run of the sender may be another experiment, and the source of the checkpoint here may be gone.
  if (inventory_[entry].in_checkpoint) return ours && earlier->run == job_.listing.header().run;
  if (ours) return true;
  return ledger_ != nullptr && !ledger_->empty() && ledger_->contains(mark_of_existing(entry));
}

Hash OverwritePolicy::mark_of_existing(EntryIndex entry) const {
  const std::string& path = job_.listing[entry].path;
  fs::Confined tree(*job_.destination.root());
  if (inventory_[entry].existing->kind == fs::Kind::link) {
    return ledger_->mark_of_link(path, tree.open(fs::parent_of(path)).read_link(fs::name_of(path)));
  }
  const std::optional<fs::File> file = tree.find_file(path);
  if (!file) return {};
  std::vector<Hash> hashes;
  Bytes chunk(job_.listing.chunk_size());
  while (const std::size_t size = file->read_at(hashes.size() * chunk.size(), chunk)) {
    job_.session.stop().check();
    hashes.push_back(hash_of(ByteView(chunk).first(size)));
  }
  return ledger_->mark(path, hashes);
}

bool OverwritePolicy::is_alias(EntryIndex entry) {
  const std::lock_guard lock(mutex_);
  if (!aliases_) aliases_.emplace(*job_.destination.root());
  return aliases_->is_alias(job_.listing[entry].path);
}

}  // namespace ptx::receiver
