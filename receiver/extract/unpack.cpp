#include "receiver/extract/unpack.hpp"

#include <algorithm>

#include "common/base/binary.hpp"
#include "common/base/text.hpp"
#include "common/fs/path.hpp"
#include "receiver/extract/archive_names.hpp"
#include "receiver/extract/archive_reader.hpp"
#include "receiver/extract/staged_tree.hpp"
#include "receiver/extract/survey.hpp"

namespace ptx::receiver {
namespace {

/// The second pass over an archive, which stages what the survey found.
class Unpacking {
 public:
  Unpacking(JoinedFile& archive, const Destination& destination, Session& session)
      : path_(archive.paths().front()), destination_(destination), session_(session), reader_(archive, session) {}

  void stage(const ArchiveSurvey& survey, StagedTree& tree) {
    for (const Holder& content : survey.contents) {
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
    std::optional<MemberHeader> member;
    for (; members_read_ <= wanted; ++members_read_) member = reader_.next_member();
    // The survey may have found more than the low 32 bits that a zip states.
    if (!member || (size - member->entry.size) % (4 * kGiB) != 0) refuse_changed_archive();
  }

  void copy_member(std::uint64_t size, IncomingFile& file) {
    std::uint64_t end = 0;
    while (const std::optional<MemberBytes> extent = reader_.next_extent()) {
      if (is_zeros(extent->bytes)) continue;
      if (extent->offset < end || extent->offset > size || extent->bytes.size() > size - extent->offset) {
        throw Malformed("it is corrupt: a member has data outside its own size");
      }
      file.write(extent->offset, extent->bytes);
      end = extent->offset + extent->bytes.size();
    }
  }

  /// Hard links become files of their own, as in any other transfer, since each may meet another outcome at its place.
  void stage_copies(const Holder& content, std::uint64_t size, StagedTree& tree) {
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
  ArchiveReader reader_;
  std::uint32_t members_read_ = 0;
};

/// `curl -T run.tgz URL/run` gives an archive the name of the folder in it. Returns the archive's new path.
std::optional<std::string> step_aside(const JoinedFile& archive, const Listing& contents,
                                      const Destination& destination, Session& session) {
  const std::string& path = archive.paths().front();
  const auto needs_name = [&](const Entry& entry) { return entry.path == path || fs::is_beneath(entry.path, path); };
  if (archive.paths().size() != 1 || kind_of_name(fs::name_of(path)) != NameKind::says_nothing ||
      std::none_of(contents.entries().begin(), contents.entries().end(), needs_name))
    return std::nullopt;
  std::string new_path = cat(path, kAsideEnding);
  fs::Confined tree(*destination.root());
  Committer committer(*destination.root(), session);
  if (!committer.move(tree.open(fs::parent_of(path)), fs::name_of(path), new_path, std::nullopt)) return std::nullopt;
  committer.sync_names();
  session.notice(
      Severity::note, NoticeCode::name_substituted,
      cat("the archive is kept as ", quote(new_path), ", since what it holds is called ", quote(path), " too"));
  return new_path;
}

}  // namespace

std::vector<FileReport> unpack_archive(const std::vector<std::string>& parts, const Destination& destination,
                                       GlobAudit& audit, Session& session) {
  JoinedFile archive(*destination.root(), parts);
  session.meter().set_file(parts.front());
  session.meter().set_activity(Activity::checking, {Reason::unpacking, "the archive"});
  const ArchiveSurvey survey = survey_archive(archive, destination, audit, session);
  if (const std::optional<std::string> moved = step_aside(archive, survey.listing, destination, session)) {
    return unpack_archive({*moved}, destination, audit, session);
  }

  session.meter().set_activity(Activity::checking, {Reason::unpacking, "and unpacking the archive"});
  StagedTree tree(survey.listing, parts, destination, session);
  Unpacking(archive, destination, session).stage(survey, tree);
  archive.require_unchanged();
  std::vector<FileReport> problems = tree.publish();

  const Tally tally = Tally::of(survey.listing.entries());
  const std::string what = parts.size() == 1 ? cat(quote(parts.front()), ", which holds ")
                                             : cat("the ", parts.size(), " parts from ", quote(parts.front()), " to ",
                                                   quote(parts.back()), ", which hold ");
  session.notice(Severity::note, NoticeCode::unpacked,
                 cat("unpacked ", what, count_of(tally.files, "file"), " of ", format_size(tally.bytes)));
  return problems;
}

}  // namespace ptx::receiver
