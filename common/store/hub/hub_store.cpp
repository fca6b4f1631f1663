#include "common/store/hub/hub_store.hpp"

#include <map>

#include "common/base/retry.hpp"
#include "common/base/text.hpp"
#include "common/fs/path.hpp"
#include "common/model/limits.hpp"
#include "common/store/download.hpp"
#include "common/store/hub/answers.hpp"
#include "common/store/hub/settings.hpp"
#include "common/store/names.hpp"
#include "common/store/web/linked_store.hpp"

namespace ptx::store::hub {
namespace {

constexpr std::size_t kMostAnswerBytes = 16 * kMiB;

std::string escape_path(std::string_view path) {
  std::string escaped;
  while (!path.empty()) escaped += '/' + http::escape(fs::take_component(path));
  return escaped;
}

class HubStore final : public web::LinkedStore {
 public:
  HubStore(const Address& address, Session& session)
      : LinkedStore({Kind::hub, std::string(fs::parent_of(address.repository())), address.name}, session),
        address_(address),
        endpoint_(find_endpoint()) {}

  void greet(Action purpose) override;
  void resume_at(std::string_view bookmark) override;
  [[nodiscard]] std::string bookmark() const override { return cat(commit_.hash, ' ', address_.revision, '\n'); }
  std::optional<Object> stat(const std::string& name, const Stop& stop) override;
  void list(const ListQuery& query, const std::function<void(Object)>& visit, const Stop& stop) override;

 private:
  using Objects = std::map<std::string, Object>;

  [[nodiscard]] std::string api_url(std::string_view call) const {
    return cat(endpoint_, "/api/", address_.is_dataset ? "" : "models/", address_.repository(), '/', call);
  }
  web::Link find_link(const Object& object, const Stop& stop) override;
  void sign(web::Link& link) const;
  void check(const http::Response& response, const web::Link& link) const;
  http::Response ask(web::Link& link, const Stop& stop, std::optional<Duration> stall_timeout = {});
  Commit find_commit(std::string_view revision, std::optional<Duration> stall_timeout = {});
  Objects read_tree(std::string_view folder, bool is_recursive, const Stop& stop);
  const Objects& objects(const Stop& stop);

