#include "common/store/drive/account.hpp"

#include "common/base/environment.hpp"
#include "common/store/drive/faults.hpp"
#include "common/store/google/api.hpp"

namespace ptx::store::drive {
namespace {

constexpr const char* kTokenVariable = "PTX_DRIVE_TOKEN";

/// Credentials that the user has named are the only ones tried.
std::vector<google::TokenSource> origins() {
  using enum google::TokenSource;
  if (!environment(kTokenVariable).empty()) return {variable};
  if (!environment("GOOGLE_APPLICATION_CREDENTIALS").empty()) return {key_file};
  return {gcloud, key_file, metadata_server};
}

}  // namespace

Account::Account(Session& session)
    : origin_(google::origin_in(kEndpointVariable, "https").value_or("https://www.googleapis.com")),
      context_(session),
      credentials_(session, {origins(), "https://www.googleapis.com/auth/drive", kSignInAdvice, kTokenVariable}) {}

std::string Account::key_of(const std::string& id) const {
  const std::lock_guard lock(mutex_);
  const auto found = keys_.find(id);
  return found == keys_.end() ? "" : found->second;
}

void Account::note_key(const std::string& id, const std::string& key) {
  const std::lock_guard lock(mutex_);
  if (!key.empty()) keys_[id] = key;
}

std::string Account::take_id(const std::function<std::vector<std::string>()>& generate) {
  const std::lock_guard lock(ids_mutex_);
  if (ids_.empty()) ids_ = generate();
  std::string id = std::move(ids_.back());
  ids_.pop_back();
  return id;
}

Duration Account::note_limited(Action action) {
  const std::lock_guard lock(mutex_);
  const Instant now = session().clock().now();
  return now - limited_since_.try_emplace(action, now).first->second;
}

void Account::note_served(Action action) {
  const std::lock_guard lock(mutex_);
  limited_since_.erase(action);
}

}  // namespace ptx::store::drive
