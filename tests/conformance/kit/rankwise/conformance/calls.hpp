// The calls that a case can make.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "rankwise/conformance/node.hpp"
#include "rankwise/evaluation/evaluation.hpp"
#include "rankwise/metrics/metrics.hpp"
#include "rankwise/training/early_stopping.hpp"
#include "rankwise/training/lockstep.hpp"

namespace rankwise::conformance {

/// What one rank has while it runs a case.
struct Rank {
  struct Pass {
    Evaluation evaluation;
    std::optional<Batch> batch;
  };

  /// In a case's later steps, that of the survivors.
  Group group;
  /// Every name that the case records, on any rank.
  const std::set<std::string>& metric_names;
  Metrics metrics{group};
  std::map<std::string, Pass> passes{};
  /// What its sinks have taken since the case last asked.
  std::vector<Json> chunks{};
  /// How many warnings its last finish gave.
  std::size_t warnings = 0;
  Lockstep lockstep{group};
  std::optional<EarlyStopping> stopping{};
  std::vector<std::string> failures{};
};

/// Makes the call. The result is null for calls that return nothing.
using Action = std::function<Task<Json>(Rank&)>;

/// Reads the call's name and arguments from `node`, and adds to the names that the case records.
Action parse_action(const Node& node, std::set<std::string>& metric_names);

}  // namespace rankwise::conformance
