#include "common/model/save.hpp"

#include <bit>
#include <cmath>

#include "common/base/text.hpp"
#include "common/fs/path.hpp"
#include "common/model/limits.hpp"

namespace ptx {
namespace {

constexpr std::uint8_t kRowVersion = 1;
constexpr auto kFlags = std::to_array({&Save::is_folder, &Save::is_named_best, &Save::is_resumable, &Save::is_deletable,
                                       &Save::counters_are_labelled, &Save::is_declared});

/// Each item takes a byte at least, so a count cannot ask for much more memory than the input has.
template <typename Item, typename Read>
std::vector<Item> read_list(BinaryReader& in, std::size_t most, Read read) {
  std::vector<Item> items(in.number(std::min(most, in.remaining())));
  for (Item& item : items) item = read();
  return items;
}

}  // namespace

bool operator==(const Metric& a, const Metric& b) {
  return a.name == b.name && (a.value == b.value || (std::isnan(a.value) && std::isnan(b.value)));
}

std::string Save::path() const { return name.empty() ? run : fs::join(run, name); }

std::string Save::explain_fault() const {
  switch (fault) {
    case Fault::none:
      break;
    case Fault::no_marker:
      return cat("has no ", printable(culprit), " yet");
    case Fault::cut_marker:
      return cat("has a ", printable(culprit), " that does not parse yet");
    case Fault::stale_marker:
      return cat("has a ", printable(marker), " that is older than its ", quote(culprit),
                 ", as when a step is saved again. If it is finished, touch ", printable(marker));
    case Fault::flagged:
      return cat("holds ", printable(culprit));
    case Fault::unnamed:
      return cat("is not named in ", quote(culprit), " yet");
    case Fault::cut:
      return culprit == name ? "is cut short" : cat("has a ", quote(culprit), " that is cut short");
    case Fault::incomplete:
      return cat("lacks ", quote(culprit));
    case Fault::undeclared:
      return "has not been declared, and other machines may hold the rest of it";
  }
  return "lacks a file";
}

void Save::encode(BinaryWriter& out) const {
  out.byte(kRowVersion);
  for (const std::string* text : {&run, &key, &name, &marker, &culprit}) out.text(*text);
  out.byte(static_cast<std::uint8_t>(kind));
  out.byte(static_cast<std::uint8_t>(fault));
  unsigned flags = 0;
  for (std::size_t bit = 0; bit < kFlags.size(); ++bit) flags |= this->*kFlags[bit] ? 1U << bit : 0;
  out.number(flags);
  out.number(counters.size());
  for (const std::uint64_t counter : counters) out.number(counter);
  out.number(shapes.size());
  for (const std::uint32_t shape : shapes) out.number(shape);
  out.byte(step ? 1 : 0);
  if (step) out.number(*step);
  out.signed_number(time_ns);
  out.raw(witness);
  out.number(seen_at);
  out.number(files);
  out.number(best.size());
  for (const std::string& path : best) out.text(path);
  out.number(metrics.size());
  for (const auto& [label, value] : metrics) {
    out.text(label);
    out.number(std::bit_cast<std::uint64_t>(value));
  }
  out.text(main_metric);
  out.number(part.count);
  out.number(part.index);
  out.text(part.attempt);
}

Save Save::decode(BinaryReader& in) {
  if (in.byte() != kRowVersion) in.reject("it describes a save in a later format. Upgrade ptx here");
  Save save;
  for (std::string* text : {&save.run, &save.key, &save.name, &save.marker, &save.culprit})
    *text = in.text(2 * kMostPathBytes);
  // A trainer is told to load from this path.
  if (fault_in_path(save.path())) in.reject("the path of a save is not safe");
  save.kind = static_cast<Kind>(in.byte(static_cast<std::uint8_t>(Kind::counted)));
  save.fault = static_cast<Fault>(in.byte(static_cast<std::uint8_t>(Fault::undeclared)));
  const std::uint64_t flags = in.number((1U << kFlags.size()) - 1);
  for (std::size_t bit = 0; bit < kFlags.size(); ++bit) save.*kFlags[bit] = ((flags >> bit) & 1U) != 0;
  save.counters = read_list<std::uint64_t>(in, kMostNameBytes, [&] { return in.number(); });
  save.shapes = read_list<std::uint32_t>(in, kMostEntries, [&] { return in.number32(); });
  if (!std::is_sorted(save.shapes.begin(), save.shapes.end())) in.reject("a save's shapes are out of order");
  if (in.byte(1) == 1) save.step = in.number();
  save.time_ns = in.signed_number();
  in.fill(save.witness);
  save.seen_at = in.number();
  save.files = in.number32();
  save.best = read_list<std::string>(in, kMostBest, [&] { return std::string(in.text(kMostPathBytes)); });
  save.metrics = read_list<Metric>(in, kMostMetrics, [&] {
    return Metric{std::string(in.text(kMostLabelBytes)), std::bit_cast<double>(in.number())};
  });
  save.main_metric = in.text(kMostLabelBytes);
  save.part = {.count = static_cast<std::uint32_t>(in.number(kMostParts))};
  save.part.index = in.number32();
  if (save.part.index >= save.part.count) in.reject("a save has fewer parts than it numbers");
  save.part.attempt = in.text(kMostLabelBytes);
  return save;
}

}  // namespace ptx
