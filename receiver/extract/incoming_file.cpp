#include "receiver/extract/incoming_file.hpp"

#include <algorithm>
#include <cstring>

#include "common/base/text.hpp"
#include "common/checkpoint/file_contents.hpp"
#include "common/model/replace_policy.hpp"

namespace ptx::receiver {
namespace {

constexpr std::uint64_t kReadBytes = 256 * kKiB;
constexpr std::uint64_t kWritebackBytes = 8 * kMiB;

[[noreturn]] void refuse_changed(const fs::File& file) {
  throw Error(ErrorKind::storage,
              cat(quote(file.name()), " changed while it was being read. Stop whatever writes to it, and try again"));
}

}  // namespace

Place Place::at(std::string_view path, fs::Confined& tree, Aliases& aliases, const Options& options) {
  Place place{tree.status(path)};
  if (!place.occupant) return place;
  if (place.occupant->kind == fs::Kind::directory) {
    place.reason_to_keep = {Reason::obstructed, "a folder has this name; move it away"};
  } else if (aliases.is_alias(path)) {
    place.reason_to_keep = {Reason::name_clash,
                            "this disk does not tell its name from another that is there; move that away"};
  } else if (decide_replacement({.overwrite = options.overwrite}) == Replacement::refuse) {
    place.reason_to_keep = {Reason::differs, "something different has this name; --overwrite replaces it"};
  }
  return place;
}

bool is_zeros(ByteView bytes) {
  return bytes.empty() || (bytes.front() == 0 && std::memcmp(bytes.data(), bytes.data() + 1, bytes.size() - 1) == 0);
}

void read_extents(const fs::File& file, std::uint64_t size, Session& session,
                  const std::function<void(std::uint64_t, ByteView)>& take) {
  Bytes buffer(std::min(size, kReadBytes));
  for (std::uint64_t offset = 0; offset < size; offset += buffer.size()) {
    session.stop().check();
    session.meter().note_progress();
    buffer.resize(std::min(size - offset, kReadBytes));
    if (file.read_at(offset, buffer) != buffer.size()) refuse_changed(file);
    if (!is_zeros(buffer)) take(offset, buffer);
  }
}

void IncomingFile::begin(const Place& place, const fs::Directory* folder, std::string_view name,
                         std::optional<std::uint64_t> size) {
  place_ = place;
  const std::optional<fs::Status>& status = place.occupant;
  if (status && status->kind == fs::Kind::file && folder != nullptr && folder->can_read(name))
    old_ = folder->find_file(name);
  name_ = name;
  if (old_ && size.value_or(status->size) == status->size) {
    arrival_ = Arrival::identical;
  } else {
    diverge();
  }
}

bool IncomingFile::matches(std::uint64_t offset, ByteView bytes) {
  while (matched_ < offset) {
    session_.stop().check();
    session_.meter().note_progress();
    buffer_.resize(std::min(offset - matched_, kReadBytes));
    if (old_->read_at(matched_, buffer_) != buffer_.size() || !is_zeros(buffer_)) return false;
    matched_ += buffer_.size();
  }
  buffer_.resize(bytes.size());
  if (old_->read_at(offset, buffer_) != bytes.size() || text_of(buffer_) != text_of(bytes)) return false;
  matched_ += bytes.size();
  return true;
}

void IncomingFile::diverge() {
  if (place_.reason_to_keep) {
    arrival_ = Arrival::different;
    return;
  }
  arrival_ = Arrival::staged;
  destination_.require_space(disk_bytes_);
  if (matched_ == 0) return;
  read_extents(*old_, matched_, session_,
               [this](std::uint64_t offset, ByteView bytes) { staging_.write_at(offset, bytes); });
  require_old_file_unchanged();
}

void IncomingFile::require_old_file_unchanged() const {
  if (!old_->status().unchanged_since(*place_.occupant)) refuse_changed(*old_);
}

void IncomingFile::write(std::uint64_t offset, ByteView bytes) {
  if (arrival_ == Arrival::identical && !matches(offset, bytes)) diverge();
  if (arrival_ != Arrival::staged) return;
  staging_.write_at(offset, bytes);
  if (const std::uint64_t end = offset + bytes.size(); end >= written_back_ + kWritebackBytes) {
    staging_.start_writeback(written_back_, end - written_back_);
    written_back_ = end;
  }
}

Arrival IncomingFile::finish(std::uint64_t size) {
  if (arrival_ == Arrival::identical && (size != place_.occupant->size || !matches(size, {}))) diverge();
  if (arrival_ == Arrival::identical) require_old_file_unchanged();
  if (arrival_ != Arrival::staged) return arrival_;
  staging_.truncate(size);
  if (old_ && checkpoint::is_cut_over_whole(name_, checkpoint::contents_of(staging_), *old_)) {
    place_.reason_to_keep = {Reason::cut_short, "it is cut short, so the whole file that has its name stays"};
    arrival_ = Arrival::different;
  }
  return arrival_;
}

}  // namespace ptx::receiver
