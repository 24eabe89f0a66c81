#include "rankwise/metrics/sample_verbs.hpp"

#include "rankwise/base/text.hpp"

namespace rankwise::detail {
namespace {

void check_parts(const VerbCall& call) {
  const Shape& shape = call.values().shape();
  if (shape.size() == 1 || (shape.size() == 2 && shape[1] <= limits::parts)) return;
  throw InputError(shape.size() == 2 ? ErrorCode::limit_exceeded : ErrorCode::invalid_shape,
                   concat(quote(call.name), " has shape ", to_string(shape),
                          ". Give one number for each part: [rows], or [rows, n] for up to ",
                          limits::parts, " parts side by side."));
}

}  // namespace

VerbParameters sample_parameters(std::string_view name, std::optional<std::int64_t> k,
                                 std::optional<double> interval, std::int64_t seed,
                                 std::int64_t resamples) {
  if (interval && !(*interval > 0 && *interval < 1)) {
    throw InputError(ErrorCode::invalid_argument,
                     concat(quote(name), " was given interval ", *interval,
                            ". Give a confidence level above 0 and below 1, such as 0.95."));
  }
  if (!interval && (seed != 0 || resamples != default_resamples)) {
    throw InputError(ErrorCode::invalid_argument,
                     concat(quote(name), " was given ", seed != 0 ? "a seed" : "resamples",
                            " but no interval. Add one, such as interval=0.95."));
  }
  VerbParameters parameters;
  if (k) parameters.push_back(static_cast<double>(*k));
  parameters.push_back(interval.value_or(0));
  parameters.push_back(static_cast<double>(seed));
  parameters.push_back(static_cast<double>(resamples));
  return parameters;
}

void refuse_if_by_sample(const VerbCall& call) {
  if (!is_by_sample(call.verb.kind)) return;
  const bool is_mean = call.verb.kind == Kind::mean_with_interval;
  throw InputError(ErrorCode::invalid_argument,
                   concat(quote(call.name), " needs the ids of its samples",
                          is_mean ? " for an interval" : " to put their parts together",
                          ", and a Metrics has none. Record it on a batch of an Evaluation."));
}

void check_if_by_sample(const VerbCall& call) {
  if (is_by_sample(call.verb.kind) && call.verb.kind != Kind::mean_with_interval) check_parts(call);
}

std::optional<SampleFault> first_fault(std::string_view name, const Metric& metric,
                                       const MetricState& whole, bool is_midway) {
  std::optional<SampleFault> first;
  const auto check = [&](std::string_view result, const MetricState& state) {
    if (first) return;
    first = state.fault(is_midway);
    if (first) first->message = concat("In ", quote(result), ", ", first->message);
  };
  metric.for_each_state(name, check);
  // A sample's parts may be too many only when those of all keys are together.
  if (metric.verb().keyed) check(name, whole);
  return first;
}

}  // namespace rankwise::detail
