#include <archive.h>
#include <archive_entry.h>

#include <clocale>
#include <map>

#include "common/base/binary.hpp"
#include "receiver/extract/archive_reader.hpp"
#include "receiver/extract/incoming_file.hpp"
#include "sender/plain/gzip_stream.hpp"
#include "tests/unit/plain/fixture.hpp"

namespace ptx::receiver {
namespace {

using Files = std::map<std::string, std::string>;

using Setting = int (*)(archive*);

std::string archive_of(const Files& files, Setting format, Setting filter) {
  std::string bytes(kMiB, '\0');
  std::size_t size = 0;
  archive* writer = archive_write_new();
  format(writer);
  filter(writer);
  archive_write_set_bytes_per_block(writer, 0);
  archive_write_open_memory(writer, bytes.data(), bytes.size(), &size);
  for (const auto& [name, content] : files) {
    archive_entry* header = archive_entry_new();
    archive_entry_copy_pathname(header, name.c_str());
    archive_entry_set_mode(header, AE_IFREG | 0644);
    archive_entry_set_size(header, static_cast<la_int64_t>(content.size()));
    archive_write_header(writer, header);
    archive_write_data(writer, content.data(), content.size());
    archive_entry_free(header);
  }
  archive_write_free(writer);
  return bytes.substr(0, size);
}

std::string tar_of(const Files& files, Setting filter = archive_write_add_filter_none) {
  return archive_of(files, archive_write_set_format_pax_restricted, filter);
}

std::string zip_of(const Files& files) {
  return archive_of(files, archive_write_set_format_zip, archive_write_add_filter_none);
}

class ArchiveReaderTest : public PlainTest {
 protected:
  std::string gzip(const std::string& bytes) {
    ListedStream source({bytes});
    sender::GzipStream stream(source, 1, session.stop());
    return drain(stream);
  }
  /// Nothing if the archive is refused.
  std::optional<Files> read(std::string_view bytes) { return read_parts({bytes}); }
  std::optional<Files> read_parts(const std::vector<std::string_view>& parts) {
    std::vector<std::string> names;
    for (const std::string_view part : parts) {
      std::filesystem::remove(folder / names.emplace_back(cat("part", names.size())));
      write(names.back(), part);
    }
    const fs::Directory root = fs::Directory::open(folder);
    try {
      Files found;
      JoinedFile file(root, names);
      ArchiveReader reader(file, session);
      while (const std::optional<MemberHeader> member = reader.next_member()) {
        std::string& content = found[member->entry.path];
        while (const std::optional<MemberBytes> extent = reader.next_extent()) content += text_of(extent->bytes);
      }
      return found;
    } catch (const Malformed&) {
      return std::nullopt;
    }
  }

  std::vector<std::string> checked_archives() {
    return {gzip(tar_of(files)), tar_of(files, archive_write_add_filter_xz),
            tar_of(files, archive_write_add_filter_bzip2), tar_of(files, archive_write_add_filter_zstd), zip_of(files)};
  }

