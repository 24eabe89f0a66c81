#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "rankwise/data/view.hpp"
#include "rankwise/metrics/keys.hpp"
#include "rankwise/statistics/average.hpp"

namespace rankwise {

/// What a verb does with NaN values.
enum class Nan : std::uint8_t {
  /// One NaN makes the result NaN.
  propagate,
  /// NaN is left out, and Report::skipped counts it.
  skip,
};

/// How many resamples an interval has, unless it is given another number.
inline constexpr std::int64_t default_resamples = 1000;

/// The options of sum, min, max and the other verbs that have none of their own.
struct RecordOptions {
  /// Elements are ignored where the mask is zero, even if they are NaN. The mask is a scalar, or is
  /// shaped like the values' leading dimensions.
  std::optional<View> mask{};
  /// Whether a NaN makes the result NaN or is skipped.
  Nan nan = Nan::propagate;
  /// Also reports the metric for each key, as "name/key".
  std::optional<Keys> by{};
  /// Overrides MetricsOptions::shard for this metric.
  std::optional<std::int64_t> shard{};
  /// The values' last dimensions, which are then kept apart. With `.shape = {8}`, values shaped
  /// [batch, 8] give 8 results, which Report::array returns.
  Shape shape{};
};

/// The options of Recorder::mean.
struct MeanOptions {
  /// Elements are ignored where the mask is zero. See RecordOptions::mask.
  std::optional<View> mask{};
  /// Weights, shaped as a mask is. They must be finite and not negative. A weight of zero masks its
  /// elements.
  std::optional<View> weight{};
  /// Whether a NaN makes the result NaN or is skipped.
  Nan nan = Nan::propagate;
  /// Also reports the metric for each key, as "name/key".
  std::optional<Keys> by{};
  /// Overrides MetricsOptions::shard for this metric.
  std::optional<std::int64_t> shard{};
  /// The values' last dimensions, which are then kept apart. See RecordOptions::shape.
  Shape shape{};
  /// A confidence level, as in PartsOptions::interval. Only an evaluation's batches take it.
  std::optional<double> interval{};
  /// The seed of the bootstrap. It needs an interval.
  std::int64_t seed = 0;
  /// The number of bootstrap resamples. It needs an interval.
  std::int64_t resamples = default_resamples;
};

/// The options of Recorder::pass_at_k and Recorder::best_of_k.
struct PartsOptions {
  /// Elements are ignored where the mask is zero. See RecordOptions::mask.
  std::optional<View> mask{};
  /// Whether a NaN makes the result NaN or is skipped.
  Nan nan = Nan::propagate;
  /// Also reports the metric for each key, as "name/key".
  std::optional<Keys> by{};
  /// Overrides MetricsOptions::shard for this metric.
  std::optional<std::int64_t> shard{};
  /// A confidence level, such as 0.95. The report then has a bootstrap interval over whole samples,
  /// as "name/low" and "name/high". The draws depend only on the seed and the samples' ids.
  std::optional<double> interval{};
  /// The seed of the bootstrap. It needs an interval.
  std::int64_t seed = 0;
  /// The number of bootstrap resamples. It needs an interval.
  std::int64_t resamples = default_resamples;
};

/// The options of Recorder::var, Recorder::std and Recorder::sem.
struct SpreadOptions {
  /// Elements are ignored where the mask is zero. See RecordOptions::mask.
  std::optional<View> mask{};
  /// Weights, shaped as a mask is. Only their proportions matter, as with `aweights` in
  /// `numpy.cov`.
  std::optional<View> weight{};
  /// Whether a NaN makes the result NaN or is skipped.
  Nan nan = Nan::propagate;
  /// Also reports the metric for each key, as "name/key".
  std::optional<Keys> by{};
  /// Overrides MetricsOptions::shard for this metric.
  std::optional<std::int64_t> shard{};
  /// Subtracted from the count in the divisor: 1 for a sample, and 0 for a whole population.
  std::int64_t correction = 1;
  /// The values' last dimensions, which are then kept apart. See RecordOptions::shape.
  Shape shape{};
};

/// The options of Recorder::histogram.
struct HistogramOptions {
  /// Elements are ignored where the mask is zero. See RecordOptions::mask.
  std::optional<View> mask{};
  /// Weights, shaped as a mask is. The bins then hold sums of weights, as float64.
  std::optional<View> weight{};
  /// Whether a NaN makes the result NaN or is skipped.
  Nan nan = Nan::propagate;
  /// Also reports the metric for each key, as "name/key".
  std::optional<Keys> by{};
  /// Overrides MetricsOptions::shard for this metric.
  std::optional<std::int64_t> shard{};
};

/// The options of the verbs that take labels: classify, auroc, average_precision and top_k.
struct LabelOptions {
  /// Elements are ignored where the mask is zero. See RecordOptions::mask.
  std::optional<View> mask{};
  /// The samples' weights, shaped as a mask is.
  std::optional<View> weight{};
  /// Whether a NaN makes the result NaN or is skipped.
  Nan nan = Nan::propagate;
  /// Also reports the metric for each key, as "name/key".
  std::optional<Keys> by{};
  /// Overrides MetricsOptions::shard for this metric.
  std::optional<std::int64_t> shard{};
  /// Samples with this label, such as -100, are ignored.
  std::optional<std::int64_t> ignore{};
  /// How classify, auroc and average_precision combine the classes. See each verb.
  std::optional<Average> average{};
  /// For classify: the last dimension of the predictions and labels has a 0 or 1 for each class.
  bool multilabel = false;
};

/// The options of Recorder::covariance.
struct CovarianceOptions {
  /// Samples are ignored where the mask is zero. It has no entry for the features' dimension,
  /// because a sample counts whole or not at all.
  std::optional<View> mask{};
  /// Whether a NaN makes the result NaN or is skipped.
  Nan nan = Nan::propagate;
  /// Also reports the metric for each key, as "name/key".
  std::optional<Keys> by{};
  /// Overrides MetricsOptions::shard for this metric.
  std::optional<std::int64_t> shard{};
  /// Subtracted from the count in the divisor: 1 for a sample, and 0 for a whole population.
  std::int64_t correction = 1;
};

namespace detail {
enum class Kind : std::uint8_t;
struct CallStep;
struct VerbCall;
template <class T, std::size_t InPlace>
class SmallVector;
/// Few enough, apart from a histogram's edges, that recording allocates nothing.
using VerbParameters = SmallVector<double, 4>;
}  // namespace detail

/// The verbs that Metrics and Batch share. A verb adds values to the metric called `name`, and
/// never communicates. It has read its arguments by the time it returns.
///
/// Each result is over all elements on all ranks. So the mean of per-token losses is a mean over
/// tokens, and not over calls or ranks.
class Recorder {
 public:
  /// The exact sum.
  void sum(std::string_view name, const View& values, const RecordOptions& options = {});
  /// A running sum that a sync does not reset, such as the tokens of the whole run. In an
  /// evaluation it is the same as sum().
  void total(std::string_view name, const View& values, const RecordOptions& options = {});
  /// The exact mean, or with MeanOptions::weight the weighted mean.
  void mean(std::string_view name, const View& values, const MeanOptions& options = {});
  /// The smallest element.
  void min(std::string_view name, const View& values, const RecordOptions& options = {});
  /// The largest element.
  void max(std::string_view name, const View& values, const RecordOptions& options = {});
  /// The number of elements that are neither masked nor skipped.
  void count(std::string_view name, const View& values, const RecordOptions& options = {});
  /// The sum of the numerators divided by the sum of the denominators. Both have the same shape.
  void ratio(std::string_view name, const View& numerators, const View& denominators,
             const RecordOptions& options = {});
  /// The variance. By default it divides by the count minus 1.
  void var(std::string_view name, const View& values, const SpreadOptions& options = {});
  /// The standard deviation: the square root of var().
  void std(std::string_view name, const View& values, const SpreadOptions& options = {});
  /// Counts the values between ascending `edges`, as `numpy.histogram` does. Report::array returns
  /// the bins. "name/below", "name/above" and "name/nan" count the values that fit no bin.
  void histogram(std::string_view name, const View& values, const View& edges,
                 const HistogramOptions& options = {});

