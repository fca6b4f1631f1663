// The input is taken as each thing that a store can send: a record and its name, an earlier format's index, a table, a
// frame and a page of a list. Whatever is accepted must make a safe listing.
#include "common/base/text.hpp"
#include "common/store/gcs/json.hpp"
#include "common/store/migrate/old_format.hpp"
#include "common/store/s3/xml.hpp"
#include "receiver/sources/store_catalog.hpp"
#include "tests/fuzz/require.hpp"

namespace {

using namespace ptx;

const store::Seal& seal() {
  static const store::Seal made(crypto::Code({}), "run");
  return made;
}

/// As a holder of the code would write it, so that the parser behind the seal is reached.
Bytes sealed(ByteView input, std::string_view purpose, ByteView salt) {
  Bytes bytes;
  seal().box(purpose, salt).seal(input, bytes);
  return bytes;
}

void unless_malformed(const std::function<void()>& decode) {
  try {
    decode();
  } catch (const Malformed& refusal) {
    fuzz::require_printable(refusal);
  }
}

/// As ptx would write it at this place.
Bytes protect(ByteView input, std::string_view purpose, std::string_view place, const store::StoredRoot& root) {
  if (root.seal) return sealed(input, purpose, bytes_of(place));
  Bytes bytes(input.begin(), input.end());
  append(bytes, hash_of(bytes_of(cat(text_of(hash_of(input)), place))));
  return bytes;
}

void add(store::Record record, store::StoredRoot& root) {
  std::erase_if(record.files, [](const store::StoredFile& file) { return file.entry.size >= kGiB; });
  root.view.fill(std::move(record));
}

void read_record(ByteView input, const store::Label& label, store::StoredRoot& root) {
  Bytes bytes = protect(input, "record", store::encode_label(label, {}), root);
  store::Record record = store::decode_record(bytes, label, root.seal);
  const Bytes written = store::encode_record(record, root.seal);
  bytes = written;
  fuzz::require(store::encode_record(store::decode_record(bytes, label, root.seal), root.seal) == written,
                "a record is read as it was written");
  add(std::move(record), root);
}

void read_old_formats(ByteView input, store::StoredRoot& root) {
  store::migrate::OldState state;
  Bytes part = protect(input, "part", "name", root);
  unless_malformed([&] { store::migrate::read_part(part, "name", {}, root.seal, state); });
  if (!root.seal) unless_malformed([&] { store::migrate::read_manifest(input, state); });
  store::Record commit;
  for (const auto& [path, file] : state.files) {
    if (!file.entry.path.empty() && (file.content || file.entry.kind != EntryKind::file)) commit.files.push_back(file);
  }
  add(std::move(commit), root);
}

void read_frame(ByteView input) {
  for (Bytes frame : {Bytes(input.begin(), input.end()), sealed(input, "frame", Hash())}) {
    const std::optional<codec::Encoded> encoded = store::Frames(seal(), {}).open(0, frame);
    fuzz::require(!encoded || encoded->bytes.size() + store::Frames::kOverhead == frame.size(),
                  "a frame holds what its size says");
  }
}

void require_safe_listing(const store::StoredRoot& root, const std::vector<store::Object>& objects) {
  store::Holdings holdings{{&root}};
  for (const store::Object& object : objects) {
    if (object.size < kGiB && !object.version.empty())
      holdings.foreign[object.name] = object;  // A listing may refuse more.
  }
  for (const auto& [id, record] : root.view.records()) {
    for (const store::StoredFile& file : record->files) {
      if (file.content) holdings.recorded[root.home_of(file)] = {"", "1", file.content->size, file.content->crc32c};
    }
  }
  for (const char* scope : {"", "run"}) {
    receiver::Catalog catalog =
        receiver::make_catalog({store::Kind::gcs, "bkt", scope}, holdings, receiver::OnWatch::follow, {});
    const Listing listing({.chunk_size = catalog.chunk_size}, std::move(catalog.entries), std::move(catalog.problems));
    for (EntryIndex entry = 0; entry < listing.size(); ++entry) {
      const receiver::Catalog::Storage& place = catalog.places[entry];
      fuzz::require((place.object != nullptr) == (listing[entry].kind == EntryKind::file),
                    "files, and only they, have objects");
      if (place.file != nullptr && place.file->has_chunks_of(listing.chunk_size()))
        fuzz::require(place.file->chunk_count() == listing.chunks_of(entry).size(),
                      "a record has a hash for each chunk");
    }
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const ByteView input(data, size);
  const store::RootNames layout = store::RootNames::of_root(store::Kind::gcs, "", "run");
  std::vector<store::Object> objects = store::gcs::parse_page(text_of(input)).value_or(store::gcs::Page()).objects;
  if (objects.empty()) objects = store::s3::parse_objects(text_of(input)).value_or(store::s3::ObjectPage()).objects;
  for (const std::optional<store::Seal>& key : {std::optional<store::Seal>(), std::optional(seal())}) {
    store::StoredRoot root{layout, key};
    // Two commits of the same files are rivals for their names.
    unless_malformed([&] { read_record(input, {store::RecordKind::commit, 1, {}, {1}}, root); });
    unless_malformed([&] { read_record(input, {store::RecordKind::commit, 2, {}, {2}}, root); });
    unless_malformed([&] { read_record(input, {store::RecordKind::claim, 3, {}, {3}}, root); });
    read_old_formats(input, root);
    root.view.settle();
    require_safe_listing(root, objects);
    const store::LabelledName name{0, key.has_value(),
                                   key ? sealed(input, "label", bytes_of("000000000000")) : Bytes(data, data + size)};
    unless_malformed([&] { store::decode_label(name, key); });
    unless_malformed([&] { store::migrate::decode_old_label(name, key); });
  }
  store::LabelledName::parse(text_of(input));
  unless_malformed([&] {
    Bytes bytes = sealed(input, "table", Hash());
    store::decode_table(bytes, {{.size = 1}, store::Content{}}, seal());
  });
  read_frame(input);
  return 0;
}
