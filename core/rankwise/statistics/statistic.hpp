#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "rankwise/base/wire.hpp"
#include "rankwise/data/blocks.hpp"
#include "rankwise/numeric/term.hpp"

namespace rankwise {
class Confusion;
}

namespace rankwise::detail {

/// Some of the elements that count.
struct Elements {
  std::int64_t count;
  /// One for each element. A sum or a mean also takes fewer that have the same sum.
  std::span<const Term> values;
  /// For verbs of two arrays: each value's denominator or label, and its row-major position.
  std::span<const Term> partners{};
  std::span<const std::int64_t> positions{};
  /// Empty, or a finite term above zero for each value.
  std::span<const Term> weights{};

  const Term& weight(std::size_t index) const {
    return weights.empty() ? term_one : weights[index];
  }
};

/// The next block of each operand, as it lies in memory. All have the same size and mask, and the
/// elements of one that was not given are null.
struct Blocks {
  TypedBlock values;
  TypedBlock partners;
  TypedBlock weights;
  std::optional<std::int64_t> ignored_label;
  /// For two sums. They last from one block to the next.
  std::array<Cuts, 2>& cuts;

  bool weighted() const { return weights.elements != nullptr; }
};

/// When a call's values arose. States merge in any order, so only the caller can tell which of two
/// came later, or that they ran side by side.
struct CallStep {
  std::int64_t number;
  /// How long it took. Finite and not negative.
  double seconds = 0;
};

/// What a statistic has to report beside its value.
struct Details {
  /// Each is reported as metric/name.
  std::vector<std::pair<std::string_view, double>> named{};
  std::shared_ptr<const Confusion> confusion{};
  /// The same for arrays, which own their elements. The empty name stands for the metric's own.
  std::vector<std::pair<std::string_view, View>> arrays{};
  /// Those in `named` are reported as int64.
  bool named_are_counts = false;

  bool empty() const { return named.empty() && !confusion && arrays.empty(); }
};

/// Why a statistic that tells samples apart has no result.
struct SampleFault {
  ErrorCode code;
  std::string message;
};

/// What add_whole() returns in place of a count. With an optional, GCC would stall on every block.
inline constexpr std::int64_t declined = -1;

/// A mergeable state. Its result depends on the elements that it saw, and never on their order or
/// on how they were split. Masks, NaN skipping and counts are handled before it, in MetricState.
class Statistic {
 public:
  Statistic() = default;
  Statistic(const Statistic&) = delete;
  Statistic& operator=(const Statistic&) = delete;
  virtual ~Statistic() = default;

  /// Whichever of the two should be a class and is none. Such an element is never added.
  virtual const Term* invalid_label(const Term& /*value*/, const Term& /*partner*/) const {
    return nullptr;
  }
  virtual void add(const Elements& elements) = 0;
  /// The fast path. It adds the elements that count, and returns their number. Or it changes
  /// nothing and returns `declined`, and they come to add(). It must do so if one is NaN, or has a
  /// bad weight or label.
  virtual std::int64_t add_whole(const Blocks& /*blocks*/) { return declined; }
  virtual void clear() = 0;
  virtual void write(Writer& out) const = 0;
  /// Adds the state of another statistic of the same kind and parameters.
  virtual void merge(const Statistic& other) = 0;
  /// Adds a state that write() wrote after `count` elements, straight from its bytes.
  virtual void merge(Reader& in, std::int64_t count) = 0;
  /// The result over `count` elements, or nothing if there is none.
  virtual std::optional<Term> value(std::int64_t count) const = 0;
  virtual Details details() const { return {}; }
  /// Compares two copies of a row that has no value(). It changes little if the elements do. With
  /// nothing here, the copies must have the same bytes.
  virtual std::optional<Term> digest() const { return std::nullopt; }
  /// Of a statistic that tells samples apart: whose elements come next.
  virtual void start_sample(std::string_view /*id*/) {}
  /// Midway through a pass, it is no fault that a sample lacks parts.
  virtual std::optional<SampleFault> fault(bool /*is_midway*/) const { return std::nullopt; }
  /// Of a quantile: what write() writes, where it lies.
  virtual ByteSpan held_values() const { return {}; }
  /// For a verb that takes a step. It comes before each call's elements, even if there are none.
  virtual void enter(const CallStep& /*step*/) {}
  virtual std::optional<std::int64_t> latest_step() const { return std::nullopt; }
};

/// The numbers are part of the wire format and of snapshots.
enum class Kind : std::uint8_t {
  sum = 0,
  total = 1,
  mean = 2,
  min = 3,
  max = 4,
  count = 5,
  ratio = 6,
  var = 7,
  std = 8,
  quantile = 9,
  classify = 10,
  auroc = 11,
  histogram = 12,
  covariance = 13,
  correlation = 14,
  sem = 15,
  top_k = 16,
  last = 17,
  throughput = 18,
  averaged_classify = 19,
  multilabel = 20,
  averaged_auroc = 21,
  average_precision = 22,
  mean_with_interval = 23,
  pass_at_k = 24,
  best_of_k = 25,
};

enum class ResultType : std::uint8_t { like_input, float64, int64 };

/// A number that a kind takes, and that all ranks must agree on.
struct Parameter {
  std::string_view name;
  std::int64_t least;
  std::int64_t most;
  bool whole;
  /// If its numbers stand for words, those, from 0.
  std::span<const std::string_view> words{};

