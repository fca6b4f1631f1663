#include "receiver/pipe/receive_to_output.hpp"

#include "common/base/binary.hpp"
#include "common/base/retry.hpp"
#include "common/base/text.hpp"
#include "common/checkpoint/layout.hpp"
#include "common/fs/path.hpp"
#include "common/fs/spool.hpp"
#include "receiver/pipe/ordered_fetch.hpp"
#include "receiver/select/selection.hpp"

namespace ptx::receiver {
namespace {

/// For a file that keeps changing, and for one that keeps failing a checksum of the whole.
constexpr unsigned kMostTries = 3;

EntryIndex only_file_of(const Listing& listing, Session& session) {
  const std::vector<bool> selected = select_from(listing, session).selected;
  std::vector<EntryIndex> files;
  for (EntryIndex index = 0; index < listing.size(); ++index) {
    const Entry& entry = listing[index];
    if (selected[index] && !entry.is_folder() && entry.kind != EntryKind::link) files.push_back(index);
  }
  if (files.size() == 1) return files.front();
  if (files.empty()) {
    throw Error(ErrorKind::usage, "there is no file to write to stdout. See what there is with `ptx ls --files`");
  }
  throw Error(ErrorKind::usage, cat("-o - writes one file, and there are ", files.size(),
                                    ". Give -o a folder, or choose one file, as in --include ",
                                    printable(shell_word('/' + listing[files.front()].path))));
}

class OutputReceiver {
 public:
  OutputReceiver(Source& source, StandardOutput& output, Session& session)
      : source_(source), output_(output), session_(session), retrier_(session, session.stop()) {}

  Result run() {
    try {
      deliver();
    } catch (const Undeliverable& failure) {
      report_.status = FileStatus::undelivered;
      report_.reason = failure.what();
      report_.code = failure.reason;
      if (output_.written() != 0) {
        report_.reason += cat(". Do not use the ", format_size(output_.written()), " that went to stdout");
      }
      tell_of_failure(cat(quote(report_.path), ": ", failure.what()));
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::cancelled) tell_of_failure(error.what());
      throw;
    }
    session_.report(report_);
    const Meter& meter = session_.meter();
    Result result{.bytes_moved = meter.moved(), .bytes_repaired = meter.repaired()};
    if (report_.status == FileStatus::delivered) {
      result.files = 1;
      result.bytes = output_.written();
    } else {
      result.problems = {report_};
    }
    return result;
  }

 private:
  void deliver() {
    Backoff backoff;
    for (unsigned tries = 1;; session_.clock().sleep(backoff.next(), session_.stop())) {
      session_.meter().set_activity(Activity::waiting, {Reason::awaiting_list, "for the list of files"});
      std::shared_ptr<const Listing> listing;
      retrier_.persist([&] { listing = source_.list(false); });
      if (!listing->problems().empty()) {
        report_ = listing->problems().front().report();
        throw Undeliverable(listing->problems().front().problem, false);
      }
      const EntryIndex entry = only_file_of(*listing, session_);
      try {
        write_file(*listing, entry);
        confirm(*listing, entry);
        return;
      } catch (const StaleListing&) {
        session_.meter().resume_timeout();
      } catch (const Undeliverable& failure) {
        if (!failure.relist || tries++ == kMostTries) throw;
      }
    }
  }

  void write_file(const Listing& listing, EntryIndex entry) {
    const Entry& file = listing[entry];
    if (report_.path != file.path || report_.size != file.size) session_.overview({.files = 1, .bytes = file.size});
    report_ = {file.path, file.size};
    if (file.kind == EntryKind::skipped) throw Undeliverable(file.problem(), file.extras->relist);
    session_.meter().set_file(file.path);
    if (const WholeFileCheck* check = source_.whole_file_check(entry)) {
      write_checked_whole(listing, entry, *check);
    } else {
      fetch(listing, entry, [this](ByteView bytes) { output_.write(bytes); });
    }
    output_.finish();
  }

  void fetch(const Listing& listing, EntryIndex entry, const std::function<void(ByteView)>& take) {
    if (!OrderedFetch(source_, listing, entry, session_).run(written_, take)) {
      throw Undeliverable({Reason::changing, "it changed at the source after some of it was written"}, false);
    }
  }

  void write_checked_whole(const Listing& listing, EntryIndex entry, const WholeFileCheck& check) {
    announce_spool(session_, "this object has only one checksum");
    for (unsigned tries = 0; tries < kMostTries; ++tries) {
      fs::Spool spool;
      fetch(listing, entry, [&](ByteView bytes) { spool.append(bytes); });
      bool matches = false;
      retrier_.persist([&] { matches = check.matches(spool.file(), WholeFileCheck::Doubt::damage, session_.stop()); });
      if (matches) return check.is_packed() ? write_unpacked(spool.file(), check) : output_.write(spool.file());
      session_.meter().count_repaired(spool.size());
    }
    throw Undeliverable(kFailsItsChecksum, false);
  }

  void write_unpacked(const fs::File& packed, const WholeFileCheck& check) {
    const fs::Spool unpacked;
    try {
      check.unpack(packed, unpacked.file(), session_.stop());
    } catch (const Malformed& error) {
      throw Undeliverable({Reason::damaged, error.what()}, false);
    }
    output_.write(unpacked.file());
  }

  /// A watch is told nothing, since it may delete what it takes to be safe on a disk.
  void confirm(const Listing& listing, EntryIndex entry) {
    if (listing.header().phase != WatchPhase::single) return;
    Receipt receipt{.held = {{entry, entry + 1}},
                    .declined = {{0, entry}, {entry + 1, listing.size()}},
                    .tally = {1, output_.written()},
                    .bytes_repaired = session_.meter().repaired()};
    std::erase_if(receipt.declined, [](Range range) { return range.size() == 0; });
    session_.meter().set_activity(Activity::waiting,
                                  {Reason::awaiting_sender, "for the sender to take the confirmation"});
    session_.meter().suspend_timeout();
    if (retrier_.persist([&] { source_.confirm(receipt); }, 2 * session_.stall_timeout())) return;
    session_.meter().clear_hold_up();
    session_.notice(Severity::warning, NoticeCode::sender_not_told,
                    "the sender could not be told how this ended; if it is still waiting, stop it");
    if (is_fresh(listing[entry], source_.listed_at_ns()) && !checkpoint::is_log(fs::name_of(report_.path))) {
      throw Undeliverable({Reason::unconfirmed, "it is unconfirmed: it may still have been growing at the source"},
                          false);
    }
  }

  void tell_of_failure(const std::string& message) {
    try {
      retrier_.persist([&] { source_.confirm({.verdict = Verdict::failed, .message = message}); },
                       session_.stall_timeout());
    } catch (const Error& unsent) {
      session_.notice(Severity::detail, NoticeCode::sender_not_told, cat("could not tell the sender: ", unsent.what()));
    }
  }

  Source& source_;
  StandardOutput& output_;
  Session& session_;
  Retrier retrier_;
  FileReport report_;
  std::vector<Hash> written_;  ///< The hashes of the chunks that have gone to the output.
};

}  // namespace

Result receive_to_output(Source& source, StandardOutput& output, Session& session) {
  return OutputReceiver(source, output, session).run();
}

}  // namespace ptx::receiver
