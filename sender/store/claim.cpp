#include "sender/store/claim.hpp"

#include <algorithm>

namespace ptx::sender {

using store::Record;
using store::StoredFile;

Claim::Claim(store::Journal& journal, std::span<const Record> commits, const std::set<std::string_view>& users,
             const Stop& stop)
    : journal_(journal), unanswered_before_(journal.store().session().unanswered_writes()) {
  Record claim = journal.start(store::RecordKind::claim);
  for (const Record& commit : commits) {
    claim.label.phase = commit.label.phase;
    if (commit.is_part()) claim.label.share = commit.label.share;
    for (const StoredFile& file : commit.files) {
      if (!file.has_data()) continue;
      StoredFile& claimed = claim.files.emplace_back(file);
      if (!claimed.content) continue;
      claimed.content->table.reset();
      claimed.content->version = users.contains(file.entry.path) ? kUsersVersion : "";
    }
  }
  record_ = journal.write(std::move(claim), stop);
}

bool Claim::covers(std::span<const Record> commits) const {
  const auto is_claimed = [&](const StoredFile& file) {
    const std::vector<store::RecordedFile> uses =
        file.content ? journal_.view().with_id(file.content->id) : std::vector<store::RecordedFile>();
    return !file.content || std::any_of(uses.begin(), uses.end(), [&](const store::RecordedFile& use) {
      return use.record == record_.get() && use.file->content->is_hidden == file.content->is_hidden;
    });
  };
  return is_live() && std::all_of(commits.begin(), commits.end(), [&](const Record& commit) {
           return std::all_of(commit.files.begin(), commit.files.end(), is_claimed);
         });
}

/// A drop outlives what it drops. So a commit that is there after the drops were listed was not dropped before.
bool Claim::can_build_on(const store::KnownSet& commits, const Stop& stop) {
  return std::all_of(commits.begin(), commits.end(), [&](const store::KnownPtr& commit) {
    return commit->is_firm() && journal_.recheck(*commit, stop);
  });
}

void Claim::note_upload(const std::string& path) {
  const std::lock_guard lock(mutex_);
  uncommitted_.insert(path);
}

void Claim::note_no_upload(const std::string& path) {
  const std::lock_guard lock(mutex_);
  uncommitted_.erase(uncommitted_.find(path));
}

bool Claim::commit(std::vector<Record> commits, store::Journal::Depth depth, const Stop& stop) {
  std::vector<std::string> paths;
  for (Record& commit : commits) {
    commit.claim = record_->id();
    for (StoredFile& file : commit.files) {
      if (file.content) paths.push_back(file.entry.path);
      if (file.has_table_apart()) file.content->table.reset();
    }
  }
  // The last may hold a pointer to one of the others, or have given a file up to one.
  store::run_in_lanes(journal_.store().session(), stop, commits.size() - 1,
                      [&](std::size_t i, const Stop& lane) { journal_.write(std::move(commits[i]), lane); });
  journal_.write(std::move(commits.back()), stop);
  journal_.look_closely(depth, stop);
  for (const std::string& path : is_live() ? paths : std::vector<std::string>()) uncommitted_.erase(path);
  return is_live();
}

bool Claim::is_quiet() const { return journal_.store().session().unanswered_writes() == unanswered_before_; }

}  // namespace ptx::sender
