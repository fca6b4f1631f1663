// The rows of the table of saves. A sender builds them, they travel with its listing, and a store keeps them.
#pragma once

#include <array>
#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/base/binary.hpp"

namespace ptx {

/// Tells one run of a sender from another.
using RunId = std::array<std::uint8_t, 16>;

/// Times that lie closer than this order nothing, unless a watch has another settle time.
inline constexpr std::chrono::nanoseconds kSettle = std::chrono::seconds(10);

/// Whether the first time is after the second by more than `margin`. No value overflows it.
inline bool is_later(std::int64_t time_ns, std::int64_t than_ns, std::chrono::nanoseconds margin) {
  return time_ns > than_ns && static_cast<std::uint64_t>(time_ns) - static_cast<std::uint64_t>(than_ns) >
                                  static_cast<std::uint64_t>(margin.count());
}

/// What an entry is to its save. The values are part of the formats, as are those of the enums below.
enum class Role : std::uint8_t {
  other,
  model,   ///< Loading the model takes it.
  state,   ///< Only resuming takes it, so --weights-only leaves it out.
  marker,  ///< The trainer writes it last.
};

inline bool operator==(const Part& a, const Part& b) {
  return a.index == b.index && a.count == b.count && a.attempt == b.attempt;
}

/// Files that a trainer wrote as one. Each of them points to this row. Only `run` depends on where they lie.
struct Save {
  /// From the weakest evidence to the strongest.
  enum class Kind : std::uint8_t {
    unknown,   ///< Model files of no known purpose, such as `features.pt`.
    exported,  ///< A final model.
    rolling,   ///< Written again and again under a name such as `last.pt`.
    numbered,  ///< Such as `model_500.pt`, where the number may as well count layers.
    counted,   ///< Its number is known to count saves.
  };

  /// Why it is not finished. Each is about the file `culprit`.
  enum class Fault : std::uint8_t {
    none,
    no_marker,
    cut_marker,
    stale_marker,  ///< It is left from an earlier save of this name.
    flagged,       ///< The trainer removes this file when it is through.
    unnamed,       ///< This pointer still names an earlier save.
    cut,           ///< It seems cut short, which a format check can get wrong.
    incomplete,    ///< It is unreadable or absent.
    undeclared,    ///< It may be one machine's part, and the trainer has not said so.
  };

  std::string run;   ///< The folder that holds it and the saves before it.
  std::string key;   ///< Tells it from the run's other saves, and stays the same while it gains files.
  std::string name;  ///< What a trainer is given to resume from, below `run`. Empty for that folder itself.
  Kind kind = Kind::unknown;
  bool is_folder = false;
  bool is_named_best = false;
  bool is_resumable = false;  ///< It has training state, if its trainer keeps that apart.
  bool is_deletable = false;  ///< More than its name says that it is a checkpoint.
  bool is_declared = false;   ///< The trainer has said what it is, so nothing about it is guessed.

  std::vector<std::uint64_t> counters;  ///< The numbers in its name that order it, from the left.
  bool counters_are_labelled = false;   ///< Each follows a word such as `step`.
  std::vector<std::uint32_t> shapes;    ///< Hashes of its names without the counters, ascending. They tell its series.
  std::optional<std::uint64_t> step;
  std::int64_t time_ns = 0;  ///< Of its last write.
  /// Of two saves with one witness, the one with the higher `seen_at` was written later, whatever their times say.
  RunId witness{};
  std::uint64_t seen_at = 0;

  std::uint32_t files = 0;  ///< How many of its members are not folders. With fewer at hand it is not whole.
  std::string marker;       ///< The file in its folder that must be there, if any.
  Fault fault = Fault::none;
  std::string culprit;
  static constexpr std::size_t kMostBest = 16;
  /// The ends of the paths that it records as the best of its run. One that is empty could not be read.
  std::vector<std::string> best;
  static constexpr std::size_t kMostMetrics = 64;
  static constexpr std::size_t kMostLabelBytes = 100;  ///< Of a metric's name, or an attempt.
  std::vector<Metric> metrics;
  std::string main_metric;
  static constexpr std::uint32_t kMostParts = 4096;
  Part part;            ///< If there are several, this row describes only one. A store joins them.
  unsigned branch = 0;  ///< See Checkpoint::branch. A store's reader sets it, and no format has it.

  [[nodiscard]] std::string path() const;
  /// Goes on from "it", and is safe to print.
  [[nodiscard]] std::string explain_fault() const;

  void encode(BinaryWriter& out) const;
  /// Throws Malformed.
  static Save decode(BinaryReader& in);
  bool operator==(const Save&) const = default;
};

/// A row that its members share. Two are equal if their rows are.
struct SharedSave : std::shared_ptr<const Save> {
  SharedSave() = default;
  explicit SharedSave(Save save) : std::shared_ptr<const Save>(std::make_shared<const Save>(std::move(save))) {}

  bool operator==(const SharedSave& other) const {
    return get() == other.get() || (*this && other && **this == *other);
  }
};

}  // namespace ptx
