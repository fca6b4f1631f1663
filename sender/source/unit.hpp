#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <vector>

#include "sender/source/scan.hpp"

namespace ptx::sender {

using WallTime = std::chrono::system_clock::time_point;

/// What the destination has said of one version of one entry.
enum class Answer : std::uint8_t {
  none,
  declined,  ///< It will not be taken, or a receipt had no room to say.
  confirmed  ///< Verified and durable.
};

/// One version of one entry at the source.
struct Member {
  Entry entry;
  std::shared_ptr<SourceFile> file;
  Answer answer = Answer::none;

  [[nodiscard]] bool is_owed() const {
    return answer == Answer::none && (entry.kind == EntryKind::file || entry.kind == EntryKind::link);
  }
  [[nodiscard]] std::optional<Trouble> trouble() const { return file && is_owed() ? file->trouble() : std::nullopt; }
};

/// Why a unit that is quiet cannot go.
struct Hindrance {
  enum class Kind : std::uint8_t {
    no_marker,     ///< As a trainer that is stopped leaves its last checkpoint.
    unfinished,    ///< Other evidence shows that its save has not ended.
    cut,           ///< Only a format check does, and that can be wrong.
    failing_disk,  ///< This may pass with no change that a scan would see.
    lasting        ///< Only a change can mend it.
  };

  Kind kind = Kind::lasting;
  std::string text;  ///< The first three kinds go on from "it ". The others are whole reasons.
  Reason code = Reason::unfinished;
  Save::Fault fault = Save::Fault::incomplete;  ///< With `culprit`, for the row of its save.
  std::string culprit;

  static Hindrance of(Problem problem, Kind kind = Kind::lasting) {
    return {kind, std::move(problem.text), problem.code};
  }
  bool operator==(const Hindrance&) const = default;
};

/// What is sent, kept or removed as one: a checkpoint folder with all in it, or any other single entry.
struct Unit {
  enum class State : std::uint8_t {
    changing,    ///< It changed less than the settle time ago.
    unfinished,  ///< It is quiet, and the evidence says that its save has not ended.
    withheld,    ///< It is quiet and counts as a failure, as when part of it cannot be read.
    ready,
    sending,   ///< Its files are left open or pinned, so it stays on offer whatever the trainer does.
    outdated,  ///< The same, and the source has moved on.
    lost       ///< Deleted before it arrived.
  };

  [[nodiscard]] const Entry& top() const { return members.front().entry; }
  [[nodiscard]] bool is_checkpoint() const { return save && top().is_folder(); }
  [[nodiscard]] bool is_waiting() const { return state == State::changing || state == State::unfinished; }
  [[nodiscard]] bool is_left_open() const { return state == State::sending || state == State::outdated; }
  [[nodiscard]] bool is_offered() const { return state == State::ready || is_left_open(); }
  /// Whether some file or link of it still has to go.
  [[nodiscard]] bool is_owed() const;
  /// Whether it is left open, still has to go, and can be read as it was listed.
  [[nodiscard]] bool is_in_flight() const;
  /// Whether it is in a declared save, and has gained nothing since.
  [[nodiscard]] bool is_as_declared() const;
  /// When anything in it was last written, by the disk's own account.
  [[nodiscard]] std::int64_t last_write_ns() const;
  /// The skipped entry that names it in a watch's listing while it is not on offer.
  [[nodiscard]] Entry stand_in() const;

  std::vector<Member> members;    ///< In the order of the scan, so the folder comes first.
  SharedSave save;                ///< Its row, from names alone. Other units may have a share in it.
  checkpoint::Recorded recorded;  ///< For that row.
  std::uint64_t seen_at = 0;      ///< Likewise.
  State state = State::changing;
  Hindrance hindrance;  ///< Of the last verdict, or the read error that sent it back to `changing`.

  Instant changed_at;  ///< Apart from its logs.
  Instant log_changed_at;
  Instant waiting_since;
  std::optional<WallTime> unfinished_at;  ///< It is known to have changed after this time.
  Hash temporaries{};                     ///< Changes whenever a temporary in it does.
  /// The time of each file when it was last seen as part of a finished save.
  std::map<std::string, std::int64_t, std::less<>> saved_times;
  std::uint64_t seen_in_scan = 0;

  bool is_behind = false;  ///< It is a log whose latest lines wait to be offered.
  bool promised = false;   ///< It must arrive or be named.
  bool was_whole = false;  ///< An earlier version was, so one that is cut short has nothing to add.
  bool needs_pin = false;  ///< It is rewritten faster than it can be sent.
  bool hidden = false;     ///< A folder above it cannot be listed just now.
};

/// Says that a checkpoint is held up by its file at `path`.
Problem cannot_go_without(std::string_view path, const Problem& problem);

/// Splits a scan into units that have only their members, row and temporaries. `known_row` may give a row for a folder
/// that shows none.
std::vector<Unit> split_into_units(Scan scan, bool drops_temporaries,
                                   const std::function<SharedSave(std::string_view)>& known_row = nullptr);

}  // namespace ptx::sender
