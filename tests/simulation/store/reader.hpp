#pragma once

#include "common/fs/path.hpp"
#include "receiver/sources/store_source.hpp"
#include "tests/unit/support/files.hpp"

namespace ptx::test {

/// Fetches a run through the receiver's real source, into memory. Each file is one chunk.
class Reader final : private receiver::Answers {
 public:
  /// One folder or file in the run.
  struct Copy {
    Tree files;             ///< As in Version::files.
    bool is_named = false;  ///< As one that did not arrive whole.
  };
  using Copies = std::map<std::string, Copy>;

  explicit Reader(store::ObjectStore& store)
      : stop_(store.session().stop()),
        source_(receiver::open_store_source(store, receiver::OnWatch::take_finished, false)) {}

  Copies fetch() {
    try {
      listing_ = source_->list(false);
    } catch (const NotFound&) {
      return {};
    }
    Copies copies;
    for (EntryIndex index = 0; index < listing_->size(); ++index) {
      const Entry& entry = (*listing_)[index];
      if (entry.is_folder() || entry.reason() == Reason::deleted_unsent) continue;  // That one never left its source.
      std::string_view rest = entry.path;
      fs::take_component(rest);
      const std::string top(fs::take_component(rest));
      const std::string* content = entry.kind == EntryKind::file ? fetch_file(index) : nullptr;
      if (content != nullptr) copies[top].files[rest.empty() ? "" : cat('/', rest)] = *content;
      if (content == nullptr) copies[top].is_named = true;
    }
    return copies;
  }

  /// Whether the last listing said that it may lack something.
  [[nodiscard]] bool has_doubts() const { return listing_ && !listing_->problems().empty(); }

 private:
  const std::string* fetch_file(EntryIndex index) {
    const std::pair key((*listing_)[index].path, (*listing_)[index].revision);
    if (!fetched_.contains(key)) {
      hash_.reset();
      bytes_.clear();
      const std::unique_ptr<receiver::Channel> channel = source_->open_channel(stop_);
      channel->request_hashes({listing_->chunks_of(index)}, *this);
      channel->request_data({listing_->chunks_of(index)}, {}, *this);
      if (bytes_.empty() || (hash_ && hash_ != hash_of(bytes_of(bytes_)))) return nullptr;
      fetched_[key] = bytes_;
    }
    return &fetched_[key];
  }

  void hashes(ChunkIndex /*first*/, std::span<const Hash> hashes) override { hash_ = hashes.front(); }
  void chunk(ChunkIndex /*chunk*/, ByteView bytes) override { bytes_ = text_of(bytes); }
  void unavailable(EntryIndex /*entry*/, const Problem& /*problem*/, bool /*relist*/) override {}

  const Stop& stop_;
  std::unique_ptr<receiver::Source> source_;
  std::shared_ptr<const Listing> listing_;
  std::map<std::pair<std::string, std::uint32_t>, std::string> fetched_;  ///< By path and revision.
  std::optional<Hash> hash_;
  std::string bytes_;
};

}  // namespace ptx::test
