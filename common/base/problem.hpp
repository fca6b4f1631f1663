#pragma once

#include <string>

#include "common/base/binary.hpp"
#include "ptx/ptx.hpp"

namespace ptx {

/// Why something cannot be had or done. Programs go by the code, and never by the text.
struct Problem {
  Reason code = Reason::none;
  std::string text;  ///< Safe to print.
  /// What it concerns may hold files that nobody has seen, so --include cannot rule it out.
  bool may_hide_files = false;

  explicit operator bool() const { return code != Reason::none; }
  bool operator==(const Problem&) const = default;
};

FileReport make_report(std::string path, std::uint64_t size, FileStatus status, const Problem& problem);

/// printable(), cut between letters to at most `most` bytes.
std::string printable_start(std::string_view bytes, std::size_t most);
/// The text is cut to `most` bytes.
void write_problem(BinaryWriter& out, const Problem& problem, std::size_t most);
/// Makes the text safe to print. A code that this release does not know reads as Reason::other.
Problem read_problem(BinaryReader& in, std::size_t most);

}  // namespace ptx
