#pragma once

#include "common/base/session.hpp"
#include "common/model/listing.hpp"
#include "receiver/source.hpp"

namespace ptx::receiver {

/// A listing's entries, with the checkpoints that the receiver's own --checkpoints declares. `listing` must outlive it.
class DeclaredEntries {
 public:
  DeclaredEntries(const Listing& listing, const Options& options);

  [[nodiscard]] std::span<const Entry> entries() const { return copy_.empty() ? listed_ : copy_; }

 private:
  std::span<const Entry> listed_;
  std::vector<Entry> copy_;
};

/// Asks a source what it has. It confirms nothing, so a sender goes on waiting.
Contents list_contents(Source& source, Session& session);

}  // namespace ptx::receiver
