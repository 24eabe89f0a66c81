#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "rankwise/base/wire.hpp"
#include "rankwise/metrics/verb_call.hpp"
#include "rankwise/numeric/term.hpp"

namespace rankwise::detail {

/// A statistic, and what every kind keeps beside it.
class MetricState {
 public:
  explicit MetricState(const Verb& verb)
      : kind_(verb.kind), statistic_(facts_of(verb.kind).make(verb.parameter)) {}

  /// Never fails: a bad weight or label becomes part of the state, so that it reaches every rank.
  void add(const VerbCall& call);
  void clear();
  void write(Writer& out) const;
  /// `other` must have the same verb.
  void merge(const MetricState& other);
  /// Reads a whole state, to its end.
  void merge(Reader& in);
  /// The count() of a state that has been written.
  static std::int64_t count_in(Reader state);

  std::int64_t count() const { return count_; }
  std::int64_t skipped() const { return skipped_; }
  /// The least of the weights that were refused, and of the labels.
  const std::optional<Term>& bad_weight() const { return bad_weight_; }
  const std::optional<Term>& bad_label() const { return bad_label_; }
  std::optional<Term> value() const { return statistic_->value(count_); }
  Details details() const { return statistic_->details(); }
  bool has_integer_result() const;

 private:
  // Merged by taking the greatest. The dtype of an array decides only if no element was used, so
  // an empty list of the wrong type cannot change a result.
  enum class Input : std::uint8_t { empty_integers, empty_floats, integers, floats };

  void add_by_sums(const VerbCall& call);
  void add_by_terms(const VerbCall& call);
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
