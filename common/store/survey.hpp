// Finding out what a store holds under a name.
#pragma once

#include <set>

#include "common/store/journal.hpp"

namespace ptx::store {

/// The roots that speak of the names at or beneath one name, and the objects there.
struct Holdings {
  std::vector<const StoredRoot*> roots;
  std::vector<Problem> faults;  ///< Why there may be more.
  Objects recorded;             ///< The homes of the roots' files, and the plain copies of those whose home is lost.
  Objects foreign;              ///< What no record speaks of.

  /// The object to read a file from, which may not fit it. Null if there is none.
  [[nodiscard]] const Object* object_for(const StoredRoot& root, const StoredFile& file) const;
};

/// Looks at the store's location. One thread at a time. Methods outlast a bad link, and throw Refusal.
class Survey {
 public:
  struct Scope {
    bool newest_only = false;    ///< It may leave out the saves that are older than a whole one, and are not the best.
    bool passes_sealed = false;  ///< A root that it cannot open is a fault and no error, if there is more than that.
    bool wants_a_save = false;   ///< A root that has none is a fault if its commits seem to have been lost.
    bool wants_all = false;      ///< So is any root.
  };

  Survey(ObjectStore& store, Scope scope);

  void take();
  /// Takes in what has been committed since. Returns whether there was anything.
  bool follow();
  /// Reads each recorded object that the store cannot vouch for, and gives it the checksum that it has.
  void prove_objects();

  [[nodiscard]] const Holdings& holdings() const { return holdings_; }

 private:
  void take_once();
  bool find_headless();
  bool look(Journal::Depth depth);
  bool look_at(const std::string& head, Journal& journal, Journal::Depth depth, const Stop& stop) const;
  void take_in(const Journal& journal);
  [[nodiscard]] std::vector<const Known*> select(const View& view, const RootNames& layout) const;
  [[nodiscard]] std::exception_ptr list_and_look(Objects& objects);
  [[nodiscard]] std::exception_ptr list_objects(Objects& objects, bool skips_unread, const Stop& stop) const;
  void list_beneath(const std::string& folder, Objects& objects, bool skips_unread, const Stop& stop) const;
  [[nodiscard]] bool is_accounted_for(const Object& object) const;
  [[nodiscard]] bool is_unread(std::string_view name) const;
  [[nodiscard]] bool find_recorded(const Objects& listed);
  [[nodiscard]] bool has_each_latest() const;
  [[nodiscard]] std::map<const StoredRoot*, std::set<std::string>> list_strays() const;
  void for_each_file(const std::function<void(const StoredRoot&, const StoredFile&)>& visit) const;

  ObjectStore& store_;
  const Stop& stop_;
  const std::string& name_;
  Scope scope_;
  std::map<std::string, Journal> journals_;  ///< By head: those that may lie above the name, and those found under it.
  std::set<std::string> heads_found_;        ///< The latter, which count even if the head is missing.
  std::set<std::string> heads_read_;
  std::set<std::pair<const StoredRoot*, Tag>> unread_;  ///< By Label::name.
  bool is_denied_ = false;                              ///< The last look was not allowed to see some root.
  Holdings holdings_;
};

/// The roots that may lie above the store's location, and those that are found under it.
std::vector<RootNames> find_roots(ObjectStore& store);

}  // namespace ptx::store
