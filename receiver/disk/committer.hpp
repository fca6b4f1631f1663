#pragma once

#include <set>

#include "common/base/session.hpp"
#include "common/fs/confined.hpp"
#include "common/model/replace_policy.hpp"

namespace ptx::receiver {

/// Gives finished files their names, in an order that a crash cannot spoil. Every route ends here. A batch is:
/// begin(), sync() of each file, sync_data(), then move() and sync_names() as often as needed. Only then is a file
/// safe. Paths are relative to `root`, which must outlive this. Failures throw fs::SystemError. One thread at a time.
class Committer {
 public:
  Committer(const fs::Directory& root, Session& session) : root_(root), session_(session), tree_(root) {}

  /// Many files share one sync of the whole disk, where that would report a failed write.
  void begin(std::size_t files) { shares_sync_ = may_share_sync(files); }
  /// Whether sync() has nothing to do, so that a file need not be opened for it.
  [[nodiscard]] bool shares_sync() const { return shares_sync_; }
  void sync(const fs::File& file) const;
  void sync_data() const;

  /// Renames `name` in `from` to `path`. `occupant` is what had that path when `replacement` was decided. Returns
  /// false if something else has it now, since leave was given for that one alone.
  [[nodiscard]] bool move(const fs::Directory& from, std::string_view name, std::string_view path,
                          const std::optional<fs::Status>& occupant, Replacement replacement = Replacement::replace);
  /// Takes the occupant off its name, as move() would. For a marker whose files are about to change.
  [[nodiscard]] bool vacate(std::string_view path, const fs::Status& occupant, Replacement replacement);
  /// A save's folder that is getting another save must not keep the old one's other tensors, which a loader may
  /// prefer. Nobody has said that they may go, so they only lose their names.
  void set_aside_strays(std::string_view folder,
                        const std::function<bool(const std::string& path, const fs::Status&)>& is_stray);
  /// Has sync_names() cover a name that came about in another way.
  void note_name(std::string_view path);
  void sync_names();

  [[nodiscard]] fs::Confined& tree() { return *tree_; }

 private:
  bool may_share_sync(std::size_t count);
  void set_aside(const fs::Directory& folder, std::string_view path) const;

  const fs::Directory& root_;
  Session& session_;
  std::optional<fs::Confined> tree_;
  std::optional<bool> shared_sync_works_;
  bool shares_sync_ = false;
  std::set<std::string> folders_;  ///< Those with names that are not durable yet.
};

}  // namespace ptx::receiver
