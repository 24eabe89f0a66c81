#include "rankwise/metrics/shaped_state.hpp"

#include <algorithm>
#include <array>
#include <limits>

#include "rankwise/base/error.hpp"
#include "rankwise/base/text.hpp"

namespace rankwise::detail {
namespace {

// One entry's elements. The array has the values' `leading` dimensions, and some of the shape's.
View elements_of_entry(const View& array, std::size_t leading, std::span<const std::int64_t> shape,
                       std::int64_t entry) {
  std::int64_t offset = 0;
  for (std::size_t i = shape.size(); i-- > 0; entry /= shape[i]) {
    if (leading + i < array.shape().size())
      offset += entry % shape[i] * array.strides()[leading + i];
  }
  return {array.data() + (offset * static_cast<std::int64_t>(size_of(array.dtype()))),
          array.dtype(), Shape(std::span(array.shape()).first(leading)),
          Shape(std::span(array.strides()).first(leading))};
}

}  // namespace

std::vector<std::int64_t> checked_entry_shape(Kind kind, const Shape& shape, std::string_view name,
                                              const Shape& values) {
  const auto refuse = [&](ErrorCode code, const std::string& rest) {
    throw InputError(code, concat(quote(name), " was given shape=", to_string(shape), rest));
  };
  if (!facts_of(kind).takes_shape) {
    const std::string_view what =
        kind == Kind::mean_with_interval ? "an interval" : facts_of(kind).name;
    refuse(ErrorCode::invalid_argument,
           concat(", which ", what, " cannot have. Give each entry a name of its own."));
  }
  if (std::ranges::min(shape) < 1)
    refuse(ErrorCode::invalid_argument, ". Give extents of 1 or more.");
  if (!is_entry_shape(shape)) {
    refuse(ErrorCode::limit_exceeded, concat(", which is past the limit of ", limits::entries,
                                             " entries. Split it among several names."));
  }
  const bool ends_in_shape = values.size() >= shape.size() &&
                             std::ranges::equal(std::span(values).last(shape.size()), shape);
  // An empty list cannot tell the shape of its items.
  if (!ends_in_shape && values != Shape{0}) {
    refuse(ErrorCode::invalid_shape,
           concat(", but its values have shape ", to_string(values),
                  ". Move the dimensions that the result keeps to the end, and give those."));
  }
  return {shape.begin(), shape.end()};
}

void split_by_entry(const VerbCall& call,
                    const std::function<void(std::size_t, const VerbCall&)>& use) {
  // Each entry takes a block in turn, so that the values are read from memory only once.
  const std::size_t entries = call.verb.entries();
  const auto most = static_cast<std::int64_t>(entries * largest_block);
  if (call.values().size() > most) {
    call.use_pieces(most, [&use](const VerbCall& piece) { split_by_entry(piece, use); });
    return;
  }
  const std::size_t leading = call.values().shape().size() - call.verb.shape.size();
  std::array<std::optional<View>, std::tuple_size_v<decltype(call.inputs)>> cuts;
  VerbCall one = call;
  for (std::size_t entry = 0; entry < entries; ++entry) {
    for (std::size_t i = 0; i < cuts.size(); ++i) {
      if (call.inputs[i] == nullptr || call.inputs[i]->shape().size() <= leading) continue;
      one.inputs[i] = &cuts[i].emplace(elements_of_entry(*call.inputs[i], leading, call.verb.shape,
                                                         static_cast<std::int64_t>(entry)));
    }
    use(entry, one);
  }
}

MetricState& ShapedState::entry(const Verb& verb, std::size_t number) {
  while (entries_.size() <= number) entries_.emplace_back(verb);
  return entries_[number];
}

void ShapedState::for_each_entry(const Verb& verb, const auto& visit) const {
  const MetricState empty(verb);
  for (std::size_t i = 0, end = verb.entries(); i < end; ++i)
    visit(i < entries_.size() ? entries_[i] : empty);
}

void ShapedState::add_entries(const VerbCall& call) {
  const auto add_to = [&](std::size_t number, const VerbCall& one) {
    entry(call.verb, number).add(one);
  };
  if (call.values().size() > 0) {
    split_by_entry(call, add_to);
    return;
  }
  // Even an empty array tells the dtype.
  for (std::size_t i = 0, end = call.verb.entries(); i < end; ++i) add_to(i, call);
}

void ShapedState::clear() {
  whole_.clear();
  for (MetricState& state : entries_) state.clear();
}

void ShapedState::write(const Verb& verb, Writer& out) const {
  if (verb.shape.empty()) {
    whole_.write(out);
    return;
  }
  for_each_entry(verb, [&](const MetricState& state) { out.section([&] { state.write(out); }); });
}

void ShapedState::merge(const Verb& verb, const ShapedState& other) {
  if (verb.shape.empty()) whole_.merge(other.whole_);
  for (std::size_t i = 0; i < other.entries_.size(); ++i) entry(verb, i).merge(other.entries_[i]);
}

void ShapedState::merge_entries(const Verb& verb, Reader& in) {
  for (std::size_t i = 0, end = verb.entries(); i < end; ++i) {
    Reader state = in.section();
    entry(verb, i).merge(state);
  }
  in.require_end();
}

std::int64_t ShapedState::count_in(const Verb& verb, Reader state) {
  if (verb.shape.empty()) return MetricState::count_in(state);
  std::int64_t count = 0;
  while (!state.rest().empty()) {
    count += std::min(MetricState::count_in(state.section()),
                      std::numeric_limits<std::int64_t>::max() - count);
  }
  return count;
}

const MetricState& ShapedState::merged_entries() const {
  whole_.clear();
  for (const MetricState& state : entries_) whole_.merge(state);
  return whole_;
}

std::vector<std::optional<Term>> ShapedState::values(const Verb& verb) const {
  std::vector<std::optional<Term>> results;
  for_each_entry(verb, [&](const MetricState& state) { results.push_back(state.value()); });
  return results;
}

}  // namespace rankwise::detail
