#pragma once

#include "receiver/extract/incoming_file.hpp"
#include "receiver/extract/scratch.hpp"
#include "receiver/plain/stream_body.hpp"

namespace ptx::receiver {

/// One response on its way to becoming a file. Unless finish() publishes it, it leaves nothing behind.
class Download final : public StreamBody {
 public:
  /// The opening's name must come from safe_name(). `destination` must be claimed.
  Download(const Opening& opening, const Destination& destination, Session& session);

  [[nodiscard]] bool has_clashed() const override { return incoming_.arrival() == Arrival::different; }
  Result finish() override;

 private:
  void store(std::uint64_t offset, ByteView bytes) override { incoming_.write(offset, bytes); }
  bool publish();

  const Destination& destination_;
  Session& session_;
  Place place_;
  Scratch scratch_;
  fs::File staging_;
  IncomingFile incoming_;
};

/// Why a file may not be called so, if it may not.
std::optional<std::string> fault_in_name(std::string_view name);
/// The name that a download arrives under. Throws ErrorKind::remote if `name` is unsafe.
std::string safe_name(const std::string& name, const Destination& destination, const ReceiveOptions& options);
/// A download has no mode, so it gets what the umask allows, which a new folder shows.
std::uint16_t mode_of_new_file(const Scratch& scratch);

}  // namespace ptx::receiver
