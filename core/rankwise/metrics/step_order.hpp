#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "rankwise/metrics/metric_table.hpp"

namespace rankwise::detail {

/// The latest step that one rank gave for each name. A merge takes equal steps for different ranks'
/// and the greatest for the latest, so a count that repeats or starts again must be refused here.
/// It outlasts windows, since one whose sync fails comes back.
class StepOrder {
 public:
  /// Raises invalid_argument if the call's step is out of order.
  void check(const VerbCall& call) const {
    if (call.step) check(call, call.step->number);
  }
  void note(const VerbCall& call) {
    if (call.step) latest_[std::string(call.name)] = call.step->number;
  }
  void forget(std::string_view name) { latest_.erase(std::string(name)); }
  /// Forgets all but the steps in this table.
  void restart_from(const MetricTable& table);

 private:
  void check(const VerbCall& call, std::int64_t step) const;

  std::map<std::string, std::int64_t> latest_;
};

}  // namespace rankwise::detail
