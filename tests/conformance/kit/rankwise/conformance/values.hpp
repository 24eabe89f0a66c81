// Values and results, between JSON and rankwise's types. None of it uses the core's own
// conversions.
#pragma once

#include <optional>
#include <set>
#include <span>
#include <string>

#include "rankwise/conformance/node.hpp"
#include "rankwise/data/padding.hpp"
#include "rankwise/evaluation/result.hpp"
#include "rankwise/metrics/keys.hpp"
#include "rankwise/sharding/plan.hpp"

namespace rankwise::conformance {

/// The view owns its memory.
View parse_array(const Node& node);
std::optional<View> parse_array(const Node& object, const std::string& key);
Rows parse_rows(const Node& node);
View parse_row(const Node& row, const Node& dtype);
std::vector<std::string> parse_texts(const Node& node);
Keys parse_keys(const Node& node);
double parse_real(const Node& node);

std::string to_hex(std::span<const std::byte> bytes);
Json to_json(const View& array);
Json to_json(const Indices& ids);
Json to_json(const Rows& rows);
Json to_json(const Padded& padded);
Json to_json(const Chunk& chunk);
Json to_json(const Plan& plan);
/// A report does not list the metrics that it lacks, so `names` tells which to ask about.
Json to_json(const Report& report, const std::set<std::string>& names);
Json to_json(const EvaluationResult& result, const std::set<std::string>& names);

}  // namespace rankwise::conformance
