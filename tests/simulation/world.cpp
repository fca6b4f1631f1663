#include "tests/simulation/world.hpp"

#include <algorithm>
#include <stdexcept>

#include "common/model/replace_policy.hpp"
#include "sender/removal/removal_choice.hpp"
#include "tests/simulation/trainer.hpp"

namespace ptx::test {
namespace {

using namespace sender;
using checkpoint::Wholeness;

constexpr int kSteps = 250;
constexpr Duration kSettle = 10s;

void require(bool holds, std::string_view rule, std::string_view path) {
  if (!holds) throw std::logic_error(cat(rule, ": ", path));
}

std::string_view unit_of(std::string_view path) { return fs::parent_of(path) == "run" ? path : fs::parent_of(path); }

class FaultyDisk final : public MemoryDisk {
 public:
  explicit FaultyDisk(Fault fault) : fault_(fault) {}

  Wholeness wholeness_of(const Member& member) override { return format_of(content_of(*member.file)); }
  [[nodiscard]] Wholeness format_of(Content content) const {
    return fault_ == Fault::formats_are_ignored ? Wholeness::unknown : judge(content);
  }

 private:
  Fault fault_;
};

/// One run of `ptx send --watch --remove-sent`.
struct Sender {
  ChangeTracker tracker{{kSettle, {1}}};
  RemovalChoice removal{1};
  WatchPhase phase = WatchPhase::watching;
  std::set<const SourceFile*> open;
  std::set<const SourceFile*> pinned;
  std::vector<std::shared_ptr<SourceFile>> kept_alive;  ///< So that those addresses are not used again.
  std::set<std::pair<std::string, Content>> had;
};

/// The receiver's work on one listing.
struct Round {
  Snapshot snapshot;
  EntryIndex next = 0;
  std::vector<EntryIndex> fetched;  ///< Of the unit in hand.
  bool unit_failed = false;
  std::set<EntryIndex> held;
  std::set<std::string> named;
};

class World {
 public:
  World(std::uint64_t seed, Fault fault, Counts& counts) : dice_(seed), fault_(fault), counts_(counts), disk_(fault) {
    restart_sender();
  }

  void play() {
    for (int step = 0; step < kSteps; ++step) {
      take_a_step();
      check_copy();
    }
    finish();
  }

 private:
  void take_a_step() {
    const std::uint32_t roll = dice_.below(200);
    if (roll < 60) return trainer_.step();
    if (roll < 100) return look();
    if (roll < 165) return static_cast<void>(receive());
    if (roll < 193) return static_cast<void>(disk_.now += dice_.one_in(2) ? 1s : kSettle + 1s);
    if (roll < 195) return happen("receivers killed", [&] { round_.reset(); });
    if (roll < 197) return happen("trainers killed", [&] { trainer_.crash(trainer_.current_step()); });
    if (roll < 199) return happen("senders killed", [&] { restart_sender(); });
    happen("machines lost", [&] { lose_machine(); });
  }

  void happen(const std::string& what, const std::function<void()>& action) {
    ++counts_[what];
    action();
  }

  void restart_sender() {
    sender_.emplace();
    round_.reset();
    ++run_;
  }

  void lose_machine() {
    disk_.files.clear();
    const bool restores = dice_.one_in(2);
    trainer_.crash(restores ? trainer_.current_step() : 0);
    if (const auto last = copy_.find(kLastFile); restores && last != copy_.end())
      disk_.write(last->first, last->second);
    restart_sender();
  }

  void look() {
    const Instant now(disk_.now);
    ChangeTracker& tracker = sender_->tracker;
    for (const auto& [path, file] : disk_.files) sender_->had.emplace(path, file.content);
    tracker.observe(disk_.scan(fault_ == Fault::any_marker_counts),
                    {now, WallTime(std::chrono::duration_cast<WallTime::duration>(disk_.now))});
    for (Unit* unit : tracker.due(now)) {
      tracker.judge(*unit, find_hindrance(*unit, disk_), now);
      if (unit->is_offered() && unit->needs_pin) happen("versions pinned", [&] { keep(*unit, sender_->pinned); });
    }
  }

  void keep(const Unit& unit, std::set<const SourceFile*>& how) {
    for (const Member& member : unit.members) {
      if (!member.file || !disk_.can_read(*member.file, false)) continue;
      how.insert(member.file.get());
      sender_->kept_alive.push_back(member.file);
    }
  }

