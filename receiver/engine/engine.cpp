#include "receiver/engine/engine.hpp"

#include <algorithm>
#include <utility>

#include "common/base/text.hpp"
#include "common/checkpoint/file_contents.hpp"
#include "common/fs/path.hpp"
#include "common/model/filter.hpp"
#include "receiver/engine/dialogue.hpp"
#include "receiver/engine/round.hpp"
#include "receiver/publish/folders.hpp"
#include "receiver/reuse/base_index.hpp"
#include "receiver/select/selection.hpp"

namespace ptx::receiver {
namespace {

/// How long an idle watch waits before it looks whether a clash has been cleared.
constexpr Duration kClashPatience = 5min;

/// What a round came to.
struct Summary {
  Receipt receipt;
  std::vector<FileReport> problems;
  std::vector<FileReport> changed;  ///< Problems too, unless another round mends them.
  bool deferred = false;
};

class Engine {
 public:
  Engine(Source& source, const std::string& directory, Mode mode, Session& session, Unpacker* unpacker)
      : source_(source),
        session_(session),
        mode_(mode),
        unpacker_(unpacker),
        destination_(directory, session),
        base_index_(session),
        dialogue_(source, session) {}

  Result run() {
    try {
      return run_rounds();
    } catch (const fs::SystemError& error) {
      const bool full = error.is_disk_full();
      const Error failure(ErrorKind::storage,
                          cat(error.what(), full ? ". Free some space" : ". Check the disk and its permissions",
                              ", then run the same command: nothing received is lost"),
                          full ? ErrorCode::no_space : ErrorCode::none);
      dialogue_.tell_of_failure(failure.what());
      throw Error(failure);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::cancelled) dialogue_.tell_of_failure(error.what());
      throw;
    }
  }

 private:
  [[nodiscard]] std::string bookmark_name() const { return cat(to_hex(source_.identity()), ".bookmark1"); }

  Result run_rounds() {
    std::shared_ptr<const Listing> finished;
    Instant look_again_at;
    Backoff fruitless;
    if (mode_ != Mode::verify) source_.resume_at(destination_.read_note(bookmark_name()));
    for (unsigned rounds = 1;;) {
      // Keeps a source that never has anything to offer from turning this into a busy loop.
      const auto pause = [&, began = session_.clock().now()] {
        session_.clock().sleep(fruitless.next() - (session_.clock().now() - began), session_.stop());
      };
      std::shared_ptr<const Listing> listing = dialogue_.list(finished != nullptr);
      if (listing == finished && session_.clock().now() < look_again_at) {
        session_.meter().note_progress();
        pause();
        continue;
      }
      finished.reset();
      if (listing->header().phase == WatchPhase::watching && mode_ == Mode::receive) note_news(*listing);
      try {
        Summary summary = run_round(*listing);
        session_.meter().note_progress();
        if (listing->header().phase == WatchPhase::watching && mode_ == Mode::receive) {
          dialogue_.end_round(summary.receipt);
          fruitless.reset();
          unpack(false);
          look_again_at = summary.receipt.message.empty() ? Instant::max() : session_.clock().now() + kClashPatience;
          if (!summary.deferred) finished = std::move(listing);
          session_.meter().set_activity(Activity::watching, {Reason::awaiting_files, "for the sender's next files"});
        } else if (summary.changed.empty() || rounds++ >= kMostRounds ||
                   listing->header().phase == WatchPhase::watching) {
          // A watch takes what is changing off its list, so another round would lose sight of it.
          return conclude(*listing, std::move(summary));
        } else {
          session_.meter().set_activity(Activity::waiting,
                                        {Reason::awaiting_files, "for files that are changing at the source"});
          unpack(false);
        }
      } catch (const StaleListing&) {
        session_.meter().resume_timeout();
        session_.notice(Severity::detail, NoticeCode::new_round, "the source has a new list of files");
        pause();
      }
    }
  }

