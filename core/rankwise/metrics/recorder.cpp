#include "rankwise/metrics/recorder.hpp"

#include "rankwise/base/error.hpp"
#include "rankwise/base/text.hpp"
#include "rankwise/data/elements.hpp"
#include "rankwise/metrics/verb_call.hpp"

namespace rankwise {
namespace {

using detail::concat;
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
  if (keys.shape().size() <= 1 && detail::starts_with(values, keys.shape())) return;
  throw InputError(ErrorCode::invalid_shape,
                   concat("The keys (by) of ", quote(name), " have shape ", to_string(keys.shape()),
                          ", and its values ", to_string(values),
                          ". Give one key, or one for each entry of the first dimension."));
}

void check_parameter(Kind kind, double value, std::string_view name) {
  const std::optional<detail::Parameter>& parameter = detail::facts_of(kind).parameter;
  if (!parameter || parameter->accepts(value)) return;
  const bool too_many = parameter->whole && value > static_cast<double>(parameter->most);
  throw InputError(too_many ? ErrorCode::limit_exceeded : ErrorCode::invalid_argument,
                   concat(quote(name), " was given ", parameter->name, " ", value,
                          ". Give a number from ", parameter->least, " to ", parameter->most, "."));
}

[[noreturn]] void refuse_pair(std::string_view name, std::string_view first, const View& values,
                              std::string_view second, const View& partners, std::string_view fix) {
  throw InputError(
      ErrorCode::invalid_shape,
      concat("The ", first, " of ", quote(name), " have shape ", to_string(values.shape()),
             ", and its ", second, " ", to_string(partners.shape()), ". ", fix));
}

}  // namespace

template <class Options>
void Recorder::check_and_record(Kind kind, std::string_view name, const View& values,
                                const Options& options, double parameter, const View* partners) {
  detail::check_name(name, "metric");
  check_parameter(kind, parameter, name);
  // Reading the shape refuses a view that was moved from, before anything is recorded.
  const Shape& samples = (partners != nullptr ? *partners : values).shape();
  const View* const mask = checked_companion("mask", options.mask, name, samples);
  const View* weight = nullptr;
  if constexpr (requires { options.weight; })
    weight = checked_companion("weight", options.weight, name, samples);
  const View* const keys = options.by ? &options.by->numbers_ : nullptr;
  if (keys != nullptr) check_keys(*keys, name, samples);

  detail::VerbCall call{.verb = {kind, parameter, keys != nullptr},
                        .name = name,
                        .inputs = {&values, partners, mask, weight, keys},
                        .nan = options.nan,
                        .shard = options.shard,
                        .key_texts = options.by ? options.by->texts_ : nullptr};
  if constexpr (requires { options.ignore; }) call.ignored_label = options.ignore;
  record(call);
}

void Recorder::sum(std::string_view name, const View& values, const RecordOptions& options) {
  check_and_record(Kind::sum, name, values, options);
}

void Recorder::total(std::string_view name, const View& values, const RecordOptions& options) {
  check_and_record(Kind::total, name, values, options);
}

void Recorder::mean(std::string_view name, const View& values, const MeanOptions& options) {
  check_and_record(Kind::mean, name, values, options);
}

void Recorder::min(std::string_view name, const View& values, const RecordOptions& options) {
  check_and_record(Kind::min, name, values, options);
}

void Recorder::max(std::string_view name, const View& values, const RecordOptions& options) {
  check_and_record(Kind::max, name, values, options);
}

void Recorder::count(std::string_view name, const View& values, const RecordOptions& options) {
  check_and_record(Kind::count, name, values, options);
}

void Recorder::ratio(std::string_view name, const View& numerators, const View& denominators,
                     const RecordOptions& options) {
  if (numerators.shape() != denominators.shape()) {
    refuse_pair(name, "numerators", numerators, "denominators", denominators,
                "Give a denominator for each numerator; or, with a single denominator, the "
                "numerators' sum.");
  }
  check_and_record(Kind::ratio, name, numerators, options, 0, &denominators);
}

void Recorder::var(std::string_view name, const View& values, const SpreadOptions& options) {
  check_and_record(Kind::var, name, values, options, static_cast<double>(options.correction));
}

void Recorder::std(std::string_view name, const View& values, const SpreadOptions& options) {
  check_and_record(Kind::std, name, values, options, static_cast<double>(options.correction));
}

void Recorder::quantile(std::string_view name, const View& values, double q,
                        const RecordOptions& options) {
  check_and_record(Kind::quantile, name, values, options,
                   detail::term_of_double(q).is_zero() ? 0.0 : q);
}

void Recorder::median(std::string_view name, const View& values, const RecordOptions& options) {
  quantile(name, values, 0.5, options);
}

void Recorder::auroc(std::string_view name, const View& scores, const View& labels,
                     const LabelOptions& options) {
  const std::size_t extra = scores.shape().size() - labels.shape().size();
  if (!detail::starts_with(scores.shape(), labels.shape()) || extra > 1) {
    refuse_pair(name, "scores", scores, "labels", labels,
                "Give a score for each label, or a last dimension with one for each class.");
  }
  const std::int64_t columns = extra == 1 ? scores.shape()[labels.shape().size()] : 1;
  check_and_record(Kind::auroc, name, scores, options, static_cast<double>(columns), &labels);
}

void Recorder::classify(std::string_view name, const View& predictions, const View& labels,
                        std::int64_t classes, const LabelOptions& options) {
  if (predictions.shape() != labels.shape()) {
    refuse_pair(name, "predictions", predictions, "labels", labels,
                "Give a class for each label: for logits of several classes, their argmax, and for "
                "a single logit, whether it is above 0.");
  }
  check_and_record(Kind::classify, name, predictions, options, static_cast<double>(classes),
                   &labels);
}

}  // namespace rankwise