  /// Lists, moves one file, or confirms. Returns what a round has named, if one has ended.
  std::optional<std::set<std::string>> receive() {
    if (!round_) {
      Scan offer = sender_->tracker.offer(sender_->phase);
      round_.emplace(Round{{Listing({}, std::move(offer.entries)), std::move(offer.files)}});
    }
    const Listing& listing = round_->snapshot.listing;
    while (round_->next < listing.size()) {
      const EntryIndex index = round_->next++;
      const bool moved = fetch(index);
      const bool in_checkpoint =
          listing[index].kind == EntryKind::checkpoint || unit_of(listing[index].path) != listing[index].path;
      const bool ends_unit = !in_checkpoint || round_->next == listing.size() ||
                             unit_of(listing[round_->next].path) != unit_of(listing[index].path);
      if (ends_unit || listing[index].path == "run") commit();
      if (moved) return std::nullopt;
    }
    confirm();
    return std::exchange(round_, std::nullopt)->named;
  }

  bool is_same(Content a, Content b) const {
    return fault_ == Fault::size_proves_sameness ? a.is_finished == b.is_finished : a == b;
  }

  bool fetch(EntryIndex index) {
    const Entry& entry = round_->snapshot.listing[index];
    SourceFile* file = round_->snapshot.files[index].get();
    if (entry.kind == EntryKind::skipped) round_->named.insert(entry.path);
    if (entry.is_folder()) round_->held.insert(index);
    if (file == nullptr) return false;
    if (entry.save && entry.save->fault == Save::Fault::cut) called_cut_.emplace(entry.path, disk_.content_of(*file));
    const auto here = copy_.find(entry.path);
    const bool moves = here == copy_.end() || !is_same(here->second, disk_.content_of(*file));
    if (const Unit* unit = moves ? sender_->tracker.begin_sending(entry) : nullptr) keep(*unit, sender_->open);
    if (moves && !sender_->pinned.contains(file) && !disk_.can_read(*file, sender_->open.contains(file))) {
      file->set_trouble(kChanged);
      round_->unit_failed = true;
    }
    round_->fetched.push_back(index);
    return moves;
  }

  Replacement decide(const std::string& path, Content old, Content incoming) const {
    const auto runs = ledger_.find({path, old});
    Clash clash{
        .in_checkpoint = unit_of(path) != path,
        .cut_over_whole = disk_.format_of(old) == Wholeness::whole && disk_.format_of(incoming) == Wholeness::cut};
    const bool ours = runs->second.contains(run_) || fault_ == Fault::every_run_is_this_one;
    clash.origin = ours ? Origin::this_sender : Origin::earlier_watch;
    return decide_replacement(clash);
  }

  void commit() {
    const Snapshot& snapshot = round_->snapshot;
    const std::vector<EntryIndex> files = std::exchange(round_->fetched, {});
    const auto verdict = [&](EntryIndex index) {
      const auto here = copy_.find(snapshot.listing[index].path);
      const Content incoming = disk_.content_of(*snapshot.files[index]);
      return here == copy_.end() || is_same(here->second, incoming)
                 ? std::nullopt
                 : std::optional(decide(here->first, here->second, incoming));
    };
    const bool refused =
        std::any_of(files.begin(), files.end(), [&](EntryIndex i) { return verdict(i) == Replacement::refuse; });
    if (std::exchange(round_->unit_failed, false) || refused) {
      round_->named.emplace(unit_of(snapshot.listing[files.front()].path));
      return;
    }
    for (const EntryIndex index : files) {
      const std::string& path = snapshot.listing[index].path;
      const std::optional<Replacement> replacement = verdict(index);
      if (replacement == Replacement::keep_both) ++counts_["versions kept beside a new one"];
      if (replacement == Replacement::replace) {
        require(sender_->had.contains({path, copy_.at(path)}), "rule 5, another run's only copy was replaced", path);
      }
      if (replacement || !copy_.contains(path))
        happen("files delivered", [&] { copy_[path] = disk_.content_of(*snapshot.files[index]); });
      ledger_[{path, copy_.at(path)}].insert(run_);
      round_->held.insert(index);
    }
  }

