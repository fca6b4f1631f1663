#include "tests/simulation/store/store_world.hpp"

#include "common/store/survey.hpp"
#include "receiver/sources/stored_files.hpp"
#include "sender/source/fixed_source.hpp"
#include "sender/store/prune.hpp"
#include "sender/store/remove.hpp"
#include "sender/store/send_to_store.hpp"
#include "tests/simulation/store/machine.hpp"
#include "tests/simulation/store/reader.hpp"

namespace ptx::test {
namespace {

constexpr std::string_view kCode = "000g4-0r40m-30e20-9185g-r38e1-w8gr2";
constexpr unsigned kKeepAll = 1000;

std::string_view name_in(std::string_view top) { return top.substr(0, top.find(".replaced-")); }

using Shown = std::map<std::string, const Version*>;  ///< By their names in the run.

Version::Set versions_in(const Shown& shown) {
  Version::Set versions;
  for (const auto& [top, version] : shown) versions.insert(version);
  return versions;
}

class StoreWorld {
 public:
  StoreWorld(std::uint64_t seed, Cast cast, Counts& counts, bool is_traced)
      : dice_(seed), has_owner_(cast == Cast::with_owner), counts_(counts), cloud_(dice_, counts, is_traced) {
    cloud_.on_change = [this] { audit(); };
    cloud_.trace("provider ", static_cast<int>(cloud_.provider), ", keeping ", keep_last_);
  }

