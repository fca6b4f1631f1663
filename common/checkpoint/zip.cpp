#include "common/checkpoint/formats.hpp"

#include <algorithm>
#include <optional>
#include <utility>

#include "common/base/little_endian.hpp"
#include "common/checkpoint/pickle_names.hpp"
#include "common/fs/path.hpp"

namespace ptx::checkpoint {
namespace {

constexpr std::string_view kEnd = "PK\x05\x06";
constexpr std::size_t kEndBytes = 22;
constexpr std::size_t kZip64EndBytes = 56;

/// What the record at the end of a zip says.
struct ZipEnd {
  std::uint64_t directory_offset = 0;
  std::uint64_t directory_size = 0;
  std::optional<std::uint64_t> zip64_offset;  ///< Of a record that overrules those two.
  bool ends_file = false;
};

/// A zip's writer ends with a record that says where the directory just before it lies.
std::optional<ZipEnd> find_end(const ByteSource& contents) {
  constexpr std::string_view kLocator = "PK\x06\x07";
  constexpr std::size_t kLocatorBytes = 20;
  constexpr std::uint64_t kTailBytes = kLocatorBytes + kEndBytes + 0xFFFF;
  const std::uint64_t tail_start = contents.size - std::min(contents.size, kTailBytes);
  const Bytes tail = contents.slice(tail_start, kTailBytes);
  const std::string_view text = text_of(tail);
  for (std::size_t at = text.find(kEnd); at != std::string_view::npos; at = text.find(kEnd, at + 1)) {
    if (tail.size() - at < kEndBytes) break;
    ZipEnd found{little_endian(tail, at + 16, 4), little_endian(tail, at + 12, 4)};
    if (at >= kLocatorBytes && text.substr(at - kLocatorBytes).starts_with(kLocator)) {
      found.zip64_offset = little_endian(tail, at - kLocatorBytes + 8, 8);
    }
    // The end of a zip that is stored inside this one gives other offsets.
    const std::uint64_t stated = found.zip64_offset ? *found.zip64_offset + kZip64EndBytes + kLocatorBytes
                                                    : found.directory_offset + found.directory_size;
    const std::uint64_t end = at + kEndBytes + little_endian(tail, at + 20, 2);
    found.ends_file = end == tail.size();
    if (stated == tail_start + at && end <= tail.size()) return found;
  }
  return std::nullopt;
}

Bytes read_directory(const ByteSource& contents) {
  std::optional<ZipEnd> end = find_end(contents);
  if (!end) return {};
  if (end->zip64_offset) {
    const Bytes record = contents.slice(*end->zip64_offset, kZip64EndBytes);
    if (record.size() < kZip64EndBytes) return {};
    end = ZipEnd{little_endian(record, 48, 8), little_endian(record, 40, 8)};
  }
  return contents.slice(end->directory_offset, std::min(end->directory_size, kMostHeaderBytes));
}

/// The numbers that did not fit their fields in a directory's record, among its `extras`.
ByteView wide_numbers_in(ByteView extras) {
  while (extras.size() >= 4) {
    const std::size_t size = std::min<std::size_t>(little_endian(extras, 2, 2), extras.size() - 4);
    if (little_endian(extras, 0, 2) == 1) return extras.subspan(4, size);
    extras = extras.subspan(4 + size);
  }
  return {};
}

/// Adds the member that a directory's record describes, if it is stored as it is.
void add_member(const ByteSource& contents, ByteView record, std::string_view name, ByteView extras, Tensors& members) {
  constexpr std::size_t kLocalHeaderBytes = 30;
  if (little_endian(record, 10, 2) != 0) return;
  ByteView wide = wide_numbers_in(extras);
  const auto field = [&](std::size_t at) {
    const std::uint64_t narrow = little_endian(record, at, 4);
    if (narrow != UINT32_MAX || wide.size() < 8) return narrow;
    return little_endian(std::exchange(wide, wide.subspan(8)), 0, 8);
  };
  const std::uint64_t size = field(24);
  field(20);  // The compressed size, which is the same.
  const std::uint64_t header_offset = field(42);
  const Bytes header = contents.slice(header_offset, kLocalHeaderBytes);
  if (header.size() < kLocalHeaderBytes || !text_of(header).starts_with(kZipStart)) return;
  const std::uint64_t header_size = kLocalHeaderBytes + little_endian(header, 26, 2) + little_endian(header, 28, 2);
  add_tensor(members, name, header_offset + header_size, size);
}

bool is_pickle(std::string_view member) { return fs::name_of(member) == "data.pkl"; }

/// Each member that is `wanted` costs a read.
Tensors stored_members(const ByteSource& contents, bool (*wanted)(std::string_view)) {
  constexpr std::size_t kRecordBytes = 46;
  const Bytes directory = read_directory(contents);
  Tensors members;
  ByteView rest = directory;
  for (std::size_t seen = 0; seen < kMostTensors && rest.size() >= kRecordBytes; ++seen) {
    const std::size_t name_size = little_endian(rest, 28, 2);
    const std::size_t extras_size = little_endian(rest, 30, 2);
    const std::size_t size = kRecordBytes + name_size + extras_size + little_endian(rest, 32, 2);
    if (!text_of(rest).starts_with("PK\x01\x02") || size > rest.size()) break;
    const std::string_view name = text_of(rest.subspan(kRecordBytes, name_size));
    if (wanted(name)) add_member(contents, rest, name, rest.subspan(kRecordBytes + name_size, extras_size), members);
    rest = rest.subspan(size);
  }
  return members;
}

/// Takes the ending off an .npy member's name, and the header off its bytes, so that it pairs with any format.
void narrow_to_array(const ByteSource& contents, Tensor& member) {
  constexpr std::string_view kStart = "\x93NUMPY";
  constexpr std::size_t kLengthAt = 8;
  member.name.erase(member.name.rfind('.'));
  const Bytes start = contents.slice(member.offset, kLengthAt + 4);
  if (start.size() < kLengthAt + 4 || !text_of(start).starts_with(kStart)) return;
  const std::size_t width = start[kStart.size()] == 1 ? 2 : 4;
  const std::uint64_t header = std::min(member.size, kLengthAt + width + little_endian(start, kLengthAt, width));
  member.offset += header;
  member.size -= header;
}

}  // namespace

Wholeness check_zip(const ByteSource& contents) {
  const std::optional<ZipEnd> end = find_end(contents);
  if (!end) {
    // torch.distributed.checkpoint writes one zip after another, and the offsets of the last count from its own start.
    const Bytes last = contents.slice(contents.size - std::min<std::uint64_t>(contents.size, kEndBytes), kEndBytes);
    const bool has_no_comment = last.size() == kEndBytes && little_endian(last, kEndBytes - 2, 2) == 0;
    return has_no_comment && text_of(last).starts_with(kEnd) ? Wholeness::unknown : Wholeness::cut;
  }
  return end->ends_file ? Wholeness::whole : Wholeness::unknown;
}

Bytes pickle_in(const ByteSource& contents) {
  const Tensors pickles = stored_members(contents, is_pickle);
  return pickles.empty() ? Bytes() : contents.slice(pickles[0].offset, std::min(pickles[0].size, kMostHeaderBytes));
}

Tensors zip_tensors(const ByteSource& contents) {
  Tensors members = stored_members(contents, [](std::string_view) { return true; });
  const auto pickle =
      std::find_if(members.begin(), members.end(), [](const Tensor& member) { return is_pickle(member.name); });
  if (pickle == members.end()) {
    for (Tensor& member : members) {
      if (member.name.ends_with(".npy")) narrow_to_array(contents, member);
    }
    return members;
  }
  const Bytes program = contents.slice(pickle->offset, std::min(pickle->size, kMostHeaderBytes));
  const StorageNames names = storage_names_in(program);
  Tensors storages;
  for (const Tensor& member : members) {
    if (fs::name_of(fs::parent_of(member.name)) != "data") continue;
    const auto name = names.find(fs::name_of(member.name));
    add_tensor(storages, name == names.end() ? "" : name->second, member.offset, member.size);
  }
  return storages;
}

}  // namespace ptx::checkpoint
