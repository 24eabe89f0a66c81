#include "rankwise/metrics/metric_table.hpp"

#include <algorithm>

#include "rankwise/base/error.hpp"
#include "rankwise/base/text.hpp"

namespace rankwise::detail {
namespace {

// These are added to four times the number of the kind.
constexpr int is_keyed = 1;
constexpr int has_shard = 2;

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
            (shard ? has_shard : 0));
  if (facts_of(verb.kind).parameter) write_term(out, term_of_double(verb.parameter));
  if (shard) out.integer(*shard);
}

Heading Heading::read(Reader& in, std::string_view name) {
  Heading heading{name};
  const std::int64_t tag = in.count();
  const std::optional<Kind> kind = kind_numbered(tag / 4);
  if (!kind) in.reject("it has a metric of an unknown kind");
  heading.verb = {.kind = *kind, .keyed = (tag & is_keyed) != 0};
  if (const std::optional<Parameter>& parameter = facts_of(*kind).parameter) {
    heading.verb.parameter = to_double(read_term(in));
    in.require(parameter->accepts(heading.verb.parameter), "a metric's parameter is out of range");
  }
  if ((tag & has_shard) != 0) heading.shard = in.integer();
  return heading;
}

Metric& MetricTable::open(const Heading& heading) {
  Entry* found = entries_.visit(heading.name);
  if (found == nullptr) {
    if (entries_.size() >= limits::names)
      entries_.erase_if([](const auto& named) { return !named.second.in_use; });
    check_room_for_name(entries_.size(), heading.name);
    found = &entries_.add(heading.name, {Metric(heading.verb), heading.shard});
  }
  Entry& entry = *found;
  if (entry.metric.verb() != heading.verb || entry.shard != heading.shard) {
    if (entry.in_use)
      raise_kind_conflict(heading.name, describe(entry.metric.verb(), entry.shard),
                          describe(heading.verb, heading.shard));
    entry = {Metric(heading.verb), heading.shard};
  }
  entry.in_use = true;
  return entry.metric;
}

void MetricTable::adopt(std::string_view name, Metric metric) {
  entries_.add(name, {.metric = std::move(metric), .in_use = true});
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

}  // namespace rankwise::detail