  std::string play() && {
    for (unsigned sender = 1; sender <= senders_; ++sender)
      cloud_.turns.add([this, sender] { train(cat("sender ", sender)); });
    cloud_.turns.add([this] { now_and_then([&] { prune(keep_last_ == 0 ? kKeepAll : keep_last_); }); });
    cloud_.turns.add([this] { now_and_then([&] { read(); }); });
    if (has_owner_) cloud_.turns.add([this] { now_and_then([&] { free_space(); }); });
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
          machine.emplace(who, cloud_, dice_, history_, prefers_best_ && !dice_.one_in(8));
          cloud_.trace(who, " is on a new machine");
          std::set<std::size_t> stored;
          for (const auto& [top, version] : shown_) stored.insert(version->number);
          if (!stored.empty() && !dice_.one_in(3))
            machine->restore(history_.at(*std::next(stored.begin(), dice_.below(stored.size()))));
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

  /// Deletes the run, one thing in it, or all but its best.
  void free_space() {
    const bool keeps_best = prefers_best_ && !dice_.one_in(4);
    const auto may_go = [&](const auto& named) {
      return !keeps_best || (named.second->step != 0 && !History::is_best(*named.second, versions_in(shown_)));
    };
    for (int waits = 0; waits < 30 && std::ranges::none_of(shown_, may_go); ++waits) cloud_.turns.pass(20);
    cloud_.turns.pass(dice_.below(60));
    std::string top;
    if (!keeps_best && !shown_.empty() && !dice_.one_in(3))
      top = std::next(shown_.begin(), dice_.below(shown_.size()))->first;
    SendOptions options = usual_options();
    options.overwrite = !keeps_best;
    Session session(options, cloud_);
    CloudStore store(cloud_, "the owner", top.empty() ? "p/run" : fs::join("p/run", top), session);
    cloud_.trace(keeps_best ? "the owner keeps only the best of " : "the owner removes ", store.location().name);
    // `rm` has made its choice before it writes, so what is committed later must stay.
    is_asked_for_ = [&](const std::string& shown_as, const Version& version) {
      if (keeps_best) return version.step != 0 && !History::is_best(version, versions_in(shown_));
      return !store.has_written() && (top.empty() || shown_as == top);
    };
    note_given_up();
    survive([&] { carry_out(store, keeps_best); });
    is_asked_for_ = nullptr;
  }

  void carry_out(CloudStore& store, bool keeps_best) {
    const store::Writer writer{dice_.array<store::Tag>(), dice_.array<RunId>()};
    try {
      if (keeps_best) {
        counts_["saves pruned for the best"] += sender::prune_store(store, 0, writer).size();
        return;
      }
      receiver::StoredFiles there(store, true);
      sender::FileNames shown;
      for (const receiver::Catalog::Storage& place : there.catalog().places) {
        if (place.recorded != nullptr) shown.insert(sender::name_of(*there.commit_of(place), *place.recorded));
      }
      sender::remove_from_store(store, shown, writer);
      ++counts_[store.location().name == "p/run" ? "runs removed" : "parts of a run removed"];
    } catch (const NotFound&) {
      cloud_.trace("the owner finds nothing");
    } catch (const Error& error) {
      if (error.code() != ErrorCode::no_best_checkpoint && error.code() != ErrorCode::destination_busy) throw;
      cloud_.trace("the owner is refused: ", error.what());
    }
  }

  void note_given_up() {
    for (const auto& [top, version] : shown_) {
      if (is_asked_for_ && is_asked_for_(top, *version)) history_.at(version->number).is_given_up = true;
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
    const Version::Set whole = versions_in(judge(copies, "the reader"));
    const Version::Set accounted_for = history_.with_excused(whole);
    const auto is_named = [](const auto& named) { return named.second.is_named; };
    if (reader.has_doubts() || std::any_of(copies.begin(), copies.end(), is_named)) return;
    ++counts_["reads that missed nothing"];
    for (const Version& version : history_.versions()) {
      require(!due.contains(&version) || accounted_for.contains(&version) || (options.latest && !whole.empty()),
              [&] { return cat("the reader went without version ", version.number, ", and said nothing"); });
    }
  }

  /// Returns the versions that have arrived whole.
  Shown judge(const Reader::Copies& copies, std::string_view who) {
    Shown whole;
    for (const auto& [top, copy] : copies) {
      const Version* version = history_.find(name_in(top), copy.files);
      const bool is_whole = version != nullptr && version->files == copy.files;
      if (copy.is_named || (may_have_strays_ && !is_whole)) continue;
      require(version != nullptr, [&, &top = top] { return cat(who, " got a mixture as ", top); });
      require(is_whole, [&, &top = top] { return cat(who, " got a part for the whole of ", top); });
      if (is_whole) whole[top] = version;
    }
    return whole;
  }

  /// A reader that nobody disturbs.
  void audit() {
    ++counts_["audits"];
    shown_ = judge(auditor_.fetch(), "an undisturbed reader");
    note_given_up();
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
      const std::string name(folder);
      // `rm` takes an upload for dead, whose sender learns of that only after its marker.
      const bool may_lack = senders_ > 1 || (has_owner_ && cloud_.is_cut_off[name]) ||
                            (cloud_.last_copier.contains(name) && cloud_.had_rival(cloud_.last_copier[name], name)) ||
                            (version != nullptr && version->is_given_up && cloud_.had_rival("the owner", name));
      require(!files.contains("/trainer_state.json") || (version != nullptr && (version->files == files || may_lack)),
              [&, &folder = folder] { return cat("a marker vouches for a mixture in ", folder); });
    }
  }

  void require_confirmed() {
    const Version::Set accounted_for = history_.with_excused(versions_in(shown_));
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
    const Shown fetched = judge(Reader(store).fetch(), "--latest");
    for (const auto& [top, version] : fetched) {
      if (version->step != 0) latest = std::max(latest, version->number);
    }
    const Version* rolling = fetched.contains("last.pt") ? fetched.at("last.pt") : nullptr;
    const Version::Set may_be_absent = history_.with_excused({});
    for (const Version& version : history_.versions()) {
      // Training has gone back to before it, and has saved only `last.pt` since.
      if (rolling != nullptr && rolling->number > version.number && !rolling->earlier.contains(&version)) continue;
      require(
          !version.is_confirmed || version.step == 0 || may_be_absent.contains(&version) || version.number <= latest,
          [&] { return cat("--latest gives version ", latest, ", which came before ", version.number); });
    }
  }

  Dice dice_;
  bool has_owner_;
  Counts& counts_;
  Cloud cloud_;
  const unsigned senders_ = 1 + dice_.below(3);
  const bool is_sealed_ = dice_.one_in(4);
  const bool prefers_best_ = has_owner_ && dice_.one_in(2);  ///< Then most trainers name their best.
  const unsigned keep_last_ = dice_.one_in(2) ? (prefers_best_ ? 0 : 1) : dice_.below(3);
  History history_{keep_last_};
  const SendOptions audit_options_ = usual_options();
  Session audit_session_{audit_options_, cloud_};
  MemoryStore audit_store_{cloud_.bucket, "p/run", audit_session_};
  Reader auditor_{audit_store_};
  Shown shown_;  ///< What the last audit got.
  /// While the owner is at work, says which of those may go.
  std::function<bool(const std::string& shown_as, const Version&)> is_asked_for_;
  /// Once its drop has expired, what landed late under a plain name counts as another tool's file.
  bool may_have_strays_ = false;
  std::string breach_;
};

}  // namespace

std::string simulate_store(std::uint64_t seed, Cast cast, Counts& counts, bool is_traced) {
  return StoreWorld(seed, cast, counts, is_traced).play();
}

}  // namespace ptx::test