  /// The pass@k estimate: the chance that at least one of k attempts at a sample is correct,
  /// averaged over samples. Each element is one attempt at its row's sample, and each sample needs
  /// at least k by the end of the pass. Only an evaluation's batches have this verb.
  void pass_at_k(std::string_view name, const View& correct, std::int64_t k,
                 const PartsOptions& options = {});
  /// The expected maximum of k of a sample's scores, averaged over samples. It has the requirements
  /// of pass_at_k().
  void best_of_k(std::string_view name, const View& scores, std::int64_t k,
                 const PartsOptions& options = {});

  /// The exact quantile `q`, from 0 to 1, with linear interpolation as in `numpy.quantile`. Every
  /// distinct value is kept and sent to every rank.
  void quantile(std::string_view name, const View& values, double q,
                const RecordOptions& options = {});
  /// The exact median. Every distinct value is kept and sent to every rank.
  void median(std::string_view name, const View& values, const RecordOptions& options = {});
  /// The area under the ROC curve. Every distinct score is kept and sent to every rank.
  ///
  /// - Binary: `scores` is shaped like `labels`, which are 0 or 1. All elements are pooled.
  /// - Multi-class: `scores` has one more dimension, with a score for each class. The result is the
  ///   mean over classes, each against the rest.
  /// - Multi-label: the shapes are equal, and the average is Average::macro or Average::weighted.
  ///   The result is the mean over the last dimension.
  void auroc(std::string_view name, const View& scores, const View& labels,
             const LabelOptions& options = {});
  /// The area under the precision-recall curve, as scikit-learn's `average_precision_score`. It
  /// takes the same arrays as auroc(), and keeps every distinct score. Arrays that could be
  /// multi-label need LabelOptions::average.
  void average_precision(std::string_view name, const View& scores, const View& labels,
                         const LabelOptions& options = {});

