// Records and chunk tables as bytes. No I/O. docs/internals/store-formats.md specifies them. Decoders throw Malformed.
#pragma once

#include "common/store/record.hpp"
#include "common/store/seal.hpp"

namespace ptx::store {

/// How a head starts. A reader of an earlier format finds it too new, and so does not misread the store.
inline constexpr std::string_view kHeadStart = "PTXM\x03";
/// Ends the name of the second copy of a sealed commit or table.
inline constexpr std::string_view kSpareEnding = ".2";

/// A name that ends in `NUMBER-pLABEL`, or in `NUMBER-sLABEL` if it is sealed.
struct LabelledName {
  std::uint64_t number = 0;
  bool is_sealed = false;
  Bytes label;

  /// Nothing if ptx gives no record such a name.
  static std::optional<LabelledName> parse(std::string_view name);
  /// The label's bytes.
  [[nodiscard]] Bytes open(const std::optional<Seal>& seal) const;
};

/// Every record of that kind whose number is no lower has a name that sorts after this.
std::string name_before(RecordKind kind, std::uint64_t number);
std::string encode_label(const Label& label, const std::optional<Seal>& seal);
Label decode_label(const LabelledName& name, const std::optional<Seal>& seal);

/// Throws Malformed if decode_record() would refuse the result for its size.
Bytes encode_record(const Record& record, const std::optional<Seal>& seal);
Record decode_record(MutableByteView bytes, const Label& label, const std::optional<Seal>& seal);

/// The object for a table that is kept apart.
Bytes encode_table(const Content& content, const std::optional<Seal>& seal);
ChunkTable decode_table(MutableByteView bytes, const StoredFile& file, const std::optional<Seal>& seal);

// The earlier formats are made of these too.

/// Checks what binds a message to its `place` and shows damage, and returns the message.
ByteView unprotect(MutableByteView bytes, std::string_view purpose, ByteView place, const std::optional<Seal>& seal);
void read_start(BinaryReader& in, std::string_view magic, unsigned version);
void read_content(BinaryReader& in, StoredFile& file, bool is_sealed, bool has_table);
/// Rejects an entry that makes no sense, or has an unsafe path.
void check_entry(const BinaryReader& in, const Entry& entry, bool has_content);

}  // namespace ptx::store
