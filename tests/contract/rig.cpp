#include "tests/contract/rig.hpp"

#include "common/base/environment.hpp"
#include "common/base/text.hpp"
#include "common/base/thread_group.hpp"
#include "common/fs/path.hpp"
#include "common/store/open.hpp"
#include "receiver/sources/piping_transport.hpp"
#include "receiver/sources/sender_source.hpp"
#include "receiver/sources/store_source.hpp"
#include "sender/piping/send_by_code.hpp"
#include "sender/source/fixed_source.hpp"
#include "sender/store/send_to_store.hpp"
#include "tests/unit/support/memory_link.hpp"
#include "tests/unit/support/memory_store.hpp"

namespace ptx::contract {
namespace {

/// The sender's end of any rig.
struct Sending {
  Sending(const std::string& folder, const Session& receiving)
      : options{receiving.options()},
        session(options, receiving.clock()),
        source(sender::resolve_roots({folder}), crypto::random<RunId>(), Rig::kChunkSize, session) {}

  SendOptions options;
  Session session;
  sender::FixedSource source;
  const crypto::Code code = crypto::Code::generate();
};

class MemoryRig final : public Rig {
 public:
  MemoryRig(const std::string& folder, Session& receiving)
      : sending_(folder, receiving),
        responder_(sending_.source, Compression::automatic, sending_.session),
        transport_(test::answering_with(responder_)),
        source_(test::code(), transport_, receiving) {}

  receiver::Source& source() override { return source_; }

 private:
  Sending sending_;
  sender::Responder responder_;
  test::MemoryTransport transport_;
  receiver::SenderSource source_;
};

class RelayRig final : public Rig {
 public:
  RelayRig(const std::string& folder, Session& receiving)
      : sending_(folder, receiving),
        relay_(receiving, sending_.code),
        transport_(relay_),
        source_(sending_.code, transport_, receiving),
        sender_(sending_.session.stop()) {
    sender_.spawn(
        [this] { sender::send_by_code(sending_.source, sending_.code, Compression::automatic, sending_.session); });
  }
  ~RelayRig() override { sending_.options.control.cancel(); }

  receiver::Source& source() override { return source_; }

 private:
  Sending sending_;
  piping::Relay relay_;
  receiver::PipingTransport transport_;
  receiver::SenderSource source_;
  ThreadGroup sender_;
};

class StoreRig final : public Rig {
 public:
  StoreRig(std::string folder, Session& receiving)
      : folder_(std::move(folder)),
        receiving_(receiving),
        prefix_(to_hex(crypto::random<RunId>())),
        store_(open_store(fs::join(prefix_, fs::name_of(folder_)), store::Action::read, receiving)) {
    refresh();
    source_ = receiver::open_store_source(*store_);
  }

  receiver::Source& source() override { return *source_; }

  void refresh() override {
    Sending sending(folder_, receiving_);
    sending.options.overwrite = true;
    sender::send_to_store(sending.source, *open_store(prefix_, store::Action::write, sending.session), sending.options,
                          {1});
  }

 private:
  std::string folder_;
  Session& receiving_;
  std::string prefix_;
  std::unique_ptr<store::ObjectStore> store_;
  std::unique_ptr<receiver::Source> source_;
};

}  // namespace

std::unique_ptr<Rig> memory_rig(const std::string& folder, Session& receiving) {
  return std::make_unique<MemoryRig>(folder, receiving);
}

std::unique_ptr<Rig> relay_rig(const std::string& folder, Session& receiving) {
  return std::make_unique<RelayRig>(folder, receiving);
}

std::unique_ptr<Rig> store_rig(const std::string& folder, Session& receiving) {
  return std::make_unique<StoreRig>(folder, receiving);
}

std::unique_ptr<store::ObjectStore> open_store(const std::string& name, store::Action purpose, Session& session) {
  static test::MemoryStore::Bucket bucket;
  const std::string url = environment("PTX_TEST_STORE");
  if (url.empty()) return std::make_unique<test::MemoryStore>(bucket, name, session);
  return store::open(cat(url, '-', name), purpose, session);
}

}  // namespace ptx::contract
