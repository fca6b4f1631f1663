// Checks on what a caller asks for. Each throws ErrorKind::usage.
#pragma once

#include <string_view>

#include "ptx/ptx.hpp"

namespace ptx {

/// The way that a destination or source names.
enum class Route { code, store, plain };

Route route_of(std::string_view address);

void check_options(const Options& options, Route route);
void check_options(const SendOptions& options, Route route);
void check_options(const ReceiveOptions& options, Route route);

}  // namespace ptx
