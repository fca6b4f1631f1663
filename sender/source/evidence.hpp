// Whether a unit that is quiet is also finished. The decision is pure, and asks a SourceDisk for the facts.
#pragma once

#include "sender/source/unit.hpp"

namespace ptx::sender {

/// The source, by the paths that a scan gives. It sees what a filter keeps out of scans. Failures throw
/// fs::SystemError.
class SourceDisk {
 public:
  virtual ~SourceDisk() = default;

  /// Nothing if nothing is there.
  virtual std::optional<std::int64_t> time_of(std::string_view path) = 0;
  virtual checkpoint::Wholeness wholeness_of(const Member& member) = 0;
  virtual checkpoint::Wholeness wholeness_of_json(std::string_view path) = 0;
  /// The name in a file such as DeepSpeed's `latest`, or "" if there is none.
  virtual std::string name_in(std::string_view pointer_path) = 0;
};

/// Nothing if its marker is there and belongs to this save, and none of its files is cut short or unreadable.
std::optional<Hindrance> find_hindrance(const Unit& unit, std::string_view ready_file, SourceDisk& disk);

}  // namespace ptx::sender
