#pragma once

#include <set>
#include <string>
#include <vector>

#include "common/model/filter.hpp"
#include "receiver/engine/engine.hpp"
#include "receiver/extract/archive_finder.hpp"

namespace ptx::receiver {

/// Does what --extract asks for, over the rounds of one transfer.
class Extractor final : public Unpacker {
 public:
  explicit Extractor(Session& session)
      : session_(session), audit_(session.options().include, session.options().exclude) {}

  std::vector<EntryIndex> expect(const Listing& listing) override;
  /// Unpacks the archives among `paths`, which have been verified, and returns the problems. An archive that is damaged
  /// or unsafe is itself the one problem. One that lacks parts waits for them until the call that `is_last`, which
  /// also warns if there was nothing to unpack. Throws ErrorKind::storage if an archive does not fit.
  std::vector<FileReport> unpack(Destination& destination, const std::vector<std::string>& paths,
                                 bool is_last) override;

 private:
  std::vector<FileReport> unpack_one(const Finding& finding, const std::string& path, Destination& destination,
                                     bool is_last);
  FileReport report_left_out(const std::string& path);
  void warn_of_idle_flags();

  Session& session_;
  GlobAudit audit_;                ///< Sees the source's files and the archives' members.
  std::set<std::string> arrived_;  ///< Less the parts that have been unpacked, which another version must not use.
  std::set<std::string> waiting_;  ///< A path in each archive that may get more parts.
  std::set<std::string> left_out_;
  bool found_archive_ = false;
  bool has_unpacked_ = false;
  std::string why_left_;
};

}  // namespace ptx::receiver
