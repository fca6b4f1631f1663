#include "common/store/s3/multipart.hpp"

#include "common/base/retry.hpp"
#include "common/base/text.hpp"

namespace ptx::store::s3 {
namespace {

template <typename Page>
std::optional<Page> fetch_page(Endpoint& endpoint, const Command& command,
                               std::optional<Page> (*parse)(std::string_view), const Stop& stop) {
  std::optional<Page> page;
  try {
    Retrier(endpoint.session(), stop).persist([&] {
      const http::Response response = endpoint.perform(command, stop);
      endpoint.check(response, Action::list, command.name);
      page = parse(response.body);
    });
  } catch (const Refusal& refusal) {
    endpoint.session().notice(Severity::detail, NoticeCode::diagnostic, refusal.what());
  }
  return page;
}

}  // namespace

std::vector<UnfinishedUpload> find_uploads(Endpoint& endpoint, const std::string& name, const Stop& stop) {
  std::vector<UnfinishedUpload> found;
  for (UnfinishedUpload last;;) {
    Command command{.query = {{"uploads", ""}, {"prefix", name}}};
    if (!last.id.empty())
      command.query.insert(command.query.end(), {{"key-marker", last.name}, {"upload-id-marker", last.id}});
    const UploadPage page = fetch_page(endpoint, command, parse_uploads, stop).value_or(UploadPage());
    for (const UnfinishedUpload& upload : page.uploads) {
      if (name.ends_with('/') ? upload.name.starts_with(name) : upload.name == name) found.push_back(upload);
    }
    if (!page.has_more || page.uploads.empty() || page.uploads.back().id == last.id) return found;
    last = page.uploads.back();
  }
}

std::optional<std::map<std::uint64_t, std::string>> find_parts(Endpoint& endpoint, const UnfinishedUpload& upload,
                                                               const Stop& stop) {
  std::map<std::uint64_t, std::string> etags;
  for (;;) {
    Command command{.name = upload.name, .query = {{"uploadId", upload.id}}};
    if (!etags.empty()) command.query.emplace_back("part-number-marker", cat(etags.rbegin()->first));
    std::optional<PartPage> page = fetch_page(endpoint, command, parse_parts, stop);
    if (!page) return std::nullopt;
    const std::size_t before = etags.size();
    etags.merge(page->etags);
    if (!page->has_more || etags.size() == before) return etags;
  }
}

void abort_upload(Endpoint& endpoint, const UnfinishedUpload& upload, const Stop& stop) {
  try {
    Retrier(endpoint.session(), stop).persist([&] {
      endpoint.check(endpoint.perform({"DELETE", upload.name, {{"uploadId", upload.id}}}, stop), Action::remove,
                     upload.name);
    });
  } catch (const Refusal& refusal) {
    if (refusal.cause() == Refusal::Cause::gone) return;
    endpoint.session().notice(Severity::detail, NoticeCode::diagnostic, refusal.what());
    endpoint.session().notice_once(
        Severity::warning, NoticeCode::leftovers,
        "the parts of an abandoned upload could not be deleted, and may be billed. Allow "
        "s3:AbortMultipartUpload, or give the bucket a rule that deletes unfinished uploads");
  }
}

}  // namespace ptx::store::s3
