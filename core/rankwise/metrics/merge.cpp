#include "rankwise/metrics/merge.hpp"

#include <algorithm>
#include <cstring>
#include <map>
#include <tuple>
#include <vector>

#include "rankwise/base/error.hpp"
#include "rankwise/data/array_of_terms.hpp"
#include "rankwise/metrics/sample_verbs.hpp"

namespace rankwise::detail {
namespace {

// Headings are short, and a call of memcmp would cost a fifth of the merge.
bool starts_with(std::string_view text, std::string_view prefix) {
  if (prefix.size() < 8 || prefix.size() > text.size()) return text.starts_with(prefix);
  const auto differ_at = [&](std::size_t offset) {
    return std::memcmp(&text[offset], &prefix[offset], 8) != 0;
  };
  const std::size_t last = prefix.size() - 8;
  for (std::size_t offset = 0; offset < last; offset += 8) {
    if (differ_at(offset)) return false;
  }
  return !differ_at(last);
}

std::string how_to_drop(std::string_view name) {
  return concat("; discard(", quote(name), ") on every rank drops it.");
}

std::string spelled(const std::optional<Term>& term) { return term ? to_string(*term) : ""; }

// Several quantiles of one array have the same state, which a table that is sent holds once.
class StateWriter {
 public:
  // Comparing states sorts them, which takes memory. So that comes before anything is written.
  explicit StateWriter(const MetricTable& table) {
    table.for_each([this](const Heading& /*heading*/, const Metric& metric) {
      offset_of(metric);
      ++count_;
    });
  }

  // The table's size, for which the table itself would take another walk.
  std::size_t count() const { return count_; }

  void write(const Metric& metric, Writer& out, std::size_t table_start) {
    std::size_t* const offset = offset_of(metric);
    if (offset != nullptr && *offset != unwritten) {
      out.blob({});
      out.varint(*offset);
      return;
    }
    if (offset != nullptr) *offset = out.bytes().size() - table_start;
    out.section([&] { metric.write(out); });
  }

 private:
  // No state comes first in its table.
  static constexpr std::size_t unwritten = 0;
  // Thousands of small states would take longer to compare than to send.
  static constexpr std::int64_t fewest_elements = 256;

  // Where a state like this one's lies. Null if it is always written out.
  std::size_t* offset_of(const Metric& metric) {
    return metric.verb().kind == Kind::quantile ? offset_of(metric.only_state()) : nullptr;
  }
  std::size_t* offset_of(const MetricState* quantile) {
    if (quantile == nullptr || quantile->count() < fewest_elements) return nullptr;
    return &offsets_.try_emplace(quantile->quantile_contents(), unwritten).first->second;
  }

