#include "common/store/gcs/gcs_store.hpp"

#include "common/base/text.hpp"
#include "common/store/gcs/json.hpp"
#include "common/store/gcs/upload.hpp"

namespace ptx::store::gcs {
namespace {

constexpr std::size_t kMostPageBytes = 16 * kMiB;

class GcsStore final : public ObjectStore {
 public:
  GcsStore(const Location& location, Session& session)
      : ObjectStore(location, session), bucket_(location.bucket, session) {}

  void greet(Action purpose) override;
  std::optional<Object> stat(const std::string& name, const Stop& stop) override {
    std::optional<Object> object;
    beside_greeting(stop, [&](const Stop& lane) { object = describe(name, lane); });
    return object;
  }
  void list(const ListQuery& query, const std::function<void(Object)>& visit, const Stop& stop) override {
    beside_greeting(stop, [&](const Stop& lane) { read_pages(query, visit, lane); });
  }

  void read(std::span<const Read> reads, const Stop& stop) override {
    Connection connection(bucket_, stop);
    download(connection.client(), connection, reads);
  }
  std::optional<Bytes> glance(const std::string& name, const Stop& stop) override {
    Connection connection(bucket_, stop);
    return glance_at(connection.client(), [&] { return connection.object_request("GET", name, "alt=media"); });
  }

  std::optional<Object> put(const NewObject& object, Body& body, const Stop& stop) override {
    Connection connection(bucket_, stop);
    return upload(connection, object, body);
  }

  std::optional<Object> copy(const Object& object, const std::string& new_name, const Stop& stop) override;
  void remove(const Object& object, const Stop& stop) override;
  [[nodiscard]] bool copies_by_itself() const override { return true; }

 private:
  std::optional<Object> describe(const std::string& name, const Stop& stop);
  void read_pages(const ListQuery& query, const std::function<void(Object)>& visit, const Stop& stop);
  Page read_page(const std::string& prefix, const std::string& query, const std::string& token, const Stop& stop);

  Bucket bucket_;
};

void GcsStore::greet(Action /*purpose*/) {
  Connection connection(bucket_, session().stop());
  const std::string host = http::Url::parse(bucket_.origin())->host;
  make_first_contact(session(), host, "Check the network, any proxy, and STORAGE_EMULATOR_HOST if it is set", [&] {
    http::Request probe = connection.object_request("GET", "", "maxResults=1&fields=kind");
    probe.stall_timeout = first_contact_stall(session());
    const http::Response response = connection.client().perform(std::move(probe));
    if (is_intercepted(response)) throw Error(ErrorKind::link, std::string(http::kLoginPageReason));
    if (response.status == 404) connection.check(response, Action::list, "");
  });
}

std::optional<Object> GcsStore::describe(const std::string& name, const Stop& stop) {
  std::optional<Object> object;
  if (!is_legal_name(Kind::gcs, name)) return object;
  Connection connection(bucket_, stop);
  Retrier(session(), stop).persist([&] {
    const http::Response response = connection.client().perform(
        connection.object_request("GET", name, cat("fields=", http::escape(kObjectFields))));
    if (response.status == 404 && !is_intercepted(response)) return;
    connection.check(response, Action::read, name);
    std::optional<Object> found = parse_object(response.body);
    if (!found || found->name != name) throw garbled_answer();
    if (!found->crc32c) found->fault = "the bucket gives no checksum for it; it may need a customer's key";
    object = std::move(found);
  });
  session().meter().note_progress();
  return object;
}

Page GcsStore::read_page(const std::string& prefix, const std::string& query, const std::string& token,
                         const Stop& stop) {
  std::optional<Page> page;
  Retrier(session(), stop).persist([&] {
    Connection connection(bucket_, stop);
    http::Request request =
        connection.object_request("GET", "", token.empty() ? query : cat(query, "&pageToken=", http::escape(token)));
    request.most_body_bytes = kMostPageBytes;
    const http::Response response = connection.client().perform(std::move(request));
    connection.check(response, Action::list, prefix);
    page = parse_page(response.body);
    if (!page || (!token.empty() && page->next_token == token)) throw garbled_answer();
  });
  return *std::move(page);
}

void GcsStore::read_pages(const ListQuery& query, const std::function<void(Object)>& visit, const Stop& stop) {
  const std::string prefix = query.folder.empty() ? "" : query.folder + '/';
  if (!prefix.empty() && !is_legal_name(Kind::gcs, prefix)) return;
  const std::string first =
      cat("prefix=", http::escape(prefix), query.is_shallow ? "&delimiter=%2F" : "",
          query.after.empty() ? "" : "&startOffset=", http::escape(query.after),
          "&prettyPrint=false&fields=", http::escape(cat("kind,nextPageToken,prefixes,items(", kObjectFields, ')')));
  std::string token;
  std::string last;
  PageCount pages(location());
  do {
    Page page = read_page(prefix, first, token, stop);
    const std::string before = last;
    for (Object& object : page.objects) {
      last = std::max(last, object.name);
      if (!object.name.starts_with(prefix) || (object.version.empty() && (!query.is_shallow || object.name == prefix)))
        continue;
      // A list may leave out the checksum of an object that is under a customer's own key.
      std::optional<Object> whole =
          object.version.empty() || object.crc32c ? std::move(object) : stat(object.name, stop);
      if (whole) visit(*std::move(whole));
    }
    if (last != before) session().meter().note_progress();
    pages.add(last != before);
    token = page.next_token;
  } while (!token.empty());
}

std::optional<Object> GcsStore::copy(const Object& object, const std::string& new_name, const Stop& stop) {
  Connection connection(bucket_, stop);
  const std::string path = cat("/storage/v1/b/", bucket_.name(), "/o/", http::escape(object.name), "/rewriteTo/b/",
                               bucket_.name(), "/o/", http::escape(new_name));
  const std::string query = cat("sourceGeneration=", object.version, "&ifGenerationMatch=0");
  CopyState state;
  Retrier(session(), stop).persist([&] {
    while (!state.copy) {
      http::Request post = connection.request(
          "POST", path, state.token.empty() ? query : cat(query, "&rewriteToken=", http::escape(state.token)));
      post.body = ByteView();
      const http::Response response = connection.client().perform(std::move(post));
      if (response.status == 412) return;
      connection.check(response, Action::write, new_name);
      std::optional<CopyState> next = parse_copy_state(response.body);
      if (!next) throw garbled_answer();
      state = *std::move(next);
      session().meter().note_progress();
    }
  });
  return state.copy;
}

void GcsStore::remove(const Object& object, const Stop& stop) {
  Connection connection(bucket_, stop);
  Retrier(session(), stop).persist([&] {
    const http::Response response = connection.client().perform(
        connection.object_request("DELETE", object.name, cat("ifGenerationMatch=", object.version)));
    const bool has_gone = (response.status == 404 || response.status == 412) && !is_intercepted(response);
    if (!has_gone) connection.check(response, Action::remove, object.name);
  });
  session().meter().note_progress();
}

}  // namespace

std::unique_ptr<ObjectStore> make_store(const Location& location, Session& session) {
  return std::make_unique<GcsStore>(location, session);
}

}  // namespace ptx::store::gcs
