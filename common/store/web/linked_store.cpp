#include "common/store/web/linked_store.hpp"

#include <algorithm>

#include "common/base/text.hpp"
#include "common/model/limits.hpp"
#include "common/store/download.hpp"

namespace ptx::store::web {
namespace {

/// How many links in a row may fail before the server counts as refusing.
constexpr unsigned kMostLinks = 4;

[[noreturn]] void refuse_to_write(const Location& location) {
  throw Error(ErrorKind::usage, cat(quote(location.url()), " can only be read"));
}

}  // namespace

/// One try at one range. An answer that it does not expect is never judged here: the first address is asked again, and
/// says whether the link has expired, the file has changed or a login page is in the way.
class LinkedStore::Attempt final : public DownloadApi {
 public:
  Attempt(LinkedStore& store, const Object& object, const Stop& stop)
      : store_(store), stop_(stop), slot_(store.slot_of(object)) {}

  http::Request request_for(const Object& object) override {
    if (!shared_) {
      const std::lock_guard lock(slot_->mutex);
      if (!slot_->link) slot_->link = std::make_shared<const Link>(store_.find_link(object, stop_));
      shared_ = slot_->link;
      link_ = *shared_;
    }
    return link_.request();
  }

  std::optional<bool> names_version(const http::Response& response, const Object& /*object*/) override {
    was_answered_ = true;
    return encoding_of(response).empty() ? link_.has_version(response) : false;
  }

  std::string explain_or_redirect(const http::Response& response, const Object& /*object*/) override {
    was_answered_ = true;
    if (is_passing_status(response.status))
      throw Error(ErrorKind::link, http::explain_status(link_.host(), response.status));
    if (link_.follow(response)) return "";
    drop_link();
    if (++failures_ < kMostLinks) return "";
    if (response.is_login_page()) throw Error(ErrorKind::link, std::string(http::kLoginPageReason));
    throw Refusal(Refusal::Cause::other, cat(link_.host(), " will not give a part of it (status ", response.status,
                                             "), even under a fresh link. Try again later; what has arrived is kept"));
  }

  void note_success() override { failures_ = 0; }

  /// The host of an old link may have gone for good.
  void note_failure() {
    if (!was_answered_) drop_link();
  }

 private:
  void drop_link() {
    const std::lock_guard lock(slot_->mutex);
    if (slot_->link == shared_) slot_->link.reset();
    shared_.reset();
  }

  LinkedStore& store_;
  const Stop& stop_;
  const std::shared_ptr<Slot> slot_;
  std::shared_ptr<const Link> shared_;
  Link link_;  ///< That, after any redirects that a range has met.
  unsigned failures_ = 0;
  bool was_answered_ = false;
};

void LinkedStore::read(std::span<const Read> reads, const Stop& stop) {
  http::Client client(context_, stop);
  for (const Read& read : reads) {
    Attempt attempt(*this, *read.object, stop);
    try {
      download(client, attempt, std::array{Read{read.object, read.begin, read.end, read.sink}});
    } catch (const Refusal& refusal) {
      if (!read.on_refusal) throw;
      read.on_refusal(refusal);
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::link) attempt.note_failure();
      throw;
    }
  }
}

std::optional<Object> LinkedStore::put(const NewObject& /*object*/, Body& /*body*/, const Stop& /*stop*/) {
  refuse_to_write(location());
}

void LinkedStore::remove(const Object& /*object*/, const Stop& /*stop*/) { refuse_to_write(location()); }

void LinkedStore::keep_link(const Object& object, const Link& link) {
  slot_of(object)->link = std::make_shared<const Link>(link);
}

std::shared_ptr<LinkedStore::Slot> LinkedStore::slot_of(const Object& object) {
  const std::string key = cat(object.version, ' ', object.name);
  const std::lock_guard lock(mutex_);
  const auto found = std::ranges::find_if(slots_, [&](const auto& slot) { return slot->object == key; });
  if (found != slots_.end()) return *found;
  if (slots_.size() == std::size_t{4} * kMostStreams) slots_.pop_front();
  slots_.push_back(std::make_shared<Slot>());
  slots_.back()->object = key;
  return slots_.back();
}

http::Response peek(http::Client& client, http::Request request) {
  struct Enough {};
  std::size_t taken = 0;
  // A short body is read to its end, which keeps the connection.
  request.on_body = [&](const http::Response&, ByteView bytes) {
    taken += bytes.size();
    if (taken > 4 * kKiB) throw Enough();
  };
  http::Call call(client, std::move(request));
  try {
    return call.wait();
  } catch (const Enough&) {
    return call.response();
  }
}

}  // namespace ptx::store::web
