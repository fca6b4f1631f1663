#include "common/store/gcs/connection.hpp"

#include "common/base/text.hpp"

namespace ptx::store::gcs {

http::Request Connection::object_request(std::string method, const std::string& name, std::string_view query) {
  return request(std::move(method),
                 cat("/storage/v1/b/", bucket_.name(), name.empty() ? "/o" : "/o/", http::escape(name)), query);
}

http::Request Connection::request(std::string method, std::string_view path, std::string_view query) {
  http::Request request{.method = std::move(method), .url = cat(bucket_.origin(), path, '?', query)};
  if (const std::string& payer = session().options().billing_project; !payer.empty()) {
    request.url += cat("&userProject=", http::escape(payer));
  }
  token_ = bucket_.credentials().token(client_, stop_);
  if (token_.empty()) return request;
  request.headers.emplace_back("Authorization", "Bearer " + token_);
  if (const std::string project = bucket_.quota_project(); !project.empty()) {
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
  if (status == 200 || status == 201 || status == 204) return;
  if (status < 400) throw garbled_answer();
  throw Refusal(status, cat("cannot ", verb_of(action), ' ', quote(Location{Kind::gcs, bucket_.name()}.url_of(name)),
                            " (", explain_refusal(status, google::parse_fault(response.body).message, {token_, secret}),
                            "). ", advice(response, action)));
}

std::string Connection::advice(const http::Response& response, Action action) const {
  const long status = response.status;
  const std::string url = Location{Kind::gcs, bucket_.name()}.url();
  if (status == 404 && action != Action::read) {
    return cat("Check the bucket's name, or make it with `gcloud storage buckets create ", url, '`');
  }
  if ((status == 401 || status == 403) && token_.empty())
    return cat("No Google credentials were found. ", kSignInAdvice);
  if (status == 401) return cat("The token of ", bucket_.credentials().identity(), " was rejected. ", kSignInAdvice);
  if (const std::string project = bucket_.quota_project();
      status == 403 && !project.empty() && response.body.find("serviceusage.services.use") != std::string::npos) {
    return cat("The cause is the quota project ", quote(project), ", not the bucket. Give ",
               bucket_.credentials().identity(),
               " the role roles/serviceusage.serviceUsageConsumer there, or name another project in "
               "GOOGLE_CLOUD_QUOTA_PROJECT");
  }
  if (status == 403) {
    return cat("Give ", bucket_.credentials().identity(),
               " access with `gcloud storage buckets add-iam-policy-binding ", url,
               " --member=MEMBER --role=roles/storage.", action >= Action::write ? "objectUser" : "objectViewer",
               "`. A Compute Engine VM also needs the storage-rw scope to write");
  }
  if (status == 400 && action != Action::write && session().options().billing_project.empty()) {
    return "If the bucket is requester-pays, add --billing-project PROJECT";
  }
  return "Mend that, then run this again";
}

http::Request Connection::request_for(const Object& object) {
  http::Request get = object_request("GET", object.name, cat("alt=media&generation=", object.version));
  // Otherwise the server unpacks the object and ignores the range.
  if (object.gzipped) get.headers.emplace_back("Accept-Encoding", "gzip");
  return get;
}

std::optional<bool> Connection::names_version(const http::Response& response, const Object& object) {
  const std::optional<std::string_view> generation = response.header("x-goog-generation");
  return generation ? std::optional(generation == object.version) : std::nullopt;
}

std::string Connection::explain_or_redirect(const http::Response& response, const Object& object) {
  check(response, Action::read, object.name);
  throw garbled_answer();
}

}  // namespace ptx::store::gcs