  void confirm() {
    Receipt receipt{.verdict = round_->named.empty() ? Verdict::complete : Verdict::incomplete};
    for (const EntryIndex index : round_->held) extend(receipt.held, index);
    ChangeTracker& tracker = sender_->tracker;
    tracker.acknowledge(round_->snapshot, receipt);
    for (const std::vector<const Unit*>& save : sender_->removal.choose(tracker).saves) {
      const Unit* unit = save.front();
      const auto is_as_listed = [&](const Member& member) {
        return !member.file || disk_.can_read(*member.file, false);
      };
      const auto is_inside = [&](const auto& named) { return fs::is_beneath(named.first, unit->top().path); };
      if (find_unconfirmed(*unit) != nullptr ||
          !std::all_of(unit->members.begin(), unit->members.end(), is_as_listed) ||
          std::count_if(disk_.files.begin(), disk_.files.end(), is_inside) != std::ssize(unit->members) - 1) {
        continue;
      }
      const std::string path = unit->top().path;
      require(is_copied(path), "rule 4, a checkpoint was removed that the copy does not hold", path);
      happen("checkpoints removed", [&] { disk_.remove(path); });
      tracker.forget(path);
    }
  }

  [[nodiscard]] bool is_copied(std::string_view unit) const {
    return std::all_of(disk_.files.begin(), disk_.files.end(), [&](const auto& named) {
      const auto here = copy_.find(named.first);
      return unit_of(named.first) != unit || (here != copy_.end() && here->second == named.second.content);
    });
  }

  void check_copy() const {
    for (const auto& [path, content] : copy_) {
      require(content.is_finished || called_cut_.contains({path, content}),
              "rule 1, an unfinished file passed for whole", path);
      if (fs::name_of(path) != checkpoint::kTrainerState) continue;
      for (const std::string& file : trainer_.files_of(content.save)) {
        const auto here = copy_.find(file);
        require(here != copy_.end() && here->second.save == content.save, "rule 3, a marker is beside another save's",
                file);
      }
    }
  }

  /// The trainer has stopped where it was, and the user presses Ctrl-C.
  void finish() {
    ChangeTracker& tracker = sender_->tracker;
    const auto settle = [&] {
      look();
      disk_.now += kSettle;
      look();
    };
    tracker.begin_finishing();
    settle();
    std::ignore = tracker.take_news();
    tracker.begin_last_round();
    sender_->phase = WatchPhase::last_round;
    const std::vector<Notice> warnings = tracker.take_news().warnings;
    round_.reset();
    std::optional<std::set<std::string>> named;
    for (int rounds = 0; rounds < 3; ++rounds, settle()) {
      for (named.reset(); !named; check_copy()) named = receive();
    }
    for (const auto& [path, file] : disk_.files) {
      const std::string unit(unit_of(path));
      const bool is_warned_of = std::any_of(warnings.begin(), warnings.end(), [&](const Notice& notice) {
        return notice.code == NoticeCode::checkpoint_unfinished && notice.text.starts_with("not sent: " + unit + ' ');
      });
      const auto marker = disk_.files.find(unit + "/trainer_state.json");
      const bool is_excused = is_warned_of && (marker == disk_.files.end() || !marker->second.content.is_finished);
      require(is_copied(unit) || named->contains(unit) || is_excused, "rule 2, neither copied nor named", unit);
    }
    ++counts_[named->empty() ? "watches that ended with status 0" : "watches that ended with status 4"];
  }

  Dice dice_;
  const Fault fault_;
  Counts& counts_;
  FaultyDisk disk_;
  Trainer trainer_{disk_, dice_};
  std::optional<Sender> sender_;
  unsigned run_ = 0;
  std::optional<Round> round_;
  std::map<std::string, Content, std::less<>> copy_;
  std::map<std::pair<std::string, Content>, std::set<unsigned>> ledger_;
  std::set<std::pair<std::string, Content>> called_cut_;  ///< By the row that it came with.
};

}  // namespace

std::string simulate(std::uint64_t seed, Fault fault, Counts& counts) {
  try {
    World(seed, fault, counts).play();
    return "";
  } catch (const std::logic_error& breach) {
    return cat("seed ", seed, ": ", breach.what());
  }
}

}  // namespace ptx::test
