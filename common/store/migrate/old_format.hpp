// The manifest of ptx 1.0.0 and the index of 1.1.0 as bytes. No I/O. Decoders throw Malformed.
#pragma once

#include <map>

#include "common/store/format.hpp"

namespace ptx::store::migrate {

/// What an old index last said of one path.
struct OldFile : StoredFile {
  enum class State : std::uint8_t { live, pruned, removed };

  State state = State::live;
  std::uint64_t stamp = 0;
  Tag group{};
  bool is_pending = false;  ///< An upload had set out to send it, or a new version, and was not through.
  // The sender's notes.
  bool is_declared = false;
  bool is_unfinished = false;
  std::string best;
};

struct OldState {
  RunId id{};
  Phase phase = Phase::single;
  std::map<std::string, OldFile> files;
  std::uint64_t groups = 0;            ///< How many the index had before its last part was written.
  std::map<Tag, std::uint64_t> paths;  ///< How many each group should have.
};

struct OldLabel {
  Tag group{};
  std::optional<Phase> phase;
  bool ends_group = false;  ///< The group's earlier parts no longer count.
};

/// Its records win over any that `state` has.
void read_manifest(ByteView bytes, OldState& state);
OldLabel decode_old_label(const LabelledName& name, const std::optional<Seal>& seal);
/// Call it for the parts in the order of their names.
void read_part(MutableByteView bytes, std::string_view name, const Tag& group, const std::optional<Seal>& seal,
               OldState& state);

}  // namespace ptx::store::migrate
