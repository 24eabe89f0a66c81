#pragma once

#include <functional>
#include <map>
#include <string>

#include "rankwise/metrics/metric_state.hpp"

namespace rankwise::detail {

/// All that was recorded under one name: one state, or one for each key.
class Metric {
 public:
  using StatesByKey = std::map<std::string, MetricState, std::less<>>;

  explicit Metric(const Verb& verb) : verb_(verb), whole_(verb) {}

  void add(const VerbCall& call);
  void clear();
  void write(Writer& out) const;
  /// `other` must have the same verb.
  void merge(const Metric& other);
  void merge(Reader state) { verb_.keyed ? merge_by_key(state) : whole_.merge(state); }

  const Verb& verb() const { return verb_; }
  const StatesByKey& by_key() const { return by_key_; }
  /// Whether its state grows with its input.
  bool holds_values() const { return facts_of(verb_.kind).needs == Needs::to_hold_elements; }
  /// Over all keys, if there are any.
  const MetricState& whole();

 private:
  MetricState& state_of(std::string_view key);
  void merge_by_key(Reader& in);

  Verb verb_;
  MetricState whole_;
  StatesByKey by_key_;
};

}  // namespace rankwise::detail
