// What ptx knows about the way trainers write.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace ptx::sender {

inline constexpr std::string_view kTrainerState = "trainer_state.json";

/// 500 of "checkpoint-500", and nothing for any other kind of name.
std::optional<std::uint64_t> checkpoint_step(std::string_view name);

/// Whether writers use such a name for something that they will rename or delete.
bool is_temporary(std::string_view name);

enum class Readiness : std::uint8_t { no_ready_file, does_not_parse, finished };

/// How far the checkpoint in `folder` has come. A `ready_file` that ends in .json must parse.
/// Throws fs::SystemError if that cannot be known.
Readiness readiness_of(const std::string& folder, const std::string& ready_file);

/// The name of the checkpoint that the trainer's state in `folder` records as best, or "" if it records none.
/// Throws fs::SystemError if that cannot be known.
std::string best_checkpoint(const std::string& folder);

}  // namespace ptx::sender