  /// The first listing may be a dead watch's, and is only as new as its newest file.
  void note_news(const Listing& listing) {
    const Hash state = hash_of(listing.encode());
    const std::optional<Hash> before = std::exchange(last_listing_, state);
    const auto now = std::chrono::system_clock::now();
    if (before && before != state) session_.meter().note_news(now);
    if (before) return;
    for (const Entry& entry : listing.entries()) session_.meter().note_news(std::min(time_of(entry), now));
  }

  void check_globs(const Listing& listing, const std::vector<bool>& selected, bool has_archives) {
    // In a watch, what the globs are meant for may be yet to come.
    if (listing.header().phase != WatchPhase::single || listing.size() == 0) return;
    GlobAudit audit(session_.options().include, session_.options().exclude);
    for (const Entry& entry : listing.entries()) audit.see(entry.path);
    // The unpacker complains once it has seen their members.
    for (const std::string& complaint : has_archives ? std::vector<std::string>() : audit.complaints())
      session_.notice_once(Severity::warning, NoticeCode::no_effect, complaint);
    if (listing.problems().empty() && std::find(selected.begin(), selected.end(), true) == selected.end()) {
      throw Error(ErrorKind::usage,
                  "--include and --exclude leave nothing to receive. See what there is with --dry-run",
                  ErrorCode::nothing_selected);
    }
  }

  Summary run_round(const Listing& listing) {
    const Job job{listing, source_, destination_, session_, mode_, history_, base_index_};
    const std::vector<EntryIndex> archives =
        unpacker_ != nullptr ? unpacker_->expect(listing) : std::vector<EntryIndex>();
    Selection selection = select_from(listing, session_, archives);
    const std::vector<bool>& selected = selection.selected;
    if (source_.takes_filters()) {
      check_globs(listing, selected, !archives.empty());
    } else {
      selection.selected.assign(listing.size(), true);
    }
    Tally tally;
    for (EntryIndex entry = 0; entry < listing.size(); ++entry) {
      if (!selected[entry]) continue;
      if (job.writes()) destination_.check_dot_name(listing[entry].path);
      tally.add(listing[entry]);
    }
    if (std::exchange(announced_, tally) != tally) session_.overview({tally.files, tally.bytes});
    session_.meter().set_activity(Activity::checking);
    if (std::exchange(source_problems_, listing.problems()) != listing.problems()) {
      for (const SourceProblem& problem : listing.problems()) session_.report(problem.report());
    }

    const std::exception_ptr unwritable = job.writes() ? claim_destination(listing) : nullptr;
    if (destination_.is_claimed()) discard_what_is_gone(listing);
    if (job.writes()) base_index_.prepare(source_, listing.chunk_size());
    Outcomes outcomes(job, selected);
    Inventory inventory(job, outcomes);
    if (mode_ == Mode::receive && listing.header().phase == WatchPhase::watching) inventory.defer_backlog();
    if (unwritable && inventory.lacks_anything()) std::rethrow_exception(unwritable);
    PreflightCheck preflight(job, outcomes, inventory);

    std::uint64_t bytes_in_play = tally.bytes;
    for (EntryIndex entry = 0; entry < listing.size(); ++entry) {
      if (outcomes.outcome(entry) == FileOutcome::deferred) bytes_in_play -= listing[entry].size;
    }
    Milestones milestones(job, outcomes, selection, milestones_announced_);
    try {
      Round(job, outcomes, inventory, preflight, ledger_ ? &*ledger_ : nullptr)
          .run(bytes_in_play, tally.bytes, milestones);
    } catch (const StaleListing&) {
      remember(job, outcomes, inventory);
      throw;
    }
    session_.meter().set_position(bytes_in_play, tally.bytes);
    session_.meter().set_file("");
    if (destination_.is_claimed()) finish_folders(job, outcomes);
    remember(job, outcomes, inventory);
    return summarise(job, outcomes);
  }