  bool accepts(double value) const;
  /// For messages.
  std::string spell(double value) const;
};

enum class Needs : std::uint8_t {
  a_summary,
  /// Its state grows with its input.
  to_hold_elements,
  /// A summary that tells elements apart by their positions, which blocks do not keep.
  positions,
  /// It comes from make_by_sample().
  sample_ids,
  /// Its statistic is a RowStatistic.
  whole_rows,
};

/// Each statistic's file defines those of its kinds.
struct KindFacts {
  /// As in "a mean".
  std::string_view name;
  ResultType result_type;
  /// The parameters must outlive the statistic.
  std::unique_ptr<Statistic> (*make)(std::span<const double> parameters);
  std::span<const Parameter> parameters{};
  Needs needs = Needs::a_summary;
  /// Those of its Details. A key that is spelled alike is refused as it is recorded.
  std::span<const std::string_view> suffixes{};
  /// Whether it may have a shape. Its result must then be one number, and nothing else.
  bool takes_shape = false;
  /// Whether a parameter comes from the length of the values' rows, which an empty list lacks.
  bool depends_on_row_length = false;
  /// If each key has an array in the report: how many keys it may have.
  std::size_t (*most_keys)(std::span<const double> parameters) = nullptr;
};

extern const KindFacts sum_facts, total_facts, mean_facts, min_facts, max_facts, count_facts,
    ratio_facts, var_facts, std_facts, quantile_facts, classify_facts, auroc_facts, histogram_facts,
    covariance_facts, correlation_facts, sem_facts, top_k_facts, last_facts, throughput_facts,
    averaged_classify_facts, multilabel_facts, averaged_auroc_facts, average_precision_facts,
    mean_with_interval_facts, pass_at_k_facts, best_of_k_facts;

/// In the order of Kind.
inline constexpr std::array known_kinds{&sum_facts,
                                        &total_facts,
                                        &mean_facts,
                                        &min_facts,
                                        &max_facts,
                                        &count_facts,
                                        &ratio_facts,
                                        &var_facts,
                                        &std_facts,
                                        &quantile_facts,
                                        &classify_facts,
                                        &auroc_facts,
                                        &histogram_facts,
                                        &covariance_facts,
                                        &correlation_facts,
                                        &sem_facts,
                                        &top_k_facts,
                                        &last_facts,
                                        &throughput_facts,
                                        &averaged_classify_facts,
                                        &multilabel_facts,
                                        &averaged_auroc_facts,
                                        &average_precision_facts,
                                        &mean_with_interval_facts,
                                        &pass_at_k_facts,
                                        &best_of_k_facts};

inline const KindFacts& facts_of(Kind kind) {
  return *known_kinds.at(static_cast<std::size_t>(kind));
}
std::optional<Kind> kind_numbered(std::int64_t number);

/// For merge(), whose argument has the caller's own type.
template <class S>
const S& same_kind(const S* /*self*/, const Statistic& other) {
  return static_cast<const S&>(other);
}

template <class S>
std::unique_ptr<Statistic> make_statistic(std::span<const double> parameters) {
  if constexpr (std::constructible_from<S, std::span<const double>>) {
    return std::make_unique<S>(parameters);
  } else if constexpr (std::constructible_from<S, double>) {
    return std::make_unique<S>(parameters.front());
  } else {
    return std::make_unique<S>();
  }
}

/// The class that a term stands for, if it is one of 0 to classes - 1.
inline std::optional<std::int64_t> class_of(const Term& term, std::int64_t classes) {
  const std::optional<std::int64_t> number = to_int64(term);
  return number && *number >= 0 && *number < classes ? number : std::nullopt;
}

}  // namespace rankwise::detail
