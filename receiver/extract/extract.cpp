#include "receiver/extract/extract.hpp"

#include "common/base/binary.hpp"
#include "common/base/text.hpp"
#include "receiver/extract/staged_tree.hpp"
#include "receiver/extract/survey.hpp"
#include "receiver/extract/tar_reader.hpp"

namespace ptx::receiver {
namespace {

constexpr std::string_view kChanged = "it changed while it was being unpacked";

/// The second pass over an archive, which stages what the survey found.
class Unpacking {
 public:
  Unpacking(const fs::File& archive, const std::string& path, const Destination& destination, Session& session)
      : path_(path), destination_(destination), session_(session), reader_(archive, session) {}

  void stage(const ArchiveSurvey& survey, StagedTree& tree) {
    for (const Content& content : survey.contents) {
      const std::uint64_t size = survey.listing[content.entries.front()].size;
      advance_to(content.member, size);
      if (content.entries.size() == 1) {
        tree.stage_file(content.entries.front(), content.disk_bytes,
                        [&](IncomingFile& file) { copy_member(size, file); });
      } else {
        stage_copies(content, size, tree);
      }
    }
    // This reaches the checksums, which so cover the very bytes that were staged.
    while (reader_.next_member()) session_.stop().check();
    for (EntryIndex i = 0; i < survey.listing.size(); ++i) {
      if (survey.listing[i].kind != EntryKind::file) tree.stage_other(i);
    }
  }

 private:
  void advance_to(std::uint32_t wanted, std::uint64_t size) {
    std::optional<Member> member;
    for (; members_read_ <= wanted; ++members_read_) member = reader_.next_member();
    if (!member || member->entry.size != size) throw Malformed(std::string(kChanged));
  }

  void copy_member(std::uint64_t size, IncomingFile& file) {
    std::uint64_t end = 0;
    while (const std::optional<Extent> extent = reader_.next_extent()) {
      if (extent->bytes.empty()) continue;
      if (extent->offset < end || extent->offset > size || extent->bytes.size() > size - extent->offset) {
        throw Malformed("a sparse file in it has a corrupt map");
      }
      file.write(extent->offset, extent->bytes);
      end = extent->offset + extent->bytes.size();
    }
  }

  /// Hard links become files of their own, as in any other transfer, since each may meet another outcome at its place.
  void stage_copies(const Content& content, std::uint64_t size, StagedTree& tree) {
    const Scratch scratch(destination_, path_, "linked");
    const fs::File spool = scratch.folder().open_file("data", fs::Access::write_or_create);
    IncomingFile spooled(spool, content.disk_bytes, destination_, session_);
    spooled.begin({}, nullptr, "", size);
    copy_member(size, spooled);
    spooled.finish(size);
    for (const EntryIndex entry : content.entries) {
      tree.stage_file(entry, content.disk_bytes, [&](IncomingFile& file) {
        read_extents(spool, size, session_, [&](std::uint64_t offset, ByteView bytes) { file.write(offset, bytes); });
      });
    }
  }

  const std::string& path_;
  const Destination& destination_;
  Session& session_;
  TarReader reader_;
  std::uint32_t members_read_ = 0;
};

std::vector<FileReport> unpack(const fs::File& archive, const std::string& path, const Destination& destination,
                               Session& session) {
  const fs::Status before = archive.status();
  session.meter().set_file(path);
  session.meter().set_activity(Activity::checking, "the archive");
  const ArchiveSurvey survey = survey_archive(archive, path, destination, session);

  session.meter().set_activity(Activity::checking, "and unpacking the archive");
  StagedTree tree(survey.listing, path, destination, session);
  Unpacking(archive, path, destination, session).stage(survey, tree);
  if (!archive.status().unchanged_since(before)) throw Malformed(std::string(kChanged));
  std::vector<FileReport> problems = tree.publish();

  const Tally tally = Tally::of(survey.listing.entries());
  session.notice(Severity::note, cat("unpacked ", quote(path), ", which holds ", count_of(tally.files, "file"), " of ",
                                     format_size(tally.bytes)));
  return problems;
}

}  // namespace

bool is_archive_name(std::string_view path) {
  const std::string lower = ascii_lower(path);
  return lower.ends_with(".tar") || lower.ends_with(".tar.gz") || lower.ends_with(".tgz");
}

std::vector<FileReport> extract_archive(Destination& destination, const std::string& path,
                                        const ReceiveOptions& options, Session& session) {
  if (options.dry_run) return {};
  destination.claim();
  const std::optional<fs::File> archive = fs::Confined(*destination.root()).find_file(path);
  try {
    if (!archive) throw Malformed("it is no longer a file");
    return unpack(*archive, path, destination, session);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::remote) throw;
    const FileReport problem{path, archive ? archive->status().size : 0, FileStatus::undelivered,
                             cat("nothing was unpacked from it: ", error.what())};
    session.report(problem);
    return {problem};
  }
}

}  // namespace ptx::receiver