  /// A destination that cannot be written is no error if it holds everything already, so that is returned and not
  /// thrown. But a watch must keep its ledger: by that a sender that removes files tells a copy from their source.
  std::exception_ptr claim_destination(const Listing& listing) {
    try {
      if (destination_.claim()) {
        ledger_.reset();
        destination_.choose_download_folder(listing);
        destination_.write_note(bookmark_name(), source_.bookmark());
      }
    } catch (const fs::SystemError&) {
      if (destination_.root() == nullptr || listing.header().phase != WatchPhase::single) throw;
      return std::current_exception();
    }
    if (!ledger_ && listing.header().phase != WatchPhase::single) ledger_.emplace(destination_, source_.identity());
    return nullptr;
  }

  /// The rest of a save that the source has deleted will never come.
  void discard_what_is_gone(const Listing& listing) {
    for (const Entry& entry : listing.entries()) {
      if (entry.reason() != Reason::deleted_unsent) continue;
      std::erase_if(unfinished_, [&](const std::string& path) {
        if (path != entry.path && !fs::is_beneath(path, entry.path)) return false;
        destination_.discard(Destination::partial_name(path));
        destination_.discard(destination_.private_name(path));
        return true;
      });
    }
  }

  void remember(const Job& job, const Outcomes& outcomes, const Inventory& inventory) {
    for (EntryIndex index = 0; index < job.listing.size(); ++index) {
      const Entry& entry = job.listing[index];
      const FileOutcome outcome = outcomes.outcome(index);
      if (is_held(outcome)) unfinished_.erase(entry.path);
      if (!is_held(outcome) && entry.save && entry.kind == EntryKind::file) unfinished_.insert(entry.path);
      if (outcome <= FileOutcome::pending || (entry.is_folder() && is_held(outcome))) continue;
      const bool may_have_pin = destination_.is_claimed() && !job.pin_of(index).empty();
      if (may_have_pin && !destination_.downloads().status(Destination::partial_name(entry.path)))
        destination_.discard(job.pin_note(index));
      const Target& target = inventory[index];
      EarlierOutcome& earlier = history_[hash_of(bytes_of(entry.path))];
      const std::optional<SizeAndTime> seen = target.published ? target.published : SizeAndTime::of(target.existing);
      if (unpacker_ != nullptr && entry.kind == EntryKind::file && job.writes() &&
          (outcome == FileOutcome::delivered || (outcome == FileOutcome::identical && !is_held(earlier.outcome)))) {
        to_unpack_.push_back(entry.path);
      }
      if (earlier.seen != seen) earlier.had_by.reset();
      if (is_held(outcome)) earlier.had_by = job.listing.header().run;
      earlier.seen = seen;
      earlier.run = job.listing.header().run;
      earlier.revision = entry.revision;
      earlier.outcome = outcome;
      if (entry.kind != EntryKind::skipped) earlier.size = entry.size;
    }
  }

  Summary summarise(const Job& job, const Outcomes& outcomes) const {
    Summary summary;
    Receipt& receipt = summary.receipt;
    for (EntryIndex entry = 0; entry < job.listing.size(); ++entry) {
      const FileOutcome outcome = outcomes.outcome(entry);
      const bool blocked =
          outcome == FileOutcome::different || outcome == FileOutcome::unwritable || outcome == FileOutcome::corrupt;
      if (is_held(outcome)) extend(receipt.held, entry);
      if (blocked || outcome == FileOutcome::unselected || outcome == FileOutcome::omitted)
        extend(receipt.declined, entry);
      summary.deferred = summary.deferred || outcome == FileOutcome::deferred;
      if (outcome < FileOutcome::missing || !outcomes.is_worth_naming(entry)) continue;
      FileReport report = outcomes.report_of(entry);
      if (blocked && receipt.message.empty()) receipt.message = cat(quote(report.path), ": ", report.reason);
      (outcome == FileOutcome::changed ? summary.changed : summary.problems).push_back(std::move(report));
    }
    for (const SourceProblem& problem : job.listing.problems()) summary.problems.push_back(problem.report());
    if (summary.deferred || !receipt.message.empty()) receipt.verdict = Verdict::incomplete;
    if (!job.writes()) receipt = {.verdict = Verdict::looked};

    for (const auto& [path, earlier] : history_) {
      if (!is_held(earlier.outcome)) continue;
      ++receipt.tally.files;
      receipt.tally.bytes += earlier.size;
    }
    receipt.bytes_reused = receipt.tally.bytes - std::min(receipt.tally.bytes, session_.meter().carried());
    receipt.bytes_repaired = session_.meter().repaired();
    return summary;
  }

