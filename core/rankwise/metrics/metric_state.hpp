#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <tuple>

#include "rankwise/base/wire.hpp"
#include "rankwise/metrics/verb_call.hpp"
#include "rankwise/numeric/term.hpp"

namespace rankwise::detail {

/// A statistic, and what every kind keeps beside it.
class MetricState {
 public:
  explicit MetricState(const Verb& verb)
      : kind_(verb.kind), statistic_(facts_of(verb.kind).make(verb.parameters)) {}

  /// Never fails: a bad weight or label becomes part of the state, so that it reaches every rank.
  void add(const VerbCall& call);
  void clear();
  void write(Writer& out) const;
  /// `other` must have the same verb.
  void merge(const MetricState& other);
  /// Reads a whole state, to its end.
  void merge(Reader& in);
  /// Equal for two quantiles, of any q, that would write the same bytes. Valid until a change.
  using QuantileContents = std::tuple<int, std::int64_t, std::string_view>;
  QuantileContents quantile_contents() const {
    return {static_cast<int>(input_), skipped_, text_of(statistic_->held_values())};
  }
  /// The count() of a state that has been written.
  static std::int64_t count_in(Reader state);

  std::int64_t count() const { return count_; }
  std::int64_t skipped() const { return skipped_; }
  /// The least of the weights that were refused, and of the labels.
  const std::optional<Term>& bad_weight() const { return bad_weight_; }
  const std::optional<Term>& bad_label() const { return bad_label_; }
  std::optional<Term> value() const { return statistic_->value(count_); }
  std::optional<Term> digest() const { return statistic_->digest(); }
  Details details() const { return statistic_->details(); }
  std::optional<SampleFault> fault(bool is_midway) const { return statistic_->fault(is_midway); }
  bool has_integer_result() const;
  /// Nothing unless its verb takes a step.
  std::optional<std::int64_t> latest_step() const { return statistic_->latest_step(); }

 private:
  // Merged by taking the greatest. The dtype of an array decides only if no element was used, so
  // an empty list of the wrong type cannot change a result.
  enum class Input : std::uint8_t { empty_integers, empty_floats, integers, floats };

  void add_by_blocks(const VerbCall& call);
  void add_by_terms(const VerbCall& call);
  void add_by_rows(const VerbCall& call);
  void add_partial_sums(const View& sums);
  void hand_over(const Elements& elements);
  /// Whether an element that is not masked goes to the statistic. Null stands for what it lacks.
  bool admits(const VerbCall& call, const Term& value, const Term* partner, const Term* weight);

  Kind kind_;
  Input input_ = Input::empty_integers;
  std::int64_t count_ = 0;
  std::int64_t skipped_ = 0;
  std::unique_ptr<Statistic> statistic_;
  std::optional<Term> bad_weight_;
  std::optional<Term> bad_label_;
};

}  // namespace rankwise::detail
