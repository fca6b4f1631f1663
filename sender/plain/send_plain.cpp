#include "sender/plain/send_plain.hpp"

#include <algorithm>
#include <thread>

#include "common/base/retry.hpp"
#include "common/base/text.hpp"
#include "common/crypto/primitives.hpp"
#include "common/plain/headers.hpp"
#include "sender/plain/gzip_stream.hpp"
#include "sender/plain/tar_stream.hpp"
#include "sender/plain/upload.hpp"
#include "sender/source/fixed_source.hpp"

namespace ptx::sender {
namespace {

/// More than this only wait for the one thread that hashes and sends.
constexpr unsigned kMostCompressors = 16;

/// How the files are wrapped, and how the other end is told of it.
struct Form {
  enum class Wrapping { none, tar, tar_gzip };

  Wrapping wrapping = Wrapping::none;
  std::string name;
  std::string content_type;
  std::string curl_ending;  ///< What follows the URL in the receiver's command.
};

Form choose_form(const std::vector<Root>& roots, const Listing& listing, Compression compression) {
  constexpr std::size_t kLongestStem = 255 - std::string_view(".tar.gz").size();
  const std::string& first = roots.front().name;
  const bool one_file = roots.size() == 1 && !listing[0].is_folder();
  if (one_file && compression != Compression::always) {
    const std::string output = first.starts_with('-') ? "./" + first : first;
    return {Form::Wrapping::none, first, "application/octet-stream", "-o " + shell_word(output)};
  }
  const std::string stem = roots.size() == 1 && first.size() <= kLongestStem ? first : "files";
  if (compression == Compression::never) return {Form::Wrapping::tar, stem + ".tar", "application/x-tar", "| tar x"};
  return {Form::Wrapping::tar_gzip, stem + ".tar.gz", "application/gzip", "| tar xz"};
}

std::string curl_command(const std::string& url, const Form& form) {
  const bool looks_like_glob = url.find_first_of("[]{}") != std::string::npos;
  return cat(looks_like_glob ? "curl -gf " : "curl -f ", shell_word(url), ' ', form.curl_ending);
}

/// The open file, as it is.
class FileStream final : public Stream {
 public:
  explicit FileStream(StreamFiles& files) : files_(files) {}

  bool next(Piece& piece) override {
    const ByteView bytes = files_.read();
    piece.bytes.assign(bytes.begin(), bytes.end());
    piece.file_bytes = bytes.size();
    return !bytes.empty();
  }

 private:
  StreamFiles& files_;
};

class PlainSender {
 public:
  PlainSender(plain::RelayPath& path, StreamFiles& files, Form form, Session& session)
      : path_(path), files_(files), form_(std::move(form)), session_(session) {}

  Result run() {
    Retrier retrier(session_, session_.stop());
    while (!retrier.attempt([this] { offer(); })) {
      if (std::exchange(streaming_, false)) {
        session_.notice(Severity::warning, NoticeCode::stream_cut,
                        cat("the stream was cut (", retrier.last_failure(),
                            "). It is offered again from its start, so repeat the download"));
        retrier.progressed();
      }
      retrier.pause();
    }
    files_.look_again();
    for (const FileReport& problem : files_.problems()) session_.report(problem);
    return {.files = files_.tally().files,
            .bytes = files_.tally().bytes,
            .bytes_moved = session_.meter().moved(),
            .sha256 = sha256_,
            .problems = files_.problems()};
  }

 private:
  void offer() {
    session_.meter().set_activity(Activity::waiting, {Reason::awaiting_receiver, "for someone to fetch the stream"});
    session_.meter().set_position(0, Tally::of(files_.listing().entries()).bytes);
    if (form_.wrapping == Form::Wrapping::none) {
      offer_file();
    } else {
      offer_archive();
    }
  }

  void offer_file() {
    files_.refresh();
    if (!files_.open(0)) return;
    const std::uint64_t size = files_.opened().size;
    PlainUpload upload(path_, headers(), size, session_);
    // The relay has been told the size, so a new version needs a new offer.
    if (!upload.await_receiver([this] { return files_.is_unchanged(); }))
      throw PeerAbsent(Reason::changing, "the file is changing");
    FileStream file(files_);
    send(file, size, upload);
  }

  void offer_archive() {
    PlainUpload upload(path_, headers(), std::nullopt, session_);
    upload.await_receiver([] { return true; });
    files_.refresh();
    const std::uint64_t size = Tally::of(files_.listing().entries()).bytes;
    TarStream tar(files_);
    if (form_.wrapping == Form::Wrapping::tar) {
      send(tar, size, upload);
    } else {
      GzipStream gzip(tar, std::clamp(std::thread::hardware_concurrency(), 1U, kMostCompressors), session_.stop());
      send(gzip, size, upload);
    }
  }

  void send(Stream& stream, std::uint64_t file_bytes, PlainUpload& upload) {
    streaming_ = true;
    Meter& meter = session_.meter();
    meter.set_activity(Activity::moving);
    crypto::Sha256 sha256;
    std::uint64_t done = 0;
    for (Piece piece; stream.next(piece);) {
      sha256.update(piece.bytes);
      upload.write(piece.bytes);
      meter.count_carried(piece.file_bytes);
      meter.set_position(done += piece.file_bytes, file_bytes);
    }
    meter.set_activity(Activity::waiting, {Reason::awaiting_relay, "for the relay to pass on the end of the stream"});
    upload.finish();
    sha256_ = to_hex(sha256.finish());
  }

  [[nodiscard]] http::Headers headers() const {
    return {{"Content-Type", form_.content_type},
            {"Content-Disposition", plain::disposition_of(form_.name)},
            {"X-Piping", std::string(plain::kOffersAgain)}};
  }

  plain::RelayPath& path_;
  StreamFiles& files_;
  const Form form_;
  Session& session_;
  bool streaming_ = false;
  std::string sha256_;
};

}  // namespace

Result send_plain(const std::vector<Root>& roots, const SendOptions& options, Session& session) {
  plain::RelayPath path(options.destination, session);
  FixedSource source(roots, RunId{}, 0, session, FixedSource::Order::as_scanned);
  StreamFiles files(source, session);
  const Listing& listing = files.listing();
  if (listing.size() == 0)
    throw Error(ErrorKind::usage, "there is nothing to send. Check --include and --exclude",
                ErrorCode::nothing_selected);

  Form form = choose_form(roots, listing, options.compression);
  const Tally tally = Tally::of(listing.entries());
  path.make_contact();
  session.overview({.files = tally.files, .bytes = tally.bytes, .command = curl_command(path.url(), form)});
  session.notice(Severity::warning, NoticeCode::stream_unprotected,
                 "a plain stream is not end-to-end encrypted, and nothing confirms that it arrived. The relay can read "
                 "it, and whoever asks for the URL first gets it. Compare its SHA-256 at the other end");
  return PlainSender(path, files, std::move(form), session).run();
}

}  // namespace ptx::sender
