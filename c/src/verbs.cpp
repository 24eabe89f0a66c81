#include <algorithm>
#include <span>
#include <tuple>

#include "rankwise/base/text.hpp"

#include "handles.hpp"

using namespace rankwise;
using namespace rankwise::c;

namespace {

Keys keys_of(const rankwise_array& array) {
  if (array.dtype != RANKWISE_TEXT) return view_of(array);
  const std::vector<std::string_view> texts = texts_of(array);
  return array.ndim == 0 ? Keys(texts.front()) : Keys(texts);
}

Average average_of(std::int64_t number) {
  switch (number) {
    case RANKWISE_MICRO: return Average::micro;
    case RANKWISE_MACRO: return Average::macro;
    case RANKWISE_WEIGHTED: return Average::weighted;
    case RANKWISE_BINARY: return Average::binary;
    default:
      refuse(ErrorCode::invalid_argument, detail::concat("No average has the number ", number,
                                                         ". Use a member of rankwise_average."));
  }
}

Shape take_shape(std::span<std::int64_t> extents) {
  const auto end = std::ranges::find(extents, 0);
  if (std::any_of(end, extents.end(), [](std::int64_t extent) { return extent != 0; })) {
    refuse(ErrorCode::invalid_shape,
           "The option shape has a 0 before another extent. Give extents of 1 or more.");
  }
  Shape shape(std::span(extents.begin(), end));
  std::ranges::fill(extents, 0);
  return shape;
}

template <class Options>
Options verb_options(const rankwise_verb_options* pointer) {
  Options options;
  if (pointer == nullptr) return options;
  rankwise_verb_options given = read_options(pointer);
  options.mask = optional_view_of(given.mask);
  if (is_given(given.by)) options.by = keys_of(given.by);
  if (given.skip_nan != 0) options.nan = Nan::skip;
  options.shard = take_optional(given.shard);
  if constexpr (requires { options.weight; }) options.weight = optional_view_of(take(given.weight));
  if constexpr (requires { options.shape; }) options.shape = take_shape(given.shape);
  if constexpr (requires { options.correction; })
    options.correction = take_optional(given.correction).value_or(options.correction);
  if constexpr (requires { options.ignore; }) {
    options.ignore = take_optional(given.ignore);
    if (given.average != 0) options.average = average_of(take(given.average));
    options.multilabel = take_flag(given.multilabel);
  }
  if constexpr (requires { options.interval; }) {
    if (given.interval != 0) options.interval = take(given.interval);
    options.seed = take(given.seed);
    if (given.resamples != 0) options.resamples = take(given.resamples);
  }
  refuse_untaken(given);
  return options;
}

View argument_of(const rankwise_array& array) { return view_of(array); }
double argument_of(double number) { return number; }
std::int64_t argument_of(std::int64_t number) { return number; }

/// A verb's last parameter is its options.
template <class... Parameters>
using OptionsAmong =
    std::remove_cvref_t<std::tuple_element_t<sizeof...(Parameters) - 1, std::tuple<Parameters...>>>;

template <class... Parameters>
rankwise_status record(void (Recorder::*verb)(Parameters...), rankwise_recorder* recorder,
                       const char* name, const rankwise_verb_options* options,
                       const auto&... arguments) noexcept {
  return status_of([&] {
    Metrics* const metrics = required(recorder, "the recorder").metrics;
    Recorder& target = metrics != nullptr ? static_cast<Recorder&>(*metrics) : batch_of(recorder);
    (target.*verb)(required_text(name, "the name"), argument_of(arguments)...,
                   verb_options<OptionsAmong<Parameters...>>(options));
  });
}

}  // namespace

rankwise_status rankwise_sum(rankwise_recorder* recorder, const char* name, rankwise_array values,
                             const rankwise_verb_options* options) {
  return record(&Recorder::sum, recorder, name, options, values);
}

rankwise_status rankwise_total(rankwise_recorder* recorder, const char* name, rankwise_array values,
                               const rankwise_verb_options* options) {
  return record(&Recorder::total, recorder, name, options, values);
}

rankwise_status rankwise_mean(rankwise_recorder* recorder, const char* name, rankwise_array values,
                              const rankwise_verb_options* options) {
  return record(&Recorder::mean, recorder, name, options, values);
}

rankwise_status rankwise_min(rankwise_recorder* recorder, const char* name, rankwise_array values,
                             const rankwise_verb_options* options) {
  return record(&Recorder::min, recorder, name, options, values);
}

