#include "receiver/plain/download.hpp"

#include "common/base/text.hpp"
#include "common/model/limits.hpp"
#include "receiver/disk/committer.hpp"
#include "receiver/extract/archive_names.hpp"

namespace ptx::receiver {
namespace {

constexpr std::size_t kLongestName = 255;

Place place_of(const std::string& name, const Destination& destination, const Options& options) {
  fs::Confined tree(*destination.root());
  Aliases aliases(*destination.root());
  return Place::at(name, tree, aliases, options);
}

}  // namespace

std::optional<std::string> fault_in_name(std::string_view name) {
  if (name.size() > kLongestName) return cat("it is longer than ", kLongestName, " bytes");
  if (auto fault = fault_in_path(name)) return fault;
  if (name.find('/') != std::string_view::npos) return "it has a folder in it";
  return std::nullopt;
}

std::string safe_name(const std::string& name, const Destination& destination, const ReceiveOptions& options) {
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

std::uint16_t mode_of_new_file(const Scratch& scratch) { return scratch.folder().handle().status().mode & 0666U; }

Download::Download(const Opening& opening, const Destination& destination, Session& session)
    : StreamBody(opening, session),
      destination_(destination),
      session_(session),
      place_(place_of(name(), destination, session.options())),
      scratch_(destination, name(), "stream"),
      staging_(scratch_.folder().open_file(name(), fs::Access::write_or_create)),
      incoming_(staging_, declared_size().value_or(0), destination, session) {
  destination.mention_substitutes(name());
  if (const auto limit = destination.limit_against(name(), declared_size().value_or(0))) {
    throw Error(ErrorKind::storage, cat("cannot store ", quote(name()), ": ", *limit));
  }
  incoming_.begin(place_, destination.root(), name(), declared_size());
}

bool Download::publish() {
  if (!staging_.set_mode(mode_of_new_file(scratch_))) destination_.warn_of_plain_disk();
  Committer committer(*destination_.root(), session_);
  committer.sync(incoming_.holder());
  staging_.close();
  committer.sync_data();
  if (incoming_.arrival() == Arrival::staged && !committer.move(scratch_.folder(), name(), name(), place_.occupant))
    return false;
  committer.note_name(name());
  committer.sync_names();
  return true;
}

Result Download::finish() {
  Result result{.bytes_moved = session_.meter().moved()};
  if (!has_clashed()) result.sha256 = checked_digest();
  const Arrival arrival = incoming_.finish(received());
  FileReport report{name(), declared_size().value_or(received())};
  if (arrival == Arrival::different || !publish()) {
    report = make_report(name(), report.size, FileStatus::different,
                         arrival == Arrival::different ? incoming_.reason_to_keep() : kPlaceTaken);
    result.problems = {report};
  } else {
    report.status = arrival == Arrival::identical ? FileStatus::identical : FileStatus::delivered;
    result.files = 1;
    result.bytes = received();
  }
  session_.report(report);
  return result;
}

}  // namespace ptx::receiver
