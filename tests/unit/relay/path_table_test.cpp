#include "relay/path_table.hpp"

#include <gtest/gtest.h>

#include <deque>
#include <random>
#include <utility>

namespace ptx::relay {
namespace {

using namespace std::chrono_literals;

/// A client that acts only when the test says so, and fails the test if it is used against Exchange's contract.
class FakeClient final : public Exchange {
 public:
  enum class End { open, finished, cut, gone };

  explicit FakeClient(Request request) : request_(std::move(request)) {}

  void send(const std::string& text, bool last) {
    ASSERT_TRUE(std::exchange(asked_for_body, false));
    std::shared_ptr(observer_)->on_body(piece_of(text), last);
  }
  void take() {
    ASSERT_TRUE(std::exchange(asked_to_flush, false));
    std::shared_ptr(observer_)->on_flushed(*this);
  }
  void leave() { end_as(End::gone)->on_gone(*this); }

  [[nodiscard]] const Request& request() const override { return request_; }
  void observe(std::shared_ptr<Observer> observer) override { observer_ = std::move(observer); }
  void invite_body() override { EXPECT_EQ(status, 0); }
  void read_body() override { EXPECT_FALSE(std::exchange(asked_for_body, true)); }
  [[nodiscard]] bool backlogged() const override { return has_backlog; }
  void respond(int code, Headers /*headers*/, std::optional<std::uint64_t> /*size*/) override {
    EXPECT_EQ(std::exchange(status, code), 0);
  }
  void write(Piece piece) override {
    EXPECT_EQ(end, End::open);
    EXPECT_NE(status, 0);
    received += text_of(piece.bytes);
  }
  void flush() override { EXPECT_FALSE(std::exchange(asked_to_flush, true)); }
  void finish() override { end_as(End::finished); }
  void cut() override { end_as(End::cut); }

  int status = 0;
  std::string received;
  End end = End::open;
  bool asked_for_body = false;
  bool asked_to_flush = false;
  bool has_backlog = false;

 private:
  std::shared_ptr<Observer> end_as(End how) {
    EXPECT_EQ(std::exchange(end, how), End::open);
    asked_for_body = asked_to_flush = false;
    return std::exchange(observer_, nullptr);
  }

  Request request_;
  std::shared_ptr<Observer> observer_;
};

using End = FakeClient::End;

class PathTableTest : public testing::Test {
 protected:
  FakeClient& arrive(const std::string& method, const std::string& target = "/p") {
    FakeClient& client = clients.emplace_back(Request{.method = method, .target = target});
    paths.serve(client);
    return client;
  }

  /// Makes a client arrive, lets time pass, or moves one of the latest clients on.
  void act_at_random(std::mt19937& random) {
    const auto one_in = [&](unsigned count) { return random() % count == 0; };
    std::vector<FakeClient*> open;
    for (std::size_t i = clients.size() - std::min<std::size_t>(clients.size(), 40); i < clients.size(); ++i) {
      if (clients[i].end == End::open) open.push_back(&clients[i]);
    }
    if (open.empty() || one_in(5)) {
      const char* method = one_in(3) ? "PUT" : "GET";
      FakeClient& newcomer = arrive(method, one_in(2) ? "/a" : "/b?n=2");
      newcomer.has_backlog = one_in(2);
      return;
    }
    FakeClient& client = *open[random() % open.size()];
    if (one_in(16)) {
      client.leave();
    } else if (one_in(16)) {
      paths.tick(one_in(10) ? 40min : 1min);
    } else if (client.asked_for_body) {
      const bool last = one_in(3);
      client.send(last ? "end" : "more", last);
    } else if (client.asked_to_flush) {
      client.take();
    }
  }

  std::deque<FakeClient> clients;
  PathTable paths{{.stall_timeout = 2min, .wait_timeout = 1h}, false, [](const std::string& /*text*/) {}};
};

TEST_F(PathTableTest, ReadsAtThePaceOfTheSlowestReceiver) {
  FakeClient& sender = arrive("PUT", "/p?n=2");
  FakeClient& fast = arrive("GET", "/p?n=2");
  EXPECT_FALSE(sender.asked_for_body);
  FakeClient& slow = arrive("GET", "/p?n=2");
  sender.send("a", false);
  fast.take();
  paths.tick(3h);  // The sender is held back, so it is not the one that stalls.
  EXPECT_FALSE(sender.asked_for_body);
  slow.take();
  EXPECT_TRUE(sender.asked_for_body);
}

TEST_F(PathTableTest, DeliversAWholeBodyWhoseSenderHasLeft) {
  FakeClient& sender = arrive("PUT");
  FakeClient& receiver = arrive("GET");
  sender.send("all", true);
  sender.leave();
  receiver.take();
  EXPECT_EQ(receiver.end, End::finished);
  EXPECT_EQ(paths.paths_in_use(), 0U);
}

TEST_F(PathTableTest, EachPieceRestartsTheSendersStallTime) {
  FakeClient& sender = arrive("PUT");
  FakeClient& receiver = arrive("GET");
  for (int i = 0; i < 100; ++i) {
    paths.tick(2min);
    sender.send("x", false);
    receiver.take();
  }
  paths.tick(2min + 1ms);
  EXPECT_EQ(sender.end, End::cut);
  EXPECT_EQ(receiver.end, End::cut);
}

TEST_F(PathTableTest, EachClientHasItsOwnWaitingTime) {
  const FakeClient& early = arrive("GET", "/p?n=3");
  paths.tick(40min);
  const FakeClient& late = arrive("GET", "/p?n=3");
  paths.tick(40min);
  EXPECT_EQ(early.status, 408);
  EXPECT_EQ(late.end, End::open);
}

TEST_F(PathTableTest, ReceiversThatComeAndGoCannotFloodASender) {
  const FakeClient& sender = arrive("PUT", "/p?n=2");
  for (int i = 0; i < 2000; ++i) arrive("GET", "/p?n=2").leave();
  EXPECT_LT(sender.received.size(), 10'000U);
}

TEST_F(PathTableTest, NoOrderOfEventsFakesASuccessOrLeavesAPathInUse) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): a failure must repeat.
  for (int step = 0; step < 30'000; ++step) act_at_random(random);

  int successes = 0;
  for (FakeClient& client : clients) {
    if (client.end == End::open) client.leave();
    if (client.request().method != "GET" || client.status != 200 || client.end != End::finished) continue;
    ++successes;
    EXPECT_TRUE(client.received.ends_with("end"));
  }
  EXPECT_GT(successes, 100);
  EXPECT_EQ(paths.paths_in_use(), 0U);
}

}  // namespace
}  // namespace ptx::relay
