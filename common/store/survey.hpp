// Finding out what a store holds under a name.
#pragma once

#include "common/store/index.hpp"

namespace ptx::store {

struct StoredManifest {
  Manifest manifest;
  std::string fault;  ///< See Index::fault().
};

/// The objects at or beneath one name, and the manifests that speak of them.
struct Holdings {
  std::map<std::string, Object, std::less<>> objects;  ///< By name.
  std::map<std::string, StoredManifest> manifests;     ///< By the name of their head.

  /// Null if there is none.
  [[nodiscard]] const Object* object_for(const Manifest& manifest, const Record& record) const;
};

/// Looks at the store's location. One thread at a time. Methods outlast a bad link, and throw Refusal.
class Survey {
 public:
  /// With `newest_only`, it may leave out the checkpoints that are older than a finished one, and are not the best.
  Survey(ObjectStore& store, bool newest_only);

  void take();
  /// Takes in what running watches have recorded, with the objects that this adds. Returns whether there was anything.
  bool follow_watches();
  /// Reads each recorded object that the store cannot vouch for, and gives it the checksum that it has.
  void prove_objects();

  [[nodiscard]] Holdings& holdings() { return holdings_; }
  /// The index behind one of the manifests.
  [[nodiscard]] Index& index(const std::string& head) { return indexes_.at(head); }

 private:
  void refresh(const std::vector<std::string>& heads);
  void find_shallow_folders();
  [[nodiscard]] std::exception_ptr find_objects();
  void list_beneath(const std::string& folder, const Stop& stop);
  void add(Object object);
  void look_up_recorded_objects();
  [[nodiscard]] bool is_unread(std::string_view name) const;
  [[nodiscard]] bool has_each_latest() const;

  ObjectStore& store_;
  const Stop& stop_;
  const std::string& scope_;
  bool newest_only_;
  std::map<std::string, Index> indexes_;  ///< By head: those that may lie above the scope, and those found in it.
  std::set<std::string> heads_in_scope_;
  std::set<std::string, std::less<>> shallow_folders_;  ///< Those above a checkpoint that is left out.
  Holdings holdings_;
};

}  // namespace ptx::store
