// ptx moves large files across bad links. This header is the library's whole public interface.
//
// Threading. Each call blocks the calling thread, and runs the work on threads that it joins before it returns.
// Transfers share no state, so one process can run any number at once.
//
// Cancellation. Keep a copy of Options::control and call cancel() on it from any thread. The transfer throws an Error
// of kind `cancelled` within a second, and keeps what it has received. It takes longer if it is blocked on a dead
// mount or, with libcurl before 7.87, on a name lookup. A later libcurl leaves the lookup to end on its own thread.
//
// Stores. A store is gs://BUCKET/NAME, s3://BUCKET/NAME, gdrive://PATH or file:///FOLDER. Credentials come from the
// environment.
//
// The library never prints, exits or installs a signal handler. Later releases may append struct members and
// enumerators, so set options by name and give every switch a default.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace ptx {

enum class ErrorKind {
  usage,      ///< An argument or option is wrong.
  storage,    ///< A local file or disk failed.
  remote,     ///< The peer, relay or store refused, misbehaved or was never reachable.
  link,       ///< The connection failed and the transfer gave up. Running it again resumes.
  cancelled,  ///< Control::cancel() was called.
};

// Codes are for programs, and texts for people. A code keeps its name and meaning in every release, while a text may be
// reworded. docs/scripting.md says what each code means.

/// What an Error is about, where a program could act on that.
enum class ErrorCode {
  none,
  not_found,
  no_finished_checkpoint,
  no_best_checkpoint,
  ambiguous_latest,
  source_incomplete,
  nothing_selected,
  bad_code,
  code_in_use,
  other_version,
  unreachable,
  not_a_relay,
  timed_out,
  access_denied,
  wrong_seal,
  unreadable_index,
  malformed,
  wrong_digest,
  hidden_name,
  no_space,
  destination_busy,
};

/// Why a file is not as it should be, or why a transfer waits. It is `none` wherever the text is empty.
enum class Reason {
  none,
  other,
  unlisted,
  unreadable,
  never_sent,
  vanished,
  deleted_unsent,
  changing,
  unfinished,
  cut_short,
  ambiguous_latest,
  unconfirmed,
  held_back,
  differs,
  would_replace,
  shorter,
  obstructed,
  name_clash,
  bad_name,
  unwritable,
  disturbed,
  damaged,
  declined,
  not_unpacked,
  freed,
  not_uploaded,
  object_changed,
  not_sealed,
  unfinished_upload,
  unreadable_index,
  awaiting_sender,
  awaiting_receiver,
  awaiting_relay,
  awaiting_list,
  awaiting_files,
  awaiting_input,
  awaiting_mount,
  link_failed,
  unpacking,
  newer_here,
  cut_here,
  unrecorded,
};

/// What a Notice is about.
enum class NoticeCode {
  diagnostic,
  retrying,
  new_round,
  server_busy,
  proxy_limit,
  peer_remark,
  other_version,
  rival_sender,
  receiver_looked,
  receiver_blocked,
  sender_not_told,
  command_line,
  no_effect,
  finishing,
  source_failing,
  empty_input,
  link_followed,
  link_left_out,
  name_substituted,
  limited_disk,
  version_kept,
  temporary_file,
  no_scratch_space,
  leftovers,
  base_offered,
  base_unused,
  base_differs,
  unpacked,
  not_unpacked,
  stray_bytes,
  unknown_encoding,
  stream_unprotected,
  stream_cut,
  stream_unconfirmed,
  keep_code,
  index_denied,
  following_watch,
  upload_awaited,
  upload_given_up,
  object_changed,
  not_durable,
  checkpoint_unfinished,
  cut_short,
  save_missed,
  order_unclear,
  best_missing,
  not_restorable,
  needs_checkpoints_flag,
  not_removed,
  pruned,
  not_pruned,
  no_digest,
  no_ranges,
  commit_pinned,
};

/// The enumerator's name, as the JSON events spell it. Empty for a value that is no enumerator.
std::string_view code_name(ErrorCode code);
std::string_view code_name(Reason code);
std::string_view code_name(NoticeCode code);

/// The one exception that ptx throws, std::bad_alloc aside. what() names the cause and the next step, and is safe to
/// print in a terminal.
class Error : public std::runtime_error {
 public:
  Error(ErrorKind kind, const std::string& message, ErrorCode code = ErrorCode::none)
      : std::runtime_error(message), kind_(kind), code_(code) {}
  [[nodiscard]] ErrorKind kind() const noexcept { return kind_; }
  [[nodiscard]] ErrorCode code() const noexcept { return code_; }

