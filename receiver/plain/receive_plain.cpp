#include "receiver/plain/receive_plain.hpp"

#include <algorithm>
#include <variant>

#include "common/base/retry.hpp"
#include "common/base/text.hpp"
#include "common/fs/path.hpp"
#include "common/plain/headers.hpp"
#include "common/plain/relay_path.hpp"
#include "common/store/download.hpp"
#include "common/store/web/web_store.hpp"
#include "receiver/extract/extractor.hpp"
#include "receiver/plain/download.hpp"
#include "receiver/plain/piped_download.hpp"

namespace ptx::receiver {
namespace {

namespace web = store::web;

crypto::FileDigest wanted_digest(const ReceiveOptions& options) {
  return crypto::FileDigest::from_hex(crypto::FileDigest::Kind::sha256, options.sha256);
}

void check_options(const ReceiveOptions& options) {
  if (!options.sha256.empty() && !wanted_digest(options))
    throw Error(ErrorKind::usage, "--sha256 takes 64 hexadecimal digits, as sha256sum prints them");
  if (options.dry_run) {
    throw Error(ErrorKind::usage, "looking at a plain stream uses it up, so it has no dry run. Try one at the sender");
  }
  if (!options.extract && !(options.include.empty() && options.exclude.empty())) {
    throw Error(
        ErrorKind::usage,
        "a plain stream is one file, so --include and --exclude need --extract here. Or give them to the sender");
  }
}

/// An escaped slash parts folders too, as in the links of Firebase.
std::string last_name_in(const std::string& url) {
  return std::string(fs::name_of(http::unescape(http::Url::parse(url).value_or(http::Url()).path)));
}

class PlainReceiver {
 public:
  PlainReceiver(const std::string& url, const ReceiveOptions& options, Session& session)
      : path_(url, session), options_(options), session_(session) {
    if (means_standard_output(options.directory)) {
      output_.emplace(session);
    } else {
      destination_.emplace(options.directory, session);
    }
  }

  /// Returns the store of a file that has ranges, and otherwise the result of the stream.
  std::variant<Result, std::unique_ptr<web::WebStore>> run() {
    path_.make_contact();
    if (destination_) destination_->claim();
    fetch();
    if (ranges_) return std::move(ranges_);
    Result result = download_->finish();
    if (options_.extract && result.problems.empty()) {
      result.problems = Extractor(session_).unpack(destination_.value(), {download_->name()}, true);
    } else if (options_.extract) {
      session_.notice(Severity::warning, NoticeCode::not_unpacked,
                      cat("nothing was unpacked, since ", quote(download_->name()), " was not saved"));
    }
    return result;
  }

 private:
  /// Ends a call whose file is better fetched in ranges.
  struct HasRanges {};

  void fetch() {
    Retrier retrier(session_, session_.stop());
    while (!retrier.attempt([this] { request(); })) {
      if (download_) {
        const std::string cut = cat("the stream of ", quote(download_->name()), " broke off after ",
                                    format_size(download_->received()), " (", retrier.last_failure(), ")");
        if (!offered_again_)
          throw Error(ErrorKind::link, cut + ". Nothing was saved, and any sender has to start again too");
        session_.notice(Severity::warning, NoticeCode::stream_cut,
                        cut + ". Waiting for the sender to offer it again from its start");
        download_.reset();
        retrier.progressed();
      }
      retrier.pause();
    }
  }

  void request() {
    session_.meter().set_activity(Activity::waiting, {Reason::awaiting_sender, "for someone to send the stream"});
    link_ = {path_.url()};
    http::Response response;
    try {
      response = ask();
      while (link_.follow(response)) response = ask();
    } catch (const HasRanges&) {
      return;
    } catch (const Error&) {
      path_.note_taken();
      throw;
    }
    if (download_) return;
    // A relay has its own words for what is wrong.
    const bool is_lasting = response.status >= 400 && !store::is_passing_status(response.status);
    if (is_lasting && !refusal_.starts_with("[ERROR] ")) web::throw_refusal(link_, response);
    path_.refused(response, refusal_);
  }

