// Reading and writing the records of one root. docs/internals/store-formats.md gives the order of writes, and the
// reasons.
#pragma once

#include <mutex>
#include <set>

#include "common/store/migrate/old_index.hpp"
#include "common/store/view.hpp"

namespace ptx::store {

using Objects = std::map<std::string, Object, std::less<>>;  ///< By name.

struct Writer {
  Tag seat{};   ///< See Record::seat.
  RunId run{};  ///< Different in each run of ptx.
};

/// One file or folder that was sent to a store, as far as it is known.
struct StoredRoot {
  RootNames layout;
  std::optional<Seal> seal;
  RunId id{};  ///< Chosen by the first upload.
  View view;

  /// The name of the object that holds a file's bytes.
  [[nodiscard]] std::string home_of(const StoredFile& file) const;
  /// The names of its table's copies. None unless that is kept apart.
  [[nodiscard]] std::vector<std::string> tables_of(const StoredFile& file) const;
};

/// One thread at a time, unless a method says otherwise. Methods outlast a bad link, and throw Refusal.
class Journal {
 public:
  enum class Depth : std::uint8_t {
    news,  ///< It may not notice that somebody else has deleted an older commit, and costs the same for any number.
    all,
  };
  /// What will do on a disk, whose versions are sizes and times, and show no rot.
  enum class Proof : std::uint8_t { version, bytes };
  /// Which of the commits that are listed to read. It is asked again after each reading.
  using CommitChoice = std::function<std::vector<const Known*>(const View&)>;

  /// Makes no request.
  Journal(ObjectStore& store, RootNames layout, Writer writer = {})
      : store_(store), root_{std::move(layout)}, writer_(writer) {}

  [[nodiscard]] ObjectStore& store() const { return store_; }
  [[nodiscard]] const StoredRoot& root() const { return root_; }
  [[nodiscard]] const View& view() const { return root_.view; }
  [[nodiscard]] const Writer& writer() const { return writer_; }

  /// Returns whether there is a head. Call it, or one of the next two, before the first look.
  bool read_head(const Stop& stop);
  /// Also makes the lists of a look that follows at once, beside the requests for the head.
  void open_to_read(const Stop& stop);
  /// Also looks closely. The first lists go out together, so a commit that is made just then may be missed along with
  /// its claim. No commit is firm before a second look, and that lists them all. `name` is the root's.
  void open_to_write(std::string_view name, const Stop& stop);
  /// Lists the claims and drops, then the commits, and reads what is new. Afterwards the view has, of every commit that
  /// was there, either the commit or its claim. Returns whether anything changed. Throws if the records are sealed and
  /// the options have no code or the wrong one, or if the options ask for a seal that they lack.
  bool look(Depth depth, const Stop& stop, const CommitChoice& selection = nullptr);
  /// Looks until the commits that it has seen are checked, unless others go on writing.
  bool look_closely(Depth depth, const Stop& stop);
  /// For the sender of one machine's parts, so that its requests do not grow with the number of machines. From now on
  /// it reads no other machine's records, apart from the first one's commits, which name the best.
  void keep_to(const Share& share) { share_ = share; }
  [[nodiscard]] bool sends_parts() const { return share_.count > 1; }
  /// Whether only another machine may delete it. The parts of an attempt that had more machines are dealt out.
  [[nodiscard]] bool is_anothers(const Record& record) const {
    return sends_parts() && record.is_part() && record.label.share.index % share_.count != share_.index;
  }
  /// Asks whether the store still has a commit, and forgets it if not.
  bool recheck(const Known& commit, const Stop& stop);

  [[nodiscard]] bool exists() const { return head_ || !view().records().empty() || !bad_names_.empty(); }
  [[nodiscard]] bool is_old_format() const { return old_.has_value(); }
  /// Why some of it cannot be read, or "". Safe to print.
  [[nodiscard]] std::string fault() const;
  /// For how long the store has had a record, by its own clock as the last look showed it.
  [[nodiscard]] std::chrono::nanoseconds age_of(const Known& record) const;

  /// Throws if it cannot read the head or an earlier format's index, unless the options say to overwrite.
  void require_usable_head() const;
  /// Writes the head, after converting an earlier format. `beside` is always done, and need not wait for a new head.
  void prepare_to_write(const Stop& stop, const Task& beside = [](const Stop& /*stop*/) {});
  /// Gives a new record its ID and its seat.
  [[nodiscard]] Record start(RecordKind kind);
  /// Prepares to write, if that has not been done.
  KnownPtr write(Record record, const Stop& stop);
  void erase(const Known& record, const Stop& stop);
  /// A small object that a full store can give up to make room for a drop.
  void keep_reserve(const Stop& stop, bool may_be_there = true);
  /// Returns false if there was none.
  bool spend_reserve(const Stop& stop);

  /// Those of the names that have objects. It lists a folder where that is cheaper than asking for each.
  [[nodiscard]] Objects find(std::vector<std::string> names, const Stop& stop) const;
  /// Whether `object` has the content's bytes. It is read if nothing else can tell. Thread-safe, as is the next.
  bool proves(const Content& content, const Object& object, const Stop& stop, Proof proof = Proof::version);
  void note_proven(const Content& content, const Object& object);
  /// Whether the homes and tables of these files are there as they were recorded.
  bool has_objects_of(std::span<const StoredFile> files, const Stop& stop, Proof proof = Proof::version);

 private:
  using Listed = std::map<Tag, std::pair<Label, std::vector<Object>>>;

  void load_head(std::optional<Object> head, const Stop& stop);
  void write_head(const Stop& stop);
  [[nodiscard]] std::vector<Object> fetch_list(const std::string& folder, std::uint64_t from, const Stop& stop) const;
  void list_early(const std::string& folder, const Stop& stop);
  [[nodiscard]] Listed list(const std::string& folder, std::uint64_t from, const Stop& stop);
  [[nodiscard]] const Known* find_anchor() const;
  [[nodiscard]] bool passes_over(const Record& record) const {
    return is_anothers(record) && (!record.is(RecordKind::commit) || record.label.share.index != 0);
  }
  bool list_records(Depth depth, const Stop& stop);
  [[nodiscard]] std::optional<std::string> read_records(const CommitChoice& selection, const Stop& stop);
  void recheck_rivals(const Stop& stop);
  void convert(const Stop& stop);
  std::vector<Object> put_record(const Record& record, const Stop& stop);

  ObjectStore& store_;
  StoredRoot root_;
  Writer writer_;
  Share share_;
  std::uint64_t records_started_ = 0;
  std::optional<Object> head_;
  std::string head_fault_;
  std::optional<migrate::OldIndex> old_;
  std::map<std::string, std::string> bad_names_;            ///< With their faults.
  std::map<std::string, std::vector<Object>> early_lists_;  ///< By folder, for the next look alone.
  std::string vacant_name_;  ///< The root's own, if it had no object. That holds for find() until the first write.
  std::uint64_t listed_from_ = 0;  ///< The number from which the last look listed the commits.
  std::int64_t store_time_ns_ = 0;
  bool is_prepared_ = false;
  std::mutex mutex_;
  std::set<std::tuple<std::string, Version, Hash>> proven_;  ///< Objects, with the fingerprints of their files.
};

/// The table of a file that has content. Throws Malformed if no copy of it can be read.
std::shared_ptr<const ChunkTable> fetch_table(ObjectStore& store, const StoredRoot& root, const StoredFile& file,
                                              const Stop& stop);
/// Writes a table that is kept apart.
void put_table(ObjectStore& store, const StoredRoot& root, const StoredFile& file, const Stop& stop);

}  // namespace ptx::store
