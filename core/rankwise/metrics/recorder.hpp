#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "rankwise/data/view.hpp"
#include "rankwise/metrics/keys.hpp"

namespace rankwise {

enum class Nan : std::uint8_t {
  /// One NaN makes the result NaN.
  propagate,
  /// NaN is left out, and Report::skipped counts it.
  skip,
};

// A mask or weight is a scalar, or is shaped like the leading dimensions of the values.

struct RecordOptions {
  /// Elements where it is zero are ignored, whatever they hold.
  std::optional<View> mask{};
  Nan nan = Nan::propagate;
  /// Reports the metric for each key as well, as "name/key".
  std::optional<Keys> by{};
  /// In place of MetricsOptions::shard, for this metric.
  std::optional<std::int64_t> shard{};
};

struct MeanOptions {
  std::optional<View> mask{};
  /// Finite and not negative. A weight of zero masks its elements.
  std::optional<View> weight{};
  Nan nan = Nan::propagate;
  std::optional<Keys> by{};
  std::optional<std::int64_t> shard{};
};

struct SpreadOptions {
  std::optional<View> mask{};
  /// Only their proportions matter, as for aweights in numpy.cov.
  std::optional<View> weight{};
  Nan nan = Nan::propagate;
  std::optional<Keys> by{};
  std::optional<std::int64_t> shard{};
  /// Taken off the count in the divisor: 1 for a sample, and 0 for a whole population.
  std::int64_t correction = 1;
};

struct LabelOptions {
  std::optional<View> mask{};
  std::optional<View> weight{};
  Nan nan = Nan::propagate;
  std::optional<Keys> by{};
  std::optional<std::int64_t> shard{};
  /// A label that masks its sample, such as -100.
  std::optional<std::int64_t> ignore{};
};

namespace detail {
enum class Kind : std::uint8_t;
struct VerbCall;
}  // namespace detail

/// The verbs that Metrics and an evaluation's batches share. They never communicate, and have read
/// their arguments by the time they return. Each is over all elements, not over calls or ranks.
class Recorder {
 public:
  void sum(std::string_view name, const View& values, const RecordOptions& options = {});
  /// A sum that carries on from one sync to the next. An evaluation has no windows, so there it
  /// is a sum.
  void total(std::string_view name, const View& values, const RecordOptions& options = {});
  void mean(std::string_view name, const View& values, const MeanOptions& options = {});
  void min(std::string_view name, const View& values, const RecordOptions& options = {});
  void max(std::string_view name, const View& values, const RecordOptions& options = {});
  /// How many elements there are, apart from those masked or skipped.
  void count(std::string_view name, const View& values, const RecordOptions& options = {});
  /// The sum of the numerators over that of the denominators, which have the same shape.
  void ratio(std::string_view name, const View& numerators, const View& denominators,
             const RecordOptions& options = {});
  void var(std::string_view name, const View& values, const SpreadOptions& options = {});
  void std(std::string_view name, const View& values, const SpreadOptions& options = {});

  // The states of the next three hold each distinct value, and travel whole.

  /// For q from 0 to 1, with linear interpolation, as numpy.quantile does by default.
  void quantile(std::string_view name, const View& values, double q,
                const RecordOptions& options = {});
  void median(std::string_view name, const View& values, const RecordOptions& options = {});
  /// The area under the ROC curve. `scores` is shaped like `labels`, which are then 0 or 1. Or it
  /// has one more dimension, with a score for each class: then the result is the mean over classes,
  /// each against the rest.
  void auroc(std::string_view name, const View& scores, const View& labels,
             const LabelOptions& options = {});

  /// Predictions and labels have one shape, and run from 0 to classes - 1. Reports "name/accuracy"
  /// and the like; Report::confusion has the rest.
  void classify(std::string_view name, const View& predictions, const View& labels,
                std::int64_t classes, const LabelOptions& options = {});

 protected:
  Recorder() = default;
  Recorder(const Recorder&) = default;
  Recorder& operator=(const Recorder&) = default;
  ~Recorder() = default;

 private:
  /// The name and the parameter are valid, and the shapes fit one another.
  virtual void record(const detail::VerbCall& call) = 0;
  template <class Options>
  void check_and_record(detail::Kind kind, std::string_view name, const View& values,
                        const Options& options, double parameter = 0,
                        const View* partners = nullptr);
};

}  // namespace rankwise
