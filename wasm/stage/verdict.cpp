#include "stage/verdict.hpp"

#include <cmath>

#include "stage/numbers.hpp"

namespace lessons {

double exact_mean(std::span<const double> values) {
  if (values.empty()) return no_number;
  rankwise::Metrics metrics(rankwise::Group::solo());
  metrics.mean("mean", values);
  return metrics.sync()["mean"];
}

Answer judge(double value, double truth, std::string detail) {
  if (std::isnan(value)) return {Verdict::nothing, "No result", std::move(detail)};
  if (value == truth) return {Verdict::right, briefly(value), std::move(detail)};
  if (std::abs(value - truth) <= 1e-12 * std::abs(truth))
    return {Verdict::rounded, briefly(value), std::move(detail)};
  return {Verdict::wrong, apart_from(value, truth), std::move(detail)};
}

Run conclude(Performance performance, Answer if_done) {
  const auto instead = [&](Verdict verdict, const char* headline, const char* detail) {
    return Run{{verdict, headline, detail, performance.complaint}, std::move(performance.timeline)};
  };
  switch (performance.ending) {
    case Ending::hang:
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
