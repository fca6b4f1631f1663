#include "common/store/object_store.hpp"

#include <algorithm>
#include <array>

#include "common/base/retry.hpp"
#include "common/base/text.hpp"
#include "common/base/thread_group.hpp"
#include "common/store/compare.hpp"
#include "common/store/file_reader.hpp"

namespace ptx::store {
namespace {

constexpr unsigned kDefaultLanes = 8;

Refusal::Cause cause_of(long status) {
  if (status == 400) return Refusal::Cause::unfit;
  if (status == 401) return Refusal::Cause::signed_out;
  if (status == 403) return Refusal::Cause::forbidden;
  return status == 404 || status == 416 ? Refusal::Cause::gone : Refusal::Cause::other;
}

}  // namespace

Refusal::Refusal(long status, const std::string& message) : Refusal(cause_of(status), message) {}

std::string_view verb_of(Action action) {
  constexpr std::array<std::string_view, 4> kVerbs{"list", "read", "write", "delete"};
  return kVerbs.at(static_cast<std::size_t>(action));
}

void ObjectStore::greet_soon(Action purpose) {
  purpose_ = purpose;
  owes_greeting_ = is_bucket() && session_.options().streams != 1;
  if (!owes_greeting_) greet(purpose);
}

void ObjectStore::await_greeting() {
  const std::lock_guard lock(greeting_mutex_);
  if (greeting_failure_) std::rethrow_exception(greeting_failure_);
  try {
    if (owes_greeting_) greet(purpose_);
  } catch (const Error&) {
    greeting_failure_ = std::current_exception();
    throw;
  }
  owes_greeting_ = false;
}

void ObjectStore::beside_greeting(const Stop& stop, const Task& request) {
  if (!owes_greeting_) return request(stop);
  ThreadGroup early(stop);
  early.spawn([&] { request(early.stop()); });
  await_greeting();  // Its failure explains more, and it does not wait for ever for a server that is not there.
  early.join();
  stop.check();
}

std::optional<Object> ObjectStore::copy(const Object& object, const std::string& new_name, const Stop& stop) {
  if (stat(new_name, stop)) return std::nullopt;
  FileReader body(*this, object, stop);
  return put({new_name, {}, object.attributes}, body, stop);
}

std::optional<bool> ObjectStore::compare_digest(const Object& object, const ReadAt& read) const {
  if (!object.digest) return std::nullopt;
  return digest_of(object.digest.kind, read, object.size) == object.digest;
}

void run_in_lanes(Session& session, const Stop& stop, std::size_t count,
                  const std::function<void(std::size_t, const Stop&)>& work) {
  const unsigned streams = session.options().streams;
  if (count <= 1 || streams == 1) {
    for (std::size_t index = 0; index < count; ++index) work(index, stop);
    return stop.check();
  }
  std::atomic<std::size_t> next = 0;
  ThreadGroup lanes(stop);
  for (std::size_t lane = 0; lane < std::min<std::size_t>(count, streams == 0 ? kDefaultLanes : streams); ++lane) {
    lanes.spawn([&] {
      for (std::size_t index = next++; index < count; index = next++) {
        lanes.stop().check();
        work(index, lanes.stop());
      }
    });
  }
  lanes.join();
  stop.check();
}

void side_by_side(Session& session, const Stop& stop, std::initializer_list<Task> tasks) {
  run_in_lanes(session, stop, tasks.size(), [&](std::size_t i, const Stop& lane) { std::data(tasks)[i](lane); });
}

void read_range(ObjectStore& store, const Read& read, const Stop& stop) {
  Retrier retrier(store.session(), stop);
  std::uint64_t next = read.begin;
  const Sink sink = [&](ByteView more) {
    read.sink(more);
    next += more.size();
    retrier.progressed();
    store.session().meter().note_progress();
  };
  retrier.persist([&] {
    if (next != read.end) store.read(std::array{Read{read.object, next, read.end, sink}}, stop);
  });
}

Object put_own(ObjectStore& store, const std::string& name, Body& body, bool may_be_there, const Stop& stop,
               const Attributes& attributes) {
  constexpr int kMostRaces = 4;
  for (int races = 0; races < kMostRaces; ++races) {
    const std::optional<Object> existing = may_be_there || races > 0 ? store.stat(name, stop) : std::nullopt;
    if (existing && holds_body(store, *existing, body, stop)) return *existing;
    if (auto object = store.put({name, existing ? existing->version : "", attributes, may_be_there}, body, stop))
      return *std::move(object);
  }
  throw Error(ErrorKind::remote,
              cat("cannot write ", quote(store.location().url_of(name)),
                  ": the store keeps saying that something else has changed it. Check the policies of the bucket and "
                  "its organization, and any proxy, then run this again"));
}

}  // namespace ptx::store
