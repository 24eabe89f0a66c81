#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "rankwise/conformance/calls.hpp"
#include "rankwise/conformance/suite.hpp"

namespace rankwise::conformance {

/// Bytes that are written over the first frame that a call sends.
struct Damage {
  std::size_t offset;
  std::vector<std::byte> bytes;
};

struct Step {
  std::size_t number;
  std::string call;
  std::set<int> ranks;
  Action action;
  /// {"expect": result} or {"error": {"code", "ranks"}}, and "exchanges" or "sends" if those
  /// matter.
  Json expected;
  std::optional<Damage> damage;
  /// The exchange, counted from 0, that completes for the others while this rank's transport fails.
  std::optional<std::int64_t> loses;
};

struct Script {
  std::vector<Step> steps;
  /// How many of the first ranks then go on in a new group, and their steps.
  int survivors = 0;
  std::vector<Step> later_steps;
  std::set<std::string> metric_names;
  /// The case waits for its deadline to pass, so that should be short.
  bool has_absent_rank = false;
};

/// Runs those of the steps that are this rank's, and adds to its failures.
Task<> perform(const std::vector<Step>& steps, Rank& rank, bool names_absent_ranks);

}  // namespace rankwise::conformance