 private:
  ErrorKind kind_;
  ErrorCode code_;
};

/// The source answered, and has nothing of that name or no checkpoint of the kind asked for. Its kind is `remote`.
class NotFound : public Error {
 public:
  explicit NotFound(const std::string& message, ErrorCode code = ErrorCode::not_found)
      : Error(ErrorKind::remote, message, code) {}
};

/// What a transfer covers. Reported before any payload moves, and again if the set of files changes.
struct Overview {
  std::uint64_t files = 0;
  std::uint64_t bytes = 0;
  std::string code;     ///< The secret that the receiver needs. Set only when sending through a relay.
  std::string command;  ///< What to run on the other machine, quoted for a shell. Set only when sending.
};

enum class Activity {
  waiting,       ///< For the other end, or for files to settle.
  checking,      ///< Comparing bytes that are already in place.
  moving,        ///< Payload is crossing the link.
  reconnecting,  ///< The link failed and is being tried again.
  watching,      ///< Everything so far is delivered; more may come.
};

/// A snapshot of a running transfer, reported about four times a second.
struct Progress {
  Activity activity = Activity::waiting;
  std::string reason;  ///< Why it waits or reconnects. Safe to print.
  std::string file;    ///< The file being worked on, as raw path bytes.
  std::uint64_t bytes_done = 0;
  std::uint64_t bytes_total = 0;
  std::uint64_t bytes_moved = 0;  ///< See Result::bytes_moved.
  double bytes_per_second = 0;    ///< How fast the link advances bytes_done, smoothed.
  std::optional<std::chrono::seconds> time_left;
  /// For a watching sender: every file that was finished by this time is confirmed at the destination.
  std::optional<std::chrono::system_clock::time_point> delivered_until;
  /// For a receiver that follows a watch: when something new last came from it.
  std::optional<std::chrono::system_clock::time_point> last_news;
  Reason code = Reason::none;  ///< Of `reason`.
};

enum class FileStatus {
  delivered,    ///< Verified and durable at the destination.
  identical,    ///< The destination held it already.
  missing,      ///< A dry run or a verify found it absent or unfinished.
  different,    ///< The destination holds something else of that name, which was left alone.
  undelivered,  ///< It could not be read or written.
  removed,      ///< A watch deleted it from the source after delivery.
};

/// What became of one file, link or folder.
struct FileReport {
  std::string path;  ///< Raw bytes, relative to the destination. Pass it through printable() before you show it.
  std::uint64_t size = 0;
  FileStatus status = FileStatus::delivered;
  std::string reason;  ///< Safe to print. Empty unless something needs explaining.
  Reason code = Reason::none;
};

/// A number that a trainer reported with a save, such as `eval_loss`. It may be NaN.
struct Metric {
  std::string name;  ///< Raw bytes. Pass it through printable() before you show it.
  double value = 0;
};

/// One NaN equals another here.
bool operator==(const Metric& a, const Metric& b);

/// A checkpoint of a training run, or a final model. Its run is the folder that holds it.
struct Checkpoint {
  std::string path;  ///< Of its folder or file, as in FileReport.
  std::optional<std::uint64_t> step;
  std::uint64_t bytes = 0;
  std::chrono::system_clock::time_point time;  ///< Of its last write.
  bool latest = false;                         ///< It is the newest finished checkpoint of its run.
  bool best = false;
  bool unfinished = false;
  bool resumable = true;  ///< False if it lacks the training state that its trainer keeps apart from the weights.
  /// Training goes on from this one. A source has one such at most, and none if ptx cannot tell which it is.
  bool resume = false;
  std::vector<Metric> metrics;
  std::string main_metric;  ///< The name of the one by which the trainer chooses its best, or empty.
  /// Where a store has several experiments in one run's folder, this counts them from the one written last. Else 0.
  unsigned branch = 0;
};

/// One machine's share of a save that several machines write to their own disks.
struct Part {
  std::uint32_t index = 0;  ///< From 0.
  std::uint32_t count = 1;  ///< Up to 4096.
  /// The same on every machine, and new each time that training starts. Parts join only if they agree in it.
  std::string attempt;
};

/// What a trainer says of a save that it has finished writing.
struct Saved {
  /// Its files and folders, all in one of the watched paths. Training resumes from the first.
  std::vector<std::string> paths;
  std::optional<std::uint64_t> step;
  std::vector<Metric> metrics;  ///< Up to 64, with names of up to 100 bytes.
  std::string main_metric;
  std::vector<std::string> best;  ///< The paths of the run's best saves. If empty, those that were named last.
  Part part;
};

