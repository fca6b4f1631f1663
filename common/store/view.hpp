// What the records of one root add up to. No I/O.
#pragma once

#include <map>
#include <set>

#include "common/store/record.hpp"

namespace ptx::store {

enum class Validity : std::uint8_t {
  live,
  /// A commit that landed while its claim was being dropped, so that it may have lost objects. It can be fetched, but
  /// it replaces nothing, and nothing is built on it.
  doubtful,
  replaced,  ///< By a commit that is not doubtful.
  dropped,
  gone,
};

/// A record that the store has been seen to have. Until it is read, only its label is set.
struct Known : Record, std::enable_shared_from_this<Known> {
  std::vector<Object> objects;  ///< A sealed commit has two. One that an earlier format stands for has none.
  bool is_own = false;          ///< This run of ptx wrote it.
  bool is_read = false;
  std::string fault;  ///< Why one of its objects cannot be read.
  Validity standing = Validity::live;
  /// The drops have been listed since it was first seen. So whoever drops its claim later will see it, and spare it.
  bool is_checked = false;
  /// If there are any, this is no record, but stands for the save of which these commits are the parts that were read.
  std::vector<std::shared_ptr<const Known>> parts;

  [[nodiscard]] bool is_visible() const { return is(RecordKind::commit) && standing <= Validity::doubtful; }
  /// Whether its objects are safe for as long as nobody drops it.
  [[nodiscard]] bool is_firm() const { return is(RecordKind::commit) && standing == Validity::live && is_checked; }
  /// Whether a deleter must spare its objects.
  [[nodiscard]] bool protects() const { return !is(RecordKind::drop) && standing < Validity::dropped; }
};
using KnownPtr = std::shared_ptr<const Known>;

/// Orders records by what they are and not by their addresses, so that the same store gets the same requests.
struct ById {
  bool operator()(const auto& a, const auto& b) const { return a->id() < b->id(); }
};
using KnownSet = std::set<KnownPtr, ById>;

/// A file of a record. It lasts as long as the record.
struct RecordedFile {
  const Known* record = nullptr;
  const StoredFile* file = nullptr;
};

/// What a reader calls a visible save or file.
enum class Entitlement : std::uint8_t {
  own,
  displaced,  ///< Another has its name, so it is NAME.replaced-TIME.
  duplicate,  ///< Another has its name and all its bytes, so it is left out.
};

class View {
 public:
  using Records = std::map<Tag, std::shared_ptr<Known>>;

  /// Returns the one that has this ID, which is new unless it was known.
  Known& add(const Label& label);
  void fill(Record record);
  void erase(const Tag& id);
  /// Works out each record's standing. Call it after the three above.
  void settle();

  [[nodiscard]] const Records& records() const { return records_; }
  /// The visible commits of saves, by their run. Here and in versions_of(), the parts of a save are joined into one.
  [[nodiscard]] std::map<std::string_view, std::vector<const Known*>> runs() const;
  /// The highest number or sequence number that has been seen.
  [[nodiscard]] std::uint64_t highest() const { return highest_; }
  [[nodiscard]] Phase phase() const { return phase_; }

  /// Whether every part of a save is committed. The labels show that, with no record read.
  [[nodiscard]] bool has_all_parts(const Tag& whole) const { return complete_.contains(whole); }

  // These cover records of every kind and standing.
  [[nodiscard]] std::vector<RecordedFile> at(std::string_view path) const;
  [[nodiscard]] std::vector<RecordedFile> beneath(std::string_view folder, std::size_t most) const;
  [[nodiscard]] std::vector<RecordedFile> with_id(const Hash& id) const;
  [[nodiscard]] std::size_t id_count() const { return by_id_.size(); }

  /// The visible commits' files at `path`, from the one that has the best right to it.
  [[nodiscard]] std::vector<RecordedFile> versions_of(std::string_view path) const;
  [[nodiscard]] Entitlement naming_of(const Known& save) const;
  [[nodiscard]] Entitlement naming_of(const RecordedFile& use) const;
  /// Whether a commit has this file of a claim, or something later in its place.
  [[nodiscard]] bool is_overtaken(const RecordedFile& claimed) const;

 private:
  void join_parts();

  Records records_;
  Records joined_;  ///< By Share::whole.
  std::multimap<std::string_view, RecordedFile> joined_by_path_;
  std::set<Tag> complete_;
  std::multimap<std::string_view, RecordedFile> by_path_;
  std::multimap<Hash, RecordedFile> by_id_;
  std::uint64_t highest_ = 1U << 20U;  ///< The start leaves room for older saves that are copied in.
  Phase phase_ = Phase::single;
};

/// The saves of one run that may be pieces of one: senders that ran at once gave one name to different members.
std::vector<const Known*> find_pieces(std::span<const Known* const> run);
/// The last save of each branch of one run, unless another branch goes on from it. From the one that was written last.
std::vector<const Known*> find_tips(std::span<const Known* const> run);
/// For each save of one run, its row with the store's order in it: a branch that was written to later comes later.
std::map<const Known*, Save> order_rows(std::span<const Known* const> run);

}  // namespace ptx::store
