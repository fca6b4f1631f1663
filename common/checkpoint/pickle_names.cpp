#include "common/checkpoint/pickle_names.hpp"

#include <algorithm>
#include <array>
#include <deque>
#include <optional>
#include <utility>

#include "common/base/little_endian.hpp"
#include "common/checkpoint/tensors.hpp"

namespace ptx::checkpoint {
namespace {

enum class Operand : std::uint8_t {
  fixed,    ///< `size` bytes.
  counted,  ///< A length of `size` bytes, and then that many.
  lines,    ///< `size` lines.
};

/// The instructions of protocols 2 to 5, by the form of their operand.
struct Form {
  std::string_view opcodes;
  Operand operand = Operand::fixed;
  std::size_t size = 0;
};

constexpr auto kForms = std::to_array<Form>({
    {"(012NQR]abdelostu)}\x81\x85\x86\x87\x88\x89\x8f\x90\x91\x92\x93\x94\x97\x98", Operand::fixed, 0},
    {"Khq\x80\x82", Operand::fixed, 1},
    {"M\x83", Operand::fixed, 2},
    {"Jjr\x84", Operand::fixed, 4},
    {"G\x95", Operand::fixed, 8},
    {"CU\x8a\x8c", Operand::counted, 1},
    {"BTX\x8b", Operand::counted, 4},
    {"\x8d\x8e\x96", Operand::counted, 8},
    {"FIL", Operand::lines, 1},
    {"ci", Operand::lines, 2},
});

/// Takes the operand of `opcode` off `rest`. Nothing if the opcode is unknown or the operand is cut short.
std::optional<std::string_view> take_operand(char opcode, std::string_view& rest) {
  const auto* form = std::find_if(kForms.begin(), kForms.end(), [&](const Form& candidate) {
    return candidate.opcodes.find(opcode) != std::string_view::npos;
  });
  if (form == kForms.end() || rest.size() < form->size) return std::nullopt;
  std::uint64_t size = form->size;
  if (form->operand == Operand::counted) {
    size = little_endian(bytes_of(rest), 0, form->size);
    rest.remove_prefix(form->size);
  } else if (form->operand == Operand::lines) {
    size = 0;
    for (std::size_t line = 0; line < form->size; ++line) size = std::min(rest.find('\n', size), rest.size()) + 1;
  }
  if (size > rest.size()) return std::nullopt;
  return std::exchange(rest, rest.substr(size)).substr(0, size);
}

/// A tensor in a dictionary is written as its name, then the strings "storage", a key and a device, then BINPERSID.
class NameFinder {
 public:
  void see(char opcode, std::string_view operand) {
    const bool follows_string = std::exchange(last_was_string_, false);
    const auto number = [&] { return little_endian(bytes_of(operand), 0, operand.size()); };
    switch (opcode) {
      case 'X':     // BINUNICODE
      case '\x8c':  // SHORT_BINUNICODE
        return push(operand);
      case 'q':     // BINPUT
      case 'r':     // LONG_BINPUT
      case '\x94':  // MEMOIZE
        if (follows_string && memo_.size() < kMostRemembered)
          memo_[operand.empty() ? puts_ : number()] = recent_.back();
        ++puts_;
        return;
      case 'h':  // BINGET
      case 'j':  // LONG_BINGET
        if (const auto found = memo_.find(number()); found != memo_.end()) push(found->second);
        return;
      case '\x93':  // STACK_GLOBAL takes a module and a name.
        return recent_.resize(std::max<std::size_t>(recent_.size(), 2) - 2);
      case 'Q':  // BINPERSID
        return name_storage();
      default:
        follows_key_ = follows_key_ && opcode != 'N';  // NONE
        return;
    }
  }

  StorageNames names() && { return std::move(names_); }
  std::vector<std::string_view> best_paths() && { return std::move(best_paths_); }

 private:
  static constexpr std::size_t kMostRemembered = 4 * kMostTensors;
  static constexpr std::size_t kMostRecent = 8;

  void push(std::string_view text) {
    // A callback that monitors nothing calls its last file the best. Its monitor is None, which is no string.
    if (last_ == "monitor") is_monitored_ = text != "best_model_score";
    if (last_ == "best_model_path" && follows_key_ && is_monitored_ && !text.empty()) best_paths_.push_back(text);
    last_ = text;
    follows_key_ = true;
    if (recent_.size() == kMostRecent) recent_.pop_front();
    recent_.push_back(text);
    last_was_string_ = true;
  }

  void name_storage() {
    const std::size_t count = recent_.size();
    if (count >= 4 && recent_[count - 3] == "storage" && names_.size() < kMostTensors) {
      names_.emplace(recent_[count - 2].substr(0, kMostTensorNameBytes), recent_[count - 4]);
    }
    recent_.clear();
  }

  std::deque<std::string_view> recent_;
  bool last_was_string_ = false;
  std::map<std::uint64_t, std::string_view> memo_;
  std::uint64_t puts_ = 0;
  StorageNames names_;
  std::string_view last_;
  bool follows_key_ = false;
  bool is_monitored_ = true;
  std::vector<std::string_view> best_paths_;
};

NameFinder step_through(ByteView pickle) {
  NameFinder finder;
  for (std::string_view rest = text_of(pickle); !rest.empty();) {
    const char opcode = rest.front();
    rest.remove_prefix(1);
    const std::optional<std::string_view> operand = take_operand(opcode, rest);
    if (!operand) break;
    finder.see(opcode, *operand);
  }
  return finder;
}

}  // namespace

StorageNames storage_names_in(ByteView pickle) { return step_through(pickle).names(); }

std::vector<std::string_view> best_paths_in(ByteView pickle) { return step_through(pickle).best_paths(); }

}  // namespace ptx::checkpoint