/// What a checkpoint is ready for at the destination.
enum class Use { loading, resuming };

enum class Severity { detail, note, warning };

/// Something that the user should hear of, and that does not end the transfer.
struct Notice {
  Severity severity = Severity::note;
  NoticeCode code = NoticeCode::diagnostic;
  std::string text;  ///< Safe to print.
};

/// Event callbacks, all optional. They run one at a time, so a slow one holds the transfer up: on_progress on the
/// calling thread, and the others on the transfer's threads. An exception from one ends the transfer and is rethrown to
/// the caller.
struct Observer {
  std::function<void(const Overview&)> on_overview;
  std::function<void(const Progress&)> on_progress;
  std::function<void(const FileReport&)> on_file;
  std::function<void(Severity, const std::string& printable_text)> on_notice;
  std::function<void(const Checkpoint&, Use)> on_ready;  ///< Only a receiver calls it.
  std::function<void(const Notice&)> on_coded_notice;    ///< Gets all that on_notice gets, with the codes.
};

/// Steers a transfer from another thread. Copies share one state. Not for use inside a signal handler.
class Control {
 public:
  Control();

  /// Stops now. Progress is kept.
  void cancel() const;
  /// Makes a watching sender deliver what is ready, tell the receiver and return. Other transfers ignore it.
  void finish() const;
  /// Tells a watch of a finished save, which then needs no known name, marker or settle time. Returns once the trainer
  /// may delete it or write it again, which is before it is sent. Throws ErrorKind::usage if `save` is wrong or no
  /// watch is running. One runs from its first Observer::on_overview. Do not call this from an Observer's callback.
  void saved(const Saved& save) const;

 private:
  friend class Session;
  struct State;
  std::shared_ptr<State> state_;
};

