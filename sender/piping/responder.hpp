// Answers a receiver's requests with frames. It knows nothing of the network.
#pragma once

#include <deque>
#include <memory>
#include <mutex>
#include <optional>

#include "common/wire/frame.hpp"
#include "sender/piping/base_maps.hpp"
#include "sender/piping/compression_governor.hpp"

namespace ptx::sender {

/// Where the frames of one reply go. Whoever made it adds the End.
class Outlet {
 public:
  virtual ~Outlet() = default;
  /// May block, and throws ErrorKind::link if the reply cannot go on.
  virtual void send(const wire::Frame& frame) = 0;
  /// False if the reply should end rather than take a frame of this size. The receiver then asks for the rest.
  virtual bool has_room_for(std::size_t /*bytes*/) { return true; }
};

/// Keeps no state about any receiver, so it outlives any number of them. Thread-safe.
class Responder {
 public:
  Responder(SnapshotSource& source, Compression compression, Session& session)
      : source_(source), session_(session), governor_(compression), base_maps_(offer_base(session)) {}

  /// Takes in what a request says about the receiver. Call it before answer(), and even if no reply can be sent.
  void hear(const wire::Request& request);
  void answer(const wire::Request& request, Outlet& outlet, const Stop& stop);

  /// Set once a receiver has confirmed that it holds everything.
  [[nodiscard]] std::optional<Result> result() const;

 private:
  std::shared_ptr<const Offer> latest_offer(const Stop& stop);
  [[nodiscard]] std::shared_ptr<const Offer> find_offer(const wire::ListingId& id) const;

  void withdraw(const wire::ListingId& id);

  void list(const wire::List& request, Outlet& outlet, const Stop& stop);
  void send_listing(const Offer& offer, std::size_t offset, Outlet& outlet) const;
  void send_hashes(const Snapshot& snapshot, const Ranges& chunks, Outlet& outlet, const Stop& stop);
  void send_data(const Offer& offer, const wire::GetData& request, Outlet& outlet, const Stop& stop);
  /// Returns whether it would end the transfer.
  bool take_receipt(const Snapshot& snapshot, const Receipt& receipt);
  void conclude(const Snapshot& snapshot, const Receipt& receipt);

  SnapshotSource& source_;
  Session& session_;
  CompressionGovernor governor_;
  BaseMaps base_maps_;
  std::mutex receipt_mutex_;
  mutable std::mutex mutex_;
  std::deque<std::shared_ptr<const Offer>> offers_;  ///< Newest first.
  std::optional<Result> result_;
};

}  // namespace ptx::sender
