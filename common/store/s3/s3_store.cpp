#include "common/store/s3/s3_store.hpp"

#include "common/base/retry.hpp"
#include "common/base/text.hpp"
#include "common/store/s3/etag.hpp"
#include "common/store/s3/upload.hpp"

namespace ptx::store::s3 {
namespace {

constexpr std::uint64_t kLargestCopy = 5 * kGiB;

class S3Store final : public ObjectStore {
 public:
  S3Store(const Location& location, Session& session, const std::string& profile)
      : ObjectStore(location, session),
        endpoint_(location, find_settings(profile, session.stop()), session),
        uploader_(endpoint_) {}

  void greet(Action /*purpose*/) override {
    endpoint_.while_learning([this] { probe(); });
  }
  std::optional<Object> stat(const std::string& name, const Stop& stop) override {
    std::optional<Object> object;
    ask(stop, [&](const Stop& lane) { object = endpoint_.stat(name, lane); });
    return object;
  }
  void list(const ListQuery& query, const std::function<void(Object)>& visit, const Stop& stop) override {
    ask(stop, [&](const Stop& lane) { read_pages(query, visit, lane); });
  }

  void read(std::span<const Read> reads, const Stop& stop) override {
    http::Client client(endpoint_.context(), stop);
    download(client, endpoint_, reads);
  }
  std::optional<Bytes> glance(const std::string& name, const Stop& stop) override {
    http::Client client(endpoint_.context(), stop);
    return glance_at(client, [&] { return endpoint_.request({.name = name}); });
  }

  std::optional<Object> put(const NewObject& object, Body& body, const Stop& stop) override {
    return uploader_.put(object, body, stop);
  }
  std::optional<Object> copy(const Object& object, const std::string& new_name, const Stop& stop) override;
  void remove(const Object& object, const Stop& stop) override;
  void discard_unfinished(const std::string& name, const Stop& stop) override {
    uploader_.discard_unfinished(name, stop);
  }

  [[nodiscard]] bool copies_by_itself() const override { return true; }
  [[nodiscard]] std::optional<bool> compare_digest(const Object& object, const ReadAt& read) const override {
    return etag_fits(object, read) ? std::optional(true) : std::nullopt;
  }

 private:
  void probe();
  void ask(const Stop& stop, const Task& request) {
    endpoint_.while_learning([&] { beside_greeting(stop, request); });
  }
  void read_pages(const ListQuery& query, const std::function<void(Object)>& visit, const Stop& stop);
  ObjectPage read_page(const ListQuery& query, const std::string& prefix, const std::string& token,
                       const std::string& after, const Stop& stop);

  Endpoint endpoint_;
  ObjectWriter uploader_;
};

void S3Store::probe() {
  const std::string host = http::Url::parse(endpoint_.base_url()).value_or(http::Url()).host;
  const std::string prefix = is_legal_name(Kind::s3, location().name) ? location().name + '/' : "";
  make_first_contact(session(), host, "Check the network, any proxy, and AWS_ENDPOINT_URL", [&] {
    http::Request request = endpoint_.request({.query = {{"list-type", "2"}, {"max-keys", "1"}, {"prefix", prefix}}});
    request.stall_timeout = first_contact_stall(session());
    const http::Response response = http::Client(endpoint_.context(), session().stop()).perform(std::move(request));
    try {
      endpoint_.check(response, Action::list, location().name);
    } catch (const Refusal& refusal) {
      if (refusal.cause() != Refusal::Cause::forbidden) throw;  // One object can be read without the right to list.
    }
  });
}

ObjectPage S3Store::read_page(const ListQuery& query, const std::string& prefix, const std::string& token,
                              const std::string& after, const Stop& stop) {
  Command command{.query = {{"list-type", "2"}, {"encoding-type", "url"}, {"prefix", prefix}}};
  if (query.is_shallow) command.query.emplace_back("delimiter", "/");
  if (!token.empty()) {
    command.query.emplace_back("continuation-token", token);
  } else if (!after.empty()) {
    command.query.emplace_back("start-after", after);
  }
  std::optional<ObjectPage> page;
  Retrier(session(), stop).persist([&] {
    const http::Response response = endpoint_.perform(command, stop);
    endpoint_.check(response, Action::list, prefix);
    page = parse_objects(response.body);
    if (!page) throw garbled_answer();
  });
  return *std::move(page);
}

void S3Store::read_pages(const ListQuery& query, const std::function<void(Object)>& visit, const Stop& stop) {
  const std::string prefix = query.folder.empty() ? "" : query.folder + '/';
  std::string token;
  std::string after = query.after;
  for (PageCount pages(location());;) {
    ObjectPage page = read_page(query, prefix, token, after, stop);
    const std::string before = after;
    for (Object& object : page.objects) {
      after = std::max(after, object.name);
      if (object.name.starts_with(prefix) && (!object.version.empty() || (query.is_shallow && object.name != prefix)))
        visit(std::move(object));
    }
    if (after != before) session().meter().note_progress();
    if (!page.has_more) return;
    pages.add(after != before);
    // RunPod may give the same token again. The last name is another way to say where to go on.
    const bool is_stuck = page.next_token.empty() || page.next_token == token;
    token = is_stuck ? "" : page.next_token;
    if (is_stuck && after == before) session().clock().sleep(50ms, stop);
  }
}

std::optional<Object> S3Store::copy(const Object& object, const std::string& new_name, const Stop& stop) {
  if (object.size > kLargestCopy) return ObjectStore::copy(object, new_name, stop);
  if (stat(new_name, stop)) return std::nullopt;
  const Command command{"PUT",
                        new_name,
                        {},
                        {{"x-amz-copy-source", encode_path(cat('/', location().bucket, '/', object.name))},
                         {"x-amz-copy-source-if-match", cat('"', object.version, '"')}},
                        ByteView()};
  std::optional<Version> version;
  Retrier(session(), stop).persist([&] {
    http::Request request = endpoint_.request(command);
    request.may_wait = true;
    request.stall_timeout = 10min;
    const http::Response response =
        write_once(session(), [&] { return http::Client(endpoint_.context(), stop).perform(std::move(request)); });
    if (response.status == 501) return;
    endpoint_.check(response, Action::write, new_name);
    version = parse_new_version(response.body);
    if (!version) throw garbled_answer();
  });
  if (!version) return ObjectStore::copy(object, new_name, stop);
  return Object{.name = new_name, .version = *version, .size = object.size};
}

void S3Store::remove(const Object& object, const Stop& stop) {
  Retrier(session(), stop).persist([&] {
    const http::Response response =
        write_once(session(), [&] { return endpoint_.perform({"DELETE", object.name}, stop); });
    if (fault_code_of(response) != "NoSuchKey") endpoint_.check(response, Action::remove, object.name);
  });
  session().meter().note_progress();
}

}  // namespace

std::unique_ptr<ObjectStore> make_store(const Location& location, Session& session, const std::string& profile) {
  return std::make_unique<S3Store>(location, session, profile);
}

}  // namespace ptx::store::s3