/// Options that both ends share.
struct Options {
  std::string server = "https://ppng.io";            ///< The relay for transfers by code.
  std::string ca_file;                               ///< Empty: SSL_CERT_FILE plus CURL_CA_BUNDLE, else the system's.
  std::string billing_project;                       ///< The project that pays for a requester-pays bucket.
  std::vector<std::string> include;                  ///< Globs. If any is given, only what matches is transferred.
  std::vector<std::string> exclude;                  ///< Globs to leave out. They win over `include`.
  bool overwrite = false;                            ///< Replace files or objects that differ.
  bool dry_run = false;                              ///< Report what would move, and write nothing.
  unsigned streams = 0;                              ///< Parallel connections, up to 32. 0 adapts to the link.
  std::uint64_t limit_rate = 0;                      ///< Bytes a second. 0 is no limit.
  std::chrono::milliseconds stall_timeout{15'000};   ///< Reconnect after this much silence.
  std::optional<std::chrono::milliseconds> timeout;  ///< Give up after this long without progress.
  Observer observer;
  Control control;
  /// Leave out every other checkpoint of each run, and do not follow a watch. They combine.
  bool latest = false;
  bool best = false;
  bool weights_only = false;             ///< Leave out optimizer, scheduler and random state.
  std::vector<std::string> checkpoints;  ///< Globs. What matches is a checkpoint, whatever its name.
  /// Files or folders that are only read. On both ends, a model that both hold, so that only differences from it move.
  /// On the receiver alone, files whose bytes may be reused. hf://OWNER/NAME means that model in the Hub's local cache.
  std::vector<std::string> bases;
  /// Compress and encrypt what goes to a store, and take from a store only what was sealed. It needs `seal_code`.
  bool seal = false;
  std::string seal_code;  ///< From make_code(). Without it, nobody can read what was sealed under it.
};

enum class Compression { automatic, always, never };

/// How a sender follows a folder that a trainer is writing to.
struct WatchOptions {
  std::chrono::milliseconds settle{10'000};  ///< How long a file must stay unchanged before it is sent.
  /// The file that marks a checkpoint-N folder as finished. Empty: the settle time alone decides.
  std::string ready_file = "trainer_state.json";
  bool remove_sent = false;  ///< Delete checkpoints from the source once they are delivered.
  unsigned keep_last = 1;    ///< How many of the newest checkpoints remove_sent spares.
  unsigned prune = 0;        ///< If not 0, how many of the newest checkpoints a store keeps. See prune().
  /// Other machines hold the rest of each checkpoint, so only those count that Control::saved() names. Its first
  /// call with a Part has the same effect from then on.
  bool in_parts = false;
};

struct SendOptions : Options {
  /// Empty to send by code, a store, or a relay's http(s) URL for a plain stream.
  std::string destination;
  std::string code;              ///< Empty makes a fresh one, which Observer::on_overview reports.
  std::uint32_t chunk_size = 0;  ///< From 4 KiB to 16 MiB, in multiples of 4 KiB. 0 chooses.
  Compression compression = Compression::automatic;
  std::optional<WatchOptions> watch;  ///< Set to keep sending until Control::finish().
  std::string name;                   ///< What the one path arrives as, if it is "-", a pipe or a file.
};

struct ReceiveOptions : Options {
  /// Empty means the current folder, where top-level names that start with a dot are refused. With "-", one file is
  /// written to standard output; the caller should then ignore SIGPIPE.
  std::string directory;
  bool extract = false;  ///< Unpack tar and zip archives once they are verified.
  std::string sha256;    ///< The hex digest that a URL's file must have.
  bool follow = true;    ///< If false, take what a watch has finished, and return.
};

struct CopyOptions : Options {
  /// The AWS profile that has an s3:// destination's server and keys. If empty, they are the same as for a source.
  std::string to_profile;
};

/// How a transfer ended, when it did not throw.
struct Result {
  std::uint64_t files = 0;           ///< Files at the destination, or that a dry run would leave there.
  std::uint64_t bytes = 0;           ///< Their size.
  std::uint64_t bytes_moved = 0;     ///< Payload that crossed the link, as compressed, repeats included.
  std::uint64_t bytes_reused = 0;    ///< File bytes that the destination held already, in place or elsewhere.
  std::uint64_t bytes_repaired = 0;  ///< Bytes that arrived damaged and were fetched again.
  std::chrono::milliseconds elapsed{0};
  std::string sha256;  ///< The hex digest of a URL's file.
  /// Everything that is not at the destination as it is at the source. Empty means success.
  std::vector<FileReport> problems;
};

/// A file or link at a source.
struct ListedFile {
  std::string path;  ///< As in FileReport.
  std::uint64_t size = 0;
  std::chrono::system_clock::time_point time;
  std::string reason;  ///< Why the source cannot supply it, if it cannot. Safe to print.
  Reason code = Reason::none;
};

struct Contents {
  std::vector<Checkpoint> checkpoints;  ///< Run by run, and in each from the newest.
  std::vector<ListedFile> files;
  std::vector<FileReport> problems;  ///< Why the source may have more than it shows, such as an unfinished upload.
};

/// Sends files and folders, each under its last path component. Returns once the receiver or the store has confirmed
/// them. A plain stream has no confirmation, and ends when the relay has passed it on. The path "-" is standard input,
/// which like any pipe is first read into a temporary file.
Result send(const std::vector<std::string>& paths, const SendOptions& options = {});

/// Fetches from `source`, which is a code, a store, hf://OWNER/NAME or an http(s) URL. It resumes whatever an
/// earlier call left unfinished in the same folder.
Result receive(const std::string& source, const ReceiveOptions& options = {});

/// Compares the folder with a code's sender, a store or hf://OWNER/NAME. It moves no payload and writes nothing.
Result verify(const std::string& source, const ReceiveOptions& options = {});

/// What a code's sender, a store or hf://OWNER/NAME has. It moves no payload, and a sender goes on waiting.
Contents list(const std::string& source, const Options& options = {});

/// Reads what a store holds, and compares every byte with its record. It needs no source, and writes nothing.
/// Result::problems names what is damaged, missing or unrecorded, and the totals count the rest.
Result check(const std::string& store, const Options& options = {});

/// Copies a store or hf://OWNER/NAME into another store, under its last component and with no local copy. It resumes
/// an earlier call. What is sealed stays so, under the same code.
Result copy(const std::string& source, const std::string& destination, const CopyOptions& options = {});

/// Deletes all but the `keep_last` newest checkpoints of each run from a store, and spares the best. With 0 it throws
/// unless each run has a best or a final model. Returns what it deleted, or what a dry run would delete.
std::vector<Checkpoint> prune(const std::string& store, unsigned keep_last, const Options& options = {});

/// Deletes what ptx has recorded of one run or one checkpoint in a store. It throws if there are several runs, or if a
/// sender was at work there within the hour and Options::overwrite is not set. Returns what it deleted, or what a dry
/// run would delete. Contents::problems names the objects that it left.
Contents remove(const std::string& store, const Options& options = {});

/// Makes a fresh secret for SendOptions::code.
std::string make_code();

/// Escapes control characters and invalid UTF-8, so that the result stays plain text in a terminal.
std::string printable(std::string_view bytes);

/// The library's version, as MAJOR.MINOR.PATCH.
std::string_view version();

}  // namespace ptx
