// A trainer and its folder. The files are real and tiny, since the remover deletes real ones.
#pragma once

#include <filesystem>

#include "sender/removal/remover.hpp"
#include "sender/source/local_disk.hpp"
#include "tests/simulation/store/cloud.hpp"
#include "tests/simulation/store/history.hpp"
#include "tests/unit/checkpoint/samples.hpp"

namespace ptx::test {

class Machine {
 public:
  Machine(std::string who, Cloud& cloud, Dice& dice, History& history, bool names_best)
      : who_(std::move(who)), cloud_(cloud), dice_(dice), history_(history), names_best_(names_best) {
    std::filesystem::create_directory(run());
    touch();
  }

  [[nodiscard]] std::string run() const { return folder_ / "run"; }
  [[nodiscard]] const store::Tag& seat() const { return seat_; }
  /// By its own clock, which is wrong.
  [[nodiscard]] std::chrono::nanoseconds time() const { return cloud_.time + skew_; }
  /// The version whose files have this time.
  [[nodiscard]] Version& version_at(std::int64_t mtime_ns) const { return *by_time_.at(mtime_ns); }

  [[nodiscard]] std::vector<Version*> versions() const {
    std::vector<Version*> present;
    for (const auto& [name, version] : last_written_) {
      if (std::filesystem::exists(fs::join(run(), name))) present.push_back(version);
    }
    return present;
  }

  void restore(Version& version) {
    cloud_.trace(who_, " restores version ", version.number);
    had_ = version.earlier;
    step_ = version.step;
    best_ = version.best;
    write(version);
  }

  /// The next step, the same one again, or a file that is written over and over.
  void save() {
    Version& version = history_.add();
    const std::string mark = cat(1000 + version.number);  // So that all versions of a file have one size.
    if (dice_.one_in(5)) {
      const bool is_model = dice_.one_in(2);
      version.name = is_model ? "last.pt" : "args.json";
      version.files[""] = is_model ? zip(mark) : cat('[', mark, ']');
    } else {
      if (step_ == 0 || !dice_.one_in(3)) ++step_;
      version.step = step_;
      version.name = cat("checkpoint-", step_);
      version.files["/model.safetensors"] = with_usual_checksum(safetensors_of({{"w", mark + "crc."}}));
      if (names_best_ && (best_ == nullptr || best_->step == step_ || dice_.one_in(3))) best_ = &version;
      version.best = best_;
      const std::string best = best_ == nullptr ? "" : cat(R"(,"best_model_checkpoint":"run/)", best_->name, '"');
      version.files["/trainer_state.json"] = cat(R"({"v":)", dice_.one_in(2) ? mark : "9999", best, '}');
      if (has_optimizer_) version.files["/optimizer.pt"] = zip(dice_.one_in(2) ? mark : "same");
    }
    version.earlier = had_;
    for (const Version* old : had_) {
      if (version.step == 0 && old->name == version.name) version.replaces.insert(old);
    }
    if (std::filesystem::exists(fs::join(run(), version.name))) version.replaces.insert(last_written_.at(version.name));
    cloud_.trace(who_, " saves version ", version.number, " as ", version.name,
                 version.best == nullptr ? "" : cat(", best ", version.best->number));
    write(version);
  }

  /// Another experiment begins in the same folder.
  void start_afresh() {
    cloud_.happen(who_, "new experiments");
    for (const auto& [name, version] : last_written_) std::filesystem::remove_all(fs::join(run(), name));
    step_ = 0;
    best_ = nullptr;
    touch();
  }

  /// Gives the folder a time that follows from the seed.
  void touch() const { set_time(run()); }

 private:
  /// All files that end in their own CRC32C have the same one.
  static std::string with_usual_checksum(std::string file) {
    file.resize(file.size() - 4);
    return file + little(store::crc32c(bytes_of(file)), 4);
  }

  void set_time(const std::string& path) const {
    using std::chrono::file_clock;
    const std::chrono::sys_seconds when(std::chrono::duration_cast<std::chrono::seconds>(time()));
    std::filesystem::last_write_time(path, file_clock::from_sys(when));
  }

  void write(Version& version) {
    cloud_.time = std::chrono::ceil<std::chrono::seconds>(cloud_.time + 5min);
    const std::string top = fs::join(run(), version.name);
    for (const auto& [rest, content] : version.files) {
      std::filesystem::remove(top + rest);
      write_file(top + rest, content);
      set_time(top + rest);
    }
    if (!version.files.contains("/optimizer.pt") && version.step != 0) std::filesystem::remove(top + "/optimizer.pt");
    set_time(top);
    touch();
    had_.insert(&version);
    last_written_[version.name] = by_time_[time().count()] = &version;
  }

