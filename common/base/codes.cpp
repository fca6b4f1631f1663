// The names of the public header's codes, in the order of their enumerators. They are part of the JSON contract.
#include <array>
#include <span>

#include "ptx/ptx.hpp"

namespace ptx {
namespace {

std::string_view pick(std::span<const std::string_view> names, auto code) {
  const auto index = static_cast<std::size_t>(code);
  return index < names.size() ? names[index] : std::string_view();
}

}  // namespace

std::string_view code_name(ErrorCode code) {
  static constexpr auto kNames = std::to_array<std::string_view>({"none",
                                                                  "not_found",
                                                                  "no_finished_checkpoint",
                                                                  "no_best_checkpoint",
                                                                  "ambiguous_latest",
                                                                  "source_incomplete",
                                                                  "nothing_selected",
                                                                  "bad_code",
                                                                  "code_in_use",
                                                                  "other_version",
                                                                  "unreachable",
                                                                  "not_a_relay",
                                                                  "timed_out",
                                                                  "access_denied",
                                                                  "wrong_seal",
                                                                  "unreadable_index",
                                                                  "malformed",
                                                                  "wrong_digest",
                                                                  "hidden_name",
                                                                  "no_space",
                                                                  "destination_busy"});
  static_assert(kNames.size() == static_cast<std::size_t>(ErrorCode::destination_busy) + 1);
  return pick(kNames, code);
}

std::string_view code_name(Reason code) {
  static constexpr auto kNames = std::to_array<std::string_view>({"none",
                                                                  "other",
                                                                  "unlisted",
                                                                  "unreadable",
                                                                  "never_sent",
                                                                  "vanished",
                                                                  "deleted_unsent",
                                                                  "changing",
                                                                  "unfinished",
                                                                  "cut_short",
                                                                  "ambiguous_latest",
                                                                  "unconfirmed",
                                                                  "held_back",
                                                                  "differs",
                                                                  "would_replace",
                                                                  "shorter",
                                                                  "obstructed",
                                                                  "name_clash",
                                                                  "bad_name",
                                                                  "unwritable",
                                                                  "disturbed",
                                                                  "damaged",
                                                                  "declined",
                                                                  "not_unpacked",
                                                                  "freed",
                                                                  "not_uploaded",
                                                                  "object_changed",
                                                                  "not_sealed",
                                                                  "unfinished_upload",
                                                                  "unreadable_index",
                                                                  "awaiting_sender",
                                                                  "awaiting_receiver",
                                                                  "awaiting_relay",
                                                                  "awaiting_list",
                                                                  "awaiting_files",
                                                                  "awaiting_input",
                                                                  "awaiting_mount",
                                                                  "link_failed",
                                                                  "unpacking",
                                                                  "newer_here",
                                                                  "cut_here",
                                                                  "unrecorded"});
  static_assert(kNames.size() == static_cast<std::size_t>(Reason::unrecorded) + 1);
  return pick(kNames, code);
}

std::string_view code_name(NoticeCode code) {
  static constexpr auto kNames = std::to_array<std::string_view>({"diagnostic",       "retrying",
                                                                  "new_round",        "server_busy",
                                                                  "proxy_limit",      "peer_remark",
                                                                  "other_version",    "rival_sender",
                                                                  "receiver_looked",  "receiver_blocked",
                                                                  "sender_not_told",  "command_line",
                                                                  "no_effect",        "finishing",
                                                                  "source_failing",   "empty_input",
                                                                  "link_followed",    "link_left_out",
                                                                  "name_substituted", "limited_disk",
                                                                  "version_kept",     "temporary_file",
                                                                  "no_scratch_space", "leftovers",
                                                                  "base_offered",     "base_unused",
                                                                  "base_differs",     "unpacked",
                                                                  "not_unpacked",     "stray_bytes",
                                                                  "unknown_encoding", "stream_unprotected",
                                                                  "stream_cut",       "stream_unconfirmed",
                                                                  "keep_code",        "index_denied",
                                                                  "following_watch",  "upload_awaited",
                                                                  "upload_given_up",  "object_changed",
                                                                  "not_durable",      "checkpoint_unfinished",
                                                                  "cut_short",        "save_missed",
                                                                  "order_unclear",    "best_missing",
                                                                  "not_restorable",   "needs_checkpoints_flag",
                                                                  "not_removed",      "pruned",
                                                                  "not_pruned",       "no_digest",
                                                                  "no_ranges",        "commit_pinned"});
  static_assert(kNames.size() == static_cast<std::size_t>(NoticeCode::commit_pinned) + 1);
  return pick(kNames, code);
}

}  // namespace ptx
