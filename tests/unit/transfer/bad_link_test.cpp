// An honest sender and receiver, and whatever a link, a relay or the calling program can do to them.
#include <algorithm>
#include <filesystem>
#include <future>
#include <set>

#include "common/base/text.hpp"
#include "common/wire/reply.hpp"
#include "tests/unit/transfer/fixture.hpp"

namespace ptx::test {
namespace {

class BadLink : public Transfer {
 protected:
  BadLink() {
    write_tree(run, {{"a", lettered(2 * kChunk + 1, 'a')}, {"b/c", "short"}, {"empty", ""}, {"link", "-> a"}});
    options.streams = 1;
  }

  /// Runs a transfer in which `spoil` sees the first reply to each kind of request. Returns whether it changed any.
  bool arrives_despite(const std::function<void(Bytes&)>& spoil) {
    const TemporaryFolder destination;
    options.directory = destination.path();
    MemorySender sender({run});
    std::set<std::size_t> kinds;
    bool changed = false;
    sender.transport.tamper = [&](Exchange& exchange) {
      const Bytes intact = exchange.reply;
      if (kinds.insert(exchange.request.body.index()).second) spoil(exchange.reply);
      changed = changed || exchange.reply != intact;
    };
    EXPECT_TRUE(arrived(receive_over(sender.transport, options)));
    EXPECT_TRUE(sender.responder.result());
    return changed;
  }

  /// The same for each position in turn, until `spoil` finds no reply that long. Returns how many there were.
  std::size_t at_every_position(const std::function<void(Bytes&, std::size_t)>& spoil) {
    for (std::size_t position = 0;; ++position) {
      SCOPED_TRACE(position);
      if (!arrives_despite([&](Bytes& reply) { spoil(reply, position); }) || HasFailure()) return position;
    }
  }

