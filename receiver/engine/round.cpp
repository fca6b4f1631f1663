#include "receiver/engine/round.hpp"

namespace ptx::receiver {
namespace {

/// Rechecks get this start on fetches, so that what they find at once is not fetched as well.
constexpr Duration kHeadStart = 400ms;

}  // namespace

class Round::DiskSink final : public ChunkSink {
 public:
  explicit DiskSink(Round& round) : round_(round), store_(round.job_, round.inventory_, round.chooser_) {}

  void take(ChunkIndex chunk, ByteView bytes, bool leaves_file) override {
    round_.flow_.take(chunk, bytes, leaves_file, store_);
  }
  void drop(EntryIndex entry, FileOutcome outcome, const Problem& problem) override {
    round_.flow_.drop(entry, outcome, problem);
  }
  [[nodiscard]] bool has_dropped(EntryIndex entry) const override { return !round_.outcomes_.is_pending(entry); }
  void add_bases(std::vector<Basis>& bases) const override {
    round_.chooser_.add_shards(bases, Planner::Limits().bases);
  }
  ByteView read_base(ChunkIndex chunk, const Hash& hash) override { return store_.read_chunk(chunk, hash); }
  void end_request() override { store_.close_files(); }

 private:
  Round& round_;
  ChunkStore store_;
};

Round::Round(const Job& job, Outcomes& outcomes, Inventory& inventory, PreflightCheck& preflight, Ledger* ledger)
    : job_(job),
      outcomes_(outcomes),
      inventory_(inventory),
      chooser_(job, outcomes, inventory),
      threads_(job.session.stop()),
      shared_(job.listing, {}, stop()),
      publisher_(job, outcomes, inventory, ledger),
      flow_(job, outcomes, inventory, preflight, chooser_, ledger, shared_, publisher_),
      lanes_(job.listing, job.source, job.session, shared_, threads_) {}

void Round::run(std::uint64_t bytes_in_play, std::uint64_t bytes_total, Milestones& milestones) {
  shared_.with([&](Planner& planner) { planner.hurry(milestones.end_of_first_model()); });
  bool rechecks = false;
  for (EntryIndex entry = 0; entry < job_.listing.size(); ++entry) {
    stop().check();
    if (!outcomes_.is_pending(entry)) continue;
    rechecks = rechecks || inventory_[entry].has_file();
    flow_.begin(entry);
  }
  const Instant fetch_from = job_.session.clock().now() + (rechecks ? kHeadStart : Duration::zero());
  show_position(bytes_in_play, bytes_total);

  for (const Track track : {Track::missing, Track::held}) threads_.spawn([this, track] { check_lane(track); });
  threads_.spawn([this] { flow_.check_whole_files(stop()); });
  const auto tick = [&] {
    milestones.announce_reached();
    show_position(bytes_in_play, bytes_total);
    return publisher_.is_behind() ||
           (job_.session.clock().now() < fetch_from && shared_.with(std::mem_fn(&Planner::is_comparing)));
  };
  lanes_.run([this] { return std::make_unique<DiskSink>(*this); }, [this] { publisher_.run(stop()); }, tick);
  milestones.announce_reached();
  job_.session.stop().check();
}

void Round::show_position(std::uint64_t bytes_in_play, std::uint64_t bytes_total) {
  Meter& meter = job_.session.meter();
  const auto [bytes_left, rechecking] =
      shared_.with([](Planner& planner) { return std::pair(planner.bytes_left(), planner.is_rechecking()); });
  if (rechecking) return meter.set_rechecked_position(bytes_in_play - bytes_left, bytes_total);
  meter.set_position(bytes_in_play - bytes_left, bytes_total);
  const bool is_idle = lanes_.is_idle();
  if (is_idle && job_.destination.downloads_elsewhere() && (bytes_left == 0 || publisher_.is_behind())) {
    meter.set_activity(Activity::waiting, {Reason::awaiting_mount, "for the mount to take the finished files"});
  } else {
    meter.set_activity(is_idle && bytes_left != 0 ? Activity::checking : Activity::moving);
  }
}

void Round::check_lane(Track track) {
  ChunkStore store(job_, inventory_, chooser_);
  const auto entry_of = [&](const Check& check) { return job_.listing.place_of(check.chunk).entry; };
  for (;;) {
    std::vector<Check> checks;
    shared_.await([&](Planner& planner) {
      checks = planner.take_checks(track);
      return !checks.empty();
    });
    if (lanes_.is_idle()) job_.session.meter().set_file(job_.listing[entry_of(checks[0])].path);
    for (std::size_t i = 0; i < checks.size(); ++i) {
      const bool leaves_file = i + 1 == checks.size() || entry_of(checks[i + 1]) != entry_of(checks[i]);
      flow_.check(checks[i], leaves_file, store);
    }
    store.close_files();
  }
}

}  // namespace ptx::receiver
