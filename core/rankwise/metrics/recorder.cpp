#include "rankwise/metrics/recorder.hpp"

#include <algorithm>
#include <array>

#include "rankwise/base/error.hpp"
#include "rankwise/base/text.hpp"
#include "rankwise/data/elements.hpp"
#include "rankwise/metrics/label_verbs.hpp"
#include "rankwise/metrics/sample_verbs.hpp"
#include "rankwise/metrics/shaped_state.hpp"
#include "rankwise/metrics/verb_call.hpp"
#include "rankwise/statistics/histogram.hpp"

namespace rankwise {
namespace {

using detail::concat;
using detail::is_empty_list;
using detail::Kind;
using detail::quote;

const View* checked_companion(std::string_view role, const std::optional<View>& companion,
                              std::string_view name, const Shape& values) {
  if (!companion) return nullptr;
  if (detail::starts_with(values, companion->shape())) return &*companion;
  throw InputError(
      ErrorCode::invalid_shape,
      concat("The ", role, " of ", quote(name), " has shape ", to_string(companion->shape()),
             ", and its values ", to_string(values), ". Give a scalar, or a ", role,
             " shaped like the values' leading dimensions."));
}

void check_keys(const View& keys, std::string_view name, const Shape& values) {
  if (keys.dtype() != DType::boolean)
    detail::require_integers(keys, concat("keys (by) of ", quote(name)));
  if (detail::starts_with(values, keys.shape())) return;
  throw InputError(ErrorCode::invalid_shape,
                   concat("The keys (by) of ", quote(name), " have shape ", to_string(keys.shape()),
                          ", and its values ", to_string(values),
                          ". Give one key, or keys shaped like the values' leading dimensions."));
}

// The clash would otherwise show only in the report, when the values can no longer be renamed.
void check_key_texts(const detail::VerbCall& call) {
  constexpr std::array<std::string_view, 2> ends{"low", "high"};
  const std::span<const std::string_view> taken =
      call.verb.has_interval() ? ends : detail::facts_of(call.verb.kind).suffixes;
  const auto clash = std::ranges::find_first_of(*call.key_texts, taken);
  if (clash == call.key_texts->end()) return;
  throw InputError(ErrorCode::invalid_name,
                   concat(quote(call.name), " has the key ", quote(*clash), ", but ",
                          to_string(call.verb), " has a result of that name. Rename the key."));
}

void check_parameter(const detail::Parameter& parameter, double value, std::string_view name) {
  if (parameter.accepts(value)) return;
  const bool too_many = parameter.whole && value > static_cast<double>(parameter.most);
  throw InputError(too_many ? ErrorCode::limit_exceeded : ErrorCode::invalid_argument,
                   concat(quote(name), " was given ", parameter.name, " ", parameter.spell(value),
                          ". Give a number from ", parameter.least, " to ", parameter.most, "."));
}

[[noreturn]] void refuse_pair(std::string_view name, std::string_view first, const View& values,
                              std::string_view second, const View& partners, std::string_view fix) {
  throw InputError(
      ErrorCode::invalid_shape,
      concat("The ", first, " of ", quote(name), " have shape ", to_string(values.shape()),
             ", and its ", second, " ", to_string(partners.shape()), ". ", fix));
}

void check_scores_fit(std::string_view name, const View& scores, const View& labels) {
  const std::size_t extra = scores.shape().size() - labels.shape().size();
  if (detail::starts_with(scores.shape(), labels.shape()) && extra <= 1) return;
  refuse_pair(name, "scores", scores, "labels", labels,
              "Give a score for each label, or a last dimension with one for each class.");
}

}  // namespace

template <class Options>
void Recorder::check_and_record(Kind kind, std::string_view name, const View& values,
                                const Options& options, const detail::VerbParameters& parameters,
                                const View* partners, const detail::CallStep* step) {
  detail::check_name(name, "metric");
  const std::span<const detail::Parameter> wanted = detail::facts_of(kind).parameters;
  for (std::size_t i = 0; i < wanted.size(); ++i) check_parameter(wanted[i], parameters[i], name);
  // Reading the shape refuses a view that was moved from, before anything is recorded.
  const Shape& samples = (partners != nullptr ? *partners : values).shape();
  const View* const mask = checked_companion("mask", options.mask, name, samples);
  const View* weight = nullptr;
  if constexpr (requires { options.weight; })
    weight = checked_companion("weight", options.weight, name, samples);
  const View* const keys = options.by ? &options.by->numbers_ : nullptr;
  if (keys != nullptr) check_keys(*keys, name, samples);

  detail::VerbCall call;  // With braces, GCC would first fill it with zeros.
  call.verb.kind = kind;
  call.verb.parameters = parameters;
  call.verb.keyed = keys != nullptr;
  call.name = name;
  call.inputs = {&values, partners, mask, weight, keys};
  call.nan = options.nan;
  call.shard = options.shard;
  if (options.by) call.key_texts = options.by->texts_;
  if constexpr (requires { options.ignore; }) {
    call.ignored_label = options.ignore;
    detail::check_keys_of_labels(call);
  }
  if constexpr (requires { options.shape; }) {
    if (!options.shape.empty())
      call.verb.shape = detail::checked_entry_shape(kind, options.shape, name, samples);
  }
  if (call.key_texts) check_key_texts(call);
  if (step != nullptr) call.step = *step;
  record(call);
}

void Recorder::sum(std::string_view name, const View& values, const RecordOptions& options) {
  check_and_record(Kind::sum, name, values, options, {});
}

void Recorder::total(std::string_view name, const View& values, const RecordOptions& options) {
  check_and_record(Kind::total, name, values, options, {});
}

void Recorder::mean(std::string_view name, const View& values, const MeanOptions& options) {
  if (options.interval || options.seed != 0 || options.resamples != default_resamples) {
    check_and_record(Kind::mean_with_interval, name, values, options,
                     detail::sample_parameters(name, std::nullopt, options));
    return;
  }
  check_and_record(Kind::mean, name, values, options, {});
}

void Recorder::pass_at_k(std::string_view name, const View& correct, std::int64_t k,
                         const PartsOptions& options) {
  check_and_record(Kind::pass_at_k, name, correct, options,
                   detail::sample_parameters(name, k, options));
}

void Recorder::best_of_k(std::string_view name, const View& scores, std::int64_t k,
                         const PartsOptions& options) {
  check_and_record(Kind::best_of_k, name, scores, options,
                   detail::sample_parameters(name, k, options));
}

void Recorder::min(std::string_view name, const View& values, const RecordOptions& options) {
  check_and_record(Kind::min, name, values, options, {});
}

void Recorder::max(std::string_view name, const View& values, const RecordOptions& options) {
  check_and_record(Kind::max, name, values, options, {});
}

void Recorder::count(std::string_view name, const View& values, const RecordOptions& options) {
  check_and_record(Kind::count, name, values, options, {});
}

void Recorder::ratio(std::string_view name, const View& numerators, const View& denominators,
                     const RecordOptions& options) {
  if (numerators.shape() != denominators.shape()) {
    refuse_pair(name, "numerators", numerators, "denominators", denominators,
                "Give a denominator for each numerator; or, with a single denominator, the "
                "numerators' sum.");
  }
  check_and_record(Kind::ratio, name, numerators, options, {}, &denominators);
}

void Recorder::var(std::string_view name, const View& values, const SpreadOptions& options) {
  check_and_record(Kind::var, name, values, options, {static_cast<double>(options.correction)});
}

void Recorder::std(std::string_view name, const View& values, const SpreadOptions& options) {
  check_and_record(Kind::std, name, values, options, {static_cast<double>(options.correction)});
}

void Recorder::histogram(std::string_view name, const View& values, const View& edges,
                         const HistogramOptions& options) {
  check_and_record(Kind::histogram, name, values, options,
                   detail::VerbParameters(detail::checked_histogram_edges(edges, name)));
}

void Recorder::quantile(std::string_view name, const View& values, double q,
                        const RecordOptions& options) {
  check_and_record(Kind::quantile, name, values, options,
                   {detail::term_of_double(q).is_zero() ? 0.0 : q});
}

void Recorder::median(std::string_view name, const View& values, const RecordOptions& options) {
  quantile(name, values, 0.5, options);
}

void Recorder::auroc(std::string_view name, const View& scores, const View& labels,
                     const LabelOptions& options) {
  check_scores_fit(name, scores, labels);
  const detail::Verb verb = detail::auroc_verb(name, scores, labels, options);
  check_and_record(verb.kind, name, scores, options, verb.parameters, &labels);
}

void Recorder::average_precision(std::string_view name, const View& scores, const View& labels,
                                 const LabelOptions& options) {
  check_scores_fit(name, scores, labels);
  const detail::Verb verb = detail::average_precision_verb(name, scores, labels, options);
  check_and_record(verb.kind, name, scores, options, verb.parameters, &labels);
}

void Recorder::classify(std::string_view name, const View& predictions, const View& labels,
                        std::int64_t classes, const LabelOptions& options) {
  if (predictions.shape() != labels.shape()) {
    refuse_pair(name, "predictions", predictions, "labels", labels,
                "Give a class for each label: for logits of several classes, their argmax, and for "
                "a single logit, whether it is above 0.");
  }
  const detail::Verb verb = detail::classify_verb(name, labels, classes, options);
  check_and_record(verb.kind, name, predictions, options, verb.parameters, &labels);
}

void Recorder::sem(std::string_view name, const View& values, const SpreadOptions& options) {
  check_and_record(Kind::sem, name, values, options, {static_cast<double>(options.correction)});
}

void Recorder::correlation(std::string_view name, const View& x, const View& y,
                           const RecordOptions& options) {
  if (x.shape() != y.shape())
    refuse_pair(name, "x values", x, "y values", y, "Give a y for each x.");
  check_and_record(Kind::correlation, name, x, options, {}, &y);
}

void Recorder::covariance(std::string_view name, const View& values,
                          const CovarianceOptions& options) {
  const std::size_t dimensions = values.shape().size();
  std::int64_t features = 1;
  if (!is_empty_list(values)) {
    if (dimensions < 2) {
      throw InputError(ErrorCode::invalid_shape,
                       concat("The values of ", quote(name), " have shape ",
                              to_string(values.shape()), ". Give them as [samples, features]."));
    }
    constexpr std::string_view fix = "Give one entry for each sample, not for each feature.";
    if (options.mask && options.mask->shape().size() >= dimensions)
      refuse_pair(name, "values", values, "mask", *options.mask, fix);
    if (options.by && options.by->numbers_.shape().size() >= dimensions)
      refuse_pair(name, "values", values, "keys (by)", options.by->numbers_, fix);
    features = values.shape()[dimensions - 1];
  }
  check_and_record(Kind::covariance, name, values, options,
                   {static_cast<double>(features), static_cast<double>(options.correction)});
}

void Recorder::top_k(std::string_view name, const View& scores, const View& labels, std::int64_t k,
                     const LabelOptions& options) {
  if (options.average || options.multilabel) {
    throw InputError(ErrorCode::invalid_argument,
                     concat(quote(name),
                            " is a top_k, which takes no average and no multilabel. "
                            "For each class's share, give the labels as keys (by)."));
  }
  std::int64_t classes = limits::classes;
  if (!is_empty_list(scores) || !is_empty_list(labels)) {
    if (!detail::starts_with(scores.shape(), labels.shape()) ||
        scores.shape().size() != labels.shape().size() + 1) {
      refuse_pair(name, "scores", scores, "labels", labels,
                  "Give the scores one more dimension, the last, with a score for each class.");
    }
    classes = scores.shape()[labels.shape().size()];
  }
  if (k > classes) {
    throw InputError(
        ErrorCode::invalid_argument,
        concat(quote(name), " was given k ", k, ", and scores of shape ", to_string(scores.shape()),
               ". Give a k of at most the number of classes, their last dimension."));
  }
  check_and_record(Kind::top_k, name, scores, options,
                   {static_cast<double>(classes), static_cast<double>(k)}, &labels);
}

void Recorder::last(std::string_view name, const View& value, std::int64_t step,
                    const RecordOptions& options) {
  const detail::CallStep when{step};
  check_and_record(Kind::last, name, value, options, {}, nullptr, &when);
}

void Recorder::throughput(std::string_view name, const View& amount, double seconds,
                          std::int64_t step, const RecordOptions& options) {
  if (options.by) {
    throw InputError(ErrorCode::invalid_argument,
                     concat(quote(name),
                            " was given keys (by), but the seconds cannot be split. "
                            "Record a throughput for each key, with a mask."));
  }
  const detail::Term time = detail::term_of_double(seconds);
  if (!time.is_finite() || (time.negative && !time.is_zero())) {
    throw InputError(ErrorCode::invalid_argument,
                     concat(quote(name), " was given ", seconds,
                            " seconds. Give the time that the step took on this rank."));
  }
  const detail::CallStep when{step, seconds};
  check_and_record(Kind::throughput, name, amount, options, {}, nullptr, &when);
}

}  // namespace rankwise
