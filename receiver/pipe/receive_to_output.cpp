#include "receiver/pipe/receive_to_output.hpp"

#include "common/base/binary.hpp"
#include "common/base/text.hpp"
#include "common/fs/path.hpp"
#include "common/fs/spool.hpp"
#include "receiver/engine/dialogue.hpp"
#include "receiver/engine/lanes.hpp"
#include "receiver/pipe/file_ends.hpp"
#include "receiver/pipe/ordered_fetch.hpp"
#include "receiver/select/selection.hpp"

namespace ptx::receiver {
namespace {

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
      : source_(source), output_(output), session_(session), dialogue_(source, session) {}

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
      dialogue_.tell_of_failure(cat(quote(report_.path), ": ", failure.what()));
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::cancelled) dialogue_.tell_of_failure(error.what());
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
      const std::shared_ptr<const Listing> listing = dialogue_.list();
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
        if (!failure.relist || tries++ == kMostRounds) throw;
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
      const bool has_format = checkpoint::may_have_known_format(fs::name_of(file.path));
      fetch_in_order(source_, listing, entry, session_, written_, [&](Bytes chunk) {
        output_.write(chunk);
        if (has_format) ends_.append(std::move(chunk));
      });
    }
    output_.finish();
  }

  void write_checked_whole(const Listing& listing, EntryIndex entry, const WholeFileCheck& check) {
    announce_spool(session_, "this object has only one checksum");
    for (unsigned tries = 0; tries < kMostRounds; ++tries) {
      fs::Spool spool;
      fetch_in_order(source_, listing, entry, session_, written_, [&](const Bytes& chunk) { spool.append(chunk); });
      bool matches = false;
      Retrier(session_, session_.stop()).persist([&] {
        matches = check.matches(spool.file(), WholeFileCheck::Doubt::damage, session_.stop());
      });
      if (matches) return check.is_packed() ? write_unpacked(spool.file(), check) : output_.write(spool.file());
      session_.meter().count_repaired(spool.size());
    }
    throw Undeliverable(kKeepsFailing, false);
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
    const auto format = [this](const Entry& file) { return ends_.wholeness(fs::name_of(file.path)); };
    const std::vector<FileReport> doubts = dialogue_.end_transfer(listing, receipt, format);
    if (!doubts.empty()) throw Undeliverable({doubts.front().code, doubts.front().reason}, false);
  }

  Source& source_;
  StandardOutput& output_;
  Session& session_;
  Dialogue dialogue_;
  FileEnds ends_;
  FileReport report_;
  std::vector<Hash> written_;  ///< The hashes of the chunks that have gone to the output.
};

}  // namespace

Result receive_to_output(Source& source, StandardOutput& output, Session& session) {
  return OutputReceiver(source, output, session).run();
}

}  // namespace ptx::receiver
