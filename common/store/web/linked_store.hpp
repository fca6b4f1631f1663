#pragma once

#include <deque>
#include <mutex>

#include "common/http/client.hpp"
#include "common/store/object_store.hpp"
#include "common/store/web/link.hpp"

namespace ptx::store::web {

/// A store that can only be read, and whose objects lie behind links that may expire. It asks for a link once for all
/// lanes, and again when that stops working.
class LinkedStore : public ObjectStore {
 public:
  void read(std::span<const Read> reads, const Stop& stop) final;
  std::optional<Object> put(const NewObject& object, Body& body, const Stop& stop) final;
  void remove(const Object& object, const Stop& stop) final;

 protected:
  LinkedStore(Location location, Session& session) : ObjectStore(std::move(location), session), context_(session) {}

  /// Asks the first address where that version is served now. One attempt. Throws Refusal.
  virtual Link find_link(const Object& object, const Stop& stop) = 0;
  /// Spares the first call of find_link().
  void keep_link(const Object& object, const Link& link);
  [[nodiscard]] http::Context& context() { return context_; }

 private:
  class Attempt;
  struct Slot {
    std::string object;
    std::mutex mutex;  ///< Held while a link is asked for.
    std::shared_ptr<const Link> link;
  };

  std::shared_ptr<Slot> slot_of(const Object& object);

  http::Context context_;
  std::mutex mutex_;
  std::deque<std::shared_ptr<Slot>> slots_;  ///< Of the objects that were begun last.
};

/// Makes the request and returns its answer, of whose body it takes no more than the start.
http::Response peek(http::Client& client, http::Request request);

}  // namespace ptx::store::web