rankwise_status rankwise_max(rankwise_recorder* recorder, const char* name, rankwise_array values,
                             const rankwise_verb_options* options) {
  return record(&Recorder::max, recorder, name, options, values);
}

rankwise_status rankwise_count(rankwise_recorder* recorder, const char* name, rankwise_array values,
                               const rankwise_verb_options* options) {
  return record(&Recorder::count, recorder, name, options, values);
}

rankwise_status rankwise_var(rankwise_recorder* recorder, const char* name, rankwise_array values,
                             const rankwise_verb_options* options) {
  return record(&Recorder::var, recorder, name, options, values);
}

rankwise_status rankwise_std(rankwise_recorder* recorder, const char* name, rankwise_array values,
                             const rankwise_verb_options* options) {
  return record(&Recorder::std, recorder, name, options, values);
}

rankwise_status rankwise_sem(rankwise_recorder* recorder, const char* name, rankwise_array values,
                             const rankwise_verb_options* options) {
  return record(&Recorder::sem, recorder, name, options, values);
}

rankwise_status rankwise_median(rankwise_recorder* recorder, const char* name,
                                rankwise_array values, const rankwise_verb_options* options) {
  return record(&Recorder::median, recorder, name, options, values);
}

rankwise_status rankwise_quantile(rankwise_recorder* recorder, const char* name,
                                  rankwise_array values, double q,
                                  const rankwise_verb_options* options) {
  return record(&Recorder::quantile, recorder, name, options, values, q);
}

rankwise_status rankwise_histogram(rankwise_recorder* recorder, const char* name,
                                   rankwise_array values, rankwise_array edges,
                                   const rankwise_verb_options* options) {
  return record(&Recorder::histogram, recorder, name, options, values, edges);
}

rankwise_status rankwise_ratio(rankwise_recorder* recorder, const char* name,
                               rankwise_array numerators, rankwise_array denominators,
                               const rankwise_verb_options* options) {
  return record(&Recorder::ratio, recorder, name, options, numerators, denominators);
}

rankwise_status rankwise_correlation(rankwise_recorder* recorder, const char* name,
                                     rankwise_array x, rankwise_array y,
                                     const rankwise_verb_options* options) {
  return record(&Recorder::correlation, recorder, name, options, x, y);
}

rankwise_status rankwise_covariance(rankwise_recorder* recorder, const char* name,
                                    rankwise_array values, const rankwise_verb_options* options) {
  return record(&Recorder::covariance, recorder, name, options, values);
}

rankwise_status rankwise_classify(rankwise_recorder* recorder, const char* name,
                                  rankwise_array predictions, rankwise_array labels,
                                  int64_t classes, const rankwise_verb_options* options) {
  return record(&Recorder::classify, recorder, name, options, predictions, labels, classes);
}

rankwise_status rankwise_auroc(rankwise_recorder* recorder, const char* name, rankwise_array scores,
                               rankwise_array labels, const rankwise_verb_options* options) {
  return record(&Recorder::auroc, recorder, name, options, scores, labels);
}

rankwise_status rankwise_average_precision(rankwise_recorder* recorder, const char* name,
                                           rankwise_array scores, rankwise_array labels,
                                           const rankwise_verb_options* options) {
  return record(&Recorder::average_precision, recorder, name, options, scores, labels);
}

rankwise_status rankwise_top_k(rankwise_recorder* recorder, const char* name, rankwise_array scores,
                               rankwise_array labels, int64_t k,
                               const rankwise_verb_options* options) {
  return record(&Recorder::top_k, recorder, name, options, scores, labels, k);
}

rankwise_status rankwise_last(rankwise_recorder* recorder, const char* name, rankwise_array value,
                              int64_t step, const rankwise_verb_options* options) {
  return record(&Recorder::last, recorder, name, options, value, step);
}

rankwise_status rankwise_throughput(rankwise_recorder* recorder, const char* name,
                                    rankwise_array amount, double seconds, int64_t step,
                                    const rankwise_verb_options* options) {
  return record(&Recorder::throughput, recorder, name, options, amount, seconds, step);
}

rankwise_status rankwise_pass_at_k(rankwise_recorder* recorder, const char* name,
                                   rankwise_array correct, int64_t k,
                                   const rankwise_verb_options* options) {
  return record(&Recorder::pass_at_k, recorder, name, options, correct, k);
}

rankwise_status rankwise_best_of_k(rankwise_recorder* recorder, const char* name,
                                   rankwise_array scores, int64_t k,
                                   const rankwise_verb_options* options) {
  return record(&Recorder::best_of_k, recorder, name, options, scores, k);
}
