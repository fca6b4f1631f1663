// Which tensor of which base each tensor of a file was probably made from. A wrong guess costs only bytes.
#pragma once

#include <span>

#include "common/checkpoint/tensors.hpp"

namespace ptx::checkpoint {

/// A stretch of a file, and one as long in a base.
struct Pairing {
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
  std::size_t base = 0;
  std::uint64_t base_offset = 0;

  bool operator==(const Pairing&) const = default;
};

/// Takes tables from tensors_of(), with the likeliest base first. Tensors pair by the longest end of their dotted names
/// that they share, so a prefix on either side does not matter. Where that leaves a choice, as it does for tensors with
/// no name in common, they pair by size and order. A tensor that has grown or shrunk a little pairs by name alone.
///
/// The result ascends and has no overlap. Neighbours that are neighbours in the base too make one Pairing.
std::vector<Pairing> pair_tensors(const Tensors& tensors, std::span<const Tensors* const> bases);

}  // namespace ptx::checkpoint
