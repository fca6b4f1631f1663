// Where each format keeps its tensors, and which tensors of two files are paired.
#include <gtest/gtest.h>

#include "common/checkpoint/pickle_names.hpp"
#include "common/checkpoint/tensor_pairs.hpp"
#include "tests/unit/checkpoint/samples.hpp"

namespace ptx::test {
namespace {

using namespace std::string_literals;
using checkpoint::Tensors;
using Pairings = std::vector<checkpoint::Pairing>;

/// What the table of `file` points at.
Named tensors_in(const std::string& file) {
  Named found;
  for (const checkpoint::Tensor& tensor : checkpoint::tensors_of(contents_of(file))) {
    found.emplace_back(tensor.name, file.substr(tensor.offset, tensor.size));
  }
  return found;
}

/// Each local header has padding that the directory does not show, as torch.save's do. A name ending in .gz is marked
/// as deflated. With `wide`, every size and offset is in its 64-bit place.
std::string zip_of(const Named& members, bool wide = false) {
  const auto narrow = [wide](std::size_t number) { return little(wide ? UINT32_MAX : number, 4); };
  std::string file;
  std::string directory;
  for (const auto& [name, bytes] : members) {
    const std::string sizes = little(bytes.size(), 8) + little(bytes.size(), 8) + little(file.size(), 8);
    const std::string extras = wide ? cat("UT", little(1, 2), 'x', little(1, 2), little(24, 2), sizes) : "";
    directory +=
        cat("PK\x01\x02", little(0, 6), little(name.ends_with(".gz") ? 8 : 0, 10), narrow(bytes.size()),
            narrow(bytes.size()), little(name.size(), 2), little(extras.size(), 12), narrow(file.size()), name, extras);
    file += cat("PK\x03\x04", little(0, 22), little(name.size(), 2), little(3, 2), name, "pad", bytes);
  }
  const std::string wide_end = cat("PK\x06\x06", little(0, 36), little(directory.size(), 8), little(file.size(), 8),
                                   "PK\x06\x07", little(0, 4), little(file.size() + directory.size(), 8), little(1, 4));
  return cat(file, directory, wide ? wide_end : "", "PK\x05\x06", little(0, 8), narrow(directory.size()),
             narrow(file.size()), little(0, 2));
}

/// The instructions that torch.save writes for {"loss": 0.5, "a.weight": tensor, "a.bias": tensor}, less the shapes.
const std::string kPickle =
    "\x80\x02}q\0(X\4\0\0\0lossq\1G?\xe0\0\0\0\0\0\0X\x08\0\0\0a.weightq\2ctorch._utils\n_rebuild_tensor_v2\nq\3"
    "((X\7\0\0\0storageq\4ctorch\nFloatStorage\nq\5X\1\0\0\0000q\6X\3\0\0\0cpuq\7K\2tq\x08QK\0tR"
    "X\6\0\0\0a.biasq\x09h\3((h\4h\5X\1\0\0\0001q\x0ah\7K\1tq\x0bQK\0tRu."s;

const Named kWeights{{"a.weight", "12345678"}, {"a.bias", "abcd"}};

std::string torch_file(const std::string& pickle, bool wide = false) {
  return zip_of({{"m/data.pkl", pickle}, {"m/data/0", "12345678"}, {"m/data/1", "abcd"}, {"m/version", "3"}}, wide);
}

/// Its arrays have headers of versions 1 and 2.
std::string npz_file() {
  return zip_of({{"a.weight.npy", "\x93NUMPY\1\0\2\0{}12345678"s},
                 {"packed.gz", "zz"},
                 {"a.bias.npy", "\x93NUMPY\2\0\2\0\0\0{}abcd"s}});
}

TEST(Tensors, AreFoundInEachFormat) {
  EXPECT_EQ(tensors_in(safetensors_of(kWeights)), kWeights);
  EXPECT_EQ(tensors_in(torch_file(kPickle)), kWeights);
  EXPECT_EQ(tensors_in(torch_file(kPickle, true)), kWeights);
  EXPECT_EQ(tensors_in(npz_file()), kWeights);
  const Named zeros{{"w", std::string(256, '\0')}};
  EXPECT_EQ(tensors_in(gguf() + "after"), zeros);
  EXPECT_EQ(tensors_in(gguf(99)), zeros) << "a tensor of an unknown type reaches to the next, or the end";
  EXPECT_EQ(tensors_in("no model at all"), Named());
}

TEST(Tensors, OfAPickleThatCannotBeFollowedHaveNoNames) {
  EXPECT_EQ(tensors_in(torch_file("\xff" + kPickle)), Named({{"", "12345678"}, {"", "abcd"}}));
  for (std::size_t size = 0; size < kPickle.size(); ++size) {
    const auto whole = static_cast<std::size_t>(std::count(kPickle.data(), kPickle.data() + size, 'Q'));
    EXPECT_EQ(checkpoint::storage_names_in(bytes_of(kPickle).first(size)).size(), whole) << size;
  }
}

TEST(Tensors, ThatOverlapOrLieOutsideTheFileAreLeftOut) {
  const std::string table = R"({"late":{"data_offsets":[4,6]},"first":{"data_offsets":[0,3]},)"
                            R"("overlaps":{"data_offsets":[2,4]},"backwards":{"data_offsets":[8,7]},)"
                            R"("outside":{"data_offsets":[7,18446744073709551615]}})";
  EXPECT_EQ(tensors_in(little(table.size(), 8) + table + "01234567"), Named({{"first", "012"}, {"late", "45"}}));
}

TEST(Tensors, OfADamagedFileStillLieWithinIt) {
  for (const std::string& file :
       {safetensors_of(kWeights), torch_file(kPickle), torch_file(kPickle, true), npz_file(), gguf()}) {
    for (std::size_t at = 0; at < file.size(); ++at) {
      for (const std::string& damaged : {file.substr(0, at), std::string(file).replace(at, 1, "\xff")}) {
        std::uint64_t end = 0;
        for (const checkpoint::Tensor& tensor : checkpoint::tensors_of(contents_of(damaged))) {
          ASSERT_LE(end, tensor.offset) << at;
          end = tensor.offset + tensor.size;
          ASSERT_LE(end, damaged.size()) << at;
        }
      }
    }
  }
}

Pairings paired(const Tensors& tensors, const std::vector<Tensors>& bases) {
  std::vector<const Tensors*> tables(bases.size());
  std::transform(bases.begin(), bases.end(), tables.begin(), [](const Tensors& base) { return &base; });
  return checkpoint::pair_tensors(tensors, tables);
}

TEST(TensorPairs, GoByTheLongestEndOfTheirNames) {
  const Tensors plain{{"layer.0.weight", 0, 40}, {"layer.1.weight", 40, 40}};
  const Tensors prefixed{{"bert.layer.1.weight", 0, 40}, {"bert.layer.0.weight", 40, 40}};
  EXPECT_EQ(paired(plain, {prefixed}), Pairings({{0, 40, 0, 40}, {40, 40, 0, 0}}));
  EXPECT_EQ(paired(prefixed, {plain}), Pairings({{0, 40, 0, 40}, {40, 40, 0, 0}}));
}

TEST(TensorPairs, AreFoundInAnyShardAndTheFirstBaseIsPreferred) {
  const Tensors tensors{{"a", 0, 40}, {"b", 40, 40}};
  EXPECT_EQ(paired(tensors, {{{"b", 8, 40}}, {{"a", 16, 40}, {"b", 56, 40}}}),
            Pairings({{0, 40, 1, 16}, {40, 40, 0, 8}}));
}

TEST(TensorPairs, GoByOrderAndSizeWhereNamesDoNotTell) {
  const Tensors tensors{{"", 0, 40}, {"x", 1000, 12}, {"", 2000, 40}, {"", 3000, 99}};
  const Tensors base{{"p", 0, 12}, {"q", 100, 40}, {"r", 200, 40}};
  EXPECT_EQ(paired(tensors, {base}), Pairings({{0, 40, 0, 100}, {1000, 12, 0, 0}, {2000, 40, 0, 200}}));
}

TEST(TensorPairs, AllowForAFewMoreRowsButNotForAnotherType) {
  EXPECT_EQ(paired({{"embedding", 0, 440}}, {{{"embedding", 8, 400}}}), Pairings({{0, 400, 0, 8}}));
  EXPECT_EQ(paired({{"embedding", 0, 200}}, {{{"embedding", 8, 400}}}), Pairings());
}

TEST(TensorPairs, JoinWhereTheyAreNeighboursInBothFiles) {
  const Tensors tensors{{"a", 0, 40}, {"b", 104, 40}, {"c", 144, 40}};
  EXPECT_EQ(paired(tensors, {{{"a", 8, 40}, {"b", 112, 40}, {"c", 156, 40}}}),
            Pairings({{0, 144, 0, 8}, {144, 40, 0, 156}}));
}

}  // namespace
}  // namespace ptx::test
