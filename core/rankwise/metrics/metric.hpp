#pragma once

#include <functional>
#include <map>
#include <string>

#include "rankwise/metrics/metric_state.hpp"

namespace rankwise::detail {

/// Reads what Metric::write wrote of a split metric, and calls visit(key, state) for each key.
void read_by_key(Reader in, const auto& visit) {
  for (std::size_t left = in.list_length(); left > 0; --left) {
    const std::string_view key = in.text();
    visit(key, in.section());
  }
  in.require_end();
}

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
  void merge(std::string_view key, Reader state) { state_of(key).merge(state); }

  const Verb& verb() const { return verb_; }
  const StatesByKey& by_key() const { return by_key_; }
  /// Whether its state grows with its input.
  bool holds_values() const { return facts_of(verb_.kind).needs == Needs::to_hold_elements; }
  /// Over all keys, if there are any.
  const MetricState& whole();
  /// Calls visit(result, state) for its one state or for each key's, named as in a report.
  void for_each_state(std::string_view name, const auto& visit) const {
    if (!verb_.keyed) visit(std::string(name), whole_);
    for (const auto& [key, state] : by_key_) visit(std::string(name) + "/" + key, state);
  }

 private:
  MetricState& state_of(std::string_view key);
  void merge_by_key(const Reader& in);

  Verb verb_;
  MetricState whole_;
  StatesByKey by_key_;
};

}  // namespace rankwise::detail
