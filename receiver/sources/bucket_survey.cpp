#include "receiver/sources/bucket_survey.hpp"

#include <algorithm>
#include <atomic>

#include "common/base/text.hpp"
#include "common/fs/path.hpp"
#include "common/gcs/names.hpp"

namespace ptx::receiver {
namespace {

/// Runs `request`, and returns the refusal if access was denied.
std::exception_ptr denial_of(const std::function<void()>& request) {
  try {
    request();
    return nullptr;
  } catch (const gcs::Refusal& refusal) {
    if (!refusal.is_denial()) throw;
    return std::current_exception();
  }
}

/// Where the manifest would be if the scope, or a folder above it, had been sent.
std::vector<std::string> manifests_above(std::string_view scope) {
  std::vector<std::string> names;
  for (; !scope.empty(); scope = fs::parent_of(scope)) {
    names.push_back(gcs::manifest_name(fs::parent_of(scope), fs::name_of(scope)));
  }
  return names;
}

void fetch_manifests(gcs::Bucket& bucket, const std::vector<std::string>& names, std::string_view scope,
                     BucketSurvey& survey) {
  std::vector<gcs::StoredManifest> found(names.size());
  std::atomic<bool> denied = false;
  gcs::run_in_lanes(bucket, names.size(), [&](gcs::Connection& connection, std::size_t i) {
    const std::exception_ptr denial = denial_of([&] { found[i] = gcs::fetch_manifest(connection, names[i]); });
    // Access may have been granted to the scope alone.
    if (denial && is_in_scope(names[i], scope)) std::rethrow_exception(denial);
    if (denial) denied = true;
  });
  const auto exists = [](const gcs::StoredManifest& stored) { return stored.generation != 0; };
  if (denied && std::none_of(found.begin(), found.end(), exists)) {
    bucket.session().notice_once(Severity::warning,
                                 "access to the .ptx folder above these objects is denied, so if ptx "
                                 "uploaded them it cannot tell whether that upload finished");
  }
  for (std::size_t i = 0; i < names.size(); ++i) {
    survey.manifests.erase(names[i]);
    if (found[i].generation != 0) survey.manifests.emplace(names[i], std::move(found[i]));
  }
}

/// Manifests are read after the objects are listed, so that each object of an upload is known for one. This asks
/// about the recorded objects which that list was too early for, or did not cover.
void look_up_recorded_objects(gcs::Bucket& bucket, std::string_view scope, BucketSurvey& survey) {
  std::vector<std::string> names;
  for (const auto& [manifest_name, stored] : survey.manifests) {
    const std::string_view prefix = gcs::prefix_of_manifest(manifest_name).value();
    for (const auto& [path, record] : stored.manifest.records) {
      if (!record.content || !is_in_scope(fs::join(prefix, path), scope)) continue;
      std::string name = gcs::object_name(prefix, path);
      const auto listed = survey.objects.find(name);
      const bool known = listed != survey.objects.end() && listed->second.generation >= record.content->generation;
      if (!known) names.push_back(std::move(name));
    }
  }
  std::vector<std::optional<gcs::Object>> objects(names.size());
  gcs::run_in_lanes(bucket, names.size(),
                    [&](gcs::Connection& connection, std::size_t i) { objects[i] = connection.stat(names[i]); });
  for (std::size_t i = 0; i < names.size(); ++i) {
    survey.objects.erase(names[i]);
    if (objects[i]) survey.objects.emplace(names[i], *std::move(objects[i]));
  }
}

}  // namespace

bool is_in_scope(std::string_view name, std::string_view scope) {
  return scope.empty() || name == scope || fs::is_beneath(name, scope);
}

BucketSurvey survey_bucket(gcs::Connection& connection, const std::string& scope) {
  BucketSurvey survey;
  std::vector<std::string> manifests = manifests_above(scope);
  const auto add = [&](gcs::Object object) {
    if (survey.objects.size() + manifests.size() >= kMostEntries) {
      throw Error(ErrorKind::remote, cat("there are over ", kMostEntries, " objects there. Receive them in parts"));
    }
    std::string name = object.name;
    if (gcs::prefix_of_manifest(name) && name != scope) {
      manifests.push_back(std::move(name));
    } else {
      survey.objects.emplace(std::move(name), std::move(object));
    }
  };
  const std::exception_ptr read_denial = denial_of([&] {
    if (std::optional<gcs::Object> object = connection.stat(scope)) add(*std::move(object));
  });
  const std::exception_ptr list_denial = denial_of([&] { connection.list(scope.empty() ? "" : scope + '/', add); });
  fetch_manifests(connection.bucket(), manifests, scope, survey);
  // Where objects may be read but not listed, one object or a recorded upload can still be fetched.
  if (survey.objects.empty() && survey.manifests.empty() && (list_denial || read_denial)) {
    std::rethrow_exception(list_denial ? list_denial : read_denial);
  }
  look_up_recorded_objects(connection.bucket(), scope, survey);
  return survey;
}

bool follow_watches(gcs::Connection& connection, const std::string& scope, BucketSurvey& survey) {
  std::vector<std::string> rewritten;
  for (const auto& [name, stored] : survey.manifests) {
    if (stored.manifest.phase != WatchPhase::watching) continue;
    const std::optional<gcs::Object> object = connection.stat(name);
    if (!object || object->generation != stored.generation) rewritten.push_back(name);
  }
  if (rewritten.empty()) return false;
  fetch_manifests(connection.bucket(), rewritten, scope, survey);
  look_up_recorded_objects(connection.bucket(), scope, survey);
  return true;
}

}  // namespace ptx::receiver
