#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "rankwise/metrics/metric_state.hpp"

namespace rankwise::detail {

/// The `shape` of a recording that has one, as a verb holds it. The values must end in it.
std::vector<std::int64_t> checked_entry_shape(Kind kind, const Shape& shape, std::string_view name,
                                              const Shape& values);

/// Splits a call that has a shape, and some elements, into calls on the elements of one entry.
/// Entries are numbered in row-major order.
void split_by_entry(const VerbCall& call,
                    const std::function<void(std::size_t entry, const VerbCall&)>& use);

/// The state of a metric, or of one of its keys: a MetricState, or one for each entry of the verb's
/// shape. Every `verb` below is the one that it was made with, which its Metric keeps.
class ShapedState {
 public:
  explicit ShapedState(const Verb& verb) : whole_(verb) {}

  void add(const VerbCall& call) { call.verb.shape.empty() ? whole_.add(call) : add_entries(call); }
  MetricState& entry(const Verb& verb, std::size_t number);
  void clear();
  void write(const Verb& verb, Writer& out) const;
  void merge(const Verb& verb, const ShapedState& other);
  /// Reads a whole state, to its end.
  void merge(const Verb& verb, Reader& in) {
    verb.shape.empty() ? merge_whole(in) : merge_entries(verb, in);
  }
  /// The same, where the verb is known to have no shape.
  void merge_whole(Reader& in) { whole_.merge(in); }
  /// The count() of a state that has been written.
  static std::int64_t count_in(const Verb& verb, Reader state);

  /// Over all entries, if there are any.
  const MetricState& whole() const { return entries_.empty() ? whole_ : merged_entries(); }
  std::int64_t count() const { return whole().count(); }
  /// The result of each entry.
  std::vector<std::optional<Term>> values(const Verb& verb) const;

 private:
  void add_entries(const VerbCall& call);
  void merge_entries(const Verb& verb, Reader& in);
  const MetricState& merged_entries() const;
  void for_each_entry(const Verb& verb, const auto& visit) const;

  mutable MetricState whole_;  // With a shape, it only holds what whole() returns.
  // Made as they are needed, so that a heading alone takes no memory. The others are empty.
  std::vector<MetricState> entries_;
};

}  // namespace rankwise::detail
