#include "rankwise/metrics/step_order.hpp"

#include "rankwise/base/error.hpp"
#include "rankwise/base/text.hpp"

namespace rankwise::detail {

void StepOrder::check(const VerbCall& call, std::int64_t step) const {
  const auto found = latest_.find(std::string(call.name));
  if (found == latest_.end() || step > found->second) return;
  if (step == found->second && call.verb.kind == Kind::last) return;
  throw InputError(
      ErrorCode::invalid_argument,
      concat(quote(call.name), " was given step ", step, " after step ", found->second,
             step == found->second
                 ? ". Record it once a step, with the amount and the seconds of all micro-batches"
                 : ". Give a step that counts over the whole run",
             ". If the run was rolled back, discard(", quote(call.name), ") first."));
}

void StepOrder::restart_from(const MetricTable& table) {
  latest_.clear();
  table.for_each([this](const Heading& heading, const Metric& metric) {
    metric.for_each_state("", [&](const std::string& /*result*/, const MetricState& state) {
      const std::optional<std::int64_t> step = state.latest_step();
      if (!step) return;
      std::int64_t& latest = latest_.try_emplace(std::string(heading.name), *step).first->second;
      latest = std::max(latest, *step);
    });
  });
}

}  // namespace rankwise::detail
