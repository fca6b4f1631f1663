// Each row is a story of what a trainer and a receiver do, and the state that a unit ends in.
#include <gtest/gtest.h>

#include <sstream>

#include "common/base/text.hpp"
#include "sender/source/change_tracker.hpp"
#include "tests/simulation/memory_disk.hpp"

namespace ptx::test {
namespace {

using sender::ChangeTracker;
using State = sender::Unit::State;

/// Plays words: `+PATH` writes a whole file, `~PATH` half of one, `?PATH` half of one that has no format, `>PATH`
/// renames a whole one into place and `-PATH` deletes. `c/` stands for `checkpoint-5/`. A scan follows each word.
class Story {
 public:
  explicit Story(const std::string& words) {
    scan();
    std::istringstream in(words);
    for (std::string word; in >> word; scan()) play(word);
  }

  [[nodiscard]] const sender::Unit* unit(const std::string& name) const {
    const auto found = tracker_.units().find(path_of(name));
    return found == tracker_.units().end() ? nullptr : &found->second;
  }

  /// What the last round names.
  std::string named() {
    tracker_.begin_finishing();
    tracker_.begin_last_round();
    std::string names;
    for (const Entry& entry : tracker_.offer(WatchPhase::last_round).entries) {
      if (entry.kind == EntryKind::skipped) names += fs::name_of(entry.path);
    }
    return names;
  }

  std::vector<Notice> warnings() { return tracker_.take_news().warnings; }

 private:
  static std::string path_of(const std::string& name) {
    return name == "c" || name.starts_with("c/") ? "run/checkpoint-5" + name.substr(1) : "run/" + name;
  }

  void play(const std::string& word) {
    const std::string path = path_of(word.substr(1));
    if (word == "quiet" || word == "later") {
      disk_.now += word == "quiet" ? 11s : 10min;
    } else if (word == "finish") {
      tracker_.begin_finishing();
    } else if (word == "send") {
      list();
      for (const Entry& entry : snapshot_->listing.entries()) tracker_.begin_sending(entry);
    } else if (word == "spoil") {
      for (const auto& file : snapshot_->files) {
        if (file) file->set_trouble(sender::kChanged);
      }
    } else if (word == "confirm") {
      tracker_.acknowledge(*snapshot_, {.held = {{0, snapshot_->listing.size()}}});
    } else if (word[0] == '-') {
      disk_.remove(path);
    } else {
      disk_.write(path, {++saves_, word[0] == '+' || word[0] == '>', word[0] != '?'}, word[0] == '>');
    }
  }

  void list() {
    sender::Scan offer = tracker_.offer(WatchPhase::watching);
    snapshot_.emplace(sender::Snapshot{Listing({}, std::move(offer.entries)), std::move(offer.files)});
  }

  void scan() {
    disk_.pointed_at = "global_step4";
    const Instant now(disk_.now);
    tracker_.observe(disk_.scan(),
                     {now, sender::WallTime(std::chrono::duration_cast<sender::WallTime::duration>(disk_.now))});
    for (sender::Unit* due : tracker_.due(now)) tracker_.judge(*due, find_hindrance(*due, disk_), now);
  }

