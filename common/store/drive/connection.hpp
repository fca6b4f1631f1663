// Requests to Drive's API, which knows items by their IDs alone.
#pragma once

#include "common/store/drive/account.hpp"
#include "common/store/drive/json.hpp"
#include "common/store/google/api.hpp"

namespace ptx::store::drive {

/// Which of a folder's items to ask for. Folders come with all shortcuts.
enum class Wanted : std::uint8_t { folders, all };

/// One thread's way to Drive. What it is asked about an item outlasts a bad link.
class Connection {
 public:
  /// `place` is what messages name.
  Connection(Account& account, Location place, const Stop& stop)
      : account_(account), place_(std::move(place)), stop_(stop), client_(account.context(), stop) {}

  /// Makes first contact, and settles on the first credentials that cover Drive. Returns My Drive's ID.
  std::string sign_in();
  /// Nothing if it has gone, or the account cannot see it.
  std::optional<Item> get(const std::string& id);
  /// Those that are not in the trash. It never asks by name, since such a query may lag by minutes.
  std::vector<Item> children(const std::string& folder, Wanted wanted);
  /// For a new item. With it, a request that is repeated makes no twin.
  std::string new_id();
  /// Makes a folder, or a copy of the file `original`.
  Item create(const Item& item, const std::string& original = "");
  /// For good, and never a folder: that would take with it whatever somebody has just put there.
  void remove_file(const std::string& id);

  /// With credentials, and the resource key of the item `about`. `target` is a path with a query.
  http::Request request(std::string method, std::string_view target, const std::string& about = "");
  /// Returns if `response` is a success, and otherwise throws Refusal or ErrorKind::link.
  void check(const http::Response& response, Action action, std::string_view secret = {});
  /// The item that a request has created under `id`, now or when its answer was lost.
  Item created(const http::Response& response, const std::string& id, std::string_view secret = {});

  [[nodiscard]] Account& account() const { return account_; }
  [[nodiscard]] Session& session() const { return account_.session(); }
  [[nodiscard]] const Stop& stop() const { return stop_; }
  [[nodiscard]] http::Client& client() { return client_; }

 private:
  Item item_in(const http::Response& response);
  void persist(const std::function<void()>& attempt);
  [[noreturn]] void refuse(const http::Response& response, Action action, std::string_view secret = {});
  [[noreturn]] void wait_out(Action action, const std::string& limit, Duration longest_pause);

  Account& account_;
  Location place_;
  const Stop& stop_;
  http::Client client_;
  std::string token_;  ///< The one in the latest request.
};

/// A path under /drive/v3/files, with the query that makes Drive answer with an Item.
std::string files_target(std::string_view rest);

}  // namespace ptx::store::drive
