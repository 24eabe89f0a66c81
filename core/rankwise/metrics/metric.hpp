#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "rankwise/metrics/shaped_state.hpp"

namespace rankwise::detail {

/// Reads what Metric::write wrote of a split metric, and calls visit(key, state) for each key.
/// Returns whether the metric had too many keys, and so has none.
[[nodiscard]] bool read_by_key(Reader in, const auto& visit) {
  const std::size_t keys = in.list_length();
  for (std::size_t i = 0; i < keys; ++i) {
    const std::string_view key = in.text();
    visit(key, in.section());
  }
  const bool too_many = keys == 0 && !in.rest().empty();
  if (too_many) in.require(in.flag(), "a number is out of range");
  in.require_end();
  return too_many;
}

/// All that was recorded under one name: one state, or one for each key.
class Metric {
 public:
  using StatesByKey = std::map<std::string, ShapedState, std::less<>>;

  explicit Metric(const Verb& verb)
      : verb_(std::make_unique<const Verb>(verb)),
        has_one_state_(!verb.keyed && verb.shape.empty()),
        whole_(*verb_) {}

  void add(const VerbCall& call);
  void clear();
  void write(Writer& out) const;
  /// `other` must have the same verb.
  void merge(const Metric& other);
  void merge(Reader state) { has_one_state_ ? whole_.merge_whole(state) : merge_split(state); }
  void merge(std::string_view key, Reader state);
  /// Frees its states, as it does by itself with a key past the verb's most_keys(). Like a bad
  /// weight, that fault then reaches every rank, and in any order of merging.
  void note_too_many_keys();
  bool has_too_many_keys() const { return has_too_many_keys_; }

  const Verb& verb() const { return *verb_; }
  const StatesByKey& by_key() const { return by_key_; }
  /// Whether its state grows with its input.
  bool holds_values() const { return facts_of(verb_->kind).needs == Needs::to_hold_elements; }
  /// Its one state, unless it is split by key or has a shape.
  const MetricState* only_state() const { return has_one_state_ ? &whole_.whole() : nullptr; }
  /// Over all keys, if there are any.
  const ShapedState& over_keys();
  /// Over all keys and entries.
  const MetricState& whole() { return over_keys().whole(); }
  /// Calls visit(result, state) for its one state or for each key's, named as in a report.
  void for_each_state(std::string_view name, const auto& visit) const {
    if (!verb_->keyed) visit(std::string(name), whole_.whole());
    for (const auto& [key, state] : by_key_) visit(std::string(name) + "/" + key, state.whole());
  }

 private:
  /// Null if there are too many keys.
  ShapedState* state_of(std::string_view key);
  void merge_split(Reader& in);

  /// On the heap, because the states borrow its parameters and a Metric may move.
  std::unique_ptr<const Verb> verb_;
  bool has_one_state_;  // Spares each merge a look at the verb.
  bool has_too_many_keys_ = false;
  ShapedState whole_;
  StatesByKey by_key_;
};

}  // namespace rankwise::detail
