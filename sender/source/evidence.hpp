// Whether a unit that is quiet is also finished. The decision is pure, and asks a SourceDisk for what files hold.
#pragma once

#include "sender/source/unit.hpp"

namespace ptx::sender {

/// The source's files, by the paths that a scan gives. Failures throw fs::SystemError.
class SourceDisk {
 public:
  virtual ~SourceDisk() = default;

  virtual checkpoint::Wholeness wholeness_of(const Member& member) = 0;
  virtual checkpoint::Wholeness wholeness_of_json(std::string_view path) = 0;
};

/// Nothing if its row has no fault, its marker belongs to this save, and none of its files is cut short or unreadable.
std::optional<Hindrance> find_hindrance(const Unit& unit, SourceDisk& disk);

}  // namespace ptx::sender
