// What ptx asks of a store. tests/contract holds every backend to it.
#pragma once

#include <exception>
#include <functional>
#include <mutex>
#include <span>

#include "common/base/session.hpp"
#include "common/store/body.hpp"
#include "common/store/location.hpp"
#include "common/store/object.hpp"

namespace ptx::store {

/// The store said no, and would say so again.
class Refusal : public Error {
 public:
  enum class Cause : std::uint8_t {
    other,
    signed_out,  ///< There are no credentials, or they are bad, so every request would fare the same.
    forbidden,
    gone,   ///< The bucket, the object or that version of it.
    unfit,  ///< Something about this one object, such as its name.
  };

  Refusal(Cause cause, const std::string& message)
      : Error(ErrorKind::remote, message, denies(cause) ? ErrorCode::access_denied : ErrorCode::none), cause_(cause) {}
  /// From an HTTP status.
  Refusal(long status, const std::string& message);

  [[nodiscard]] Cause cause() const { return cause_; }
  [[nodiscard]] bool is_denial() const { return denies(cause_); }

 private:
  static bool denies(Cause cause) { return cause == Cause::signed_out || cause == Cause::forbidden; }

  Cause cause_;
};

/// What a request or a transfer tries to do.
enum class Action : std::uint8_t { list, read, write, remove };
std::string_view verb_of(Action action);

struct ListQuery {
  std::string folder;  ///< Without a slash at its end. Empty for the whole bucket.
  /// Visit only what the folder holds directly. Each folder in it is then an Object with no version, whose name ends
  /// in a slash.
  bool is_shallow = false;
  std::string after;  ///< Names up to this one need not be visited.
};

using Task = std::function<void(const Stop&)>;
using Sink = std::function<void(ByteView)>;

/// Bytes `begin` to `end` of one version of an object, as they are stored. The range is not empty.
struct Read {
  const Object* object = nullptr;
  std::uint64_t begin = 0;
  std::uint64_t end = 0;
  Sink sink;                                       ///< Gets them in order and once each, unverified.
  std::function<void(const Refusal&)> on_refusal;  ///< If unset, a refusal is thrown.
};

/// A bucket or a disk. Thread-safe. Methods throw Refusal, and all but read() outlast a bad link.
class ObjectStore {
 public:
  virtual ~ObjectStore() = default;

  [[nodiscard]] const Location& location() const { return location_; }
  [[nodiscard]] Session& session() const { return session_; }

  /// Call before anything else. Throws if the store is out of reach, or is not there.
  virtual void greet(Action purpose) = 0;
  /// In place of greet(), for a caller that starts with stat() and list(). A bucket is greeted beside those, so they
  /// throw what greet() would.
  void greet_soon(Action purpose);
  /// Returns once the greeting has passed.
  void await_greeting();

  /// The live version, if there is one.
  virtual std::optional<Object> stat(const std::string& name, const Stop& stop) = 0;
  /// In any order, and perhaps more than once.
  virtual void list(const ListQuery& query, const std::function<void(Object)>& visit, const Stop& stop) = 0;
  /// One attempt, which throws ErrorKind::link where another could work. Short reads may overlap.
  virtual void read(std::span<const Read> reads, const Stop& stop) = 0;

  /// The bytes of a small object, unverified, if one request that needs no stat() brings them. It proves no absence.
  virtual std::optional<Bytes> glance(const std::string& /*name*/, const Stop& /*stop*/) { return std::nullopt; }

  /// Makes the object appear whole or not at all, and returns it once it is checked and durable. Returns nothing if
  /// it finds that the name no longer has the version `replaces`, which may be because an answer to this very call was
  /// lost. Not every store can find that out in time. A large object resumes after a restart.
  virtual std::optional<Object> put(const NewObject& object, Body& body, const Stop& stop) = 0;
  /// Returns the copy, or nothing if an object has that name. Unless a store can do better, the bytes pass through
  /// this machine.
  virtual std::optional<Object> copy(const Object& object, const std::string& new_name, const Stop& stop);
  /// Does nothing if the object has gone.
  virtual void remove(const Object& object, const Stop& stop) = 0;
  /// Frees what interrupted calls of put() have left for this name, or for all beneath it if it ends in a slash.
  virtual void discard_unfinished(const std::string& /*name*/, const Stop& /*stop*/) {}

  /// Whether the object holds the first `object.size` bytes of `read`, if a strong digest of the store's can tell.
  [[nodiscard]] virtual std::optional<bool> compare_digest(const Object& object, const ReadAt& read) const;
  /// Whether each call is one request that depends on no other, so that asking early on a guess costs little.
  [[nodiscard]] bool is_bucket() const { return location_.kind == Kind::gcs || location_.kind == Kind::s3; }
  /// Whether an object cannot change and keep its version.
  [[nodiscard]] virtual bool versions_follow_content() const { return true; }
  /// Whether a list may lack what another machine has written before it began.
  [[nodiscard]] virtual bool lists_lag() const { return false; }
  /// Whether copy() spares the link.
  [[nodiscard]] virtual bool copies_by_itself() const { return false; }
  /// Why put() may return before an object would outlive this machine, and what to use instead. Empty if it never does.
  [[nodiscard]] virtual std::string doubt_about_durability() const { return {}; }
  /// Whether bytes that were read under one version count as right where the object has no hash. Otherwise they are
  /// read twice.
  [[nodiscard]] virtual bool versions_vouch() const { return false; }

  /// See receiver::Source::resume_at() and bookmark().
  virtual void resume_at(std::string_view /*bookmark*/) {}
  [[nodiscard]] virtual std::string bookmark() const { return {}; }

 protected:
  ObjectStore(Location location, Session& session) : location_(std::move(location)), session_(session) {}

  /// For a bucket's stat() and list().
  void beside_greeting(const Stop& stop, const Task& request);

 private:
  Location location_;
  Session& session_;
  std::mutex greeting_mutex_;
  std::atomic<bool> owes_greeting_ = false;
  Action purpose_ = Action::read;
  std::exception_ptr greeting_failure_;
};

/// Calls `work` with each index below `count`, in order, on as many threads at once as Options::streams allows. The
/// first exception ends the rest and is rethrown.
void run_in_lanes(Session& session, const Stop& stop, std::size_t count,
                  const std::function<void(std::size_t, const Stop&)>& work);
/// The same for tasks that may be done in any order.
void side_by_side(Session& session, const Stop& stop, std::initializer_list<Task> tasks);

/// Hands `sink` a range of an object, in order and over however bad a link.
void read_range(ObjectStore& store, const Read& read, const Stop& stop);

/// Makes the object of this name hold `body`. Only for names in ptx's own folder, whose content they stand for.
/// It asks first only if the object `may_be_there`.
Object put_own(ObjectStore& store, const std::string& name, Body& body, bool may_be_there, const Stop& stop,
               const Attributes& attributes = {});

}  // namespace ptx::store
