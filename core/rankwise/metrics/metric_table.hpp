#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "rankwise/base/wire.hpp"
#include "rankwise/metrics/metric.hpp"
#include "rankwise/metrics/name_map.hpp"

namespace rankwise::detail {

/// What comes before a metric's state in a table. It borrows the name and the verb.
struct Heading {
  std::string_view name;
  const Verb& verb;
  std::optional<std::int64_t> shard{};

  void write(Writer& out) const;
  /// Reads what follows the name. The verb is kept in `verb`.
  static Heading read(Reader& in, std::string_view name, Verb& verb);
};

/// The rare case of read_state. It stands apart so that the usual one is inlined in a merge.
ByteSpan read_earlier_state(Reader& in, const Reader& table);

/// Reads what follows a heading in `table`: a state, or an empty blob and the offset of one.
inline Reader read_state(Reader& in, const Reader& table) {
  const ByteSpan state = in.blob();
  return {state.empty() ? read_earlier_state(in, table) : state, in.sender()};
}

/// Reads a table, and calls visit(heading, state) for each metric.
void read_table(Reader& in, const auto& visit) {
  const Reader table = in;
  std::string_view name;
  Verb verb{};
  for (std::size_t left = in.list_length(); left > 0; --left) {
    name = in.name_after(name);
    const Heading heading = Heading::read(in, name, verb);
    visit(heading, read_state(in, table));
  }
}

/// One rank's metrics, by name.
class MetricTable {
 public:
  /// The metric to record into. Raises kind_conflict if the name is in use under another heading.
  Metric& open(const Heading& heading);
  /// Takes a metric that is merged over ranks already, under a name that is not in use.
  void adopt(std::string_view name, Metric metric);
  void merge(const MetricTable& other);
  static MetricTable read(Reader& in);
  /// The same for a table that is merged over ranks already, and so has no shards.
  static MetricTable load(Reader& in);
  /// Raises kind_conflict if the name is in use for another verb.
  void check_verb(std::string_view name, const Verb& verb) const;
  /// Raises what merge(other) would, halfway through.
  void check_merge(const MetricTable& other) const;

  /// Empties every metric, and frees its name.
  void clear();
  void erase(std::string_view name);
  /// Erases the metrics that a reset would: all that are no totals, or the one of this name.
  void keep_totals(std::optional<std::string_view> name = std::nullopt);
  /// Erases the others: all totals, or the one of this name.
  void erase_totals(std::optional<std::string_view> name);
  /// Empties every metric. Its name stays in use.
  void clear_states();

  std::size_t size() const;
  bool empty() const { return size() == 0; }
  /// Whether some metric's state grows with its input.
  bool holds_values() const;
  /// Calls visit(heading, metric) for each metric, by name.
  void for_each(const auto& visit) const {
    for (const auto& [name, entry] : entries_) {
      if (entry.in_use) visit(Heading{name, entry.metric.verb(), entry.shard}, entry.metric);
    }
  }
  bool contains(std::string_view name) const { return entries_.find(name) != nullptr; }
  void write(Writer& out) const {
    out.varint(size());
    for_each([&](const Heading& heading, const Metric& metric) {
      heading.write(out);
      out.section([&] { metric.write(out); });
    });
  }

 private:
  struct Entry {
    Metric metric;
    std::optional<std::int64_t> shard{};
    // An idle entry is kept for one window, so that steady recording reuses its memory.
    bool in_use = false;

    bool has(const Heading& heading) const {
      return metric.verb() == heading.verb && shard == heading.shard;
    }
    [[noreturn]] void refuse(const Heading& heading) const;
  };

  NameMap<Entry> entries_;
};

}  // namespace rankwise::detail
