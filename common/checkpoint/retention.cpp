#include "common/checkpoint/retention.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "common/base/text.hpp"
#include "common/checkpoint/find_saves.hpp"
#include "common/checkpoint/name.hpp"
#include "common/fs/path.hpp"

namespace ptx::checkpoint {
namespace {

class Retention {
 public:
  Retention(const Run& run, std::span<const Entry> entries, unsigned keep_last, const IsConfirmed& is_confirmed)
      : run_(run),
        entries_(entries),
        keep_last_(keep_last),
        is_confirmed_(is_confirmed),
        confirmed_(run.saves.size()) {}

  std::vector<Keep> decide() {
    std::vector<Keep> answers;
    std::vector<std::string> best;
    bool is_best_known = false;
    const Keep doubt = find_doubt();
    for (const RankedSave& save : run_.saves) {
      answers.push_back(judge_by_order(save, doubt));
      // Training may go on from any that stays, and will then look for the best that it records.
      const bool may_go_on = answers.back() == Keep::recent || save.summary.latest;
      is_best_known = is_best_known || (may_go_on && !save.row->best.empty());
      // The latest may be an old save that arrived late, so it overrules only those that it supersedes.
      if (may_go_on || (save.is_finished() && !save.is_superseded))
        best.insert(best.end(), save.row->best.begin(), save.row->best.end());
    }
    for (std::size_t place = 0; place < run_.saves.size(); ++place) {
      const RankedSave& save = run_.saves[place];
      if (answers[place] != Keep::no) continue;
      const auto names_it = [&](const std::string& path) { return is_named_by(save, entries_, path); };
      if (std::ranges::any_of(best, names_it) || (!is_best_known && has_extreme_metric(save))) {
        answers[place] = Keep::best;
      } else if (save.is_pointed_to || save.is_linked_to) {
        answers[place] = Keep::pointed_to;
      } else if (!is_confirmed(place)) {
        answers[place] = Keep::unconfirmed;
      }
    }
    return answers;
  }

 private:
  Keep judge_by_order(const RankedSave& save, Keep doubt) {
    if (!save.row->is_deletable) return Keep::undeclared;
    if (!save.is_finished()) return Keep::unfinished;
    if (doubt != Keep::no) return doubt;
    return is_recent(save) ? Keep::recent : Keep::no;
  }

  [[nodiscard]] Keep find_doubt() const {
    const auto is_deletable = [&](std::size_t place) { return run_.saves[place].row->is_deletable; };
    if (std::count_if(run_.rivals.begin(), run_.rivals.end(), is_deletable) > 1) return Keep::order_unclear;
    const RankedSave* latest = run_.latest();
    const auto is_there = [&](const std::string& path) { return can_be_found(path); };
    return latest == nullptr || std::all_of(latest->row->best.begin(), latest->row->best.end(), is_there)
               ? Keep::no
               : Keep::best_missing;
  }

  /// A trainer that gives its main metric, or puts one in its names, and does not say which is best leaves open whether
  /// high or low is good.
  [[nodiscard]] bool has_extreme_metric(const RankedSave& save) const {
    const auto value_of = [&](const RankedSave& one) {
      const auto found = std::ranges::find(one.row->metrics, save.row->main_metric, &Metric::name);
      if (!one.is_finished()) return std::nan("");
      return found == one.row->metrics.end() ? one.measurement.value_or(std::nan("")) : found->value;
    };
    const double own = value_of(save);
    // Of several with one value, the newest stands for all.
    const auto is_outdone = [&](double sign) {
      return std::ranges::any_of(run_.saves, [&](const RankedSave& other) {
        return sign * value_of(other) > sign * own || (value_of(other) == own && &other < &save);
      });
    };
    return !std::isnan(own) && !(is_outdone(1) && is_outdone(-1));
  }

  /// Lightning may keep its best in another folder than its other checkpoints.
  [[nodiscard]] bool can_be_found(std::string_view recorded) const {
    const std::string end = cat('/', fs::name_of(fs::parent_of(recorded)), '/', fs::name_of(recorded));
    return std::any_of(run_.saves.begin(), run_.saves.end(),
                       [&](const RankedSave& save) { return is_named_by(save, entries_, recorded); }) ||
           std::any_of(entries_.begin(), entries_.end(), [&](const Entry& entry) { return entry.path.ends_with(end); });
  }

