// Chunks that are coded against the tensors of another file: an earlier checkpoint, or a --base.
#include <filesystem>

#include "sender/piping/offer.hpp"
#include "tests/unit/checkpoint/samples.hpp"
#include "tests/unit/transfer/fixture.hpp"

namespace ptx::test {
namespace {

constexpr std::size_t kTensor = 10 * kChunk + 400;
constexpr std::size_t kModel = 6 * kTensor;

/// Layers `first` to `last` of a model, moved by training unless `seed` is 0.
Named layers(std::uint64_t seed, const std::string& prefix = "", int first = 0, int last = 5) {
  Named tensors;
  for (int layer = first; layer <= last; ++layer) {
    const std::string weights = noise(kTensor, layer);
    tensors.emplace_back(cat(prefix, "layer.", layer, ".weight"), seed == 0 ? weights : trained(weights, seed));
  }
  return tensors;
}

Named reversed(Named tensors) {
  std::reverse(tensors.begin(), tensors.end());
  return tensors;
}

class Bases : public Transfer {
 protected:
  Bases() { sending.compression = Compression::always; }

  /// Runs a whole transfer that must arrive, and returns the share of one model that moved.
  double transfer(const std::function<void(Exchange&)>& tamper = {}) {
    MemorySender sender({run}, sending);
    sender.transport.tamper = tamper;
    const Result result = receive_over(sender.transport, options);
    EXPECT_TRUE(arrived(result));
    EXPECT_EQ(result.bytes_repaired, 0U) << "the link damaged nothing";
    return static_cast<double>(result.bytes_moved) / kModel;
  }

  SendOptions sending;
};

TEST_F(Bases, FrozenTensorsThatHaveShiftedCrossOnce) {
  Named later = layers(0);
  later.insert(later.begin(), {"losses", noise(1001, 9)});
  write_tree(run, {{"epoch1.safetensors", safetensors_of(layers(0))}, {"epoch2.safetensors", safetensors_of(later)}});
  EXPECT_LT(transfer(), 1.1);
}

TEST_F(Bases, ShardsMayBeCutAtOtherPlaces) {
  write_tree(run, {{"a/model-00001-of-00002.safetensors", safetensors_of(layers(0, "", 0, 3))},
                   {"a/model-00002-of-00002.safetensors", safetensors_of(layers(0, "", 4, 5))}});
  transfer();
  write_tree(run, {{"b/model-00001-of-00002.safetensors", safetensors_of(layers(1, "", 0, 1))},
                   {"b/model-00002-of-00002.safetensors", safetensors_of(layers(1, "", 2, 5))}});
  EXPECT_LT(transfer(), 0.3);
}

TEST_F(Bases, ATableThatLiesCostsOnlyBytes) {
  Named lying = layers(1);
  std::swap(lying[0].first, lying[5].first);
  write_tree(run, {{"epoch1.safetensors", safetensors_of(layers(0))}, {"epoch2.safetensors", safetensors_of(lying)}});
  EXPECT_LT(transfer(), 1.6);
}

/// The sender has a fine-tune, with other names and in another order, and each end has the base under its own name.
class SharedBase : public Bases {
 protected:
  SharedBase() {
    write_file(run + "/model.safetensors", safetensors_of(reversed(layers(1, "bert."))));
    write_file(sending.bases.emplace_back(folder / "theirs") + "/model.safetensors", base);
    write_file(options.bases.emplace_back(ours), base);
  }

  /// Gives the receiver another file of the same size.
  void spoil() const { write_file(ours, noise(base.size(), 77)); }

  const std::string base = safetensors_of(layers(0));
  const std::string ours = folder / "blob";
};

TEST_F(SharedBase, LeavesOnlyDifferencesToMove) {
  EXPECT_LT(transfer(), 0.3);
  EXPECT_TRUE(read_file(ours) == base);
}

TEST_F(SharedBase, IsDoneWithoutIfTheReceiverHasAnother) {
  spoil();
  EXPECT_NEAR(transfer(), 1, 0.05);
}

TEST_F(SharedBase, IsDoneWithoutIfTheReceiverNamesNone) {
  options.bases.clear();
  EXPECT_NEAR(transfer(), 1, 0.05);
}

TEST_F(SharedBase, ServesWhereItIsStillRight) {
  // A chunk of the default size is the least that can differ, so the base is made of many.
  const std::string large = safetensors_of({{"w", noise(32 * kDefaultChunk, 1)}});
  const std::size_t table = large.size() - 32 * kDefaultChunk;
  write_file(sending.bases[0] + "/model.safetensors", large);
  write_file(run + "/model.safetensors", large.substr(0, table) + trained(large.substr(table), 1));
  sending.chunk_size = kDefaultChunk;
  const auto share_with = [&](const std::string& copy) {
    write_file(options.bases[0] = folder / "model.safetensors", copy);
    std::filesystem::remove_all(out);
    return transfer() * kModel / static_cast<double>(large.size());
  };
  EXPECT_LT(share_with(std::string(large).replace(0, 1, "x")), 0.3) << "in a chunk that is sampled";
  EXPECT_LT(share_with(std::string(large).replace(kDefaultChunk + 5, 2, "xx")), 0.3) << "in one that is not";
  EXPECT_LT(share_with(large.substr(0, large.size() / 2)), 0.65) << "cut short";
}

TEST_F(SharedBase, MayChangeAtTheReceiverDuringTheTransfer) {
  const auto spoil_ours = [&](const Exchange& exchange) {
    if (exchange.asks<wire::GetData>() != nullptr) spoil();
  };
  EXPECT_GT(transfer(spoil_ours), 1);
}

TEST_F(SharedBase, MayVanishAtTheSenderDuringTheTransfer) {
  EXPECT_NEAR(transfer([&](const Exchange&) { std::filesystem::remove_all(sending.bases[0]); }), 1, 0.05);
}

TEST_F(SharedBase, IsNeverSent) {
  MemorySender sender({run}, sending);
  const wire::GetData request{sender::offer_base(sender.session)->id, {{0, 1}}};
  std::vector<bool> stale;
  EditingOutlet outlet([&](const wire::Frame& frame) { stale.push_back(std::holds_alternative<wire::Stale>(frame)); });
  sender.responder.answer({.body = wire::GetHashes{request.listing, request.chunks}}, outlet, Stop());
  sender.responder.answer({.body = request}, outlet, Stop());
  EXPECT_EQ(stale, std::vector({false, true}));
}

TEST(BaseFlags, SuitAnotherMachinesShell) {
  EXPECT_EQ(sender::base_flags({"/home/a/my model", "/home/ab", "-x"}, "/home/a"),
            " --base ~/\"my model\" --base /home/ab --base ./-x");
}

}  // namespace
}  // namespace ptx::test
