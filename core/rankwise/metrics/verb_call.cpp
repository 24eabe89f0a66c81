#include "rankwise/metrics/verb_call.hpp"

#include <limits>

#include "rankwise/base/text.hpp"
#include "rankwise/statistics/by_sample.hpp"
#include "rankwise/statistics/histogram.hpp"

namespace rankwise::detail {

bool is_entry_shape(std::span<const std::int64_t> shape) {
  const std::int64_t entries = element_count(shape).value_or(0);
  return shape.size() <= limits::dimensions && entries > 0 && entries <= limits::entries;
}

bool Verb::has_interval() const {
  return is_by_sample(kind) && Interval::in(parameters).has_value();
}

std::size_t Verb::most_keys() const {
  if (const auto most = facts_of(kind).most_keys) return most(parameters);
  return shape.empty() ? std::numeric_limits<std::size_t>::max()
                       : limits::keyed_entries / entries();
}

std::string to_string(const Verb& verb) {
  const KindFacts& facts = facts_of(verb.kind);
  std::string text(facts.name);
  const bool lacks_interval = is_by_sample(verb.kind) && !verb.has_interval();
  const std::size_t shown = facts.parameters.size() - (lacks_interval ? Interval::parameters : 0);
  for (std::size_t i = 0; i < shown; ++i) {
    const Parameter& parameter = facts.parameters[i];
    text += concat(i == 0 ? " (" : ", ", parameter.name, " ", parameter.spell(verb.parameters[i]));
  }
  if (shown > 0) text += ')';
  if (verb.kind == Kind::histogram)
    text += concat(" (", describe_histogram_edges(verb.parameters), ")");
  if (!verb.shape.empty()) text += concat(" of shape ", to_string(Shape(verb.shape)));
  return verb.keyed ? text + " split by key" : text;
}

void VerbCall::use_pieces(std::int64_t most,
                          const std::function<void(const VerbCall&)>& use) const {
  const std::int64_t rows = values().shape()[0];
  const std::int64_t at_once = most / (values().size() / rows);
  for (std::int64_t first = 0; first < rows; first += std::max<std::int64_t>(at_once, 1))
    at_once == 0 ? use_row(first, use) : use_rows(first, std::min(first + at_once, rows), use);
}

std::string VerbCall::key() const {
  const Term number = TermReader(*keys()).next();
  return key_texts ? (*key_texts)[static_cast<std::size_t>(number.significand)] : to_string(number);
}

}  // namespace rankwise::detail
