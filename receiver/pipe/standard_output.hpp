#pragma once

#include "common/base/session.hpp"
#include "common/fs/file.hpp"

namespace ptx::receiver {

/// Whether this ReceiveOptions::directory asks for standard output.
bool means_standard_output(std::string_view directory);

/// Where `-o -` puts a file. Failures throw ErrorKind::storage.
class StandardOutput {
 public:
  /// Throws ErrorKind::usage for a terminal, which a peer's bytes must not steer.
  explicit StandardOutput(Session& session);

  /// The time that a slow reader takes does not count towards Options::timeout.
  void write(ByteView bytes);
  void write(const fs::File& file);
  /// Makes the bytes durable, if they went to a file.
  void finish();

  [[nodiscard]] std::uint64_t written() const { return written_; }

 private:
  Session& session_;
  fs::File file_;
  std::uint64_t written_ = 0;
};

/// Says that a file cannot be passed on as it comes, and why.
void announce_spool(Session& session, std::string_view why);

}  // namespace ptx::receiver
