#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "rankwise/base/wire.hpp"
#include "rankwise/numeric/term.hpp"

namespace rankwise {
class Confusion;
}

namespace rankwise::detail {

/// A block of the elements that count.
struct Elements {
  std::int64_t count;
  /// One for each element; or, for a kind that takes sums, fewer that have the same sum.
  std::span<const Term> values;
  /// For verbs of two arrays: each value's denominator or label, and its row-major position.
  std::span<const Term> partners{};
  std::span<const std::int64_t> positions{};
  /// Empty, or a finite term above zero for each value.
  std::span<const Term> weights{};
  /// For a kind that takes sums, in place of those: terms that add up to Σw, as `values` do to Σwx.
  std::span<const Term> total_weight{};

  const Term& weight(std::size_t index) const {
    return weights.empty() ? term_one : weights[index];
  }
};

/// What a statistic has to report beside its value.
struct Details {
  /// Each is reported as metric/name.
  std::vector<std::pair<std::string_view, double>> named;
  std::shared_ptr<const Confusion> confusion;
};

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
  virtual void clear() = 0;
  virtual void write(Writer& out) const = 0;
  /// Adds the state of another statistic of the same kind and parameter.
  virtual void merge(const Statistic& other) = 0;
  /// Adds a state that write() wrote after `count` elements, straight from its bytes.
  virtual void merge(Reader& in, std::int64_t count) = 0;
  /// The result over `count` elements, or nothing if there is none.
  virtual std::optional<Term> value(std::int64_t count) const = 0;
  virtual Details details() const { return {}; }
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
};

enum class ResultType : std::uint8_t { like_input, float64, int64 };

/// The one number that some kinds take, and that all ranks must agree on.
struct Parameter {
  std::string_view name;
  std::int64_t least;
  std::int64_t most;
  bool whole;

  bool accepts(double value) const;
};

enum class Needs : std::uint8_t {
  /// Only the count, the sum and the weight of its elements, which have a fast path.
  their_sum,
  each_element,
  /// Its state grows with its input.
  to_hold_elements,
};

/// Each statistic's file defines those of its kinds.
struct KindFacts {
  /// As in "a mean".
  std::string_view name;
  ResultType result_type;
  std::unique_ptr<Statistic> (*make)(double parameter);
  std::optional<Parameter> parameter{};
  Needs needs = Needs::each_element;
};

extern const KindFacts sum_facts, total_facts, mean_facts, min_facts, max_facts, count_facts,
    ratio_facts, var_facts, std_facts, quantile_facts, classify_facts, auroc_facts;

const KindFacts& facts_of(Kind kind);
std::optional<Kind> kind_numbered(std::int64_t number);

/// For merge(), whose argument has the caller's own type.
template <class S>
const S& same_kind(const S* /*self*/, const Statistic& other) {
  return static_cast<const S&>(other);
}

template <class S>
std::unique_ptr<Statistic> make_statistic(double parameter) {
  if constexpr (std::constructible_from<S, double>) {
    return std::make_unique<S>(parameter);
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
