// Checks on what a caller asks for. Each throws ErrorKind::usage.
#pragma once

#include <string_view>

#include "ptx/ptx.hpp"

namespace ptx {

/// The way that a destination or source names.
enum class Route { code, store, plain };

Route route_of(std::string_view address);
/// With each hf:// address as its path in the Hub's local cache.
std::vector<std::string> local_bases(std::vector<std::string> bases);

void check_options(const Options& options, Route route);
void check_options(const SendOptions& options, Route route);
void check_options(const ReceiveOptions& options, Route route);

}  // namespace ptx
