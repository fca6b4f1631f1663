#include "common/gcs/connection.hpp"

#include <algorithm>

#include "common/base/text.hpp"
#include "common/base/thread_group.hpp"
#include "common/gcs/names.hpp"

namespace ptx::gcs {
namespace {

constexpr unsigned kDefaultLanes = 8;
constexpr std::size_t kMostPageBytes = 16 * kMiB;

std::string explanation_in(const http::Response& response, std::initializer_list<std::string_view> secrets) {
  constexpr std::size_t kShown = 400;
  std::string text = parse_error(response.body);
  for (const std::string_view secret : secrets) {
    if (secret.empty()) continue;
    for (std::size_t at = text.find(secret); at != std::string::npos; at = text.find(secret, at + 1)) {
      text.replace(at, secret.size(), "*");
    }
  }
  text.erase(text.find_last_not_of(". \r\n") + 1);
  return cat("status ", response.status, text.empty() ? "" : ": ", printable(text.substr(0, kShown)));
}

std::string_view verb_of(Action action) {
  if (action == Action::list) return "list";
  return action == Action::read ? "read" : "write";
}

}  // namespace

bool is_intercepted(const http::Response& response) {
  if (response.is_login_page() || response.status == 301) return true;
  // Google labels some plain-text errors as HTML, so the body has to tell.
  const std::size_t first = response.body.find_first_not_of(" \t\r\n");
  return !is_passing_status(response.status) && first != std::string::npos && response.body[first] == '<';
}

Error garbled_answer() { return {ErrorKind::link, "the bucket's answer was garbled"}; }

void Connection::greet() {
  const std::string host = http::Url::parse(bucket_.origin())->host;
  make_first_contact(session(), host, "Check the network, any proxy, and STORAGE_EMULATOR_HOST if it is set", [&] {
    http::Request probe = read_request("", "maxResults=1&fields=kind");
    probe.stall_timeout = first_contact_stall(session());
    const http::Response response = client_.perform(std::move(probe));
    if (is_intercepted(response)) throw Error(ErrorKind::link, std::string(http::kLoginPageReason));
    if (response.status == 404) check(response, Action::list, "");
  });
}

std::optional<Object> Connection::stat(const std::string& name) {
  std::optional<Object> object;
  if (!is_legal_name(name)) return object;
  Retrier(session(), stop_).persist([&] {
    const http::Response response = client_.perform(read_request(name, cat("fields=", http::escape(kObjectFields))));
    if (response.status == 404 && !is_intercepted(response)) return;
    check(response, Action::read, name);
    object = parse_object(response.body);
    if (!object || object->name != name) {
      object.reset();
      throw garbled_answer();
    }
  });
  session().meter().note_progress();
  return object;
}

void Connection::list(const std::string& prefix, const std::function<void(Object)>& visit) {
  if (!prefix.empty() && !is_legal_name(prefix)) return;
  const std::string query =
      cat("prefix=", http::escape(prefix),
          "&prettyPrint=false&fields=", http::escape(cat("kind,nextPageToken,items(", kObjectFields, ')')));
  std::string token;
  do {
    std::optional<Page> page;
    Retrier(session(), stop_).persist([&] {
      http::Request request = read_request("", token.empty() ? query : cat(query, "&pageToken=", http::escape(token)));
      request.most_body_bytes = kMostPageBytes;
      const http::Response response = client_.perform(std::move(request));
      check(response, Action::list, prefix);
      page = parse_page(response.body);
      if (!page || (!token.empty() && page->next_token == token)) throw garbled_answer();
    });
    if (!page->objects.empty()) session().meter().note_progress();
    for (Object& object : page->objects) {
      if (!object.name.starts_with(prefix)) continue;
      // A list may leave out the checksum of an object that is under a customer's own key.
      if (!object.crc32c) object = stat(object.name).value_or(object);
      visit(std::move(object));
    }
    token = page->next_token;
  } while (!token.empty());
}

std::optional<Object> Connection::copy(const Object& object, const std::string& new_name) {
  const std::string path = cat("/storage/v1/b/", bucket_.name(), "/o/", http::escape(object.name), "/rewriteTo/b/",
                               bucket_.name(), "/o/", http::escape(new_name));
  const std::string query = cat("sourceGeneration=", object.generation, "&ifGenerationMatch=0");
  CopyState state;
  Retrier(session(), stop_).persist([&] {
    while (!state.copy) {
      http::Request post =
          request("POST", path, state.token.empty() ? query : cat(query, "&rewriteToken=", http::escape(state.token)));
      post.body = ByteView();
      const http::Response response = client_.perform(std::move(post));
      if (response.status == 412) return;
      check(response, Action::write, new_name);
      std::optional<CopyState> next = parse_copy_state(response.body);
      if (!next) throw garbled_answer();
      state = *std::move(next);
      session().meter().note_progress();
    }
  });
  return state.copy;
}

http::Request Connection::read_request(const std::string& name, std::string_view query) {
  return request("GET", cat("/storage/v1/b/", bucket_.name(), name.empty() ? "/o" : "/o/", http::escape(name)), query);
}

http::Request Connection::upload_request(std::string_view query) {
  return request("POST", cat("/upload/storage/v1/b/", bucket_.name(), "/o"), query);
}

http::Request Connection::request(std::string method, std::string_view path, std::string_view query) {
  http::Request request{.method = std::move(method), .url = cat(bucket_.origin(), path, '?', query)};
  if (const std::string& payer = session().options().billing_project; !payer.empty()) {
    request.url += cat("&userProject=", http::escape(payer));
  }
  token_ = bucket_.credentials().token(client_, stop_);
  if (token_.empty()) return request;
  request.headers.emplace_back("Authorization", "Bearer " + token_);
  if (const std::string& project = bucket_.credentials().quota_project(); !project.empty()) {
    request.headers.emplace_back("X-Goog-User-Project", project);
  }
  return request;
}

void Connection::check(const http::Response& response, Action action, std::string_view name, std::string_view secret) {
  if (is_intercepted(response)) throw Error(ErrorKind::link, std::string(http::kLoginPageReason));
  const long status = response.status;
  if (is_passing_status(status)) throw Error(ErrorKind::link, http::explain_status("the bucket", status));
  if (status != 401) {
    bucket_.credentials().note_accepted();
  } else if (bucket_.credentials().note_rejected(token_)) {
    throw Error(ErrorKind::link, "the access token has expired");
  }
  if (status == 200 || status == 201) return;
  if (status < 400) throw garbled_answer();
  throw Refusal(status, cat("cannot ", verb_of(action), ' ', quote(Location{bucket_.name(), std::string(name)}.url()),
                            " (", explanation_in(response, {token_, secret}), "). ", advice(status, action)));
}

std::string Connection::advice(long status, Action action) const {
  const std::string url = Location{bucket_.name()}.url();
  if (status == 404 && action != Action::read) {
    return cat("Check the bucket's name, or make it with `gcloud storage buckets create ", url, '`');
  }
  if ((status == 401 || status == 403) && token_.empty())
    return cat("No Google credentials were found. ", kSignInAdvice);
  if (status == 401) return cat("The token of ", bucket_.credentials().identity(), " was rejected. ", kSignInAdvice);
  if (status == 403) {
    return cat("Give ", bucket_.credentials().identity(),
               " access with `gcloud storage buckets add-iam-policy-binding ", url,
               " --member=MEMBER --role=roles/storage.", action == Action::write ? "objectUser" : "objectViewer",
               "`. A Compute Engine VM also needs the storage-rw scope to write");
  }
  if (status == 400 && session().options().billing_project.empty()) {
    return "If the bucket is requester-pays, add --billing-project PROJECT";
  }
  return "Mend that, then run this again";
}

void run_in_lanes(Bucket& bucket, std::size_t count, const std::function<void(Connection&, std::size_t)>& work) {
  const unsigned streams = bucket.session().options().streams;
  std::atomic<std::size_t> next = 0;
  ThreadGroup lanes(bucket.session().stop());
  for (std::size_t lane = 0; lane < std::min<std::size_t>(count, streams == 0 ? kDefaultLanes : streams); ++lane) {
    lanes.spawn([&] {
      Connection connection(bucket, lanes.stop());
      for (std::size_t index = next++; index < count; index = next++) {
        lanes.stop().check();
        work(connection, index);
      }
    });
  }
  lanes.join();
  bucket.session().stop().check();
}

}  // namespace ptx::gcs
