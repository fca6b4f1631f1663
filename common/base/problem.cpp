#include "common/base/problem.hpp"

#include "common/base/text.hpp"

namespace ptx {
namespace {

constexpr std::size_t kMostCodeBytes = 64;

Reason reason_named(std::string_view name) {
  for (int number = static_cast<int>(Reason::other);; ++number) {
    const auto code = static_cast<Reason>(number);
    if (code_name(code).empty()) return Reason::other;
    if (code_name(code) == name) return code;
  }
}

}  // namespace

FileReport make_report(std::string path, std::uint64_t size, FileStatus status, const Problem& problem) {
  return {std::move(path), size, status, problem.text, problem.code};
}

std::string printable_start(std::string_view bytes, std::size_t most) {
  std::string text = printable(bytes);
  if (text.size() <= most) return text;
  while (utf8_letter_size(std::string_view(text).substr(most)) == 0) --most;
  text.resize(most);
  return text;
}

void write_problem(BinaryWriter& out, const Problem& problem, std::size_t most) {
  out.text(code_name(problem.code));
  out.byte(problem.may_hide_files ? 1 : 0);
  out.text(std::string_view(problem.text).substr(0, most));
}

Problem read_problem(BinaryReader& in, std::size_t most) {
  Problem problem{reason_named(in.text(kMostCodeBytes))};
  problem.may_hide_files = in.byte(1) == 1;
  problem.text = printable_start(in.text(most), most);
  return problem;
}

}  // namespace ptx