  [[nodiscard]] std::size_t count_weights(const RankedSave& save) const {
    std::vector<const Entry*> members;
    members.reserve(save.members.size());
    for (const EntryIndex index : save.members) members.push_back(&entries_[index]);
    return count_whole_weights(members);
  }

  /// Any disagreement of times counts here, however small. A filter may have left a later save without its weights.
  bool is_recent(const RankedSave& save) {
    unsigned later = 0;
    for (std::size_t place = 0; place < run_.saves.size() && later < keep_last_; ++place) {
      const RankedSave& other = run_.saves[place];
      if (other.is_finished() && supersedes(*other.row, *save.row, {}) && count_weights(other) >= count_weights(save) &&
          is_confirmed(place))
        ++later;
    }
    return later < keep_last_;
  }

  bool is_confirmed(std::size_t place) {
    std::optional<bool>& known = confirmed_[place];
    if (!known) known = is_confirmed_(run_.saves[place]);
    return *known;
  }

  const Run& run_;
  std::span<const Entry> entries_;
  unsigned keep_last_;
  const IsConfirmed& is_confirmed_;
  std::vector<std::optional<bool>> confirmed_;
};

/// `epoch=*-step=*.ckpt` of `run/epoch=1-step=20.ckpt`, and `run/[0-9]*` of `run/20`.
std::string glob_for(std::string_view path) {
  std::string glob;
  for (const char letter : fs::name_of(path)) {
    const bool is_digit = letter >= '0' && letter <= '9';
    if (!is_digit || !glob.ends_with('*')) glob += is_digit ? '*' : letter;
  }
  return glob == "*" ? fs::join(fs::name_of(fs::parent_of(path)), "[0-9]*") : glob;
}

/// The flags that would declare every member of the save.
std::string flags_for(const RankedSave& save, std::span<const Entry> entries) {
  std::vector<std::string> flags;
  for (const EntryIndex index : save.members) {
    std::string flag = " --checkpoints " + printable(shell_word(glob_for(entries[index].top_of_save())));
    if (std::find(flags.begin(), flags.end(), flag) == flags.end()) flags.push_back(std::move(flag));
  }
  std::string joined;
  for (const std::string& flag : flags) joined += flag;
  return joined;
}

}  // namespace

std::size_t count_whole_weights(std::span<const Entry* const> members) {
  std::map<std::string, std::uint64_t> shards;  // By their path without its digits.
  std::size_t whole = 0;
  for (const Entry* member : members) {
    std::string path = member->path;
    std::erase_if(path, [](char letter) { return letter >= '0' && letter <= '9'; });
    if (holds_weights(*member) && ++shards[path] == count_shards(fs::name_of(member->path))) ++whole;
  }
  return whole;
}

std::vector<Keep> decide_retention(const Run& run, std::span<const Entry> entries, unsigned keep_last,
                                   const IsConfirmed& is_confirmed) {
  return Retention(run, entries, keep_last, is_confirmed).decide();
}

std::optional<Notice> explain_retention(const Run& run, std::span<const Entry> entries, std::span<const Keep> answers) {
  const std::string start = cat("nothing is deleted from ", quote(run.folder), ", since ");
  for (std::size_t place = 0; place < answers.size(); ++place) {
    const RankedSave& save = run.saves[place];
    if (answers[place] == Keep::order_unclear) {
      return Notice{Severity::warning, NoticeCode::order_unclear,
                    cat(start, "ptx cannot tell whether ", quote(run.saves[run.rivals[0]].row->name), " or ",
                        quote(run.saves[run.rivals[1]].row->name), " is the later. Move the earlier one away")};
    }
    if (answers[place] == Keep::best_missing) {
      return Notice{Severity::warning, NoticeCode::best_missing,
                    cat(start, "the best that ", quote(run.latest()->row->name),
                        " records cannot be found, and any checkpoint may be it")};
    }
    if (answers[place] == Keep::undeclared && save.is_superseded && !save.row->is_named_best && !run.folder.empty()) {
      return Notice{Severity::warning, NoticeCode::needs_checkpoints_flag,
                    cat("ptx never deletes by a guess, so it leaves ", quote(save.summary.path),
                        " and its like alone. If these are checkpoints, add", flags_for(save, entries))};
    }
  }
  return std::nullopt;
}

}  // namespace ptx::checkpoint
