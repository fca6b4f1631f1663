#include "receiver/inventory/history.hpp"

#include "common/base/text.hpp"

namespace ptx::receiver {

Ledger::Ledger(const Destination& destination, const Hash& identity) : destination_(destination), identity_(identity) {
  const std::optional<fs::File> file = destination.partials().find_file(kLedgerName);
  if (!file) return;
  // A mark that a crash cut short is passed over, and the next one overwrites it.
  for (Hash mark; file->read_at(end_, mark) == mark.size(); end_ += mark.size()) marks_.insert(mark);
}

Hash Ledger::mark(std::string_view path, std::span<const Hash> chunk_hashes) const {
  Bytes bytes(identity_.begin(), identity_.end());
  append(bytes, bytes_of(path));
  bytes.push_back(0);
  for (const Hash& hash : chunk_hashes) append(bytes, hash);
  return hash_of(bytes);
}

Hash Ledger::mark_of_link(std::string_view path, std::string_view target) const {
  return hash_of(bytes_of(cat(text_of(identity_), '\0', path, '\0', target)));
}

Hash Ledger::mark_of_run(const Hash& mark, const RunId& run) {
  return hash_of(bytes_of(cat(text_of(mark), text_of(run))));
}

bool Ledger::empty() const {
  const std::lock_guard lock(mutex_);
  return marks_.empty();
}

bool Ledger::contains(const Hash& mark) const {
  const std::lock_guard lock(mutex_);
  return marks_.contains(mark);
}

void Ledger::add(std::span<const Hash> marks) {
  const std::lock_guard lock(mutex_);
  Bytes added;
  for (const Hash& mark : marks) {
    if (marks_.insert(mark).second) append(added, mark);
  }
  if (added.empty()) return;
  const fs::Directory& partials = destination_.partials();
  const std::string name(kLedgerName);
  if (destination_.downloads_elsewhere()) {
    // Such a mount may not add to a file.
    Bytes all;
    for (const Hash& mark : marks_) append(all, mark);
    const std::string draft = name + "-new";
    partials.remove(draft);
    fs::File file = partials.open_file(draft, fs::Access::write_or_create);
    file.write_at(0, all);
    file.close();
    partials.rename(draft, partials, name, fs::IfPresent::replace);
    return;
  }
  const fs::File file = destination_.open_partial(name);
  file.write_at(end_, added);
  file.sync();
  if (end_ == 0) partials.handle().sync();
  end_ += added.size();
}

void Ledger::remove(const Destination& destination) { destination.partials().remove(kLedgerName); }

}  // namespace ptx::receiver
