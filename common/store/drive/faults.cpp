#include "common/store/drive/faults.hpp"

#include "common/base/text.hpp"

namespace ptx::store::drive {
namespace {

using Cause = Refusal::Cause;

std::optional<Diagnosis> diagnose_limit(long status, const google::Fault& fault, Action action) {
  const std::string& reason = fault.reason;
  // The cap on uploads has no code of its own. Its wording changes only the message and the pace, since both are waited
  // out.
  if (action == Action::write && fault.message == "User rate limit exceeded.") {
    return Diagnosis{Cause::other,
                     "this account has uploaded the 750 GB that Drive allows in a day. ptx waits, for up to 24 hours, "
                     "and then goes on",
                     10min};
  }
  if (reason == "dailyLimitExceeded") {
    return Diagnosis{
        Cause::other,
        "the Google Cloud project behind these credentials has used its Drive quota for the day. ptx waits "
        "until it is renewed; the project's owner can also raise it",
        10min};
  }
  if (status == 429 || reason == "userRateLimitExceeded" || reason == "rateLimitExceeded")
    return Diagnosis{Cause::other, "Drive limits the requests of each minute, so ptx slows down", 1min};
  return std::nullopt;
}

}  // namespace

Diagnosis diagnose(long status, const google::Fault& fault, Action action, std::string_view identity) {
  const std::string& reason = fault.reason;
  if (std::optional<Diagnosis> limit = diagnose_limit(status, fault, action)) return *std::move(limit);
  if (reason == "downloadQuotaExceeded") {
    return {
        Cause::other,
        "This file has been downloaded too often, so Drive blocks it for up to a day. Run this again then, or make a "
        "copy of it in Drive and fetch that"};
  }
  if (reason == "cannotDownloadAbusiveFile") {
    return {Cause::other,
            "Google has flagged this file as malware or spam. If you trust it, its owner can download it in a browser"};
  }
  if (reason == "storageQuotaExceeded" || reason == "quotaExceeded") {
    return {
        Cause::other,
        "That Drive is full. Empty its trash, or free space with `ptx prune`, then run this again. A service account "
        "has no space of its own, and can write only to a shared drive"};
  }
  if (reason == "insufficientPermissions")
    return {Cause::signed_out, cat("The token of ", identity, " does not cover this use of Drive. ", kSignInAdvice)};
  if (reason == "accessNotConfigured") {
    return {Cause::signed_out,
            cat("The Drive API is off in the project of ", identity,
                ". Turn it on with `gcloud services enable drive.googleapis.com`, or sign in another "
                "way. ",
                kSignInAdvice)};
  }
  if (status == 401) return {Cause::signed_out, cat("The token of ", identity, " was rejected. ", kSignInAdvice)};
  if (status == 404) return {Cause::gone, cat("It was deleted, or it is not shared with ", identity)};
  if (status != 403) return {Refusal(status, "").cause(), "Mend that, then run this again"};
  if (action == Action::remove)
    return {Cause::forbidden, "Only a file's owner can delete it, or on a shared drive a manager"};
  return {Cause::forbidden,
          cat("Ask the owner to let ", identity, action == Action::write ? " edit" : " download", " it")};
}

}  // namespace ptx::store::drive