  /// Accuracy, precision, recall and F1. Predictions and labels have the same shape, and hold
  /// classes from 0 to classes - 1.
  ///
  /// The report has "name/accuracy", and macro and weighted scores such as "name/f1_macro". With
  /// LabelOptions::average, the scores are instead "name/precision", "name/recall", "name/f1" and
  /// "name/iou". Report::confusion has the matrix and each class's scores.
  void classify(std::string_view name, const View& predictions, const View& labels,
                std::int64_t classes, const LabelOptions& options = {});

  /// The standard error of the mean, as `scipy.stats.sem`.
  void sem(std::string_view name, const View& values, const SpreadOptions& options = {});
  /// Pearson's correlation of x and y, which have the same shape.
  void correlation(std::string_view name, const View& x, const View& y,
                   const RecordOptions& options = {});
  /// The covariance matrix of values shaped [..., features]. Report::array returns the matrix under
  /// `name`, and the features' means under "name/mean".
  void covariance(std::string_view name, const View& values, const CovarianceOptions& options = {});
  /// Top-k accuracy: the share of samples whose label is among their k highest scores. `scores` has
  /// one more dimension than `labels`, for the classes. In a tie, the higher class ranks first.
  void top_k(std::string_view name, const View& scores, const View& labels, std::int64_t k,
             const LabelOptions& options = {});

  /// The value at the greatest `step`, such as the learning rate. `step` is the run's global step,
  /// counted alike on all ranks. If several values differ at that step, the report has "name/min"
  /// and "name/max" instead. Evaluations refuse this verb.
  void last(std::string_view name, const View& value, std::int64_t step,
            const RecordOptions& options = {});
  /// The whole job's amount per second, such as tokens per second. Record it once a step, with the
  /// run's global `step`. A step lasts as long as on its slowest rank. It takes no keys, and
  /// evaluations refuse this verb.
  void throughput(std::string_view name, const View& amount, double seconds, std::int64_t step,
                  const RecordOptions& options = {});

 protected:
  Recorder() = default;
  Recorder(const Recorder&) = default;
  Recorder& operator=(const Recorder&) = default;
  ~Recorder() = default;

 private:
  /// The name and the parameters are valid, and the shapes fit one another.
  virtual void record(const detail::VerbCall& call) = 0;
  template <class Options>
  void check_and_record(detail::Kind kind, std::string_view name, const View& values,
                        const Options& options, const detail::VerbParameters& parameters,
                        const View* partners = nullptr, const detail::CallStep* step = nullptr);
};

}  // namespace rankwise
