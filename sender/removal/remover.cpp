#include "sender/removal/remover.hpp"

#include <algorithm>
#include <set>

#include "common/base/text.hpp"
#include "common/fs/confined.hpp"
#include "common/fs/path.hpp"

namespace ptx::sender {
namespace {

/// Covers the contents and not the times, so that a checkpoint that was copied back is known for what it is.
Hash fingerprint_of_other(const Entry& entry) {
  return hash_of(bytes_of(cat(static_cast<int>(entry.kind), entry.target(), entry.problem().text)));
}

/// A checkpoint on the disk, reached from the watched folder without following any link.
class OnDisk {
 public:
  OnDisk(const Root& root, const Unit& unit)
      : unit_(unit), prefix_(root.name.size() + 1), root_(fs::Directory::open(root.disk_path)), tree_(root_) {}

  /// What makes it differ from what was sent, or nothing.
  std::optional<std::string> difference() {
    std::set<std::string_view> listed;
    for (const Member& member : unit_.members) listed.insert(member.entry.path);
    for (const Member& member : unit_.members) {
      const std::string& path = member.entry.path;
      if (!is_as_listed(member)) return cat(quote(path), " is not as it was listed");
      if (!member.entry.is_folder()) continue;
      for (const std::string& name : tree_.open(inside(path)).names()) {
        if (!listed.contains(fs::join(path, name))) return cat(quote(fs::join(path, name)), " was not sent");
      }
    }
    return std::nullopt;
  }

  /// The marker goes first, so that what an interruption leaves is never taken for a whole checkpoint.
  /// Returns false if something changed meanwhile, and was left.
  bool erase() {
    const std::string marker = fs::join(unit_.top().path, unit_.save->marker);
    for (const Member& member : unit_.members) {
      if (member.entry.path == marker && !erase(member)) return false;
    }
    return std::all_of(unit_.members.rbegin(), unit_.members.rend(),
                       [&](const Member& member) { return member.entry.path == marker || erase(member); });
  }

 private:
  [[nodiscard]] std::string_view inside(std::string_view path) const { return path.substr(prefix_); }

  bool is_as_listed(const Member& member) {
    const std::string_view path = inside(member.entry.path);
    const std::optional<fs::Status> status = tree_.status(path);
    if (!status) return false;
    if (member.entry.is_folder()) return status->kind == fs::Kind::directory;
    return member.file ? status->unchanged_since(member.file->listed())
                       : status->kind == fs::Kind::link && status->mtime_ns == member.entry.mtime_ns;
  }

  bool erase(const Member& member) {
    if (!is_as_listed(member)) return false;
    const std::string_view path = inside(member.entry.path);
    const fs::Directory& folder = tree_.open(fs::parent_of(path));
    if (member.entry.is_folder()) return folder.remove_if_empty(fs::name_of(path));
    folder.remove(fs::name_of(path));
    return true;
  }

  const Unit& unit_;
  std::size_t prefix_;
  fs::Directory root_;
  fs::Confined tree_;
};

}  // namespace

void Remover::sweep(ChangeTracker& tracker) {
  const RemovalChoice::Choice choice = choice_.choose(tracker);
  for (const auto& [severity, code, text] : choice.warnings) {
    if (warned_of_.insert(code).second) session_.notice(severity, code, text);
  }
  for (const std::vector<const Unit*>& save : choice.saves) {
    try {
      if (!std::all_of(save.begin(), save.end(), [this](const Unit* unit) { return may_remove(*unit); })) continue;
      for (const Unit* unit : save) {
        if (!remove(*unit)) break;
        remember(*unit);
        tracker.forget(std::string(unit->top().path));
      }
    } catch (const fs::SystemError& error) {
      session_.notice_once(Severity::warning, NoticeCode::not_removed, cat("--remove-sent ", error.what()));
    }
  }
}

void Remover::remember(const Unit& unit) {
  ++removals_;
  for (const Member& member : unit.members) {
    std::vector<Hash> hashes;
    while (member.file && hashes.size() * chunk_size_ < member.entry.size) {
      const std::optional<Hash> hash = member.file->known_hash(static_cast<std::uint32_t>(hashes.size()));
      if (!hash) break;
      hashes.push_back(*hash);
    }
    std::optional<Hash>& fingerprint = fingerprints_[member.entry.path];
    fingerprint = member.file ? fingerprint_of(hashes) : fingerprint_of_other(member.entry);
    if (hashes.size() * chunk_size_ < member.entry.size) fingerprint.reset();
  }
}

bool Remover::would_be_replaced_by(const Unit& unit, ChunkReader& reader) const {
  if (!fingerprints_.contains(unit.top().path)) return false;
  // Another experiment usually gives itself away in a small file, such as its trainer's state.
  std::vector<Member> members = unit.members;
  std::sort(members.begin(), members.end(),
            [](const Member& a, const Member& b) { return a.entry.size < b.entry.size; });
  return std::any_of(members.begin(), members.end(), [&](const Member& member) {
    const auto removed = fingerprints_.find(member.entry.path);
    return removed == fingerprints_.end() ||
           removed->second != (member.file ? reader.fingerprint(member.file) : fingerprint_of_other(member.entry));
  });
}

bool Remover::keep(const Unit& unit, const std::string& why) {
  session_.notice_once(Severity::warning, NoticeCode::not_removed,
                       cat(quote(unit.top().path), " is not removed: ", why));
  return false;
}

bool Remover::may_remove(const Unit& unit) {
  const Root& root = root_of(roots_, unit.top().path);
  if (const Member* member = find_unconfirmed(unit))
    return keep(unit, cat(quote(member->entry.path), " is not confirmed at the destination"));
  // Such a receiver finds every file identical with itself, and confirms it. A store confirms for itself.
  const std::string ledger = cat(fs::parent_of(root.disk_path), '/', kPartialFolder, '/', kLedgerName);
  if (by_code_ && fs::status_of(ledger)) {
    return keep(
        unit, cat(quote(ledger),
                  " shows that a receiver takes this very folder for its copy. If none is running, delete that file"));
  }
  const std::optional<std::string> difference = OnDisk(root, unit).difference();
  return !difference || keep(unit, *difference);
}

bool Remover::remove(const Unit& unit) {
  const std::string& path = unit.top().path;
  if (!OnDisk(root_of(roots_, path), unit).erase())
    return keep(unit, "it changed while it was being removed, so part of it is left");
  std::uint64_t bytes = 0;
  for (const Member& member : unit.members) bytes += member.entry.size;
  session_.report(make_report(path, bytes, FileStatus::removed,
                              {Reason::freed, cat(format_size(bytes), " freed; the destination holds it")}));
  return true;
}

}  // namespace ptx::sender
