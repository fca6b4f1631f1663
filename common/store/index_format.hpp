// The objects that an index is made of. No I/O. docs/store-formats.md specifies them. Decoders throw Malformed.
#pragma once

#include "common/store/manifest.hpp"

namespace ptx::store {

inline constexpr std::uint64_t kMostIndexObjectBytes = 256 * kMiB;
/// The whole head of an upload that has an index. ptx 1.0.0 takes it for a manifest that is too new for it.
inline constexpr std::string_view kHeadText = "PTXM\x02 see .index\n";

/// Orders the writes to one index: the milliseconds since 1970, or more if an earlier write has claimed those.
using Stamp = std::uint64_t;

/// Stands for a path. A group is a checkpoint, whose records are stored apart from all others.
using GroupId = std::array<std::uint8_t, 8>;
/// The group of everything outside a checkpoint.
inline constexpr GroupId kLoose{};
GroupId group_id_of(std::string_view path);

/// What the name of a part says, so that a reader can choose parts from a list.
struct Label {
  Stamp stamp = 0;
  GroupId group{};
  GroupId run{};  ///< Of the folder that holds the checkpoint.
  std::optional<std::uint64_t> step;
  std::optional<WatchPhase> phase;  ///< Nothing if the writer was no sender.
  bool ends_group = false;          ///< The checkpoint has been pruned, and its earlier parts no longer count.
  std::array<std::uint8_t, 8> nonce{};

  bool operator==(const Label&) const = default;
};

/// What one write said of one path.
struct Change {
  enum class State : std::uint8_t { live, pruned, removed };

  Record record;
  Stamp stamp = 0;
  State state = State::live;

  bool operator==(const Change&) const = default;
};

/// One object of an index. It is never rewritten.
struct Part {
  RunId id{};
  Stamp watches_ended = 0;  ///< What a watch recorded up to then no longer counts as watched.
  // Neither count ever falls, so a reader that finds fewer knows that a part is missing.
  std::uint64_t groups = 0;  ///< In the index, before this write.
  std::uint64_t paths = 0;   ///< In the group, with this part.
  std::vector<Change> changes;

  bool operator==(const Part&) const = default;
};

/// Tells from its name alone whether an object in an index folder is a part, and which kind.
enum class PartKind : std::uint8_t { none, plain, sealed };
PartKind kind_of_part(std::string_view name);
/// Every part of that stamp or a later one has a name that sorts after this.
std::string name_before(Stamp stamp);

std::string encode_label(const Label& label, const std::optional<Seal>& seal);
/// Whether the name was made under this seal, whatever it says.
bool opens_label(std::string_view name, const Seal& seal);
Label decode_label(std::string_view name, const std::optional<Seal>& seal);

/// Throws Malformed if decode_part() would refuse the result for its size.
Bytes encode_part(const Part& part, std::string_view name, const std::optional<Seal>& seal);
Part decode_part(MutableByteView bytes, std::string_view name, const std::optional<Seal>& seal);

/// The object for a table that is kept apart.
Bytes encode_table(const Content& content, const std::optional<Seal>& seal);
ChunkTable decode_table(MutableByteView bytes, const Record& record, const std::optional<Seal>& seal);

}  // namespace ptx::store
