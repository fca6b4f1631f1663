#pragma once

#include "receiver/extract/incoming_file.hpp"
#include "receiver/extract/scratch.hpp"
#include "receiver/plain/stream_body.hpp"

namespace ptx::receiver {

/// One response on its way to becoming a file. Unless finish() publishes it, it leaves nothing behind.
class Download final : public StreamBody {
 public:
  /// Takes the file's name from `response`, or else `url_name`. Throws ErrorKind::remote if the name is unsafe.
  /// `destination` must be claimed.
  Download(const http::Response& response, const std::string& url_name, const Destination& destination,
           const ReceiveOptions& options, Session& session);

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

}  // namespace ptx::receiver
