#include "common/checkpoint/formats.hpp"

#include <algorithm>
#include <array>
#include <optional>

#include "common/base/little_endian.hpp"

namespace ptx::checkpoint {
namespace {

/// No count, size or offset of a real file comes near this, and sums of such numbers cannot overflow.
constexpr std::uint64_t kMostNumber = std::uint64_t{1} << 48U;

/// A tensor of this type is stored as blocks of so many elements, in so many bytes each.
struct TensorType {
  std::uint32_t id = 0;
  std::uint32_t elements = 1;
  std::uint32_t bytes = 0;
};

constexpr auto kTensorTypes = std::to_array<TensorType>({
    {0, 1, 4},     {1, 1, 2},      {2, 32, 18},    {3, 32, 20},    {6, 32, 22},    {7, 32, 24},    {8, 32, 34},
    {10, 256, 84}, {11, 256, 110}, {12, 256, 144}, {13, 256, 176}, {14, 256, 210}, {15, 256, 292}, {24, 1, 1},
    {25, 1, 2},    {26, 1, 4},     {27, 1, 8},     {28, 1, 8},     {30, 1, 2},
});

/// Walks the header. Once it has a verdict it reads nothing more, and every number is 0.
class HeaderReader {
 public:
  explicit HeaderReader(const ByteSource& contents) : contents_(contents) {}

  Wholeness run() {
    skip(4);
    if (const std::uint64_t version = number(4); version != 2 && version != 3) conclude(Wholeness::unknown);
    const std::uint64_t tensors = number(8);
    for (std::uint64_t left = number(8); left > 0 && !verdict_; --left) read_setting();
    for (std::uint64_t left = tensors; left > 0 && !verdict_; --left) read_tensor();
    if (alignment_ == 0) conclude(Wholeness::unknown);
    if (verdict_) return *verdict_;
    data_start_ = tensors == 0 ? position_ : (position_ + alignment_ - 1) / alignment_ * alignment_;
    if (contents_.size < data_start_ + data_end_) return Wholeness::cut;
    return knows_every_type_ ? Wholeness::whole : Wholeness::unknown;
  }

  Tensors tensors() && {
    run();
    if (verdict_) return {};
    std::uint64_t next = contents_.size;
    for (auto tensor = tensors_.rbegin(); tensor != tensors_.rend(); ++tensor) {
      tensor->offset += data_start_;
      if (tensor->size == 0) tensor->size = next - std::min(next, tensor->offset);
      next = tensor->offset;
    }
    return std::move(tensors_);
  }

 private:
  static constexpr std::uint64_t kUint32 = 4;
  static constexpr std::uint64_t kString = 8;
  static constexpr std::uint64_t kArray = 9;

  void conclude(Wholeness verdict) { verdict_ = verdict_.value_or(verdict); }

  void skip(std::uint64_t bytes) {
    if (position_ + bytes > kMostHeaderBytes) conclude(Wholeness::unknown);
    if (position_ + bytes > contents_.size) conclude(Wholeness::cut);
    if (!verdict_) position_ += bytes;
  }

  /// Empty once there is a verdict.
  ByteView take(std::uint64_t bytes) {
    const std::uint64_t start = position_;
    skip(bytes);
    if (verdict_) return {};
    if (position_ > buffer_start_ + buffer_.size()) {
      buffer_ = contents_.slice(start, std::max<std::uint64_t>(bytes, 64 * kKiB));
      buffer_start_ = start;
    }
    return ByteView(buffer_).subspan(start - buffer_start_, bytes);
  }

  std::uint64_t number(std::size_t width) {
    const ByteView bytes = take(width);
    const std::uint64_t value = little_endian(bytes, 0, bytes.size());
    if (value > kMostNumber) conclude(Wholeness::unknown);
    return verdict_ ? 0 : value;
  }

  void skip_values(std::uint64_t type, std::uint64_t count) {
    static constexpr std::array<std::uint64_t, 13> kWidths{1, 1, 2, 2, 4, 4, 4, 1, 0, 0, 8, 8, 8};
    if (type >= kWidths.size() || type == kArray) return conclude(Wholeness::unknown);
    if (type != kString) return skip(count * kWidths[type]);
    for (; count > 0 && !verdict_; --count) skip(number(8));
  }

  void read_setting() {
    const bool is_alignment = text_of(take(number(8))) == "general.alignment";
    const std::uint64_t type = number(4);
    if (is_alignment && type == kUint32) {
      alignment_ = number(4);
    } else if (type == kArray) {
      const std::uint64_t element_type = number(4);
      skip_values(element_type, number(8));
    } else {
      skip_values(type, 1);
    }
  }

  void read_tensor() {
    const std::string name(text_of(take(number(8))));
    std::uint64_t elements = 1;
    for (std::uint64_t left = number(4); left > 0 && !verdict_; --left) {
      const std::uint64_t length = number(8);
      if (length != 0 && elements > kMostNumber / length) return conclude(Wholeness::unknown);
      elements *= length;
    }
    const std::uint64_t id = number(4);
    const auto* type = std::find_if(kTensorTypes.begin(), kTensorTypes.end(), [&](TensorType t) { return t.id == id; });
    const bool known = type != kTensorTypes.end();
    knows_every_type_ = knows_every_type_ && known;
    const std::uint64_t offset = number(8);
    const std::uint64_t size = known ? elements / type->elements * type->bytes : 0;
    data_end_ = std::max(data_end_, offset + size);
    add_tensor(tensors_, name, offset, size);
  }

  const ByteSource& contents_;
  std::optional<Wholeness> verdict_;
  Bytes buffer_;
  std::uint64_t buffer_start_ = 0;
  std::uint64_t position_ = 0;
  std::uint64_t alignment_ = 32;
  std::uint64_t data_start_ = 0;
  std::uint64_t data_end_ = 0;  ///< From `data_start_`, as the offsets in `tensors_` are.
  Tensors tensors_;
  bool knows_every_type_ = true;
};

}  // namespace

Wholeness check_gguf(const ByteSource& contents) { return HeaderReader(contents).run(); }

Tensors gguf_tensors(const ByteSource& contents) { return HeaderReader(contents).tensors(); }

}  // namespace ptx::checkpoint
