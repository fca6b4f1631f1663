#pragma once

#include <optional>

#include "common/base/problem.hpp"
#include "receiver/disk/aliases.hpp"
#include "receiver/disk/destination.hpp"

namespace ptx::receiver {

/// A path at the destination, as it was before anything arrived for it.
struct Place {
  std::optional<fs::Status> occupant;
  /// Why the occupant must stay, even if it differs. Empty if there is none, or it may be replaced.
  Problem reason_to_keep;

  static Place at(std::string_view path, fs::Confined& tree, Aliases& aliases, const Options& options);
};

/// The reason to give when Committer::move() fails.
inline const Problem kPlaceTaken{Reason::disturbed, "something else was written under this name meanwhile"};

/// What an incoming file has turned out to be, beside whatever has its name at the destination.
enum class Arrival {
  staged,     ///< New, or a replacement. Its bytes are in the staging file.
  identical,  ///< The destination holds it already.
  different,  ///< The destination holds something else, which may not be replaced.
};

/// A file that arrives once, from start to end. While its bytes match the file that is already in its place they are
/// only compared, so a repeat needs no space and a clash shows at the first byte that differs.
class IncomingFile {
 public:
  /// `staging` is an empty file that must outlive this. `disk_bytes` must be free before anything goes into it.
  IncomingFile(const fs::File& staging, std::uint64_t disk_bytes, const Destination& destination, Session& session)
      : staging_(staging), disk_bytes_(disk_bytes), destination_(destination), session_(session) {}

  /// Call first. `folder` holds `place` under `name`, and may be null if the place is empty.
  void begin(const Place& place, const fs::Directory* folder, std::string_view name, std::optional<std::uint64_t> size);
  /// Offsets ascend, and gaps are zeros. Does nothing once arrival() is `different`.
  void write(std::uint64_t offset, ByteView bytes);
  Arrival finish(std::uint64_t size);
  /// The file that holds the bytes. Even an identical one may be in memory only, and needs a sync.
  [[nodiscard]] const fs::File& holder() const { return arrival_ == Arrival::identical ? *old_ : staging_; }

  /// What it is so far.
  [[nodiscard]] Arrival arrival() const { return arrival_; }
  /// Why it is `different`.
  [[nodiscard]] const Problem& reason_to_keep() const { return place_.reason_to_keep; }

 private:
  bool matches(std::uint64_t offset, ByteView bytes);
  void diverge();
  void require_old_file_unchanged() const;

  const fs::File& staging_;
  std::uint64_t disk_bytes_;
  const Destination& destination_;
  Session& session_;
  Arrival arrival_ = Arrival::staged;
  std::optional<fs::File> old_;
  Place place_;
  std::string name_;
  std::uint64_t matched_ = 0;
  std::uint64_t written_back_ = 0;
  Bytes buffer_;
};

bool is_zeros(ByteView bytes);
/// Hands `take` the first `size` bytes of `file`, as offsets and bytes, without the stretches that are all zeros.
void read_extents(const fs::File& file, std::uint64_t size, Session& session,
                  const std::function<void(std::uint64_t, ByteView)>& take);

}  // namespace ptx::receiver
