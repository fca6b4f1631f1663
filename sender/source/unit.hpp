#pragma once

#include <algorithm>
#include <chrono>
#include <optional>
#include <vector>

#include "sender/source/scan.hpp"

namespace ptx::sender {

using WallTime = std::chrono::system_clock::time_point;

/// One version of one entry in a watched folder.
struct Member {
  Entry entry;
  std::shared_ptr<SourceFile> file;
  bool confirmed = false;  ///< The last receipt that covered it said that it is verified and durable.
  bool answered = false;   ///< It is confirmed, or the destination will not take it.
};

/// What a watch sends, keeps or removes as one: a checkpoint folder with all in it, or any other single entry.
struct Unit {
  enum class State : std::uint8_t {
    settling,    ///< It changed less than the settle time ago.
    unfinished,  ///< A checkpoint that is quiet but has no ready file.
    withheld,    ///< A checkpoint that counts as a failure, as when some part of it cannot be read.
    ready,
    lingering,  ///< Deleted at the source in mid-transfer, and still readable through held descriptors.
    lost        ///< Deleted before it arrived.
  };

  [[nodiscard]] const Entry& top() const { return members.front().entry; }
  [[nodiscard]] bool is_checkpoint() const { return top().kind == EntryKind::checkpoint; }
  [[nodiscard]] bool is_offered() const { return state == State::ready || state == State::lingering; }
  [[nodiscard]] bool is_beyond_help() const { return state == State::withheld || state == State::lost; }
  [[nodiscard]] bool is_waiting() const { return state == State::settling || state == State::unfinished; }
  /// Whether some file or link of it still has to go.
  [[nodiscard]] bool is_owed() const {
    return std::any_of(members.begin(), members.end(), [](const Member& member) {
      return !member.answered && !member.entry.is_folder() && member.entry.kind != EntryKind::skipped;
    });
  }
  [[nodiscard]] bool has_file(std::string_view name) const;
  /// Whether some file of it that still has to go cannot be read as it was listed.
  [[nodiscard]] bool has_trouble() const;
  /// Names a file of it that the disk failed to read, and the error. Empty if there is none.
  [[nodiscard]] std::string find_read_error() const;
  /// When anything in it was last written, by the disk's own account.
  [[nodiscard]] std::int64_t last_write_ns() const;
  /// The skipped entry that names it in a listing while it is not on offer.
  [[nodiscard]] Entry stand_in() const;

  std::vector<Member> members;  ///< In the order of the scan, so the folder comes first.
  State state = State::settling;
  std::string hindrance;   ///< Why it is unfinished, withheld or lost.
  std::string read_error;  ///< What last sent it back to settling, if that was not a change.
  Hash temporaries{};      ///< Changes whenever a temporary in it does.
  Instant changed_at;
  /// It is known to have changed after this time.
  std::optional<WallTime> unfinished_at;
  std::uint64_t seen_in_scan = 0;
  bool dwindling = false;    ///< Files of it that never arrived have gone, as when it is being deleted.
  bool was_listed = false;   ///< Some version of it has been offered, withheld or lost.
  bool promised = false;     ///< It is part of the last round, so it must arrive or be named.
  bool may_recover = false;  ///< It is withheld for a cause that can pass with no change that a scan would see.
  bool unreported = false;   ///< It is beyond help, and the transport has yet to tell the user.
  bool held = false;
  bool hidden = false;  ///< A folder above it cannot be listed just now.
};

/// Says that a checkpoint is held up by its file at `path`.
std::string cannot_go_without(std::string_view path, std::string_view reason);

/// Folders, then checkpoints from the newest, then other files from the newest.
void put_in_sending_order(std::vector<const Unit*>& units);

}  // namespace ptx::sender
