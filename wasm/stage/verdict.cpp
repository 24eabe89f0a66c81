#include "stage/verdict.hpp"

#include <cmath>

#include "rankwise/base/text.hpp"

#include "stage/numbers.hpp"

namespace lessons {

using rankwise::detail::concat;

Truth exact_mean(std::span<const double> values) {
  if (values.empty()) return {no_number};
  rankwise::Metrics metrics(rankwise::Group::solo());
  metrics.mean("mean", values);
  // Each of n additions rounds by a fraction of the magnitudes so far, however small their mean is.
  double magnitudes = 0;
  for (const double value : values) magnitudes += std::abs(value);
  return {metrics.sync()["mean"], 2 * std::numeric_limits<double>::epsilon() * magnitudes};
}

Answer judge(double value, const Truth& truth, std::string detail) {
  if (std::isnan(value)) return {Verdict::nothing, "No result", std::move(detail)};
  if (value == truth.value) return {Verdict::right, briefly(value), std::move(detail)};
  const double error = std::abs(value - truth.value);
  if (error > truth.slack)
    return {Verdict::wrong, apart_from(value, truth.value), std::move(detail)};
  return {Verdict::rounded, briefly(value),
          concat(detail, detail.empty() ? "" : ". ", "Off by ", with_digits(error, 2))};
}

Run conclude(Performance performance, Answer if_done) {
  const auto instead = [&](Verdict verdict, const char* headline, const std::string& detail) {
    return Run{{verdict, headline, detail, performance.complaint}, std::move(performance.timeline)};
  };
  switch (performance.ending) {
    case Ending::hang:
      if (!performance.raised.empty()) {
        return instead(Verdict::error, "Hangs",
                       performance.raised + ", and the others wait for it. The simulator sees:");
      }
      return instead(Verdict::hang, "Hangs", "Silent until the timeout. The simulator sees:");
    case Ending::undefined:
      return instead(Verdict::undefined, "Undefined",
                     "It may hang, abort or return garbage. The cause:");
    case Ending::error: return instead(Verdict::error, "Error", "");
    case Ending::explained:
      if (performance.unanimous)
        return instead(Verdict::explained, "Error", "The same on every rank:");
      return instead(Verdict::explained, "Error",
                     "The same on every rank that is running. For an absent rank it comes at the "
                     "deadline, and NCCL or MPI alone cannot name it:");
    case Ending::killed:
    case Ending::stalled: return instead(Verdict::nothing, "No result", "");
    case Ending::done: break;
  }
  return {std::move(if_done), std::move(performance.timeline)};
}

}  // namespace lessons
