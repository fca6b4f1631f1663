#include "common/store/drive/connection.hpp"

#include <algorithm>

#include "common/base/retry.hpp"
#include "common/base/text.hpp"
#include "common/store/drive/faults.hpp"

namespace ptx::store::drive {
namespace {

constexpr std::size_t kMostPageBytes = 16 * kMiB;

bool is_absent(const http::Response& response) { return response.status == 404 && !google::is_intercepted(response); }

std::string list_target(const std::string& folder, Wanted wanted) {
  std::string query = cat('\'', folder, "' in parents and trashed = false");
  if (wanted == Wanted::folders)
    query += cat(" and (mimeType = '", kFolderType, "' or mimeType = '", kShortcutType, "')");
  return cat("/drive/v3/files?supportsAllDrives=true&includeItemsFromAllDrives=true&prettyPrint=false&pageSize=1000&q=",
             http::escape(query),
             "&fields=", http::escape(cat("nextPageToken,incompleteSearch,files(", kItemFields, ')')));
}

}  // namespace

std::string files_target(std::string_view rest) {
  return cat("/drive/v3/files", rest, "?supportsAllDrives=true&fields=", http::escape(kItemFields));
}

std::string Connection::sign_in() {
  google::Credentials& credentials = account_.credentials();
  std::string root;
  const auto ask = [&] {
    std::exception_ptr first_refusal;
    for (credentials.start_over();; credentials.pass_on()) {
      http::Request probe = request("GET", files_target("/root"));
      if (token_.empty() && first_refusal) std::rethrow_exception(first_refusal);
      probe.stall_timeout = first_contact_stall(session());
      const http::Response response = client_.perform(std::move(probe));
      try {
        // The token is new, so another of its kind would do no better.
        response.status == 401 ? refuse(response, Action::list) : check(response, Action::list);
        root = item_in(response).id;
        return;
      } catch (const Refusal& refusal) {
        if (token_.empty() || refusal.cause() != Refusal::Cause::signed_out) throw;
        if (!first_refusal) first_refusal = std::current_exception();
      }
    }
  };
  make_first_contact(session(), http::Url::parse(account_.origin())->host,
                     cat("Check the network, any proxy, and ", kEndpointVariable, " if it is set"), ask);
  return root;
}

std::optional<Item> Connection::get(const std::string& id) {
  std::optional<Item> item;
  persist([&] {
    const http::Response response = client_.perform(request("GET", files_target('/' + id), id));
    if (is_absent(response)) return;
    check(response, Action::list);
    item = item_in(response);
  });
  return item;
}

std::vector<Item> Connection::children(const std::string& folder, Wanted wanted) {
  const std::string target = list_target(folder, wanted);
  std::vector<Item> items;
  std::string token;
  PageCount pages(place_);
  do {
    persist([&] {
      http::Request get =
          request("GET", token.empty() ? target : cat(target, "&pageToken=", http::escape(token)), folder);
      get.most_body_bytes = kMostPageBytes;
      const http::Response response = client_.perform(std::move(get));
      if (is_absent(response) || (response.status == 400 && !token.empty())) {
        items.clear();
        token.clear();
        if (response.status == 404) return;
        pages.add(false);
        throw Error(ErrorKind::link, "Drive has lost its place in a list, which starts again");
      }
      check(response, Action::list);
      std::optional<Page> page = parse_page(response.body);
      if (!page) throw Error(ErrorKind::link, "Drive's list of a folder was garbled or incomplete");
      pages.add(!page->items.empty() && page->next_token != token);
      token = page->next_token;
      std::move(page->items.begin(), page->items.end(), std::back_inserter(items));
    });
  } while (!token.empty());
  for (const Item& item : items) account_.note_key(item.target.empty() ? item.id : item.target, item.key);
  return items;
}

std::string Connection::new_id() {
  return account_.take_id([&] {
    std::optional<std::vector<std::string>> ids;
    persist([&] {
      const http::Response response = client_.perform(request("GET", "/drive/v3/files/generateIds?count=100"));
      check(response, Action::list);
      ids = parse_ids(response.body);
      if (!ids) throw garbled_answer();
    });
    return *std::move(ids);
  });
}

Item Connection::create(const Item& item, const std::string& original) {
  const std::string description = describe(item);
  Item made;
  persist([&] {
    http::Request post =
        request("POST", files_target(original.empty() ? "" : cat('/', original, "/copy")), item.parent);
    post.headers.emplace_back("Content-Type", "application/json; charset=UTF-8");
    post.body = bytes_of(description);
    post.may_wait = !original.empty();
    if (post.may_wait) post.stall_timeout = 10min;
    made = created(write_once(session(), [&] { return client_.perform(std::move(post)); }), item.id);
  });
  return made;
}

Item Connection::created(const http::Response& response, const std::string& id, std::string_view secret) {
  if (response.status != 409) {
    check(response, Action::write, secret);
    return item_in(response);
  }
  if (std::optional<Item> item = get(id)) return *std::move(item);
  throw Error(ErrorKind::link, "Drive is still busy with an earlier request");
}

void Connection::remove_file(const std::string& id) {
  persist([&] {
    const http::Response response =
        client_.perform(request("DELETE", cat("/drive/v3/files/", id, "?supportsAllDrives=true"), id));
    if (!is_absent(response)) check(response, Action::remove);
  });
}

http::Request Connection::request(std::string method, std::string_view target, const std::string& about) {
  http::Request request{.method = std::move(method), .url = cat(account_.origin(), target)};
  token_ = account_.credentials().token(client_, stop_);
  if (!token_.empty()) request.headers.emplace_back("Authorization", "Bearer " + token_);
  // Not GOOGLE_CLOUD_QUOTA_PROJECT, which Colab sets for a bucket's sake: Drive refuses a project that is not set up
  // for it.
  std::string project = session().options().billing_project;
  if (project.empty()) project = account_.credentials().quota_project();
  if (!project.empty()) request.headers.emplace_back("X-Goog-User-Project", project);
  if (const std::string key = account_.key_of(about); !key.empty())
    request.headers.emplace_back("X-Goog-Drive-Resource-Keys", cat(about, '/', key));
  return request;
}

void Connection::check(const http::Response& response, Action action, std::string_view secret) {
  if (google::is_intercepted(response)) throw Error(ErrorKind::link, std::string(http::kLoginPageReason));
  const long status = response.status;
  if (status != 429 && is_passing_status(status)) throw Error(ErrorKind::link, http::explain_status("Drive", status));
  google::Credentials& credentials = account_.credentials();
  if (status != 401) {
    credentials.note_accepted();
  } else if (credentials.note_rejected(token_)) {
    throw Error(ErrorKind::link, "the access token has expired");
  }
  if (status == 200 || status == 201 || status == 204) {
    account_.note_served(action);
    return;
  }
  if (status < 400) throw garbled_answer();
  refuse(response, action, secret);
}

void Connection::refuse(const http::Response& response, Action action, std::string_view secret) {
  const long status = response.status;
  if (token_.empty())
    throw Refusal(Refusal::Cause::signed_out, cat("no Google credentials were found for Drive. ", kSignInAdvice));
  const google::Fault fault = google::parse_fault(response.body);
  const Diagnosis diagnosis = diagnose(status, fault, action, account_.credentials().identity());
  if (diagnosis.longest_pause != Duration()) wait_out(action, diagnosis.advice, diagnosis.longest_pause);
  throw Refusal(diagnosis.cause,
                cat("cannot ", verb_of(action), ' ', quote(place_.url()), " (",
                    explain_refusal(status, fault.message, {token_, secret}), "). ", diagnosis.advice));
}

void Connection::wait_out(Action action, const std::string& limit, Duration longest_pause) {
  ++session().refusals();
  session().explain(longest_pause > 1min ? Severity::warning : Severity::note, NoticeCode::server_busy, limit);
  session().meter().hold_up(Activity::waiting, {Reason::link_failed, limit});
  session().clock().sleep(std::min(account_.note_limited(action) / 2, longest_pause), stop_);
  throw PeerAbsent(Reason::link_failed, limit);
}

Item Connection::item_in(const http::Response& response) {
  std::optional<Item> item = parse_item(response.body);
  if (!item) throw garbled_answer();
  account_.note_key(item->target.empty() ? item->id : item->target, item->key);
  return *std::move(item);
}

void Connection::persist(const std::function<void()>& attempt) {
  Retrier(session(), stop_).persist(attempt);
  session().meter().note_progress();
}

}  // namespace ptx::store::drive