  std::string who_;
  Cloud& cloud_;
  Dice& dice_;
  History& history_;
  bool names_best_;
  TemporaryFolder folder_;
  store::Tag seat_ = dice_.array<store::Tag>();
  std::chrono::nanoseconds skew_ = 24h * (static_cast<int>(dice_.below(5)) - 2);
  bool has_optimizer_ = !dice_.one_in(4);
  unsigned step_ = 0;
  const Version* best_ = nullptr;
  Version::Set had_;
  std::map<std::string, Version*> last_written_;
  std::map<std::int64_t, Version*> by_time_;
};

/// WatchedSource without its thread. The machine makes `saves` saves, and then the watch finishes.
class SteppedWatch final : public sender::SnapshotSource {
 public:
  SteppedWatch(Machine& machine, Dice& dice, unsigned saves, const SendOptions& options, Session& session)
      : machine_(machine),
        dice_(dice),
        saves_(saves),
        session_(session),
        removes_(options.watch->remove_sent),
        remover_(roots_, options, header_.chunk_size, session) {}

  std::shared_ptr<const sender::Snapshot> latest(const Stop& /*stop*/) override {
    if (saves_ == 0 && header_.phase == WatchPhase::watching) {
      header_.phase = WatchPhase::last_round;
      tracker_.begin_finishing();
      look();
      tracker_.begin_last_round();
    } else if (saves_ != 0 && dice_.one_in(12)) {
      machine_.start_afresh();
    } else if (saves_ != 0) {
      save();
    }
    look();
    if (tracker_.take_change()) {
      sender::Scan offer = tracker_.offer(header_.phase);
      snapshot_ = std::make_shared<const sender::Snapshot>(
          sender::Snapshot{Listing(header_, std::move(offer.entries)), std::move(offer.files)});
    }
    return snapshot_;
  }

  bool disowns(const sender::Snapshot& /*snapshot*/, const Receipt& /*receipt*/, const Stop& /*stop*/) override {
    return false;
  }

  /// The trainer does not wait for an upload.
  void will_send(const sender::Snapshot& snapshot, EntryIndex entry) override {
    sender::LocalDisk::leave_open(tracker_, snapshot.listing[entry]);
    if (saves_ != 0 && dice_.one_in(12)) save();
  }

  void acknowledge(const sender::Snapshot& snapshot, const Receipt& receipt) override {
    std::map<Version*, std::size_t> held;
    for (EntryIndex index = 0; index < snapshot.listing.size(); ++index) {
      if (snapshot.files[index] && contains(receipt.held, index))
        ++held[&machine_.version_at(snapshot.listing[index].mtime_ns)];
    }
    for (const auto& [version, files] : held) version->is_confirmed |= files == version->files.size();
    tracker_.acknowledge(snapshot, receipt);
    const std::vector<Version*> before = machine_.versions();
    if (removes_) remover_.sweep(tracker_);
    const std::vector<Version*> after = machine_.versions();
    for (Version* version : before) version->is_confirmed |= std::count(after.begin(), after.end(), version) == 0;
    if (after != before) machine_.touch();
    on_receipt(before.size() - after.size());
  }

  std::function<void(std::size_t removed)> on_receipt;

 private:
  void save() {
    --saves_;
    machine_.save();
  }

  void look() {
    const checkpoint::Rules rules{.is_being_written = true};
    const Instant now = session_.clock().now();
    tracker_.observe(
        sender::scan(roots_, rules, session_, session_.stop()),
        {now, std::chrono::sys_seconds(std::chrono::duration_cast<std::chrono::seconds>(machine_.time()))});
    for (sender::Unit* unit : tracker_.due(now)) {
      unit->recorded = disk_.recorded_in(*unit);
      tracker_.judge(*unit, sender::find_hindrance(*unit, disk_), now);
    }
  }

  Machine& machine_;
  Dice& dice_;
  unsigned saves_;
  Session& session_;
  bool removes_;
  std::vector<sender::Root> roots_ = sender::resolve_roots({machine_.run()});
  ListingHeader header_{dice_.array<RunId>(), kDefaultChunk, WatchPhase::watching};
  sender::LocalDisk disk_{roots_, session_};
  sender::ChangeTracker tracker_{{.witness = header_.run}};
  sender::Remover remover_;
  std::shared_ptr<const sender::Snapshot> snapshot_;
};

}  // namespace ptx::test
