#include "common/model/listing.hpp"

#include <unordered_map>

#include "common/base/binary.hpp"
#include "common/base/text.hpp"
#include "common/fs/path.hpp"

namespace ptx {
namespace {

constexpr std::uint8_t kFormatVersion = 2;
constexpr std::size_t kSmallestEncodedEntry = 8;
constexpr std::size_t kMostProblems = 1024;

// The flags of a file or folder, each of which announces a field.
constexpr unsigned kHasTarget = 1;
constexpr unsigned kHasHoles = 2;
constexpr unsigned kHasFirstVersion = 4;

[[noreturn]] void refuse_path(std::string_view path, std::string_view fault) {
  constexpr std::size_t kShown = 200;
  throw Malformed(cat("refused the path ", quote(path.substr(0, kShown)), ": ", fault,
                      ". Rename it at the source, or leave it out"));
}

[[noreturn]] void refuse_size(std::string_view fault) {
  throw Malformed(cat("the transfer is too large: ", fault, ". Send it in parts"));
}

void check_entry(const Entry& entry) {
  if (const auto fault = fault_in_path(entry.path)) refuse_path(entry.path, *fault);
  if (entry.kind != EntryKind::file && entry.size != 0) refuse_path(entry.path, "it has a size but is no file");
  if (entry.save && !entry.save->run.empty() && !fs::is_beneath(entry.path, entry.save->run))
    refuse_path(entry.path, "it lies outside the run of its save");
  if (entry.target().size() > kMostPathBytes) refuse_path(entry.path, "its link target is too long");
  if (entry.kind == EntryKind::link && (entry.target().empty() || entry.target().find('\0') != std::string::npos)) {
    refuse_path(entry.path, "its link target is not a path");
  }
}

void write_extras(BinaryWriter& out, const Entry& entry) {
  const Extras& extras = *entry.extras;
  if (entry.kind == EntryKind::link) return out.text(extras.target);
  if (entry.kind == EntryKind::skipped) {
    write_problem(out, extras.problem, kMostPathBytes);
    return out.byte(extras.relist ? 1 : 0);
  }
  out.number((extras.target.empty() ? 0 : kHasTarget) | (extras.holes != 0 ? kHasHoles : 0) |
             (extras.first_version ? kHasFirstVersion : 0));
  if (!extras.target.empty()) out.text(extras.target);
  if (extras.holes != 0) out.number(extras.holes);
  if (extras.first_version) out.raw(*extras.first_version);
}

Extras read_extras(BinaryReader& in, EntryKind kind) {
  if (kind == EntryKind::link) return {.target = std::string(in.text(kMostPathBytes))};
  if (kind == EntryKind::skipped) return {.problem = read_problem(in, kMostPathBytes), .relist = in.byte(1) == 1};
  const std::uint64_t flags = in.number(2 * kHasFirstVersion - 1);
  Extras extras;
  if ((flags & kHasTarget) != 0) extras.target = in.text(kMostNameBytes);
  if ((flags & kHasHoles) != 0) extras.holes = in.number();
  if ((flags & kHasFirstVersion) != 0) in.fill(extras.first_version.emplace());
  return extras;
}

/// Rows are numbered from 1, and each is written out where it is first used.
void write_row(BinaryWriter& out, const Entry& entry, std::unordered_map<const Save*, std::size_t>& numbers) {
  out.byte(static_cast<std::uint8_t>(entry.role));
  if (!entry.save) return out.number(0);
  const auto [place, is_new] = numbers.emplace(entry.save.get(), numbers.size() + 1);
  out.number(place->second);
  if (is_new) entry.save->encode(out);
}

void read_row(BinaryReader& in, Entry& entry, std::vector<SharedSave>& rows) {
  entry.role = static_cast<Role>(in.byte(static_cast<std::uint8_t>(Role::marker)));
  const std::uint64_t number = in.number(rows.size() + 1);
  if (number == 0) return;
  if (number > rows.size()) rows.emplace_back(Save::decode(in));
  entry.save = rows[number - 1];
}

}  // namespace

Listing::Listing(ListingHeader header, std::vector<Entry> entries, std::vector<SourceProblem> problems)
    : header_(header), entries_(std::move(entries)), problems_(std::move(problems)) {
  if (!is_valid_chunk_size(header_.chunk_size)) {
    throw Malformed(cat("refused a chunk size of ", header_.chunk_size, ". Check that both ends run a released ptx"));
  }
  if (entries_.size() > kMostEntries) refuse_size(cat("it has over ", kMostEntries, " files and folders"));
  first_chunks_.reserve(entries_.size() + 1);
  std::uint64_t chunks = 0;
  for (const Entry& entry : entries_) {
    check_entry(entry);
    first_chunks_.push_back(static_cast<ChunkIndex>(chunks));
    chunks += entry.size / chunk_size() + (entry.size % chunk_size() != 0 ? 1 : 0);
    if (chunks > kMostChunks) refuse_size(cat("it has over ", kMostChunks, " chunks of ", chunk_size(), " bytes"));
  }
  first_chunks_.push_back(static_cast<ChunkIndex>(chunks));
  check_paths();
}

void Listing::check_paths() const {
  std::unordered_map<std::string_view, bool> is_folder(entries_.size());
  for (const Entry& entry : entries_) {
    if (!is_folder.emplace(entry.path, entry.is_folder()).second) refuse_path(entry.path, "it is listed twice");
  }
  for (const Entry& entry : entries_) {
    // The nearest listed ancestor is enough, since that one gets the same check.
    for (auto above = fs::parent_of(entry.path); !above.empty(); above = fs::parent_of(above)) {
      const auto listed = is_folder.find(above);
      if (listed == is_folder.end()) continue;
      if (!listed->second) refuse_path(entry.path, "it lies beneath a file or link");
      break;
    }
  }
}

Listing Listing::decode(ByteView bytes) {
  BinaryReader in(bytes, "the list of files");
  if (const unsigned version = in.byte(); version != kFormatVersion) {
    throw Malformed(cat("the list of files has format ", version, ", which this ptx cannot read. Upgrade ptx here"));
  }
  ListingHeader header;
  in.fill(header.run);
  header.chunk_size = in.number32();
  header.phase = static_cast<WatchPhase>(in.byte(static_cast<std::uint8_t>(WatchPhase::last_round)));
  std::vector<SourceProblem> problems(in.number(kMostProblems));
  for (SourceProblem& problem : problems)
    problem = {std::string(in.text(kMostPathBytes)), read_problem(in, kMostPathBytes)};
  const std::uint64_t count = in.number(kMostEntries);
  if (count > in.remaining() / kSmallestEncodedEntry) in.reject("it ends early");

  std::vector<Entry> entries(count);
  std::vector<SharedSave> rows;
  for (Entry& entry : entries) {
    entry.kind = static_cast<EntryKind>(in.byte(static_cast<std::uint8_t>(EntryKind::checkpoint)));
    entry.path = in.text(kMostPathBytes);
    entry.mode = static_cast<std::uint16_t>(in.number(07777) & 0777U);
    entry.revision = in.number32();
    entry.size = in.number();
    entry.mtime_ns = in.signed_number();
    entry.extras = read_extras(in, entry.kind);
    read_row(in, entry, rows);
  }
  if (in.remaining() != 0) in.reject("bytes follow its end");
  return {header, std::move(entries), std::move(problems)};
}

Bytes Listing::encode() const {
  Bytes bytes;
  BinaryWriter out(bytes);
  out.byte(kFormatVersion);
  out.raw(header_.run);
  out.number(header_.chunk_size);
  out.byte(static_cast<std::uint8_t>(header_.phase));
  out.number(problems_.size());
  for (const auto& [path, problem] : problems_) {
    out.text(path);
    write_problem(out, problem, kMostPathBytes);
  }
  out.number(entries_.size());
  std::unordered_map<const Save*, std::size_t> rows;
  for (const Entry& entry : entries_) {
    out.byte(static_cast<std::uint8_t>(entry.kind));
    out.text(entry.path);
    out.number(entry.mode);
    out.number(entry.revision);
    out.number(entry.size);
    out.signed_number(entry.mtime_ns);
    write_extras(out, entry);
    write_row(out, entry, rows);
    if (bytes.size() > kMostListingBytes)
      refuse_size(cat("its list of files is over ", kMostListingBytes / kMiB, " MiB"));
  }
  return bytes;
}

ChunkPlace Listing::place_of(ChunkIndex chunk) const {
  const auto after = std::upper_bound(first_chunks_.begin(), first_chunks_.end(), chunk);
  const auto entry = static_cast<EntryIndex>(after - first_chunks_.begin() - 1);
  const std::uint64_t offset = std::uint64_t{chunk - first_chunks_[entry]} * chunk_size();
  const std::uint64_t size = std::min<std::uint64_t>(chunk_size(), entries_[entry].size - offset);
  return {entry, offset, static_cast<std::uint32_t>(size)};
}

Range Listing::subtree_of(EntryIndex entry) const {
  EntryIndex end = entry + 1;
  while (end < size() && fs::is_beneath(entries_[end].path, entries_[entry].path)) ++end;
  return {entry, end};
}

void Tally::add(const Entry& entry) {
  if (entry.kind == EntryKind::file || entry.kind == EntryKind::link) ++files;
  bytes += entry.size;
}

Tally Tally::of(std::span<const Entry> entries) {
  Tally tally;
  for (const Entry& entry : entries) tally.add(entry);
  return tally;
}

}  // namespace ptx
