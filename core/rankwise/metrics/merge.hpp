#pragma once

#include <functional>
#include <initializer_list>
#include <set>
#include <string>
#include <string_view>

#include "rankwise/base/text.hpp"
#include "rankwise/metrics/metric_table.hpp"
#include "rankwise/metrics/replicas.hpp"
#include "rankwise/metrics/report.hpp"
#include "rankwise/protocol/request.hpp"

namespace rankwise::detail {

/// What predicts the size of a rank's next sync.
struct SizeForecast {
  /// Metrics and their keys, each times the entries of its shape.
  std::size_t states = 0;
  /// The bytes of the totals that are not carried yet. From the next sync on, those travel twice.
  std::size_t bytes_of_new_totals = 0;
};

/// Writes a rank's own table, and then the one that it carries, if that has anything.
SizeForecast write_tables(Writer& out, const MetricTable& own, const MetricTable& carried);

/// Calls visit(in, is_carried) to read each table that write_tables wrote.
void for_each_table(Reader in, const auto& visit) {
  visit(in, false);
  if (in.rest().empty()) return;
  in.require(in.rest().front() != std::byte{0}, "it has bytes left over");
  visit(in, true);
  in.require_end();
}

/// The ranks' metrics, merged over the union of their names. Replicas count once, and so does what
/// several ranks carry. It borrows from the payloads.
class MergedMetrics {
 public:
  MergedMetrics() = default;
  /// Each payload ends in what write_tables wrote. `spare` is what recycled() gave.
  MergedMetrics(Inbox inbox, MergedMetrics spare);
  explicit MergedMetrics(Inbox inbox) : MergedMetrics(std::move(inbox), MergedMetrics()) {}
  /// One rank's tables alone, to report on with Faults::leave_out.
  explicit MergedMetrics(std::initializer_list<const MetricTable*> tables);

  /// Raises the agreed errors of metrics. Midway through a pass, those that tell samples apart have
  /// only their counts: samples may still lack parts, and a bootstrap takes long.
  Report report(Faults faults, bool is_midway = false);
  /// Warns of each metric whose replicas differ, unless it is among the `warned`, which it joins.
  void warn_of_replicas(Report& report, std::set<std::string>& warned) const;
  /// Moves the metrics out. `totals_only` takes what a reset leaves.
  MetricTable take_table(bool totals_only);
  /// Empties it but keeps its memory, which the next merge of the same names is likely to need.
  MergedMetrics recycled() &&;

  /// Asks about each rank's own share of one metric. Empty answers are left out.
  RankAnswers ask_ranks(std::string_view name,
                        const std::function<std::string(Metric&)>& question) const;

 private:
  struct Entry {
    explicit Entry(const Verb& verb) : metric(verb) {}

    // What each merge touches comes first, to share cache lines.
    std::string plain_heading{};  // As it was sent, if it is one that needs nothing but merging.
    bool in_use = false;          // A recycled entry is not, until a rank sends its name.
    Metric metric;
    bool verbs_differ = false;
    Replicas replicas{};
    std::optional<ByteSpan> carried{};
    bool carried_differ = false;

    void merge(const Heading& heading, const Reader& state, bool is_carried);
  };

  void merge_table(Reader& in, bool is_carried);
  /// Merges up to `most` metrics, while they come as in the table before. Returns how many.
  std::size_t merge_expected(Reader& in, const Reader& table, std::size_t most);
  Entry& open(const Heading& heading);
  RankAnswers holders_of(std::string_view name) const;
  void require_sound(std::string_view name, const Entry& entry, const MetricState& whole) const;
  void require_sound_samples(std::string_view name, const Metric& metric, const MetricState& whole,
                             bool is_midway) const;
  void add_results(Report& report, std::string_view name, std::size_t metric_size,
                   const MetricState& state, Faults faults) const;
  /// To the result that was added last.
  static void add_details(Report& report, Details details);
  void add_entry_array(Report::Entry& result, const Verb& verb, const ShapedState& state,
                       Faults faults) const;
  /// Nothing if it does not fit and faults are left out. `part` comes before the result's name.
  std::optional<std::int64_t> integer_result(const Term& value, std::string_view part,
                                             const Report::Entry& result, Faults faults) const;
  void sort_and_check_names(Report& report, Faults faults) const;

  Inbox inbox_;
  NameMap<Entry> entries_;
  bool may_have_totals_ = false;  // Spares most syncs a walk over the entries.
  bool replicas_differ_ = false;
};

}  // namespace rankwise::detail
