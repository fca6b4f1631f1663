// The input is taken as each thing that a store can send: a manifest, a part of an index and its name, a table, a frame
// and a page of a list. Whatever is accepted must make a safe listing.
#include "common/base/text.hpp"
#include "common/store/gcs/json.hpp"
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

void read_part(Bytes bytes, store::Manifest& manifest) {
  store::Part part = store::decode_part(bytes, "name", manifest.seal);
  part.paths = 0;
  bytes = store::encode_part(part, "name", manifest.seal);
  fuzz::require(store::decode_part(bytes, "name", manifest.seal) == part, "a part is read as it was written");
  store::IndexState state;
  state.set_parts({{"name", {}}});
  state.add("name", std::move(part));
  state.fill(manifest);
}

void read_frame(ByteView input) {
  for (Bytes frame : {Bytes(input.begin(), input.end()), sealed(input, "frame", Hash())}) {
    const std::optional<codec::Encoded> encoded = store::Frames(seal(), {}).open(0, frame);
    fuzz::require(!encoded || encoded->bytes.size() + store::Frames::kOverhead == frame.size(),
                  "a frame holds what its size says");
  }
}

void require_safe_listing(store::Manifest manifest, const std::vector<store::Object>& objects) {
  store::Holdings holdings;
  for (const store::Object& object : objects) {
    if (object.size < kGiB && !object.version.empty())
      holdings.objects[object.name] = object;  // A listing may refuse more.
  }
  std::erase_if(manifest.records, [](const auto& named) { return named.second.entry.size >= kGiB; });
  for (const auto& [path, record] : manifest.records) {
    const std::string name = manifest.object_name(record);
    if (record.content) holdings.objects[name] = {name, "1", record.content->size, record.content->crc32c};
  }
  const std::string head = manifest.layout.head();
  holdings.manifests[head] = {std::move(manifest)};
  for (const char* scope : {"", "run"}) {
    receiver::Catalog catalog =
        receiver::make_catalog({store::Kind::gcs, "bkt", scope}, holdings, receiver::OnWatch::follow, {});
    const Listing listing({.chunk_size = catalog.chunk_size}, std::move(catalog.entries), std::move(catalog.problems));
    for (EntryIndex entry = 0; entry < listing.size(); ++entry) {
      const receiver::Catalog::Place& place = catalog.places[entry];
      fuzz::require((place.object != nullptr) == (listing[entry].kind == EntryKind::file),
                    "files, and only they, have objects");
      if (place.record != nullptr && place.record->has_chunks_of(listing.chunk_size()))
        fuzz::require(place.record->chunk_count() == listing.chunks_of(entry).size(),
                      "a record has a hash for each chunk");
    }
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const ByteView input(data, size);
  const store::Layout layout = store::Layout::of_root(store::Kind::gcs, "", "run");
  std::vector<store::Object> objects = store::gcs::parse_page(text_of(input)).value_or(store::gcs::Page()).objects;
  if (objects.empty()) objects = store::s3::parse_objects(text_of(input)).value_or(store::s3::ObjectPage()).objects;
  store::Manifest plain{layout};
  store::Manifest hidden{layout, seal()};
  unless_malformed([&] { store::decode_manifest_1(input, plain); });
  unless_malformed([&] {
    Bytes bytes(input.begin(), input.end());
    append(bytes, hash_of(bytes_of(cat(text_of(hash_of(input)), "name"))));
    read_part(bytes, plain);
  });
  unless_malformed([&] { read_part(sealed(input, "part", bytes_of("name")), hidden); });
  unless_malformed([&] { store::decode_label(text_of(input), {}); });
  unless_malformed([&] {
    store::decode_label("000000000000-s" + to_hex(sealed(input, "label", bytes_of("000000000000"))), seal());
  });
  unless_malformed([&] {
    Bytes bytes = sealed(input, "table", Hash());
    store::decode_table(bytes, {{.size = 1}, store::Content{}}, seal());
  });
  read_frame(input);
  require_safe_listing(std::move(plain), objects);
  require_safe_listing(std::move(hidden), objects);
  return 0;
}