  const Files files{{"a", noise(100)}, {std::string(200, 'b'), "long name"}, {"empty", ""}};
};

TEST_F(ArchiveReaderTest, RefusesEveryCutOfACompressedTarOrAZip) {
  for (const std::string& packed : checked_archives()) {
    SCOPED_TRACE(printable(packed.substr(0, 4)));
    EXPECT_EQ(read(packed), files);
    for (std::size_t size = 0; size < packed.size(); ++size) EXPECT_FALSE(read(packed.substr(0, size))) << size;
  }
}

TEST_F(ArchiveReaderTest, ReadsPartsAsOneFileWhereverTheyWereSplit) {
  for (const std::string& packed : checked_archives()) {
    const std::string_view all = packed;
    for (std::size_t at = 0; at < all.size(); at += 37) {
      EXPECT_EQ(read_parts({all.substr(0, at), all.substr(at, 1), "", all.substr(at + 1)}), files) << at;
    }
  }
}

TEST_F(ArchiveReaderTest, TakesPaddingAndFurtherStreamsButNoCutOne) {
  for (const Setting filter :
       {archive_write_add_filter_xz, archive_write_add_filter_bzip2, archive_write_add_filter_zstd}) {
    const std::string packed = tar_of(files, filter);
    SCOPED_TRACE(printable(packed.substr(0, 4)));
    const std::string more = tar_of({{"more", "1"}}, filter);
    EXPECT_EQ(read(packed + std::string(1024, '\0')), files);
    EXPECT_EQ(read(packed + more).value_or(Files()).size(), files.size() + 1);
    for (const std::size_t size : {2, 20}) EXPECT_FALSE(read(packed + more.substr(0, size))) << size;
  }
}

TEST_F(ArchiveReaderTest, RefusesEveryCutOfATarFileBeforeItsEndMark) {
  const std::string tar = tar_of(files);
  EXPECT_EQ(read(tar), files);
  for (std::size_t size = 0; size < tar.size() - 512; size += 128) EXPECT_FALSE(read(tar.substr(0, size))) << size;
}

TEST_F(ArchiveReaderTest, NeverGivesWrongBytesAfterAFlippedBit) {
  const std::string packed = gzip(tar_of(files));
  for (std::size_t i = 0; i < packed.size(); ++i) {
    std::string damaged = packed;
    damaged[i] = static_cast<char>(damaged[i] ^ (1 << (i % 8)));
    const std::optional<Files> found = read(damaged);
    const bool in_trailer = i >= packed.size() - 8;
    EXPECT_TRUE(!found || (*found == files && !in_trailer)) << i;
  }
}

TEST_F(ArchiveReaderTest, ChecksWhatFollowsTheEndOfTheArchive) {
  const std::string packed = gzip(tar_of(files));
  const std::string padding = gzip(std::string(1024, '\0'));
  EXPECT_EQ(read(packed + std::string(777, '\0')), files);
  EXPECT_EQ(read(packed + padding), files);
  EXPECT_FALSE(read(packed + padding.substr(0, padding.size() - 1)));
  EXPECT_FALSE(read(packed + padding.substr(0, 1)));
  EXPECT_EQ(read(packed + "garbage"), files);
  EXPECT_FALSE(read(tar_of(files) + noise(512)));
}

TEST_F(ArchiveReaderTest, KeepsTheBytesOfNamesInAUtf8Locale) {
  // NOLINTBEGIN(concurrency-mt-unsafe): no other thread runs
  ASSERT_TRUE(std::setlocale(LC_ALL, "C.UTF-8") || std::setlocale(LC_ALL, "en_US.UTF-8"));
  const Files named{{"caf\xC3\xA9", "composed"}, {"cafe\xCC\x81", "decomposed"}, {"\xFF.pt", "not text"}};
  // The writer would compose the second name, so it is given a stand-in of the same length.
  std::string tar = tar_of({{"caf\xC3\xA9", "composed"}, {"caf\xE2\x82\xAC", "decomposed"}, {"\xFF.pt", "not text"}});
  const std::string stand_in = "path=caf\xE2\x82\xAC";
  tar.replace(tar.find(stand_in), stand_in.size(), "path=cafe\xCC\x81");
  EXPECT_EQ(read(tar), named);
  std::ignore = std::setlocale(LC_ALL, "C");
  // NOLINTEND(concurrency-mt-unsafe)
}

class IncomingFileTest : public PlainTest {
 protected:
  /// Receives "ab", two zeros as a gap, "ef" and a gap of one, over a file that holds `old`.
  Arrival receive_over(std::string_view old) {
    write("old", old);
    Destination destination(folder, session);
    std::filesystem::remove(folder / "new");
    const fs::File staging = destination.root()->open_file("new", fs::Access::write_or_create);
    IncomingFile incoming(staging, 0, destination, session);
    fs::Confined tree(*destination.root());
    Aliases aliases(*destination.root());
    incoming.begin(Place::at("old", tree, aliases, options), destination.root(), "old", std::nullopt);
    incoming.write(0, bytes_of("ab"));
    incoming.write(4, bytes_of("ef"));
    const Arrival arrival = incoming.finish(whole.size());
    staged = staging.read_all(kKiB);
    return arrival;
  }
  /// Every file that differs from `whole` in one byte, or only in its length.
  [[nodiscard]] std::vector<std::string> near_misses() const {
    std::vector<std::string> misses{whole + '\0'};
    for (std::size_t i = 0; i < whole.size(); ++i) {
      misses.push_back(whole.substr(0, i));
      misses.push_back(std::string(whole).replace(i, 1, "X"));
    }
    return misses;
  }

  const std::string whole{"ab\0\0ef\0", 7};
  std::string staged;
};

TEST_F(IncomingFileTest, WritesNothingOverAnIdenticalOrProtectedFile) {
  EXPECT_EQ(receive_over(whole), Arrival::identical);
  EXPECT_EQ(staged, "");
  for (const std::string& old : near_misses()) {
    EXPECT_EQ(receive_over(old), Arrival::different) << printable(old);
    EXPECT_EQ(staged, "");
  }
}

TEST_F(IncomingFileTest, StagesAllOfAReplacementWhereverItFirstDiffers) {
  options.overwrite = true;
  EXPECT_EQ(receive_over(whole), Arrival::identical);
  for (const std::string& old : near_misses()) {
    EXPECT_EQ(receive_over(old), Arrival::staged) << printable(old);
    EXPECT_EQ(staged, whole);
  }
}

}  // namespace
}  // namespace ptx::receiver
