#include "tests/simulation/store/store_world.hpp"

#include "common/store/survey.hpp"
#include "sender/source/fixed_source.hpp"
#include "sender/store/prune.hpp"
#include "sender/store/send_to_store.hpp"
#include "tests/simulation/store/machine.hpp"
#include "tests/simulation/store/reader.hpp"

namespace ptx::test {
namespace {

constexpr std::string_view kCode = "000g4-0r40m-30e20-9185g-r38e1-w8gr2";
constexpr unsigned kKeepAll = 1000;

std::string_view name_in(std::string_view top) { return top.substr(0, top.find(".replaced-")); }

class StoreWorld {
 public:
  StoreWorld(std::uint64_t seed, Counts& counts, bool is_traced)
      : dice_(seed), counts_(counts), cloud_(dice_, counts, is_traced) {
    cloud_.on_change = [this] { audit(); };
    cloud_.trace("provider ", static_cast<int>(cloud_.provider), ", keeping ", keep_last_);
  }

  std::string play() && {
    for (unsigned sender = 1; sender <= senders_; ++sender)
      cloud_.turns.add([this, sender] { train(cat("sender ", sender)); });
    cloud_.turns.add([this] { now_and_then([&] { prune(keep_last_ == 0 ? kKeepAll : keep_last_); }); });
    cloud_.turns.add([this] { now_and_then([&] { read(); }); });
    cloud_.turns.run();
    survive([&] { clear_up(); });
    survive([&] { require_latest(); });
    for (const Version& version : history_.versions()) counts_["saves confirmed"] += version.is_confirmed ? 1 : 0;
    return breach_;
  }

 private:
  void require(bool holds, const std::function<std::string()>& breach) {
    if (holds || std::exchange(cloud_.is_over, true)) return;
    breach_ = breach();
    cloud_.trace("BREACH: ", breach_);
  }

  /// Runs one process. Returns whether it came to its end.
  bool survive(const std::function<void()>& process) {
    try {
      if (!cloud_.is_over) process();
      return true;
    } catch (const Death&) {
      return false;
    } catch (const std::exception& error) {
      require(false, [&] { return cat("a command failed: ", error.what()); });
      return false;
    }
  }

  void now_and_then(const std::function<void()>& process) {
    for (int times = 0; times < 3; ++times) {
      cloud_.turns.pass(dice_.below(200));
      survive(process);
    }
  }

  [[nodiscard]] SendOptions usual_options() const {
    SendOptions options{{.streams = 1}};
    options.compression = Compression::never;
    options.seal = is_sealed_;
    options.seal_code = is_sealed_ ? kCode : "";
    return options;
  }

  /// A run goes on after a death, on the same machine or on a new one, which mostly restores a save first.
  void train(const std::string& who) {
    std::optional<Machine> machine;
    cloud_.turns.pass(dice_.one_in(2) ? dice_.below(150) : 0);
    for (int runs = 0; runs < 3; ++runs) {
      const bool has_ended = survive([&] {
        if (!machine || dice_.one_in(2)) {
          machine.emplace(who, cloud_, dice_, history_);
          cloud_.trace(who, " is on a new machine");
          if (!whole_.empty() && !dice_.one_in(3)) machine->restore(history_.at(whole_[dice_.below(whole_.size())]));
        }
        dice_.one_in(4) ? send_once(who, *machine) : watch(who, *machine);
      });
      if (has_ended && !dice_.one_in(3)) return;
    }
  }

  void watch(const std::string& who, Machine& machine) {
    SendOptions options = usual_options();
    options.watch.emplace();
    options.watch->remove_sent = dice_.one_in(2);
    options.watch->keep_last = 1;
    options.watch->prune = dice_.one_in(2) ? keep_last_ : 0;
    cloud_.trace(who, " watches, pruning to ", options.watch->prune);
    Session session(options, cloud_);
    SteppedWatch source(machine, dice_, 1 + dice_.below(4), options, session);
    source.on_receipt = [&](std::size_t removed) {
      counts_["saves removed at the source"] += removed;
      require_confirmed();
    };
    CloudStore store(cloud_, who, "p", session);
    sender::send_to_store(source, store, options, machine.seat());
  }

  void send_once(const std::string& who, Machine& machine) {
    for (unsigned saves = 1 + dice_.below(2); saves > 0; --saves) machine.save();
    SendOptions options = usual_options();
    options.overwrite = dice_.one_in(2);
    cloud_.trace(who, options.overwrite ? " overwrites" : " sends");
    for (Version* version : machine.versions()) version->overwrites |= options.overwrite;
    Session session(options, cloud_);
    sender::FixedSource source(sender::resolve_roots({machine.run()}), dice_.array<RunId>(), 0, session);
    CloudStore store(cloud_, who, "p", session);
    if (!sender::send_to_store(source, store, options, machine.seat()).problems.empty()) return;
    for (Version* version : machine.versions()) version->is_confirmed = true;
    require_confirmed();
  }

  void prune(unsigned keep_last) {
    const SendOptions options = usual_options();
    Session session(options, cloud_);
    CloudStore store(cloud_, "the pruner", "p/run", session);
    const store::Writer writer{dice_.array<store::Tag>(), dice_.array<RunId>()};
    try {
      counts_["saves pruned"] += sender::prune_store(store, keep_last, writer).size();
    } catch (const NotFound&) {
      cloud_.trace("the pruner finds nothing");
    }
  }

