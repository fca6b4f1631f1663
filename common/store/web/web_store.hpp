#pragma once

#include "common/store/web/linked_store.hpp"

namespace ptx::store::web {

/// The file at a URL whose server gives ranges, as a store with one object.
class WebStore final : public LinkedStore {
 public:
  struct File {
    std::string url;  ///< As the user gave it.
    std::string name;
    std::uint16_t mode = 0644;
    FileDigest wanted;  ///< The SHA-256 that the user gave.
  };

  /// `response` is the answer to a GET of `link`, which is where the file's URL has led.
  WebStore(File file, const Link& link, const http::Response& response, Session& session);

  void greet(Action /*purpose*/) override {}
  std::optional<Object> stat(const std::string& name, const Stop& stop) override;
  void list(const ListQuery& /*query*/, const std::function<void(Object)>& /*visit*/, const Stop& /*stop*/) override {}
  /// Throws ErrorCode::wrong_digest once the same bytes have twice failed the user's digest.
  [[nodiscard]] std::optional<bool> compare_digest(const Object& object, const ReadAt& read) const override;
  [[nodiscard]] bool versions_vouch() const override { return has_validator_; }

  /// Of the file that was checked last.
  [[nodiscard]] std::string sha256() const;

 private:
  Link find_link(const Object& object, const Stop& stop) override;
  [[nodiscard]] Object describe(const Link& link, const http::Response& response) const;

  const File file_;
  const bool has_validator_;
  mutable std::mutex mutex_;
  Object latest_;
  mutable FileDigest checked_;
};

/// Whether the file that `response` has begun to give can be fetched in ranges. It finds out on a second connection,
/// and only if the headers rule out a relay, so a stream or a link that works once is not used up.
bool offers_ranges(const Link& link, const http::Response& response, Session& session);

/// Throws what it means that a web server has answered with this in place of its file.
[[noreturn]] void throw_refusal(const Link& link, const http::Response& response);
Error wrong_digest(std::string_view name, std::string_view found, std::string_view wanted);

}  // namespace ptx::store::web
