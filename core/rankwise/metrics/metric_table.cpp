#include "rankwise/metrics/metric_table.hpp"

#include <algorithm>

#include "rankwise/base/error.hpp"
#include "rankwise/base/text.hpp"
#include "rankwise/statistics/histogram.hpp"

namespace rankwise::detail {
namespace {

// These are added to four times the number of the kind.
constexpr int is_keyed = 1;
constexpr int has_shard = 2;
constexpr int has_shape = 1024;

std::string describe(const Verb& verb, std::optional<std::int64_t> shard) {
  return concat(to_string(verb), shard ? concat(" of shard ", *shard) : "");
}

[[noreturn]] void raise_kind_conflict(std::string_view name, const std::string& is,
                                      const std::string& asked) {
  throw InputError(ErrorCode::kind_conflict,
                   concat(quote(name), " is ", is, " already, so it cannot be ", asked,
                          " too. Give each a name of its own."));
}

}  // namespace

void Heading::write(Writer& out) const {
  out.text(name);
  out.count((4 * static_cast<int>(verb.kind)) + (verb.keyed ? is_keyed : 0) +
            (shard ? has_shard : 0) + (verb.shape.empty() ? 0 : has_shape));
  if (verb.kind == Kind::histogram) out.varint(verb.parameters.size());
  for (const double parameter : verb.parameters) write_term(out, term_of_double(parameter));
  if (!verb.shape.empty()) out.varint(verb.shape.size());
  for (const std::int64_t extent : verb.shape) out.count(extent);
  if (shard) out.integer(*shard);
}

Heading Heading::read(Reader& in, std::string_view name, Verb& verb) {
  const std::int64_t tag = in.count();
  const std::optional<Kind> kind = kind_numbered((tag & ~has_shape) / 4);
  if (!kind) in.reject("it has a metric of an unknown kind");
  verb = {.kind = *kind, .keyed = (tag & is_keyed) != 0};
  for (const Parameter& parameter : facts_of(*kind).parameters) {
    const double value = to_double(read_term(in));
    in.require(parameter.accepts(value), "a metric's parameter is out of range");
    verb.parameters.push_back(value);
  }
  if (*kind == Kind::histogram) {
    verb.parameters.resize(in.list_length());
    for (double& edge : verb.parameters) edge = to_double(read_term(in));
    in.require(are_histogram_edges(verb.parameters), "a histogram has invalid edges");
  }
  if ((tag & has_shape) != 0) {
    verb.shape.resize(in.list_length());
    for (std::int64_t& extent : verb.shape) extent = in.count();
    in.require(facts_of(*kind).takes_shape && !verb.shape.empty() && is_entry_shape(verb.shape),
               "a metric has an invalid shape");
  }
  return {name, verb, (tag & has_shard) != 0 ? std::optional(in.integer()) : std::nullopt};
}

ByteSpan read_earlier_state(Reader& in, const Reader& table) {
  Reader earlier = table;
  earlier.raw(in.varint());
  return earlier.blob();
}

void MetricTable::Entry::refuse(const Heading& heading) const {
  raise_kind_conflict(heading.name, describe(metric.verb(), shard),
                      describe(heading.verb, heading.shard));
}

Metric& MetricTable::open(const Heading& heading) {
  Entry* found = entries_.visit(heading.name);
  if (found == nullptr) {
    if (entries_.size() >= limits::names)
      entries_.erase_if([](const auto& named) { return !named.second.in_use; });
    check_room_for_name(entries_.size(), heading.name);
    found = &entries_.add(heading.name, Entry{Metric(heading.verb), heading.shard});
  }
  Entry& entry = *found;
  if (!entry.has(heading)) {
    if (entry.in_use) entry.refuse(heading);
    entry = {Metric(heading.verb), heading.shard};
  }
  entry.in_use = true;
  return entry.metric;
}

void MetricTable::adopt(std::string_view name, Metric metric) {
  entries_.add(name, Entry{.metric = std::move(metric), .in_use = true});
}

void MetricTable::merge(const MetricTable& other) {
  other.for_each(
      [this](const Heading& heading, const Metric& metric) { open(heading).merge(metric); });
}

MetricTable MetricTable::read(Reader& in) {
  MetricTable table;
  read_table(
      in, [&](const Heading& heading, const Reader& state) { table.open(heading).merge(state); });
  return table;
}

MetricTable MetricTable::load(Reader& in) {
  MetricTable table = read(in);
  table.for_each([&](const Heading& heading, const Metric& /*metric*/) {
    in.require(!heading.shard, "a merged metric has a shard");
  });
  return table;
}

void MetricTable::check_verb(std::string_view name, const Verb& verb) const {
  const Entry* const found = entries_.find(name);
  if (found != nullptr && found->metric.verb() != verb)
    raise_kind_conflict(name, to_string(found->metric.verb()), to_string(verb));
}

void MetricTable::check_merge(const MetricTable& other) const {
  const bool may_fill = entries_.size() + other.entries_.size() > limits::names;
  std::size_t in_use = may_fill ? size() : 0;
  other.for_each([&](const Heading& heading, const Metric& /*metric*/) {
    const Entry* const found = entries_.find(heading.name);
    if (found == nullptr || !found->in_use) {
      check_room_for_name(in_use++, heading.name);
    } else if (!found->has(heading)) {
      found->refuse(heading);
    }
  });
}

void MetricTable::clear() {
  entries_.rewind();
  entries_.erase_if([](auto& named) {
    named.second.metric.clear();
    return !std::exchange(named.second.in_use, false);
  });
}

void MetricTable::erase(std::string_view name) {
  entries_.erase_if([name](const auto& named) { return named.first == name; });
}

void MetricTable::keep_totals(std::optional<std::string_view> name) {
  entries_.erase_if([name](const auto& named) {
    return named.second.metric.verb().kind != Kind::total && (!name || named.first == *name);
  });
}

void MetricTable::erase_totals(std::optional<std::string_view> name) {
  entries_.erase_if([name](const auto& named) {
    return named.second.metric.verb().kind == Kind::total && (!name || named.first == *name);
  });
}

void MetricTable::clear_states() {
  for (auto& [name, entry] : entries_) entry.metric.clear();
}

std::size_t MetricTable::size() const {
  return static_cast<std::size_t>(
      std::ranges::count_if(entries_, [](const auto& named) { return named.second.in_use; }));
}

bool MetricTable::holds_values() const {
  return std::ranges::any_of(entries_, [](const auto& named) {
    return named.second.in_use && named.second.metric.holds_values();
  });
}

}  // namespace rankwise::detail
