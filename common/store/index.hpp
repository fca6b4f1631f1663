// Reading and writing the index of one root: a folder of small objects that are never rewritten.
#pragma once

#include "common/store/index_state.hpp"
#include "common/store/object_store.hpp"

namespace ptx::store {

/// One thread at a time. Methods outlast a bad link, and throw Refusal.
class Index {
 public:
  /// Makes no request.
  Index(ObjectStore& store, Layout layout) : store_(store), layout_(std::move(layout)) {}

  /// Reads what has changed since the last call. Without a head there is taken to be no index, unless `look_anyway`.
  /// Throws if the index is sealed and the options have no code or the wrong one, or they ask for a seal that it lacks.
  void refresh(const Selection& selection, bool look_anyway, const Stop& stop);
  /// Asks for the head early. If it is of this format, which never changes, the next refresh() need not ask.
  void read_ahead(const Stop& stop);
  /// Whether refresh() would find something new. It costs one small request. Throws for a manifest of ptx 1.0.0.
  [[nodiscard]] bool has_news(const Stop& stop) const;

  [[nodiscard]] const Layout& layout() const { return layout_; }
  [[nodiscard]] bool exists() const { return head_ || !parts_.empty(); }
  /// Why some of it cannot be read, or "". Safe to print.
  [[nodiscard]] std::string fault() const;
  [[nodiscard]] Manifest manifest() const;
  [[nodiscard]] const IndexState& state() const { return state_; }

  /// Gives the checkpoints among `entries` parts of their own, so that each is recorded and read without the others.
  void group_checkpoints(std::span<const Entry> entries);
  /// Writes what differs from `manifest`, and then deletes what ptx had written for itself and no longer needs. It
  /// drops whatever has a fault. All of the index must have been read. Only a sender `sets_phase`.
  void save(Manifest& manifest, bool sets_phase, const Stop& stop);

 private:
  [[nodiscard]] bool has_own_head() const { return head_ && !manifest_1_ && head_fault_.empty(); }
  void read_head(const Stop& stop);
  void list_parts(const Stop& stop);
  void choose_seal();
  [[nodiscard]] bool read_parts(const Selection& selection, const Stop& stop);
  void sort_parts();
  void write_tables(Manifest& manifest, const Stop& stop);
  void write_head(const Stop& stop);
  [[nodiscard]] std::vector<std::string> find_superseded(const Manifest& manifest) const;
  std::vector<Object> write_parts(std::vector<Draft> drafts, const Stop& stop);
  void remove_own(std::span<const Object> objects, const Stop& stop);

  ObjectStore& store_;
  Layout layout_;
  std::optional<Seal> seal_;
  std::optional<Object> head_;
  std::optional<Manifest> manifest_1_;  ///< What ptx 1.0.0 has put in the head. It wins over the parts.
  std::string head_fault_;
  bool has_read_ahead_ = false;
  std::map<std::string, Object> parts_;        ///< By their names in the folder.
  std::map<std::string, std::string> faults_;  ///< Of parts.
  IndexState state_;
};

/// The table of a record that has content. Throws Malformed if it is damaged or missing.
std::shared_ptr<const ChunkTable> fetch_table(ObjectStore& store, const Manifest& manifest, const Record& record,
                                              const Stop& stop);

}  // namespace ptx::store