  http::Response ask() {
    refusal_.clear();
    http::Request request = link_.request();
    request.on_body = [this](const http::Response& response, ByteView bytes) { take(response, bytes); };
    request.stall_timeout = plain::stream_patience(session_);
    request.may_wait = true;
    http::Call call(path_.client(), std::move(request));
    for (bool finished = false; !finished;) {
      path_.client().poll();
      finished = call.finished();
      // A relay says nothing until the sender's first byte, however long that takes.
      if (call.response().status == 0) {
        if (call.silence() > 1s) session_.meter().clear_hold_up();
        continue;
      }
      take(call.response(), {});
      if (download_ ? download_->has_clashed() : refusal_.size() > kLongestRefusal) break;
      call.check_stall();
    }
    return call.response();
  }

  void take(const http::Response& response, ByteView bytes) {
    if (!plain::RelayPath::accepts(response)) {
      if (refusal_.size() <= kLongestRefusal) refusal_ += text_of(bytes);
      return;
    }
    if (!download_) begin(response);
    while (!bytes.empty()) {
      const ByteView slice = bytes.first(std::min(bytes.size(), session_.limiter().slice()));
      session_.limiter().admit(slice.size(), session_.stop());
      download_->write(slice);
      bytes = bytes.subspan(slice.size());
    }
  }

  void begin(const http::Response& response) {
    path_.note_accepted();
    offered_again_ = response.header("x-piping") == plain::kOffersAgain;
    link_.arrive(response);
    const crypto::FileDigest wanted = wanted_digest(options_);
    const Opening opening{response, choose_name(response), wanted ? wanted : link_.digest};
    if (wanted && link_.digest.kind == wanted.kind && link_.digest != wanted)
      throw web::wrong_digest(opening.name, link_.digest.hex, wanted.hex);
    if (!opening.digest) {
      session_.notice_once(Severity::note, NoticeCode::no_digest,
                           "the server gives no hash to check the file against. If you have one, add --sha256");
    }
    if (web::offers_ranges(link_, response, session_)) {
      web::WebStore::File file{.url = path_.url(), .name = opening.name, .wanted = wanted};
      if (destination_) file.mode = mode_of_new_file(Scratch(*destination_, opening.name, "stream"));
      ranges_ = std::make_unique<web::WebStore>(std::move(file), link_, response, session_);
      throw HasRanges();
    }
    if (!link_.validator.first.empty() && web::length_of(response) != 0) {
      session_.notice_once(Severity::note, NoticeCode::no_ranges,
                           "the server gives this file only as a whole, so it cannot resume after a cut");
    }
    if (destination_) {
      download_ = std::make_unique<Download>(opening, *destination_, session_);
    } else {
      download_ = std::make_unique<PipedDownload>(opening, output_.value(), session_);
    }
  }

  /// The URL that was given counts before the one it led to, which often ends in a hash.
  [[nodiscard]] std::string choose_name(const http::Response& response) const {
    const std::string given = last_name_in(path_.url());
    const std::string name = plain::name_in_disposition(response.header("content-disposition").value_or(""))
                                 .value_or(given.empty() ? last_name_in(link_.url) : given);
    if (destination_) return safe_name(name, *destination_, options_);
    return fault_in_name(name) ? "download" : name;
  }

  static constexpr std::size_t kLongestRefusal = 4 * kKiB;

  plain::RelayPath path_;
  const ReceiveOptions& options_;
  Session& session_;
  // One of these two is set.
  std::optional<StandardOutput> output_;
  std::optional<Destination> destination_;
  web::Link link_;
  std::unique_ptr<web::WebStore> ranges_;
  std::unique_ptr<StreamBody> download_;
  bool offered_again_ = false;
  std::string refusal_;
};

}  // namespace

Result receive_plain(const std::string& url, const ReceiveOptions& options, Session& session,
                     const FetchFromStore& fetch_ranges) {
  check_options(options);
  auto found = PlainReceiver(url, options, session).run();
  if (Result* streamed = std::get_if<Result>(&found)) return std::move(*streamed);
  web::WebStore& store = *std::get<1>(found);
  Result result = fetch_ranges(store);
  if (result.files != 0) result.sha256 = store.sha256();
  return result;
}

}  // namespace ptx::receiver