  std::map<MetricState::QuantileContents, std::size_t> offsets_;
  std::size_t count_ = 0;
};

}  // namespace

SizeForecast write_tables(Writer& out, const MetricTable& own, const MetricTable& carried) {
  SizeForecast forecast;
  StateWriter states(own);
  const std::size_t table_start = out.bytes().size();
  out.varint(states.count());
  own.for_each([&](const Heading& heading, const Metric& metric) {
    const std::size_t start = out.bytes().size();
    heading.write(out);
    states.write(metric, out, table_start);
    forecast.states += (1 + metric.by_key().size()) * heading.verb.entries();
    if (heading.verb.kind == Kind::total && !carried.contains(heading.name))
      forecast.bytes_of_new_totals += out.bytes().size() - start;
  });
  if (!carried.empty()) carried.write(out);
  return forecast;
}

void MergedMetrics::Entry::merge(const Heading& heading, const Reader& state, bool is_carried) {
  if (metric.verb() != heading.verb) {
    verbs_differ = true;
  } else if (is_carried && carried) {
    carried_differ = carried_differ || !std::ranges::equal(*carried, state.rest());
  } else if (heading.shard) {
    replicas.merge_into(metric, *heading.shard, state);
  } else {
    if (is_carried) carried = state.rest();
    metric.merge(state);
  }
}

MergedMetrics::MergedMetrics(Inbox inbox, MergedMetrics spare)
    : inbox_(std::move(inbox)),
      entries_(std::move(spare.entries_)),
      may_have_totals_(spare.may_have_totals_) {
  for (const Reader& payload : inbox_)
    for_each_table(payload, [this](Reader& in, bool is_carried) { merge_table(in, is_carried); });
}

MergedMetrics::MergedMetrics(std::initializer_list<const MetricTable*> tables) {
  // Totals that came from another rank may have a name that this one uses for another verb.
  const auto add = [this](const Heading& heading, const Metric& metric) {
    Metric& merged = open(heading).metric;
    if (merged.verb() == heading.verb) merged.merge(metric);
  };
  for (const MetricTable* table : tables) table->for_each(add);
}

MergedMetrics::Entry& MergedMetrics::open(const Heading& heading) {
  Entry* entry = entries_.visit(heading.name);
  if (entry == nullptr) {
    entry = &entries_.add(heading.name, heading.verb);
  } else if (!entry->in_use && entry->metric.verb() != heading.verb) {
    *entry = Entry(heading.verb);
  }
  entry->in_use = true;
  may_have_totals_ = may_have_totals_ || heading.verb.kind == Kind::total;
  return *entry;
}

// A heading with the very bytes that were expected needs neither a search nor a check. It is in
// order too, since it has followed the same name before.
std::size_t MergedMetrics::merge_expected(Reader& in, const Reader& table, std::size_t most) {
  return entries_.visit_while(most, [&](Entry& entry) {
    const std::string_view heading = entry.plain_heading;
    if (heading.empty() || !starts_with(text_of(in.rest()), heading)) return false;
    in.raw(heading.size());
    entry.in_use = true;
    entry.metric.merge(read_state(in, table));
    return true;
  });
}

void MergedMetrics::merge_table(Reader& in, bool is_carried) {
  const Reader table = in;
  entries_.rewind();
  for (std::size_t left = in.list_length(); left > 0; --left) {
    if (!is_carried) left -= merge_expected(in, table, left);
    if (left == 0) return;
    const std::string_view start = text_of(in.rest());
    Verb verb{};
    const Heading heading = Heading::read(in, in.name_after(entries_.last_name()), verb);
    Entry& entry = open(heading);
    if (!heading.shard && heading.verb == entry.metric.verb())
      entry.plain_heading = start.substr(0, start.size() - in.rest().size());
    entry.merge(heading, read_state(in, table), is_carried);
    replicas_differ_ = replicas_differ_ || entry.replicas.differ();
  }
}

// Only errors pay for this second reading.
RankAnswers MergedMetrics::ask_ranks(std::string_view name,
                                     const std::function<std::string(Metric&)>& question) const {
  RankAnswers answers;
  for (const Reader& in : inbox_) {
    std::string previous;
    for_each_table(in, [&](Reader& table, bool /*is_carried*/) {
      read_table(table, [&](const Heading& heading, const Reader& state) {
        if (heading.name != name) return;
        Metric metric(heading.verb);
        metric.merge(state);
        const std::string answer = question(metric);
        if (!answer.empty() && answer != previous) answers.add(in.sender(), previous = answer);
      });
    });
  }
  return answers;
}

RankAnswers MergedMetrics::holders_of(std::string_view name) const {
  return ask_ranks(name, [](const Metric& metric) { return to_string(metric.verb()); });
}

void MergedMetrics::require_sound(std::string_view name, const Entry& entry,
                                  const MetricState& whole) const {
  const auto raise = [&](ErrorCode code, const RankAnswers& answers, std::string_view has,
                         std::string_view fix) {
    throw AgreedError(code,
                      concat(quote(name), has, answers.summary(), ". ", fix, how_to_drop(name)),
                      answers.ranks());
  };
  if (entry.verbs_differ) {
    raise(ErrorCode::kind_conflict, holders_of(name), " is ",
          "Record it with the same arguments and one verb on every rank");
  }
  if (entry.carried_differ) {
    throw AgreedError(ErrorCode::call_mismatch,
                      concat("The ranks carry different states of ", quote(name),
                             ". Load the same snapshot on every rank that has synced or loaded it; "
                             "that drops what the rank has recorded since."),
                      senders_of(inbox_));
  }
  if (entry.metric.has_too_many_keys()) {
    raise(ErrorCode::limit_exceeded, holders_of(name),
          concat(" has more than its limit of ", entry.metric.verb().most_keys(),
                 " keys (by). It is "),
          "Give it fewer keys or a smaller array, or split it among several names");
  }
  if (whole.bad_weight()) {
    raise(ErrorCode::invalid_weight,
          ask_ranks(name, [](Metric& metric) { return spelled(metric.whole().bad_weight()); }),
          " was given a weight of ", "Weights must be finite and not negative");
  }
  if (whole.bad_label()) {
    raise(
        ErrorCode::invalid_label,
        ask_ranks(name, [](Metric& metric) { return spelled(metric.whole().bad_label()); }),
        concat(", ", to_string(entry.metric.verb()), ", was given the class "),
        to_int64(*whole.bad_label())
            ? "Number the classes from 0. If that label marks padding, pass it as ignore="
            : "Give whole numbers: of scores, their argmax, or whether each is above a threshold");
  }
}

void MergedMetrics::require_sound_samples(std::string_view name, const Metric& metric,
                                          const MetricState& whole, bool is_midway) const {
  if (const std::optional<SampleFault> fault = first_fault(name, metric, whole, is_midway))
    throw AgreedError(fault->code, fault->message + how_to_drop(name), holders_of(name).ranks());
}

std::optional<std::int64_t> MergedMetrics::integer_result(const Term& value, std::string_view part,
                                                          const Report::Entry& result,
                                                          Faults faults) const {
  const std::optional<std::int64_t> whole = to_int64(value);
  if (whole || faults != Faults::raise) return whole;
  const std::vector<int> holders = holders_of(result.metric()).ranks();
  throw AgreedError(ErrorCode::integer_overflow,
                    concat(part, quote(result.name), " comes to ", to_string(value), " over ",
                           list_ranks(holders), ", which does not fit int64. Record it as float64",
                           how_to_drop(result.metric())),
                    holders);
}

// An int64 cannot say that an entry has no result, so an array with such an entry is float64.
void MergedMetrics::add_entry_array(Report::Entry& result, const Verb& verb,
                                    const ShapedState& state, Faults faults) const {
  const bool of_integers = state.whole().has_integer_result();
  bool has_all = true;
  std::vector<Term> terms;
  for (const std::optional<Term>& value : state.values(verb)) {
    if (value && of_integers && !integer_result(*value, "An entry of ", result, faults)) return;
    has_all = has_all && value.has_value();
    terms.push_back(value.value_or(term_nan));
  }
  result.array = std::make_shared<const View>(
      array_of_terms(terms, of_integers && has_all, Shape(verb.shape)));
}

void MergedMetrics::add_results(Report& report, std::string_view name, std::size_t metric_size,
                                const MetricState& state, Faults faults) const {
  Report::Entry& entry = report.entries_.emplace_back(name, metric_size);
  entry.count = state.count();
  entry.skipped = state.skipped();
  if (const std::optional<Term> value = state.value()) {
    if (!state.has_integer_result()) {
      entry.value.emplace(to_double(*value));
    } else if (const std::optional<std::int64_t> whole =
                   integer_result(*value, "", entry, faults)) {
      entry.value.emplace(*whole);
    }
  }
  if (Details details = state.details(); !details.empty()) add_details(report, std::move(details));
}

void MergedMetrics::add_details(Report& report, Details details) {
  std::vector<Report::Entry>& entries = report.entries_;
  const std::size_t first = entries.size() - 1;
  entries[first].confusion = std::move(details.confusion);
  // A number and an array may share a name.
  const auto named = [&](std::string_view suffix) -> Report::Entry& {
    if (suffix.empty()) return entries[first];
    const std::string name = concat(entries[first].name, "/", suffix);
    const std::span own = std::span(entries).subspan(first);
    const auto found = std::ranges::find(own, name, &Report::Entry::name);
    if (found != own.end()) return *found;
    Report::Entry added(name, own.front().metric_size);
    added.count = own.front().count;
    added.skipped = own.front().skipped;
    return entries.emplace_back(std::move(added));
  };
  for (const auto& [suffix, result] : details.named) {
    const std::optional<std::int64_t> count =
        details.named_are_counts ? to_int64(term_of_double(result)) : std::nullopt;
    named(suffix).value.emplace(count ? Number(*count) : Number(result));
  }
  for (auto& [suffix, array] : details.arrays)
    named(suffix).array = std::make_shared<const View>(std::move(array));
}

void MergedMetrics::sort_and_check_names(Report& report, Faults faults) const {
  std::vector<Report::Entry>& results = report.entries_;
  std::ranges::sort(results, {}, [](const Report::Entry& result) {
    return std::tie(result.name, result.metric_size);
  });
  const auto clash = std::ranges::adjacent_find(results, {}, &Report::Entry::name);
  if (clash == results.end()) return;
  if (faults == Faults::raise) {
    const std::string_view metric = std::next(clash)->metric();
    throw AgreedError(
        ErrorCode::kind_conflict,
        concat("Two results would be named ", quote(clash->name), ". Rename ", quote(metric),
               how_to_drop(metric), " A total that was synced needs the option totals."),
        holders_of(metric).ranks());
  }
  results.erase(std::ranges::unique(results, {}, &Report::Entry::name).begin(), results.end());
}

Report MergedMetrics::report(Faults faults, bool is_midway) {
  Report report;
  report.entries_.reserve(entries_.size());
  bool has_derived_names = false;
  for (auto& [name, entry] : entries_) {
    if (!entry.in_use) continue;
    const ShapedState& all = entry.metric.over_keys();
    const MetricState& whole = all.whole();
    if (faults == Faults::raise) require_sound(name, entry, whole);
    if (entry.metric.has_too_many_keys()) continue;
    if (is_by_sample(entry.metric.verb().kind)) {
      if (faults == Faults::raise) require_sound_samples(name, entry.metric, whole, is_midway);
      if (is_midway) {
        report.entries_.emplace_back(name, name.size()).count = whole.count();
        continue;
      }
    }
    const auto add = [&](std::string_view result, const ShapedState& state) {
      const std::size_t place = report.entries_.size();
      add_results(report, result, name.size(), state.whole(), faults);
      const Verb& verb = entry.metric.verb();
      if (!verb.shape.empty()) add_entry_array(report.entries_[place], verb, state, faults);
    };
    const std::size_t first = report.entries_.size();
    add(name, all);
    for (const auto& [key, state] : entry.metric.by_key()) {
      add(concat(name, "/", key), state);
      report.entries_[first].keys.push_back(key);
    }
    has_derived_names = has_derived_names || report.entries_.size() > first + 1;
  }
  if (has_derived_names) sort_and_check_names(report, faults);

  report.values_.reserve(report.entries_.size());
  for (const Report::Entry& entry : report.entries_) {
    if (entry.value) report.values_.emplace_back(entry.name, *entry.value);
  }
  return report;
}

void MergedMetrics::warn_of_replicas(Report& report, std::set<std::string>& warned) const {
  if (!replicas_differ_) return;
  for (const auto& [name, entry] : entries_) {
    if (entry.replicas.differ() && warned.insert(name).second)
      report.warnings_.push_back(entry.replicas.warning(name, entry.metric.verb().keyed));
  }
}

MetricTable MergedMetrics::take_table(bool totals_only) {
  MetricTable table;
  if (totals_only && !may_have_totals_) return table;
  for (auto& [name, entry] : entries_) {
    const Verb& verb = entry.metric.verb();
    if (entry.in_use && (!totals_only || verb.kind == Kind::total))
      table.adopt(name, std::exchange(entry.metric, Metric(verb)));
  }
  return table;
}

MergedMetrics MergedMetrics::recycled() && {
  inbox_.clear();
  entries_.erase_if([](auto& named) {
    Entry& entry = named.second;
    entry.metric.clear();
    entry.replicas.clear();
    entry.carried.reset();
    entry.verbs_differ = entry.carried_differ = false;
    return !std::exchange(entry.in_use, false) || entry.metric.holds_values();
  });
  return std::move(*this);
}

}  // namespace rankwise::detail