  void unpack(bool is_last) {
    if (unpacker_ == nullptr || mode_ == Mode::dry_run) return;
    for (FileReport& problem : unpacker_->unpack(destination_, std::exchange(to_unpack_, {}), is_last)) {
      unpacking_problems_.push_back(std::move(problem));
    }
  }

  void mention_leftovers() {
    try {
      const std::uint64_t bytes = destination_.unfinished_bytes();
      if (bytes == 0) return;
      session_.notice(Severity::note, NoticeCode::leftovers,
                      cat(quote(destination_.downloads().handle().name()), " holds ", format_size(bytes),
                          " of files that never finished. Delete it if no transfer is left to resume"));
    } catch (const fs::SystemError& error) {
      session_.notice(Severity::detail, NoticeCode::diagnostic, error.what());
    }
  }

  Result conclude(const Listing& listing, Summary summary) {
    const Receipt& receipt = summary.receipt;
    const auto format = [this](const Entry& entry) {
      const std::optional<fs::File> file = fs::Confined(*destination_.root()).find_file(entry.path);
      return file ? checkpoint::wholeness_of(fs::name_of(entry.path), checkpoint::contents_of(*file))
                  : checkpoint::Wholeness::unknown;
    };
    for (FileReport& report : dialogue_.end_transfer(listing, receipt, format))
      summary.changed.push_back(std::move(report));
    unpack(true);
    const auto is_owed = [](const FileReport& report) { return report.status == FileStatus::undelivered; };
    if (destination_.is_claimed() && !source_.bookmark().empty() && std::ranges::none_of(summary.problems, is_owed))
      destination_.discard(bookmark_name());
    if (destination_.is_claimed() && receipt.verdict == Verdict::complete) {
      if (listing.header().phase == WatchPhase::last_round) Ledger::remove(destination_);
      mention_leftovers();
    }

    base_index_.report();
    const Tally tally = mode_ == Mode::dry_run ? announced_.value() : receipt.tally;
    Result result{.files = tally.files,
                  .bytes = tally.bytes,
                  .bytes_moved = session_.meter().moved(),
                  .bytes_reused = receipt.bytes_reused,
                  .bytes_repaired = receipt.bytes_repaired};
    for (const FileReport& report : summary.changed) session_.report(report);
    if (mode_ == Mode::dry_run) return result;
    result.problems = std::move(summary.problems);
    for (const auto* more : {&summary.changed, &unpacking_problems_}) {
      result.problems.insert(result.problems.end(), more->begin(), more->end());
    }
    return result;
  }

  Source& source_;
  Session& session_;
  const Mode mode_;
  Unpacker* unpacker_;
  Destination destination_;
  BaseIndex base_index_;
  Dialogue dialogue_;
  History history_;
  std::set<std::string> unfinished_;  ///< The files of saves that have been listed and have not arrived.
  std::optional<Ledger> ledger_;
  std::optional<Tally> announced_;
  std::vector<SourceProblem> source_problems_;  ///< As last reported.
  std::set<Hash> milestones_announced_;
  std::optional<Hash> last_listing_;
  std::vector<std::string> to_unpack_;
  std::vector<FileReport> unpacking_problems_;
};

}  // namespace

Result run_engine(Source& source, const std::string& directory, Mode mode, Session& session, Unpacker* unpacker) {
  return Engine(source, directory, mode, session, unpacker).run();
}

}  // namespace ptx::receiver
