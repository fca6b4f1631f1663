#include "sender/piping/offer.hpp"

#include <algorithm>

#include "common/base/text.hpp"
#include "common/fs/file_search.hpp"
#include "common/fs/path.hpp"
#include "common/wire/extents.hpp"
#include "sender/source/chunk_reader.hpp"

namespace ptx::sender {
namespace {

/// With this limit, the listing fits one frame.
constexpr std::size_t kMostBaseNameBytes = 80;

void warn(Session& session, const std::string& text) {
  session.notice_once(Severity::warning, NoticeCode::base_unused, "--base: " + text);
}

std::vector<fs::FoundFile> find_base_files(Session& session) {
  const std::vector<std::string>& paths = session.options().bases;
  std::vector<fs::FoundFile> files =
      fs::search_files(paths, session.stop(), [&](const std::string& text) { warn(session, text); });
  std::erase_if(files, [](const fs::FoundFile& file) { return file.status.size < kSmallestBaseFile; });
  if (files.empty() && !paths.empty()) warn(session, "it has no file of 32 KiB or more, so it is not used");
  if (files.size() > wire::kMostBaseFiles) {
    warn(session, cat("only its ", wire::kMostBaseFiles, " largest files are used. Name the one model's folder"));
    std::stable_sort(files.begin(), files.end(),
                     [](const auto& a, const auto& b) { return a.status.size > b.status.size; });
    files.resize(wire::kMostBaseFiles);
  }
  return files;
}

}  // namespace

std::shared_ptr<const Offer> offer_base(Session& session) {
  const std::vector<fs::FoundFile> found = find_base_files(session);
  std::uint64_t total = 0;
  for (const fs::FoundFile& file : found) total += file.status.size;
  const std::uint32_t chunk_size = chunk_size_for(total);
  ChunkReader reader(session.clock(), session.stop(), chunk_size);

  std::vector<Entry> entries;
  std::vector<std::vector<Hash>> samples;
  std::vector<std::shared_ptr<SourceFile>> files;
  for (const fs::FoundFile& base : found) {
    // The folders are the sender's own business, and a number keeps equal names apart.
    Entry entry{.path = cat(entries.size(), '/', fs::name_of(base.path).substr(0, kMostBaseNameBytes)),
                .size = base.status.size};
    if (fault_in_path(entry.path)) continue;
    const auto file = std::make_shared<SourceFile>(base.path, base.status);
    const auto chunks = static_cast<std::uint32_t>((entry.size + chunk_size - 1) / chunk_size);
    std::vector<Hash> hashes;
    try {
      for (const ChunkIndex chunk : wire::sampled_chunks({0, chunks})) hashes.push_back(reader.hash(file, chunk));
    } catch (const Unreadable& error) {
      warn(session, cat(quote(base.path), " is not used: ", error.what()));
      continue;
    }
    entries.push_back(std::move(entry));
    samples.push_back(std::move(hashes));
    files.push_back(file);
  }
  if (entries.empty()) return nullptr;
  const wire::BaseFiles base{Listing({.chunk_size = chunk_size}, std::move(entries)), std::move(samples)};
  return std::make_shared<const Offer>(std::make_shared<const Snapshot>(Snapshot{base.listing, std::move(files)}),
                                       base.encode());
}

std::string base_flags(const std::vector<std::string>& bases, std::string_view home) {
  std::string flags;
  for (const std::string& base : bases) {
    const bool is_at_home = !home.empty() && fs::is_beneath(base, home) && base.size() > home.size() + 1;
    flags += is_at_home ? cat(" --base ~/", shell_word(base.substr(home.size() + 1)))
                        : cat(" --base ", base.starts_with('-') ? "./" : "", shell_word(base));
  }
  return flags;
}

}  // namespace ptx::sender
