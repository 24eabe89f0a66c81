// The edges of a histogram. They are its parameters, and unlike other kinds it has any number.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "rankwise/data/view.hpp"

namespace rankwise::detail {

bool are_histogram_edges(std::span<const double> edges);
/// Refuses what are none. `name` is the metric's.
std::vector<double> checked_histogram_edges(const View& edges, std::string_view name);
/// As in: edges 0, 0.5, 1. Different edges get different texts.
std::string describe_histogram_edges(std::span<const double> edges);

}  // namespace rankwise::detail
