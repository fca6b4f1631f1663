// What Drive's refusals mean. No I/O.
#pragma once

#include "common/store/google/documents.hpp"
#include "common/store/object_store.hpp"

namespace ptx::store::drive {

inline constexpr std::string_view kSignInAdvice =
    "In Colab, run `from google.colab import auth; auth.authenticate_user()`. Elsewhere, run `gcloud auth login "
    "--enable-gdrive-access`. Or set GOOGLE_APPLICATION_CREDENTIALS to a credentials file, or PTX_DRIVE_TOKEN to an "
    "access token, which lasts an hour";

struct Diagnosis {
  Refusal::Cause cause = Refusal::Cause::other;
  std::string advice;        ///< The cause and the next step.
  Duration longest_pause{};  ///< Set for a limit that ends by itself.
};

/// `identity` says whose token was sent.
Diagnosis diagnose(long status, const google::Fault& fault, Action action, std::string_view identity);

}  // namespace ptx::store::drive