  /// Others write meanwhile, so it may fail to get a save. But then it must say so.
  void read() {
    SendOptions options = usual_options();
    options.latest = dice_.one_in(2);
    Session session(options, cloud_);
    CloudStore store(cloud_, "the reader", "p/run", session);
    Version::Set due;
    for (const Version& version : history_.versions()) {
      if (version.is_confirmed && (!options.latest || version.step != 0)) due.insert(&version);
    }
    Reader reader(store);
    const Reader::Copies copies = reader.fetch();
    const Version::Set whole = judge(copies, "the reader");
    const Version::Set accounted_for = history_.with_excused(whole);
    const auto is_named = [](const auto& named) { return named.second.is_named; };
    if (reader.has_doubts() || std::any_of(copies.begin(), copies.end(), is_named)) return;
    ++counts_["reads that missed nothing"];
    for (const Version& version : history_.versions()) {
      require(!due.contains(&version) || (options.latest ? !whole.empty() : accounted_for.contains(&version)),
              [&] { return cat("the reader went without version ", version.number, ", and said nothing"); });
    }
  }

  /// Returns the versions that have arrived whole.
  Version::Set judge(const Reader::Copies& copies, std::string_view who) {
    Version::Set whole;
    for (const auto& [top, copy] : copies) {
      const Version* version = history_.find(name_in(top), copy.files);
      const bool is_whole = version != nullptr && version->files == copy.files;
      if (copy.is_named || (may_have_strays_ && !is_whole)) continue;
      require(version != nullptr, [&, &top = top] { return cat(who, " got a mixture as ", top); });
      require(is_whole, [&, &top = top] { return cat(who, " got a part for the whole of ", top); });
      if (is_whole) whole.insert(version);
    }
    return whole;
  }

  /// A reader that nobody disturbs.
  void audit() {
    ++counts_["audits"];
    const Version::Set whole = judge(auditor_.fetch(), "an undisturbed reader");
    whole_.clear();
    for (const Version& version : history_.versions()) {
      if (whole.contains(&version)) whole_.push_back(version.number);
    }
    require_confirmed();
    if (!cloud_.may_be_late) require_true_markers();
  }

  /// Other tools take a marker for proof. Only a request that lands late may mix the files beside it, and only a
  /// rival's deletion may take one away.
  void require_true_markers() {
    std::map<std::string_view, Tree> folders;
    for (const auto& [name, object] : cloud_.bucket.objects) {
      const std::string_view folder = fs::parent_of(name);
      if (fs::parent_of(folder) == "p/run") folders[folder][name.substr(folder.size())] = text_of(object.second);
    }
    for (const auto& [folder, files] : folders) {
      const Version* version = history_.find(fs::name_of(folder), files);
      require(
          !files.contains("/trainer_state.json") || (version != nullptr && (version->files == files || senders_ > 1)),
          [&, &folder = folder] { return cat("a marker vouches for a mixture in ", folder); });
    }
  }

  void require_confirmed() {
    Version::Set whole;
    for (const std::size_t number : whole_) whole.insert(&history_.at(number));
    const Version::Set accounted_for = history_.with_excused(whole);
    for (const Version& version : history_.versions()) {
      require(!version.is_confirmed || accounted_for.contains(&version),
              [&] { return cat("a confirmed save is lost: version ", version.number, " of ", version.name); });
    }
  }

  /// In the end, pruning frees all that the dead have left.
  void clear_up() {
    cloud_.calm_down();
    for (const auto wait : {25h, 31 * 24h, 31 * 24h}) {
      cloud_.time += wait;
      cloud_.trace("time passes");
      prune(kKeepAll);
      may_have_strays_ = cloud_.may_be_late;
    }
    for (const auto& [top, copy] : auditor_.fetch())
      require(!copy.is_named, [&, &top = top] { return cat("every receive will fail on ", top); });
    store::Survey survey(audit_store_, {});
    survey.take();
    for (const auto& [name, object] : cloud_.bucket.objects) {
      const bool is_data = name.ends_with(".plain") || name.ends_with(".sealed");
      require(name.find(".pending/") == std::string::npos && (!is_data || survey.holdings().recorded.contains(name)),
              [&, &name = name] { return cat("pruning has left ", name); });
    }
  }

  /// Where one thing happened after the other, the latest is the last that was confirmed, or a later one.
  void require_latest() {
    if (senders_ > 1 || cloud_.may_be_late) return;
    SendOptions options = usual_options();
    options.latest = true;
    Session session(options, cloud_);
    MemoryStore store(cloud_.bucket, "p/run", session);
    std::size_t latest = 0;
    for (const Version* version : judge(Reader(store).fetch(), "--latest")) {
      if (version->step != 0) latest = std::max(latest, version->number);
    }
    for (const Version& version : history_.versions()) {
      require(!version.is_confirmed || version.step == 0 || version.number <= latest,
              [&] { return cat("--latest gives version ", latest, ", which came before ", version.number); });
    }
  }

  Dice dice_;
  Counts& counts_;
  Cloud cloud_;
  const unsigned senders_ = 1 + dice_.below(3);
  const bool is_sealed_ = dice_.one_in(4);
  const unsigned keep_last_ = dice_.one_in(2) ? 1 : dice_.below(3);
  History history_{keep_last_};
  const SendOptions audit_options_ = usual_options();
  Session audit_session_{audit_options_, cloud_};
  MemoryStore audit_store_{cloud_.bucket, "p/run", audit_session_};
  Reader auditor_{audit_store_};
  std::vector<std::size_t> whole_;  ///< The numbers of the versions that the last audit got.
  /// Once its drop has expired, what landed late under a plain name counts as another tool's file.
  bool may_have_strays_ = false;
  std::string breach_;
};

}  // namespace

std::string simulate_store(std::uint64_t seed, Counts& counts, bool is_traced) {
  return StoreWorld(seed, counts, is_traced).play();
}

}  // namespace ptx::test
