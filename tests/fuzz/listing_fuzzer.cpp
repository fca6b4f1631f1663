// Whatever passes as a listing must be safe to write out. The checks here share no code with the parser's.
#include <algorithm>
#include <set>

#include "common/base/binary.hpp"
#include "common/base/text.hpp"
#include "common/model/filter.hpp"
#include "common/model/listing.hpp"
#include "tests/fuzz/require.hpp"

namespace {

using namespace ptx;
using namespace ptx::fuzz;

void require_confined(const Listing& listing) {
  std::set<std::string> paths;
  for (const Entry& entry : listing.entries()) {
    const std::string fenced = "/" + entry.path + "/";
    for (const char* escape : {"//", "/./", "/../", "/.ptx-partial/"}) {
      require(fenced.find(escape) == std::string::npos, "a path stays in its destination");
    }
    require(entry.path.find('\0') == std::string::npos, "a path has no NUL");
    require(paths.insert(entry.path).second, "no path comes twice");
    require(printable(entry.problem().text) == entry.problem().text, "a reason is safe to print");
    require(entry.mode <= 0777, "no mode has a setuid, setgid or sticky bit");
  }
  for (const Entry& entry : listing.entries()) {
    const auto next = paths.lower_bound(entry.path + "/");
    const bool has_children = next != paths.end() && next->starts_with(entry.path + "/");
    require(entry.is_folder() || !has_children, "nothing lies beneath a file or link");
  }
}

void require_chunks_cover_files(const Listing& listing) {
  for (EntryIndex entry = 0; entry < listing.size(); ++entry) {
    const Range chunks = listing.chunks_of(entry);
    require((chunks.size() == 0) == (listing[entry].size == 0), "only an empty entry has no chunks");
    require(listing.subtree_of(entry).end <= listing.size(), "a subtree ends inside the listing");
    if (chunks.size() == 0) continue;
    const ChunkPlace first = listing.place_of(chunks.begin);
    const ChunkPlace last = listing.place_of(chunks.end - 1);
    require(first.entry == entry && first.offset == 0, "the first chunk starts its file");
    require(last.entry == entry && last.offset + last.size == listing[entry].size, "the last chunk ends its file");
  }
}

template <typename Make>
void check(Make make) {
  std::optional<Listing> listing;
  try {
    listing = make();
  } catch (const Malformed& refusal) {
    require_printable(refusal);
    return;
  }
  require_confined(*listing);
  require_chunks_cover_files(*listing);
  const Listing again = Listing::decode(listing->encode());
  const auto entries = listing->entries();
  require(again.header() == listing->header() && again.problems() == listing->problems() &&
              std::equal(entries.begin(), entries.end(), again.entries().begin(), again.entries().end()),
          "a listing survives a round trip");
  static const Filter filter({"a/**/b", "*.pt"}, {"/c"});
  require(filter.select(listing->entries()).size() == listing->size(), "a filter judges every entry");
}

/// One entry for each line: a byte of kind, then the path. This reaches the rules between paths sooner than bytes do.
std::vector<Entry> entries_from_lines(std::string_view text) {
  std::vector<Entry> entries;
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(text.size(), line.size() + 1));
    if (line.empty()) continue;
    const auto kind = static_cast<EntryKind>(static_cast<std::uint8_t>(line.front()) % 5);
    Entry& entry = entries.emplace_back(Entry{.path = std::string(line.substr(1)), .kind = kind});
    if (kind == EntryKind::link) entry.extras.set(&Extras::target, "target");
    if (kind == EntryKind::skipped) entry.extras.set(&Extras::problem, {Reason::other, "why"});
  }
  return entries;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const ByteView input(data, size);
  check([&] { return Listing::decode(input); });
  check([&] { return Listing({}, entries_from_lines(text_of(input))); });
  check([&] {
    // A valid header, less its count of entries.
    Bytes bytes = Listing({}, {}).encode();
    bytes.pop_back();
    append(bytes, input);
    return Listing::decode(bytes);
  });
  return 0;
}
