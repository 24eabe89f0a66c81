#include "rankwise/metrics/metrics.hpp"
#include "rankwise/statistics/statistic.hpp"

#include "values.hpp"

namespace rankwise::python {
namespace {

using Name = std::string_view;
using MaybeName = std::optional<Name>;
using MaybeReal = std::optional<double>;
using RecorderClass = nb::class_<PyRecorder>;

// The arguments are read before the turn is taken, since that may run Python and switch threads.
void in_turn(PyRecorder& self, auto verb, const auto&... arguments) {
  const InUse in_use(self.in_use());
  (self.recorder().*verb)(arguments...);
}

// For the verbs whose result would change with the number of replicas.
void count_once(const PyRecorder& self, auto& options, const Values& values) {
  if (!options.shard && self.lacks_shard()) options.shard = implied_shard(values);
}

template <class Options>
Options options_of(const Values& mask, Name nan, const KeyValues& by, MaybeInt shard) {
  Options options;
  if (!mask.is_none()) options.mask = view_of(mask, "mask");
  options.nan = nan_of(nan);
  if (!by.is_none()) options.by = keys_of(by, "by");
  options.shard = shard;
  return options;
}

bool is_given(nb::handle option) { return !option.is_none(); }
bool is_given(MaybeReal option) { return option.has_value(); }
bool is_given(MaybeInt option) { return option.has_value(); }

void set_interval(auto& options, MaybeReal interval, MaybeInt seed, MaybeInt resamples) {
  options.interval = interval;
  options.seed = seed.value_or(options.seed);
  options.resamples = resamples.value_or(options.resamples);
}

// Returns whether it has. An evaluation needs each row by itself, to drop the filler. A weight, a
// shape or an interval needs each element too.
bool record_summed(PyRecorder& self, detail::Kind kind, Name name, MaybeInt shard,
                   const Values& mask, const Values& values, const auto&... options) {
  Metrics* const metrics = self.metrics();
  if (metrics == nullptr || (is_given(options) || ...)) return false;
  const std::optional<View> sums = summed_on_device(values, mask);
  if (!sums) return false;
  const InUse in_use(self.in_use());
  detail::record_partial_sums(*metrics, kind, name, *sums, shard);
  return true;
}

std::optional<detail::Kind> summing_kind(Name verb) {
  if (verb == "sum") return detail::Kind::sum;
  if (verb == "total") return detail::Kind::total;
  if (verb == "mean") return detail::Kind::mean;
  return std::nullopt;
}

// Binds a verb with the keywords that all have. `record` takes the recorder, the options and then
// the Own arguments, whose names follow `doc`.
template <class Options, class... Own>
void def_verb(RecorderClass& type, const char* verb, auto record, const char* doc,
              const auto&... own_names) {
  type.def(
      verb,
      [record, kind = summing_kind(verb)](PyRecorder& self, Name name, Own... own,
                                          const Values& mask, Name nan, const KeyValues& by,
                                          MaybeInt shard) {
        if constexpr (std::same_as<Options, MeanOptions> ||
                      (std::convertible_to<Own, const nb::object&> && ...)) {
          const bool may_sum = kind && by.is_none() && nan_of(nan) == Nan::propagate;
          if (may_sum && record_summed(self, *kind, name, shard, mask, own...)) return;
        }
        auto options = options_of<Options>(mask, nan, by, shard);
        record(self, name, options, own...);
      },
      "name"_a, own_names..., "mask"_a = nb::none(), "nan"_a = "propagate", "by"_a = nb::none(),
      "shard"_a = nb::none(), doc);
}

void def_plain(RecorderClass& type, const char* name,
               void (Recorder::*verb)(Name, const View&, const RecordOptions&), const char* doc) {
  def_verb<RecordOptions, const Values&, const ShapeValues&>(
      type, name,
      [verb](PyRecorder& self, Name metric, RecordOptions& options, const Values& values,
             const ShapeValues& shape) {
        options.shape = shape_of(shape);
        const View view = view_of(values, "values");
        if (verb != &Recorder::min && verb != &Recorder::max) count_once(self, options, values);
        in_turn(self, verb, metric, view, options);
      },
      doc, "values"_a, nb::kw_only(), "shape"_a = nb::none());
}

void def_spread(RecorderClass& type, const char* name,
                void (Recorder::*verb)(Name, const View&, const SpreadOptions&), const char* doc) {
  def_verb<SpreadOptions, const Values&, std::int64_t, const Values&, const ShapeValues&>(
      type, name,
      [verb](PyRecorder& self, Name metric, SpreadOptions& options, const Values& values,
             std::int64_t correction, const Values& weight, const ShapeValues& shape) {
        options.shape = shape_of(shape);
        options.correction = correction;
        options.weight = maybe_view_of(weight, "weight");
        const View view = view_of(values, "values");
        count_once(self, options, values);
        in_turn(self, verb, metric, view, options);
      },
      doc, "values"_a, nb::kw_only(), "correction"_a = 1, "weight"_a = nb::none(),
      "shape"_a = nb::none());
}

void def_scored(RecorderClass& type, const char* name,
                void (Recorder::*verb)(Name, const View&, const View&, const LabelOptions&),
                const char* doc) {
  def_verb<LabelOptions, const Values&, const Values&, MaybeName, MaybeInt, const Values&>(
      type, name,
      [verb](PyRecorder& self, Name metric, LabelOptions& options, const Values& scores,
             const Values& labels, MaybeName average, MaybeInt ignore, const Values& weight) {
        if (average) options.average = average_of(*average);
        options.ignore = ignore;
        options.weight = maybe_view_of(weight, "weight");
        in_turn(self, verb, metric, view_of(scores, "scores"), view_of(labels, "labels"), options);
      },
      doc, "scores"_a, "labels"_a, nb::kw_only(), "average"_a = nb::none(), "ignore"_a = nb::none(),
      "weight"_a = nb::none());
}

void def_parts(RecorderClass& type, const char* name, decltype(&Recorder::pass_at_k) verb,
               const char* values_name, const char* doc) {
  def_verb<PartsOptions, const Values&, std::int64_t, MaybeReal, MaybeInt, MaybeInt>(
      type, name,
      [=](PyRecorder& self, Name metric, PartsOptions& options, const Values& values,
          std::int64_t k, MaybeReal interval, MaybeInt seed, MaybeInt resamples) {
        set_interval(options, interval, seed, resamples);
        in_turn(self, verb, metric, view_of(values, values_name), k, options);
      },
      doc, nb::arg(values_name), "k"_a, nb::kw_only(), "interval"_a = nb::none(),
      "seed"_a = nb::none(), "resamples"_a = nb::none());
}

}  // namespace

void bind_verbs(nb::module_& module) {
  RecorderClass type(
      module, "Recorder",
      "The verbs that `Metrics` and `Batch` share.\n\n"
      "A verb adds values to the metric called `name`, and never communicates. Each\n"
      "result is over all elements on all ranks. So the mean of per-token losses is a\n"
      "mean over tokens, and not over calls or ranks. These options mean the same in\n"
      "every verb:\n\n"
      "Args:\n"
      "    mask: Elements are ignored where the mask is zero. It is a scalar, or is\n"
      "        shaped like the values' leading dimensions.\n"
      "    weight: Weights, shaped as a mask is. They must be finite and not negative.\n"
      "    nan: With \"propagate\", one NaN makes the result NaN. With \"skip\", NaN is left\n"
      "        out.\n"
      "    by: Integer or string keys, shaped as a mask is. The report then also has\n"
      "        \"name/key\" for each key.\n"
      "    shape: The values' last dimensions, which are then kept apart. With `shape=8`,\n"
      "        values shaped [batch, 8] give 8 results in `Report.array`.\n"
      "    shard: Overrides the `shard` of the Metrics for this metric.\n"
      "    ignore: Samples with this label, such as -100, are ignored.");
  def_plain(type, "sum", &Recorder::sum, "The exact sum.");
  def_plain(type, "total", &Recorder::total,
            "A running sum that a sync does not reset, such as the tokens of the whole run.");
  def_plain(type, "min", &Recorder::min, "The smallest element.");
  def_plain(type, "max", &Recorder::max, "The largest element.");
  def_plain(type, "count", &Recorder::count, "How many elements are neither masked nor skipped.");
  def_plain(type, "median", &Recorder::median,
            "The exact median. Every distinct value is kept and sent to every rank.");
  def_spread(type, "var", &Recorder::var,
             "The variance. It divides by the count minus `correction`: use 0 for a population.");
  def_spread(type, "std", &Recorder::std, "The standard deviation: the square root of `var`.");
  def_spread(type, "sem", &Recorder::sem, "The standard error of the mean, as scipy.stats.sem.");
  def_parts(type, "pass_at_k", &Recorder::pass_at_k, "correct",
            "The pass@k estimate, averaged over samples.\n\n"
            "It is the chance that at least one of k attempts at a sample is correct. Each\n"
            "element of `correct` is one attempt at its row's sample, and each sample needs at\n"
            "least k. Only an evaluation's batches have this verb. `interval`, `seed` and\n"
            "`resamples` are as in `mean`.");
  def_parts(type, "best_of_k", &Recorder::best_of_k, "scores",
            "The expected maximum of k of a sample's scores, averaged over samples.\n\n"
            "It has the requirements and options of `pass_at_k`.");

  def_verb<MeanOptions, const Values&, const Values&, const ShapeValues&, MaybeReal, MaybeInt,
           MaybeInt>(
      type, "mean",
      [](PyRecorder& self, Name name, MeanOptions& options, const Values& values,
         const Values& weight, const ShapeValues& shape, MaybeReal interval, MaybeInt seed,
         MaybeInt resamples) {
        options.shape = shape_of(shape);
        set_interval(options, interval, seed, resamples);
        if (!weight.is_none()) options.weight = view_of(weight, "weight");
        in_turn(self, &Recorder::mean, name, view_of(values, "values"), options);
      },
      "The exact mean over elements, or with `weight` the weighted mean.\n\n"
      "In an evaluation, `interval=0.95` adds a bootstrap confidence interval over whole\n"
      "samples, as \"name/low\" and \"name/high\". Its `resamples` draws depend only on\n"
      "`seed` and the samples' ids. By default the seed is 0, with 1,000 resamples.",
      "values"_a, nb::kw_only(), "weight"_a = nb::none(), "shape"_a = nb::none(),
      "interval"_a = nb::none(), "seed"_a = nb::none(), "resamples"_a = nb::none());
  def_verb<HistogramOptions, const Values&, const Values&, const Values&>(
      type, "histogram",
      [](PyRecorder& self, Name name, HistogramOptions& options, const Values& values,
         const Values& edges, const Values& weight) {
        options.weight = maybe_view_of(weight, "weight");
        const View view = view_of(values, "values");
        count_once(self, options, values);
        in_turn(self, &Recorder::histogram, name, view, view_of(edges, "edges"), options);
      },
      "Counts the values between ascending `edges`, as `numpy.histogram` does.\n\n"
      "`Report.array` returns the bins. \"name/below\", \"name/above\" and \"name/nan\" count\n"
      "the values that fit no bin.",
      "values"_a, "edges"_a, nb::kw_only(), "weight"_a = nb::none());
  def_verb<RecordOptions, const Values&, const Values&, const ShapeValues&>(
      type, "ratio",
      [](PyRecorder& self, Name name, RecordOptions& options, const Values& numerators,
         const Values& denominators, const ShapeValues& shape) {
        options.shape = shape_of(shape);
        in_turn(self, &Recorder::ratio, name, view_of(numerators, "numerators"),
                view_of(denominators, "denominators"), options);
      },
      "The sum of the numerators divided by the sum of the denominators.\n\n"
      "Both must have the same shape.",
      "numerators"_a, "denominators"_a, nb::kw_only(), "shape"_a = nb::none());
  def_verb<RecordOptions, const Values&, double, const ShapeValues&>(
      type, "quantile",
      [](PyRecorder& self, Name name, RecordOptions& options, const Values& values, double q,
         const ShapeValues& shape) {
        options.shape = shape_of(shape);
        const View view = view_of(values, "values");
        count_once(self, options, values);
        in_turn(self, &Recorder::quantile, name, view, q, options);
      },
      "The exact quantile `q`, from 0 to 1, interpolated as in `numpy.quantile`.\n\n"
      "Every distinct value is kept and sent to every rank.",
      "values"_a, "q"_a, nb::kw_only(), "shape"_a = nb::none());
  def_scored(
      type, "auroc", &Recorder::auroc,
      "The area under the ROC curve.\n\n"
      "For a binary problem, `scores` is shaped like `labels`, which are 0 or 1. For a\n"
      "multi-class one, `scores` has one more dimension, with a score for each class. The\n"
      "result is then the mean over classes, each against the rest.\n\n"
      "With `average=\"macro\"` or \"weighted\", arrays of equal shape are multi-label, and\n"
      "the result is the mean over their last dimension. Otherwise all their elements are\n"
      "pooled.");
  def_scored(type, "average_precision", &Recorder::average_precision,
             "The area under the precision-recall curve, as in scikit-learn.\n\n"
             "It takes the same arrays as `auroc`. Arrays that could be multi-label need an\n"
             "`average`: \"macro\", \"weighted\", or \"micro\" to pool all elements.");
  def_verb<LabelOptions, const Values&, const Values&, std::int64_t, MaybeName, bool, MaybeInt,
           const Values&>(
      type, "classify",
      [](PyRecorder& self, Name name, LabelOptions& options, const Values& predictions,
         const Values& labels, std::int64_t classes, MaybeName average, bool multilabel,
         MaybeInt ignore, const Values& weight) {
        if (average) options.average = average_of(*average);
        options.multilabel = multilabel;
        options.ignore = ignore;
        options.weight = maybe_view_of(weight, "weight");
        const View view = view_of(predictions, "predictions");
        count_once(self, options, predictions);
        in_turn(self, &Recorder::classify, name, view, view_of(labels, "labels"), classes, options);
      },
      "Accuracy, precision, recall and F1, for classes from 0 to `classes` - 1.\n\n"
      "The report has \"name/accuracy\", and macro and weighted scores such as\n"
      "\"name/f1_macro\". With an `average` (\"binary\", \"micro\", \"macro\" or \"weighted\"), "
      "the\n"
      "scores are instead \"name/precision\", \"name/recall\", \"name/f1\" and \"name/iou\".\n"
      "`Report.confusion` has the matrix and each class's scores.\n\n"
      "With `multilabel`, the last dimension has a 0 or 1 for each class.",
      "predictions"_a, "labels"_a, "classes"_a, nb::kw_only(), "average"_a = nb::none(),
      "multilabel"_a = false, "ignore"_a = nb::none(), "weight"_a = nb::none());
  def_verb<RecordOptions, const Values&, const Values&, const ShapeValues&>(
      type, "correlation",
      [](PyRecorder& self, Name name, RecordOptions& options, const Values& x, const Values& y,
         const ShapeValues& shape) {
        options.shape = shape_of(shape);
        in_turn(self, &Recorder::correlation, name, view_of(x, "x"), view_of(y, "y"), options);
      },
      "Pearson's correlation of x and y, which have the same shape.", "x"_a, "y"_a, nb::kw_only(),
      "shape"_a = nb::none());
  def_verb<CovarianceOptions, const Values&, std::int64_t>(
      type, "covariance",
      [](PyRecorder& self, Name name, CovarianceOptions& options, const Values& values,
         std::int64_t correction) {
        options.correction = correction;
        const View view = view_of(values, "values");
        count_once(self, options, values);
        in_turn(self, &Recorder::covariance, name, view, options);
      },
      "The covariance matrix of values shaped [..., features].\n\n"
      "`Report.array` returns the matrix under `name`, and the features' means under\n"
      "\"name/mean\".",
      "values"_a, nb::kw_only(), "correction"_a = 1);
  def_verb<LabelOptions, const Values&, const Values&, std::int64_t, MaybeInt, const Values&>(
      type, "top_k",
      [](PyRecorder& self, Name name, LabelOptions& options, const Values& scores,
         const Values& labels, std::int64_t k, MaybeInt ignore, const Values& weight) {
        options.ignore = ignore;
        options.weight = maybe_view_of(weight, "weight");
        in_turn(self, &Recorder::top_k, name, view_of(scores, "scores"), view_of(labels, "labels"),
                k, options);
      },
      "Top-k accuracy: the share of samples whose label is among their k best scores.\n\n"
      "`scores` is shaped [..., classes]. In a tie, the higher class ranks first, as in\n"
      "scikit-learn.",
      "scores"_a, "labels"_a, "k"_a, nb::kw_only(), "ignore"_a = nb::none(),
      "weight"_a = nb::none());
  def_verb<RecordOptions, const Values&, std::int64_t>(
      type, "last",
      [](PyRecorder& self, Name name, RecordOptions& options, const Values& value,
         std::int64_t step) {
        in_turn(self, &Recorder::last, name, view_of(value, "value"), step, options);
      },
      "The value at the greatest `step`, such as the learning rate.\n\n"
      "`step` is the run's global step. If several values differ at that step, the report\n"
      "has \"name/min\" and \"name/max\" instead. Evaluations refuse this verb.",
      "value"_a, nb::kw_only(), "step"_a);
  def_verb<RecordOptions, const Values&, double, std::int64_t>(
      type, "throughput",
      [](PyRecorder& self, Name name, RecordOptions& options, const Values& amount, double seconds,
         std::int64_t step) {
        const View view = view_of(amount, "amount");
        count_once(self, options, amount);
        in_turn(self, &Recorder::throughput, name, view, seconds, step, options);
      },
      "The whole job's amount per second, such as tokens per second.\n\n"
      "Record it once a step, with the run's global `step`. A step lasts as long as on\n"
      "its slowest rank. It takes no `by`, and evaluations refuse this verb.",
      "amount"_a, "seconds"_a, nb::kw_only(), "step"_a);
}

}  // namespace rankwise::python
