#include "common/store/saved_upload.hpp"

#include "common/base/environment.hpp"
#include "common/base/text.hpp"
#include "common/crypto/primitives.hpp"
#include "common/model/hash.hpp"

namespace ptx::store {
namespace {

constexpr std::string_view kFirstLine = "ptx upload 1\n";
constexpr std::size_t kMostSavedUploadBytes = 64 * kKiB;
constexpr std::chrono::hours kUploadLifetime{7 * 24};

std::string folder_path(std::string_view name = "uploads") {
  const std::string state = user_folder("XDG_STATE_HOME", ".local/state");
  if (state.empty()) throw Error(ErrorKind::storage, "HOME is not set");
  return fs::join(state, name);
}

/// Tells apart the machines and containers that were made from one disk, on Linux. A seat ends when this changes.
std::string describe_machine() {
  std::string text;
  for (const char* path : {"/proc/sys/kernel/random/boot_id", "/proc/sys/kernel/hostname"}) {
    try {
      std::array<std::uint8_t, 128> bytes{};
      const std::string_view line = text_of(ByteView(bytes).first(fs::File::open_to_read(path).read_at(0, bytes)));
      text += cat(' ', line.substr(0, line.find('\n')));
    } catch (const fs::SystemError&) {  // NOLINT(bugprone-empty-catch): other systems have no such file.
    }
  }
  return text;
}

}  // namespace

SavedUpload::SavedUpload(Session& session, std::string_view object, std::string version, std::string_view folder)
    : session_(session), name_(to_hex(hash_of(bytes_of(object)))), version_(std::move(version)) {
  try {
    folder_ = fs::Directory::create(folder_path(folder), 0700);
    fs::File file = folder_->open_file(name_, fs::Access::write_or_create);
    if (file.try_lock() == fs::Lock::busy) return;  // Two processes must not feed one upload.
    file_ = std::move(file);
    const std::string text = file_->read_all(kMostSavedUploadBytes);
    const std::string head = cat(kFirstLine, version_, '\n');
    if (text.starts_with(head + '/') && text.ends_with('\n')) {
      upload_ = text.substr(head.size(), text.find('\n', head.size()) - head.size());
    }
  } catch (const Error& error) {
    warn(error);
  }
}

SavedUpload::~SavedUpload() {
  try {
    if (file_ && upload_.empty()) folder_->remove(name_);
  } catch (const Error& error) {
    warn(error);
  }
}

void SavedUpload::save(std::string upload) {
  upload_ = std::move(upload);
  if (!file_) return;
  try {
    file_->truncate(0);
    if (!upload_.empty()) file_->write_at(0, bytes_of(cat(kFirstLine, version_, '\n', upload_, '\n')));
  } catch (const Error& error) {
    warn(error);
  }
}

void SavedUpload::warn(const Error& error) {
  session_.notice(Severity::detail, NoticeCode::diagnostic, error.what());
  session_.notice_once(Severity::warning, NoticeCode::no_scratch_space,
                       "unfinished uploads cannot be noted on this disk, so a file that is under way will start again "
                       "if ptx is restarted. Set XDG_STATE_HOME to a folder that can be written");
}

Seat::Seat(Session& session, std::string_view url) : tag_(crypto::random<Tag>()) {
  if (session.options().dry_run) return;
  saved_.emplace(session, url, "seat" + describe_machine(), "stores");
  if (saved_->upload().empty()) saved_->save('/' + to_hex(tag_));
  tag_ = tag_of(saved_->upload());
}

bool Seat::is_known(std::string_view url) {
  try {
    return fs::status_of(fs::join(folder_path("stores"), to_hex(hash_of(bytes_of(url))))).has_value();
  } catch (const Error&) {
    return false;
  }
}

void sweep_saved_uploads(Session& session) {
  const std::chrono::nanoseconds expired = std::chrono::system_clock::now().time_since_epoch() - kUploadLifetime;
  try {
    if (!fs::status_of(folder_path())) return;
    const fs::Directory folder = fs::Directory::open(folder_path());
    for (const std::string& name : folder.names()) {
      const std::optional<fs::Status> status = folder.status(name);
      if (status && status->mtime_ns < expired.count()) folder.remove(name);
    }
  } catch (const Error& error) {
    session.notice(Severity::detail, NoticeCode::diagnostic, error.what());
  }
}

}  // namespace ptx::store
