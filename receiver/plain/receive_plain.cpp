#include "receiver/plain/receive_plain.hpp"

#include <algorithm>

#include "common/base/retry.hpp"
#include "common/base/text.hpp"
#include "common/plain/headers.hpp"
#include "common/plain/relay_path.hpp"
#include "receiver/extract/extractor.hpp"
#include "receiver/plain/download.hpp"
#include "receiver/plain/piped_download.hpp"

namespace ptx::receiver {
namespace {

void check_options(const ReceiveOptions& options) {
  constexpr std::size_t kDigits = 2 * std::tuple_size_v<crypto::Digest>;
  const std::string& digest = options.sha256;
  if (!digest.empty() &&
      (digest.size() != kDigits || digest.find_first_not_of("0123456789abcdefABCDEF") != std::string::npos)) {
    throw Error(ErrorKind::usage, cat("--sha256 takes ", kDigits, " hexadecimal digits, as sha256sum prints them"));
  }
  if (options.dry_run) {
    throw Error(ErrorKind::usage, "looking at a plain stream uses it up, so it has no dry run. Try one at the sender");
  }
  if (!options.extract && !(options.include.empty() && options.exclude.empty())) {
    throw Error(
        ErrorKind::usage,
        "a plain stream is one file, so --include and --exclude need --extract here. Or give them to the sender");
  }
}

class PlainReceiver {
 public:
  /// Called for each response that opens the stream.
  using Begin = std::function<std::unique_ptr<StreamBody>(const http::Response&)>;

  PlainReceiver(plain::RelayPath& path, Session& session, Begin begin)
      : path_(path), session_(session), begin_(std::move(begin)) {}

  /// Returns a download that is whole or has clashed.
  StreamBody& fetch() {
    Retrier retrier(session_, session_.stop());
    while (!retrier.attempt([this] { request(); })) {
      if (download_) {
        const std::string cut = cat("the stream of ", quote(download_->name()), " broke off after ",
                                    format_size(download_->received()), " (", retrier.last_failure(), ")");
        if (!offered_again_) throw Error(ErrorKind::link, cut + ". Nothing was saved; start both ends again");
        session_.notice(Severity::warning, NoticeCode::stream_cut,
                        cut + ". Waiting for the sender to offer it again from its start");
        download_.reset();
        retrier.progressed();
      }
      retrier.pause();
    }
    return *download_;
  }

 private:
  void request() {
    session_.meter().set_activity(Activity::waiting, {Reason::awaiting_sender, "for someone to send the stream"});
    refusal_.clear();
    http::Call call(path_.client(),
                    {.url = path_.url(),
                     .on_body = [this](const http::Response& response, ByteView bytes) { take(response, bytes); },
                     .stall_timeout = plain::stream_patience(session_),
                     .may_wait = true});
    try {
      follow(call);
    } catch (const Error&) {
      path_.note_taken();
      throw;
    }
    if (!download_) path_.refused(call.response(), refusal_);
  }

  void follow(http::Call& call) {
    for (bool finished = false; !finished;) {
      path_.client().poll();
      finished = call.finished();
      // A relay says nothing until the sender's first byte, however long that takes.
      if (call.response().status == 0) {
        if (call.silence() > 1s) session_.meter().clear_hold_up();
        continue;
      }
      take(call.response(), {});
      if (download_ ? download_->has_clashed() : refusal_.size() > kLongestRefusal) return;
      call.check_stall();
    }
  }

  void take(const http::Response& response, ByteView bytes) {
    if (!plain::RelayPath::accepts(response)) {
      if (refusal_.size() <= kLongestRefusal) refusal_ += text_of(bytes);
      return;
    }
    if (!download_) {
      path_.note_accepted();
      offered_again_ = response.header("x-piping") == plain::kOffersAgain;
      download_ = begin_(response);
    }
    while (!bytes.empty()) {
      const ByteView slice = bytes.first(std::min(bytes.size(), session_.limiter().slice()));
      session_.limiter().admit(slice.size(), session_.stop());
      download_->write(slice);
      bytes = bytes.subspan(slice.size());
    }
  }

  static constexpr std::size_t kLongestRefusal = 4 * kKiB;

  plain::RelayPath& path_;
  Session& session_;
  const Begin begin_;
  std::unique_ptr<StreamBody> download_;
  bool offered_again_ = false;
  std::string refusal_;
};

Result write_to_output(plain::RelayPath& path, const ReceiveOptions& options, Session& session) {
  StandardOutput output(session);
  path.make_contact();
  PlainReceiver receiver(path, session, [&](const http::Response& response) {
    return std::make_unique<PipedDownload>(response, path.last_name(), output, options, session);
  });
  return receiver.fetch().finish();
}

}  // namespace

Result receive_plain(const std::string& url, const ReceiveOptions& options, Session& session) {
  check_options(options);
  plain::RelayPath path(url, session);
  if (means_standard_output(options.directory)) return write_to_output(path, options, session);
  Destination destination(options.directory, session);
  path.make_contact();
  destination.claim();

  PlainReceiver receiver(path, session, [&](const http::Response& response) {
    return std::make_unique<Download>(response, path.last_name(), destination, options, session);
  });
  StreamBody& download = receiver.fetch();
  Result result = download.finish();
  if (options.extract && result.problems.empty()) {
    result.problems = Extractor(session)(destination, {download.name()}, true);
  } else if (options.extract) {
    session.notice(Severity::warning, NoticeCode::not_unpacked,
                   cat("nothing was unpacked, since ", quote(download.name()), " was not saved"));
  }
  return result;
}

}  // namespace ptx::receiver
