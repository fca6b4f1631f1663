#pragma once

#include <memory>
#include <string>

#include "common/base/session.hpp"
#include "common/store/object_store.hpp"
#include "receiver/source.hpp"

namespace ptx::contract {

/// A Source that offers a folder, with whatever has to run behind it.
class Rig {
 public:
  static constexpr std::uint32_t kChunkSize = 4096;

  virtual ~Rig() = default;
  virtual receiver::Source& source() = 0;
  /// Call after changing the folder.
  virtual void refresh() {}
};

// `receiving` is the source's session. It and the folder must outlive the rig.

std::unique_ptr<Rig> memory_rig(const std::string& folder, Session& receiving);
/// Uses the relay at `receiving`'s Options::server.
std::unique_ptr<Rig> relay_rig(const std::string& folder, Session& receiving);
std::unique_ptr<Rig> store_rig(const std::string& folder, Session& receiving);

/// A place in the store at PTX_TEST_STORE, or without that in memory.
std::unique_ptr<store::ObjectStore> open_store(const std::string& name, store::Action purpose, Session& session);

}  // namespace ptx::contract
