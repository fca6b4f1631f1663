#include "receiver/plain/download.hpp"

#include <charconv>

#include "common/base/text.hpp"
#include "common/model/limits.hpp"
#include "common/plain/headers.hpp"
#include "receiver/disk/committer.hpp"
#include "receiver/extract/archive_names.hpp"

namespace ptx::receiver {
namespace {

constexpr std::size_t kLongestName = 255;

std::optional<std::string> fault_in_name(std::string_view name) {
  if (name.size() > kLongestName) return cat("it is longer than ", kLongestName, " bytes");
  if (auto fault = fault_in_path(name)) return fault;
  if (name.find('/') != std::string_view::npos) return "it has a folder in it";
  return std::nullopt;
}

std::string name_of(const http::Response& response, const std::string& url_name, const Destination& destination,
                    const ReceiveOptions& options) {
  std::string name = plain::name_in_disposition(response.header("content-disposition").value_or("")).value_or(url_name);
  if (const auto fault = fault_in_name(name)) {
    throw Error(ErrorKind::remote, cat("refused the name ", quote(name.substr(0, kLongestName)), ": ", *fault,
                                       ". Send it under a simple name, or end the URL with one"));
  }
  destination.check_dot_name(name);
  // An earlier run may have unpacked a folder of this name from it.
  const bool steps_aside = options.extract && kind_of_name(name) == NameKind::says_nothing &&
                           name.size() + kAsideEnding.size() <= kLongestName &&
                           destination.root()->status(cat(name, kAsideEnding)) && destination.root()->status(name);
  return steps_aside ? cat(name, kAsideEnding) : name;
}

/// The size that the response declares. libcurl fails a body that stops short of it, or of its last chunk.
std::optional<std::uint64_t> size_of(const http::Response& response, const ReceiveOptions& options) {
  if (ascii_lower(response.header("transfer-encoding").value_or("")).ends_with("chunked")) return std::nullopt;
  const std::string_view text = response.header("content-length").value_or("");
  std::int64_t size = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), size);
  if (error == std::errc() && end == text.data() + text.size() && size >= 0) return size;
  if (!options.sha256.empty()) return std::nullopt;
  throw Error(
      ErrorKind::remote,
      "the server gives the stream neither a length nor an end mark, so a cut would look like its end. Give its "
      "digest with --sha256, or use another relay");
}

Place place_of(const std::string& name, const Destination& destination, const Options& options) {
  fs::Confined tree(*destination.root());
  Aliases aliases(*destination.root());
  return Place::at(name, tree, aliases, options);
}

}  // namespace

Download::Download(const http::Response& response, const std::string& url_name, const Destination& destination,
                   const ReceiveOptions& options, Session& session)
    : destination_(destination),
      options_(options),
      session_(session),
      name_(name_of(response, url_name, destination, options)),
      size_(size_of(response, options)),
      place_(place_of(name_, destination, options)),
      scratch_(destination, name_, "stream"),
      staging_(scratch_.folder().open_file(name_, fs::Access::write_or_create)),
      incoming_(staging_, size_.value_or(0), destination, session) {
  session.overview({.files = 1, .bytes = size_.value_or(0)});
  incoming_.begin(place_, destination.root(), name_, size_);
  session.meter().set_file(name_);
  session.meter().set_activity(Activity::moving);
}

void Download::write(ByteView bytes) {
  sha256_.update(bytes);
  incoming_.write(received_, bytes);
  received_ += bytes.size();
  Meter& meter = session_.meter();
  meter.count_moved(bytes.size());
  meter.count_carried(bytes.size());
  meter.set_position(received_, size_.value_or(0));
}

bool Download::publish() {
  // A stream has no mode, so the file gets what the umask allows, which the new folder around it shows.
  if (!staging_.set_mode(scratch_.folder().handle().status().mode & 0666U)) destination_.warn_of_plain_disk();
  Committer committer(*destination_.root(), session_);
  committer.sync(incoming_.holder());
  staging_.close();
  committer.sync_data();
  if (incoming_.arrival() == Arrival::staged && !committer.move(scratch_.folder(), name_, name_, place_.occupant))
    return false;
  committer.note_name(name_);
  committer.sync_names();
  return true;
}

Result Download::finish() {
  Result result{.bytes_moved = session_.meter().moved()};
  if (!has_clashed()) result.sha256 = to_hex(sha256_.finish());
  if (!has_clashed() && !options_.sha256.empty() && result.sha256 != ascii_lower(options_.sha256)) {
    throw Error(ErrorKind::remote, cat("the SHA-256 of ", quote(name_), " is ", result.sha256, ", not ",
                                       options_.sha256, ", so it was not saved. Check the digest, and send it again"));
  }
  const Arrival arrival = incoming_.finish(received_);
  FileReport report{name_, size_.value_or(received_)};
  if (arrival == Arrival::different || !publish()) {
    report.status = FileStatus::different;
    report.reason = arrival == Arrival::different ? place_.reason_to_keep : kPlaceTaken;
    result.problems = {report};
  } else {
    report.status = arrival == Arrival::identical ? FileStatus::identical : FileStatus::delivered;
    result.files = 1;
    result.bytes = received_;
  }
  session_.report(report);
  return result;
}

}  // namespace ptx::receiver
