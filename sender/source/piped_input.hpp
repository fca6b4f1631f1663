#pragma once

#include "sender/source/scan.hpp"

namespace ptx::sender {

/// The one file of a send that comes from a pipe or a descriptor, or that is given a name.
class PipedInput {
 public:
  /// Nothing for an ordinary send. Reads nothing. Throws ErrorKind::usage.
  static std::optional<PipedInput> open(const std::vector<std::string>& paths, const SendOptions& options,
                                        Session& session);

  /// Reads a pipe to its end, into a temporary file, since a transfer has to read some bytes more than once. The result
  /// can be read while this lasts.
  Root read(Session& session);

 private:
  PipedInput(fs::File file, std::string name) : file_(std::move(file)), name_(std::move(name)) {}

  fs::File file_;
  std::string name_;
};

}  // namespace ptx::sender
