#include "common/checkpoint/formats.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <optional>

#include "common/base/little_endian.hpp"

namespace ptx::checkpoint {
namespace {

using Json = nlohmann::json;
using Visit = std::function<void(const std::string& name, std::uint64_t begin, std::uint64_t end)>;

constexpr std::size_t kLengthBytes = 8;

/// Picks the pairs of "data_offsets" out of a table, and keeps nothing else in memory.
class TableReader final : public Json::json_sax_t {
 public:
  explicit TableReader(const Visit& visit) : visit_(visit) {}

  bool key(std::string& text) override {
    if (depth_ == 1) name_ = text;
    in_offsets_ = depth_ == 2 && text == "data_offsets";
    numbers_ = 0;
    return true;
  }
  bool number_unsigned(std::uint64_t number) override {
    if (!in_offsets_) return true;
    if (++numbers_ == 2) visit_(name_, begin_, number);
    begin_ = number;
    return true;
  }
  bool start_object(std::size_t /*size*/) override { return ++depth_ <= kMostDepth; }
  bool start_array(std::size_t /*size*/) override { return ++depth_ <= kMostDepth; }
  bool end_object() override { return depth_-- > 0; }
  bool end_array() override { return depth_-- > 0; }

  bool null() override { return true; }
  bool boolean(bool /*value*/) override { return true; }
  bool number_integer(std::int64_t /*value*/) override { return true; }
  bool number_float(double /*value*/, const std::string& /*text*/) override { return true; }
  bool string(std::string& /*value*/) override { return true; }
  bool binary(Json::binary_t& /*value*/) override { return true; }
  bool parse_error(std::size_t /*at*/, const std::string& /*token*/, const Json::exception& /*error*/) override {
    return false;
  }

 private:
  static constexpr int kMostDepth = 64;

  const Visit& visit_;
  int depth_ = 0;
  std::string name_;
  bool in_offsets_ = false;
  std::size_t numbers_ = 0;
  std::uint64_t begin_ = 0;
};

/// Where the table ends and the tensors start, if the file begins as safetensors does.
std::optional<std::uint64_t> start_of_data(const ByteSource& contents) {
  const Bytes start = contents.slice(0, kLengthBytes + 1);
  if (start.size() <= kLengthBytes || start.back() != '{') return std::nullopt;
  const std::uint64_t length = little_endian(start, 0, kLengthBytes);
  return length > kMostHeaderBytes ? std::nullopt : std::optional(kLengthBytes + length);
}

/// Returns whether the table is sound JSON.
bool walk_table(const ByteSource& contents, std::uint64_t data_start, const Visit& visit) {
  const Bytes table = contents.slice(kLengthBytes, data_start - kLengthBytes);
  TableReader reader(visit);
  return Json::sax_parse(text_of(table), &reader);
}

}  // namespace

Wholeness check_safetensors(const ByteSource& contents) {
  const std::optional<std::uint64_t> start = start_of_data(contents);
  if (!start) return Wholeness::unknown;
  if (contents.size < *start) return Wholeness::cut;
  std::uint64_t last = 0;
  const Visit find_last = [&](const std::string& /*name*/, std::uint64_t begin, std::uint64_t end) {
    last = std::max({last, begin, end});
  };
  if (!walk_table(contents, *start, find_last)) return Wholeness::unknown;
  if (contents.size - *start < last) return Wholeness::cut;
  return contents.size - *start == last ? Wholeness::whole : Wholeness::unknown;
}

Tensors safetensors_tensors(const ByteSource& contents) {
  Tensors tensors;
  if (const std::optional<std::uint64_t> start = start_of_data(contents)) {
    walk_table(contents, *start, [&](const std::string& name, std::uint64_t begin, std::uint64_t end) {
      if (begin < end && begin < contents.size) add_tensor(tensors, name, *start + begin, end - begin);
    });
  }
  return tensors;
}

}  // namespace ptx::checkpoint
