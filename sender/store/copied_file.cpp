#include "sender/store/copied_file.hpp"

#include <algorithm>

#include "common/store/crc32c.hpp"
#include "common/store/file_reader.hpp"
#include "common/store/stored_saves.hpp"
#include "sender/source/chunk_reader.hpp"

namespace ptx::sender {
namespace {

constexpr int kMostReadings = 3;

}  // namespace

CopiedFile::CopiedFile(store::ObjectStore& store, const store::Object& object, const store::StoredRoot* root,
                       store::RecordedFile recorded, const Entry& entry, std::uint32_t chunk_size)
    : SourceFile(entry.path, {.size = entry.size, .mtime_ns = entry.mtime_ns, .mode = entry.mode}),
      store_(store),
      object_(object),
      root_(root),
      recorded_(recorded),
      chunk_size_(chunk_size) {}

/// A refusal by the source must not pass for one by the destination.
void CopiedFile::unless_unreadable(const std::function<void()>& work) {
  try {
    return work();
  } catch (const store::Damaged& damage) {
    set_trouble({{Reason::damaged, damage.what()}});
  } catch (const store::Refusal& refusal) {
    if (refusal.cause() == store::Refusal::Cause::signed_out) throw;
    set_trouble({{Reason::unreadable, refusal.what()}});
  }
  throw Unreadable(trouble().value());
}

SourceFile::Fetch CopiedFile::fetcher(const Stop& stop) {
  return
      [this, &stop, reader = std::shared_ptr<store::FileReader>()](std::uint64_t offset, MutableByteView into) mutable {
        unless_unreadable([&] {
          if (!reader && recorded_.file != nullptr)
            reader = std::make_shared<store::FileReader>(store_, object_, *root_, *recorded_.file, stop);
          if (!reader) reader = std::make_shared<store::FileReader>(store_, object_, stop);
          const auto fill = [&] {
            for (std::size_t done = 0; done < into.size();) {
              const ByteView bytes = reader->read(offset + done);
              const std::size_t size = std::min(bytes.size(), into.size() - done);
              std::copy_n(bytes.begin(), size, into.subspan(done).begin());
              done += size;
            }
          };
          fill();
          const std::optional<Hash> known =
              recorded_.file == nullptr ? known_hash(static_cast<std::uint32_t>(offset / chunk_size_)) : std::nullopt;
          for (int readings = 1; known && known != hash_of(into) && readings < kMostReadings; ++readings)
            store::contents_of(store_, object_).read(offset, into);
        });
      };
}

checkpoint::Wholeness CopiedFile::wholeness(std::string_view name) {
  auto found = checkpoint::Wholeness::unknown;
  if (recorded_.file != nullptr) return recorded_.file->is_cut ? checkpoint::Wholeness::cut : found;
  unless_unreadable([&] { found = checkpoint::wholeness_of(name, store::contents_of(store_, object_)); });
  return found;
}

/// Nothing if the store's checksums say that it came wrong.
std::optional<store::Content> CopiedFile::read_through(const Stop& stop) {
  store::Content content;
  store::ChunkTable table;
  crypto::FileHasher hasher(object_.digest ? object_.digest.kind : crypto::FileDigest::Kind::md5, listed().size);
  const Fetch fetch = fetcher(stop);
  Bytes chunk;
  for (std::uint64_t offset = 0; offset < listed().size; offset += chunk.size()) {
    chunk.resize(std::min<std::uint64_t>(chunk_size_, listed().size - offset));
    fetch(offset, chunk);
    table.hashes.push_back(hash_of(chunk));
    content.crc32c = store::crc32c(chunk, content.crc32c);
    if (recorded_.file == nullptr && object_.digest) hasher.update(chunk);
  }
  if (recorded_.file == nullptr && (object_.crc32c.value_or(content.crc32c) != content.crc32c ||
                                    (object_.digest && hasher.finish() != object_.digest)))
    return std::nullopt;
  content.table = std::make_shared<const store::ChunkTable>(std::move(table));
  return content;
}

store::Content CopiedFile::measure(const Stop& stop) {
  std::optional<store::Content> content;
  unless_unreadable([&] {
    if (recorded_.file != nullptr && recorded_.file->has_chunks_of(chunk_size_)) {
      content = {.crc32c = recorded_.file->content->crc32c,
                 .table = store::require_table(store_, *root_, *recorded_.file, stop)};
    }
    for (int readings = 0; !content && readings < kMostReadings; ++readings) content = read_through(stop);
    if (!content) throw store::Damaged("its object");
  });
  const std::vector<Hash>& hashes = content->table->hashes;
  for (std::uint32_t chunk = 0; chunk < hashes.size(); ++chunk) {
    if (learn_hash(chunk, hashes[chunk])) continue;
    set_trouble(kChanged);
    throw Unreadable(kChanged);
  }
  content->chunk_size = chunk_size_;
  content->size = listed().size;
  content->fingerprint = fingerprint_of(hashes);
  return *std::move(content);
}

}  // namespace ptx::sender