  std::size_t at_every_frame(const std::function<void(std::vector<Bytes>&, std::size_t)>& spoil) {
    return at_every_position([&](Bytes& reply, std::size_t position) {
      std::vector<Bytes> parts = split_reply(reply);
      if (position + 1 < parts.size()) spoil(parts, position + 1);
      reply = join_reply(parts);
    });
  }
};

TEST_F(BadLink, CutAtEveryByte) {
  const auto cut = [](Bytes& reply, std::size_t position) { reply.resize(std::min(reply.size(), position)); };
  EXPECT_GT(at_every_position(cut), 150U);
}

TEST_F(BadLink, BitFlippedInEveryByte) {
  const auto flip = [](Bytes& reply, std::size_t position) {
    if (position < reply.size()) reply[position] ^= static_cast<std::uint8_t>(1U << (position % 8));
  };
  EXPECT_GT(at_every_position(flip), 150U);
}

TEST_F(BadLink, EveryFrameDroppedRepeatedOrMoved) {
  using Parts = std::vector<Bytes>;
  EXPECT_GE(at_every_frame([](Parts& parts, std::size_t frame) { parts[frame].clear(); }), 5U);
  EXPECT_GE(at_every_frame([](Parts& parts, std::size_t frame) { append(parts[frame], Bytes(parts[frame])); }), 5U);
  EXPECT_GE(at_every_frame([](Parts& parts, std::size_t frame) { parts[frame].swap(parts[frame - 1]); }), 5U);
}

TEST_F(BadLink, PagesAndErrorTextsAreNotReplies) {
  for (const std::string& text : {std::string("[ERROR] Another sender has been connected on '/x'.\n"),
                                  "<html>" + std::string(100'000, ' '), std::string(100'000, '\0')}) {
    EXPECT_TRUE(arrives_despite([&](Bytes& reply) { reply.assign(text.begin(), text.end()); }));
  }
}

TEST_F(BadLink, RepliesRecordedUnderTheSameCodeAreNotBelieved) {
  MemorySender earlier({run});
  receive_over(earlier.transport, options);
  const std::vector<Exchange> recorded = earlier.transport.history();

  write_file(run + "/b/c", "newer");
  options.directory = folder / "second";
  MemorySender sender({run});
  std::set<std::size_t> replayed;
  sender.transport.tamper = [&](Exchange& exchange) {
    const std::size_t kind = exchange.request.body.index();
    for (const Exchange& old : recorded) {
      if (old.request.body.index() == kind && replayed.insert(kind).second) exchange.reply = old.reply;
    }
  };
  EXPECT_TRUE(arrived(receive_over(sender.transport, options)));
  EXPECT_EQ(replayed.size(), 4U);
  EXPECT_EQ(sender.transport.history().size(), 8U) << "each of the four requests is made again";
}

TEST_F(BadLink, OneFlippedBitCostsOneChunk) {
  write_file(run + "/a", noise(20 * kChunk, 1));
  MemorySender sender({run + "/a"});
  bool flipped = false;
  sender.transport.tamper = [&](Exchange& exchange) {
    if (exchange.asks<wire::GetData>() != nullptr && !std::exchange(flipped, true)) exchange.reply[kChunk / 2] ^= 1U;
  };
  const Result result = receive_over(sender.transport, options);
  EXPECT_TRUE(read_file(out + "/a") == read_file(run + "/a"));
  EXPECT_EQ(chunks_requested(sender.transport), 21U);
  EXPECT_EQ(result.bytes_repaired / kChunk, 1U);
}

TEST_F(BadLink, ListingLongerThanAnyReplyArrivesInPieces) {
  const std::string deep = cat(run, '/', std::string(250, 'x'), '/', std::string(250, 'y'), '/');
  for (int i = 0; i < 300; ++i) write_file(cat(deep, i), "");
  MemorySender sender({run});
  sender.transport.tamper = [](Exchange& exchange) {
    const bool first = exchange.asks<wire::List>() != nullptr;
    if (!first && exchange.asks<wire::ListFrom>() == nullptr) return;
    std::vector<Bytes> parts = split_reply(exchange.reply);
    if (parts.size() > 3) parts.resize(first ? 3 : 2);
    exchange.reply = join_reply(parts);
  };
  EXPECT_TRUE(arrived(receive_over(sender.transport, options)));
  const std::vector<Exchange> history = sender.transport.history();
  ASSERT_NE(history[2].asks<wire::ListFrom>(), nullptr);
  EXPECT_EQ(history[2].asks<wire::ListFrom>()->offset, 2 * wire::kListingPieceBytes);
}

TEST_F(BadLink, SenderRestartedBeforeEachRequest) {
  for (std::size_t restart_at = 1; restart_at <= 3; ++restart_at) {
    options.directory = folder / cat("out", restart_at);
    MemorySender first({run});
    MemorySender second({run});
    std::atomic<std::size_t> requests = 0;
    MemoryTransport transport([&](const wire::Request& request, sender::Outlet& outlet, const Stop& stop) {
      answering_with((requests++ < restart_at ? first : second).responder)(request, outlet, stop);
    });
    EXPECT_TRUE(arrived(receive_over(transport, options))) << restart_at;
    EXPECT_FALSE(first.responder.result());
    EXPECT_TRUE(second.responder.result());
  }
}

TEST_F(BadLink, LostConfirmationLeavesTheReceiverDoneAndTheSenderWaiting) {
  for (const auto& entry : std::filesystem::recursive_directory_iterator(folder / "source")) {
    if (!entry.is_symlink()) std::filesystem::last_write_time(entry, entry.last_write_time() - 1h);
  }
  MemorySender sender({run});
  MemoryTransport transport([&](const wire::Request& request, sender::Outlet& outlet, const Stop& stop) {
    if (std::holds_alternative<wire::Done>(request.body)) throw Error(ErrorKind::link, "the link is down");
    answering_with(sender.responder)(request, outlet, stop);
  });
  std::string warnings;
  options.observer.on_notice = [&](Severity severity, const std::string& text) {
    if (severity == Severity::warning) warnings += text;
  };
  EXPECT_TRUE(arrived(receive_over(transport, options)));
  EXPECT_FALSE(sender.responder.result());
  EXPECT_TRUE(warnings.starts_with("the sender could not be told")) << warnings;
}

TEST_F(BadLink, ReplayedConfirmationMeansNothingToAnotherRun) {
  MemorySender earlier({run});
  receive_over(earlier.transport, options);
  wire::Request replayed = earlier.transport.history().back().request;

  MemorySender sender({run});
  receive_over(sender.transport, options, receiver::Mode::verify);
  const auto current = std::get<wire::Done>(sender.transport.history().back().request.body);
  EXPECT_FALSE(sender.responder.result()) << "a verify is no delivery";

  sender.responder.hear(replayed);
  EXPECT_FALSE(sender.responder.result());
  std::get<wire::Done>(replayed.body).listing = current.listing;
  sender.responder.hear(replayed);
  EXPECT_FALSE(sender.responder.result());
  std::get<wire::Done>(replayed.body).run = current.run;
  sender.responder.hear(replayed);
  EXPECT_TRUE(sender.responder.result());
}

TEST_F(BadLink, ClashAtTheDestinationLeavesTheSenderWaiting) {
  write_file(out + "/run/b/c", "other");
  MemorySender sender({run});
  EXPECT_EQ(receive_over(sender.transport, options).problems.size(), 1U);
  EXPECT_FALSE(sender.responder.result());
  options.overwrite = true;
  EXPECT_TRUE(arrived(receive_over(sender.transport, options)));
  EXPECT_TRUE(sender.responder.result());
}

TEST_F(BadLink, NeitherEndClaimsAFileThatNeverPassesItsCheck) {
  MemorySender sender({run});
  MemoryTransport transport([&](const wire::Request& request, sender::Outlet& outlet, const Stop& stop) {
    EditingOutlet faulty_codec([&](const wire::Frame& frame) {
      const auto* chunk = std::get_if<wire::Chunk>(&frame);
      outlet.send(chunk != nullptr && chunk->index == 0 ? wire::Chunk{0, {codec::Coding::zstd, {}}} : frame);
    });
    answering_with(sender.responder)(request, faulty_codec, stop);
  });
  EXPECT_EQ(receive_over(transport, options).problems.size(), 1U);
  const std::optional<Result> claimed = sender.responder.result();
  EXPECT_TRUE(!claimed || !claimed->problems.empty());
}

TEST_F(BadLink, SenderRefusesAnotherVersionAndServesTheNextReceiver) {
  std::vector<NoticeCode> codes;
  SendOptions send_options;
  send_options.observer.on_coded_notice = [&](const Notice& notice) { codes.push_back(notice.code); };
  MemorySender sender({run}, send_options);
  std::vector<wire::Frame> frames;
  EditingOutlet outlet([&](const wire::Frame& frame) { frames.push_back(frame); });
  answering_with(sender.responder)({.body = wire::OtherVersion{1}}, outlet, Stop());
  ASSERT_EQ(frames.size(), 1U);
  EXPECT_EQ(std::get<wire::VersionNotice>(frames[0]).version, 2);
  EXPECT_EQ(codes, std::vector{NoticeCode::other_version});
  EXPECT_TRUE(arrived(receive_over(sender.transport, options)));
}

using Caller = BadLink;

TEST_F(Caller, TransfersInOneProcessShareNothing) {
  std::vector<std::future<bool>> transfers;
  transfers.reserve(6);
  for (int i = 0; i < 6; ++i) {
    transfers.push_back(std::async(std::launch::async, [i] {
      const TemporaryFolder own;
      write_file(own / "model", noise(30 * kChunk, i));
      ReceiveOptions own_options;
      own_options.directory = own / "out";
      MemorySender sender({own / "model"});
      if (i % 2 == 1) sender.transport.tamper = [&](Exchange&) { own_options.control.cancel(); };
      const auto receive = [&] { receive_over(sender.transport, own_options); };
      if (i % 2 == 1) return static_cast<bool>(fails_with(ErrorKind::cancelled, "", receive));
      receive();
      return read_file(own / "out/model") == noise(30 * kChunk, i);
    }));
  }
  for (std::future<bool>& transfer : transfers) EXPECT_TRUE(transfer.get());
}

TEST_F(Caller, CancellingKeepsWhatHasArrived) {
  write_file(run + "/a", noise(20 * kChunk, 1));
  MemorySender sender({run + "/a"});
  bool cut = false;
  sender.transport.tamper = [&](Exchange& exchange) {
    if (exchange.asks<wire::GetData>() == nullptr) return;
    if (std::exchange(cut, true)) options.control.cancel();
    exchange.reply.resize(12 * kChunk + kChunk / 2);
  };
  EXPECT_TRUE(fails_with(ErrorKind::cancelled, "", [&] { receive_over(sender.transport, options); }));
  EXPECT_FALSE(read_tree(out).contains("a"));
  EXPECT_FALSE(sender.responder.result());

  options.control = Control();
  MemorySender next({run + "/a"});
  EXPECT_EQ(receive_over(next.transport, options).bytes_reused, 12 * kChunk);
  EXPECT_EQ(chunks_requested(next.transport), 8U);
  EXPECT_TRUE(read_tree(out) == Tree({{"a", noise(20 * kChunk, 1)}}));
}

TEST_F(Caller, ExceptionFromAnyCallbackReachesTheCallerUnchanged) {
  struct Mine {};
  const auto raise = [](const auto&...) { throw Mine(); };
  for (const Observer& observer :
       {Observer{.on_overview = raise}, {.on_progress = raise}, {.on_file = raise}, {.on_notice = raise}}) {
    const TemporaryFolder destination;
    options.directory = destination.path();
    options.observer = observer;
    MemorySender sender({run});
    // Notices and progress come only from a transfer that has trouble and lasts.
    sender.transport.tamper = [](Exchange& exchange) {
      if (exchange.asks<wire::GetData>() != nullptr) exchange.reply.clear();
    };
    EXPECT_THROW(receive_over(sender.transport, options), Mine);

    options.observer = {};
    sender.transport.tamper = nullptr;
    EXPECT_TRUE(arrived(receive_over(sender.transport, options)));
  }
}

TEST_F(Caller, TimeoutEndsATransferThatGetsNowhere) {
  MemorySender sender({run});
  sender.transport.tamper = [](Exchange& exchange) { exchange.reply.clear(); };
  options.timeout = 60s;
  EXPECT_TRUE(fails_with(ErrorKind::link, "gave up after 1m00s without progress (a reply was cut short)",
                         [&] { receive_over(sender.transport, options); }));
}

}  // namespace
}  // namespace ptx::test
