#pragma once

#include "common/base/session.hpp"
#include "common/wire/frame.hpp"
#include "receiver/source.hpp"
#include "receiver/sources/shared_base.hpp"
#include "receiver/sources/transport.hpp"

namespace ptx::receiver {

/// A ptx sender, asked by the wire protocol over any transport.
class SenderSource final : public Source {
 public:
  SenderSource(const crypto::Code& code, Transport& transport, Session& session)
      : code_(code), transport_(transport), session_(session), line_(transport.open(session.stop())) {}

  std::shared_ptr<const Listing> list(bool await_change) override;
  std::unique_ptr<Channel> open_channel(const Stop& stop) override;
  std::vector<std::size_t> find_base(std::span<const fs::FoundFile> local) override;
  [[nodiscard]] Hash identity() const override { return hash_of(code_.derive("ledger")); }
  [[nodiscard]] std::int64_t listed_at_ns() const override { return listed_at_ns_; }
  void report_progress(const Stop& stop) override;
  void confirm(const Receipt& receipt) override;

 private:
  class SenderChannel;
  using FrameHandler = std::function<void(const wire::Frame&)>;

  /// Returns whether every frame arrived intact. With `payload`, the reply counts as such.
  bool ask(Transport::Line& line, const Stop& stop, decltype(wire::Request::body) body, const FrameHandler& take,
           Answers* payload = nullptr);
  [[nodiscard]] wire::Request make_request(decltype(wire::Request::body) body);
  void take_listing_frame(const wire::Frame& frame, codec::Decoder& decoder);

  crypto::Code code_;
  Transport& transport_;
  Session& session_;
  std::unique_ptr<Transport::Line> line_;
  std::shared_ptr<const Listing> listing_;
  wire::ListingId listing_id_{};
  std::int64_t listed_at_ns_ = 0;
  std::atomic<bool> has_told_rate_ = false;
  /// A listing on its way, which a later attempt continues.
  std::optional<wire::ListingHead> incoming_;
  Bytes incoming_bytes_;
  Bytes offered_base_;  ///< The BaseListing that came with the last listing.
  std::optional<SharedBase> base_;
};

}  // namespace ptx::receiver