  const Address address_;
  const std::string endpoint_;
  Commit commit_;
  std::mutex mutex_;
  std::optional<Objects> objects_;  ///< A commit never changes, so it is listed once.
};

void HubStore::sign(web::Link& link) const {
  const std::string token = link.shares_site_with(endpoint_) ? find_token() : "";
  link.credentials.clear();
  if (!token.empty()) link.credentials.emplace_back("Authorization", "Bearer " + token);
}

void HubStore::check(const http::Response& response, const web::Link& link) const {
  // Only over plain http can a network's page take the server's place.
  if (response.is_login_page() && !link.url.starts_with("https:"))
    throw Error(ErrorKind::link, std::string(http::kLoginPageReason));
  if (response.status == 200) return;
  const std::string_view header = link.credentials.empty() ? std::string_view() : link.credentials.front().second;
  throw_refusal(response, address_, endpoint_, header.substr(header.find(' ') + 1));
}

/// One attempt. A repository that has been renamed answers with a redirect.
http::Response HubStore::ask(web::Link& link, const Stop& stop, std::optional<Duration> stall_timeout) {
  http::Client client(context(), stop);
  sign(link);
  http::Response response;
  do {
    http::Request request = link.request();
    request.most_body_bytes = kMostAnswerBytes;
    request.stall_timeout = stall_timeout;
    response = client.perform(std::move(request));
  } while (link.follow(response));
  return response;
}

/// One attempt. Without `expand`, the answer would name every file.
Commit HubStore::find_commit(std::string_view revision, std::optional<Duration> stall_timeout) {
  web::Link link{api_url(cat("revision/", http::escape(revision), "?expand=sha&expand=lastModified"))};
  const http::Response response = ask(link, session().stop(), stall_timeout);
  check(response, link);
  const std::optional<Commit> commit = parse_commit(response.body);
  if (!commit) throw Error(ErrorKind::link, "its answer names no commit");
  return *commit;
}

void HubStore::greet(Action /*purpose*/) {
  make_first_contact(session(), web::Link{endpoint_}.host(), "Check the network, any proxy, and HF_ENDPOINT",
                     [&] { commit_ = find_commit(address_.revision, first_contact_stall(session())); });
}

void HubStore::resume_at(std::string_view bookmark) {
  const std::string_view earlier = bookmark.substr(0, bookmark.find(' '));
  std::string text = cat("taking commit ", commit_.hash);
  if (is_commit(earlier) && earlier != commit_.hash && bookmark == cat(earlier, ' ', address_.revision, '\n')) {
    try {
      const std::string newest = commit_.hash;
      Retrier(session(), session().stop()).persist([&] { commit_ = find_commit(earlier); });
      text = cat("going on with commit ", earlier, ", which an earlier run began. For the newest, receive hf://",
                 address_.repository(), '@', newest);
    } catch (const NotFound&) {
      text += ", since the Hub no longer has the one that an earlier run began";
    }
  }
  session().notice(Severity::note, NoticeCode::commit_pinned, text);
}

/// Of the files in that folder, those at or beneath the address's path.
HubStore::Objects HubStore::read_tree(std::string_view folder, bool is_recursive, const Stop& stop) {
  web::Link page{api_url(cat("tree/", commit_.hash, folder.empty() ? "" : "/", http::escape(folder),
                             is_recursive ? "?recursive=true" : ""))};
  Objects found;
  for (PageCount pages(location());;) {
    web::Link link;
    http::Response response;
    std::optional<std::vector<Object>> entries;
    Retrier(session(), stop).persist([&] {
      response = ask(link = page, stop);
      if (response.header("x-error-code") == "EntryNotFound" && found.empty()) return;
      check(response, link);
      entries = parse_tree(response.body);
      if (!entries) throw Error(ErrorKind::link, "the Hub's list was garbled");
    });
    if (!entries) return found;
    for (Object& object : *entries) {
      const bool is_wanted = !object.version.empty() && is_in_scope(object.name, address_.path);
      object.name = cat(address_.name, '/', object.name);
      object.updated_ns = commit_.time_ns;
      if (is_wanted) found.emplace(object.name, object);
    }
    if (found.size() > kMostEntries)
      throw Error(ErrorKind::remote,
                  cat("there are over ", kMostEntries, " files there. Receive them folder by folder"));
    session().meter().note_progress();
    if (next_page(response).empty()) return found;
    pages.add(!entries->empty());
    link.go_to(next_page(response));
    page = {link.url};
  }
}

const HubStore::Objects& HubStore::objects(const Stop& stop) {
  const std::lock_guard lock(mutex_);
  if (objects_) return *objects_;
  Objects found = read_tree(address_.path, true, stop);
  // The Hub lists only folders.
  if (found.empty() && !address_.path.empty()) found = read_tree(fs::parent_of(address_.path), false, stop);
  if (found.empty()) {
    throw NotFound(cat(quote(location().url()), " has no files",
                       address_.path.empty() ? "" : " at " + quote(address_.path), ". See what is there with `",
                       location().listing_command(), "`; for a glob, use --include"));
  }
  return objects_.emplace(std::move(found));
}

std::optional<Object> HubStore::stat(const std::string& name, const Stop& stop) {
  const Objects& all = objects(stop);
  const auto found = all.find(name);
  return found == all.end() ? std::nullopt : std::optional(found->second);
}

void HubStore::list(const ListQuery& query, const std::function<void(Object)>& visit, const Stop& stop) {
  for (const auto& [name, object] : objects(stop)) {
    if (!fs::is_beneath(name, query.folder)) continue;
    const std::size_t slash = query.is_shallow ? name.find('/', query.folder.size() + 1) : std::string::npos;
    visit(slash == std::string::npos ? object : Object{.name = name.substr(0, slash + 1)});
  }
}

/// It asks for no range, since the link would be signed for that range alone. And it stops at the link to another
/// host, which may be signed for GET alone.
web::Link HubStore::find_link(const Object& object, const Stop& stop) {
  web::Link link{cat(endpoint_, '/', address_.repository(), "/resolve/", commit_.hash,
                     escape_path(std::string_view(object.name).substr(address_.name.size() + 1)))};
  sign(link);
  for (http::Client client(context(), stop); link.shares_site_with(endpoint_);) {
    const http::Response response = client.perform(link.request("HEAD"));
    if (link.follow(response)) continue;
    if (response.status != 200) check(response, link);
    break;
  }
  return link;
}

}  // namespace

std::unique_ptr<ObjectStore> make_store(std::string_view url, Session& session) {
  return std::make_unique<HubStore>(Address::parse(url), session);
}

}  // namespace ptx::store::hub