  MemoryDisk disk_;
  ChangeTracker tracker_{{10s}};
  std::optional<sender::Snapshot> snapshot_;
  unsigned saves_ = 0;
};

const std::string kSave = "+c/model.safetensors +c/optimizer.pt +c/trainer_state.json ";
const std::string kDelivered = kSave + "quiet send confirm ";

struct Row {
  std::string story;
  std::string unit;
  std::optional<State> state;
  std::string named;  ///< If the watch finished now.
};

TEST(ChangeTracker, SavesThatOutrunTheSettleTimeGetOneWarning) {
  const std::vector<Notice> warnings = Story("+1.ckpt +2.ckpt -1.ckpt +3.ckpt -2.ckpt").warnings();
  ASSERT_EQ(warnings.size(), 1U);
  EXPECT_EQ(warnings.front().code, NoticeCode::save_missed);
  EXPECT_TRUE(warnings.front().text.starts_with("'run/1.ckpt'"));
  EXPECT_TRUE(Story("+scratch -scratch +1.ckpt quiet send confirm -1.ckpt").warnings().empty());
}

TEST(ChangeTracker, Transitions) {
  using enum State;
  for (const Row& row : std::vector<Row>{
           {"+last.pt", "last.pt", changing, "last.pt"},
           {"+last.pt quiet", "last.pt", ready},
           {"~last.pt quiet", "last.pt", unfinished, "last.pt"},
           {"~last.pt later", "last.pt", ready},
           {"+last.pt quiet send confirm ~last.pt later", "last.pt", unfinished, "last.pt"},
           {"+model_1.pt quiet send confirm +model_2.pt later +optim_2.pt", "optim_2.pt", changing, "optim_2.pt"},
           {"?last.pt quiet", "last.pt", ready},
           {"+last.pt -last.pt", "last.pt", std::nullopt},
           {"+last.pt quiet -last.pt", "last.pt", lost, "last.pt"},
           {"+last.pt quiet send -last.pt", "last.pt", outdated},
           {"+last.pt quiet send -last.pt confirm", "last.pt", std::nullopt},
           {"+last.pt quiet send >last.pt quiet", "last.pt", outdated},
           {"+last.pt quiet send >last.pt confirm", "last.pt", changing, "last.pt"},
           {"+last.pt quiet send confirm ~last.pt quiet", "last.pt", unfinished, "last.pt"},
           {"+last.pt.tmp quiet", "last.pt.tmp", std::nullopt},
           {"+train.log finish", "train.log", ready},

           {kSave, "c", changing, "checkpoint-5"},
           {kSave + "quiet", "c", ready},
           {kSave + "quiet send", "c", sending},
           {kSave + "quiet -c", "c", lost, "checkpoint-5"},
           {cat(kSave, "quiet -c ", kSave, "quiet"), "c", ready},
           {kSave + "quiet send -c", "c", outdated},
           {kSave + "quiet send -c spoil", "c", lost, "checkpoint-5"},
           {kSave + "+c/model.bin.tmp quiet +c/model.bin.tmp", "c", ready},
           {"+c/model.safetensors quiet", "c", unfinished, "checkpoint-5"},
           {kDelivered + "+checkpoint-6/model.safetensors quiet", "checkpoint-6", unfinished},
           {"+c/model.safetensors ~c/trainer_state.json quiet", "c", unfinished},
           {"~c/model.safetensors +c/trainer_state.json quiet", "c", unfinished, "checkpoint-5"},
           {"+c/trainer_state.json +c/model.safetensors quiet", "c", ready},
           {"+c/trainer_state.json later +c/model.safetensors quiet", "c", unfinished, "checkpoint-5"},
           {kDelivered + "-c", "c", std::nullopt},
           {kDelivered + "later +c/rng_state_1.pth quiet", "c", ready},
           {kDelivered + "+c/model.safetensors quiet", "c", unfinished, "checkpoint-5"},
           {kDelivered + "+c/model.safetensors ?c/optimizer.pt later", "c", unfinished, "checkpoint-5"},
           {kDelivered + "+c/checkpoint-is-incomplete.txt quiet", "c", unfinished, "checkpoint-5"},
           {kDelivered + kSave + "quiet", "c", ready},
           {kSave + "+c/optimizer.pt quiet", "c", unfinished, "checkpoint-5"},

           {"+checkpoint_5/optimizer.bin quiet", "checkpoint_5", unfinished, "checkpoint_5"},
           {"+checkpoint_5/optimizer.bin +checkpoint_5/random_states_0.pkl quiet", "checkpoint_5", ready},
           {"+global_step5/mp_rank_00_model_states.pt quiet", "global_step5", ready},
           {"+latest +global_step5/mp_rank_00_model_states.pt quiet", "global_step5", unfinished, "global_step5"},
           {"+100/cat.png quiet +100/dog.png", "100/cat.png", ready, "dog.png"},
           {"+100/features.pt quiet", "100", ready},
       }) {
    Story story(row.story);
    const sender::Unit* unit = story.unit(row.unit);
    EXPECT_EQ(unit != nullptr ? std::optional(unit->state) : std::nullopt, row.state) << row.story;
    EXPECT_EQ(story.named(), row.named) << row.story;
  }
}

TEST(ChangeTracker, ALongLogThatGrowsWaitsForTenMinutesOrOtherTrafficOrTheFinish) {
  // Half a file has 1 MiB, and a whole one has 2.
  const std::string delivered = "?train.log quiet send confirm ";
  const auto listed_size = [](const std::string& words) { return Story(words).unit("train.log")->top().size; };
  const auto other_files = [](int count) {
    std::string words;
    for (int i = 0; i < count; ++i) words += cat("+image", i, ".png ");
    return words + "quiet send confirm ";
  };
  EXPECT_EQ(listed_size(delivered + "+train.log quiet"), kMiB);
  EXPECT_EQ(listed_size(delivered + "+train.log later"), 2 * kMiB);
  EXPECT_EQ(listed_size(delivered + "+train.log finish"), 2 * kMiB);
  EXPECT_EQ(listed_size(delivered + "+train.log " + other_files(18)), kMiB);
  EXPECT_EQ(listed_size(delivered + "+train.log " + other_files(19)), 2 * kMiB);
  EXPECT_EQ(listed_size(delivered + ">train.log"), 2 * kMiB) << "it was replaced";
  EXPECT_EQ(listed_size("?train.log quiet +train.log"), 2 * kMiB) << "it has yet to arrive";
}

TEST(ChangeTracker, PinsOnlyWhatIsRewrittenUnderItsReader) {
  const std::string overtaken = "+last.pt quiet send +last.pt spoil quiet ";
  EXPECT_FALSE(Story("+last.pt quiet send confirm +last.pt").unit("last.pt")->needs_pin);
  EXPECT_TRUE(Story(overtaken).unit("last.pt")->needs_pin);
  EXPECT_TRUE(Story(overtaken + "send +last.pt confirm quiet").unit("last.pt")->needs_pin);
  EXPECT_FALSE(Story(overtaken + "+last.pt").unit("last.pt")->needs_pin) << "nobody wanted the pinned version";
}

}  // namespace
}  // namespace ptx::test
