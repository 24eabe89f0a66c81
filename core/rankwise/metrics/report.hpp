#pragma once

#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "rankwise/data/view.hpp"
#include "rankwise/numeric/number.hpp"

namespace rankwise {

class Confusion;

namespace detail {
class Derivations;
class MergedMetrics;
class Round;
struct ReportPickle;
}  // namespace detail

/// A read-only mapping from metric names to results, sorted by name. A mean, minimum or maximum of
/// no elements is absent from the report, rather than zero or NaN.
///
/// Read one result with `report["loss"]`, or all with `for (const auto& [name, number] : report)`.
class Report {
 public:
  /// The result with this name. Throws unknown_name if it is absent.
  Number operator[](std::string_view name) const;
  /// Whether the report has a number with this name.
  bool contains(std::string_view name) const;
  /// How many elements went into the metric: 0 if it is absent.
  std::int64_t count(std::string_view name) const { return entry(name).count; }
  /// How many NaNs were left out of the metric under Nan::skip.
  std::int64_t skipped(std::string_view name) const { return entry(name).skipped; }
  /// The `by` keys of a metric on all ranks, sorted as text. Each key's result is at "name/key".
  std::vector<std::string> keys(std::string_view name) const { return entry(name).keys; }
  /// The `by` keys of a metric as integers, ascending. Throws invalid_dtype if a key is not an
  /// int64.
  std::vector<std::int64_t> integer_keys(std::string_view name) const;
  /// An array result, such as a histogram's bins, as float64 or int64 in row-major order. The view
  /// owns its elements. Throws unknown_name if there is no such array.
  View array(std::string_view name) const;
  /// The names that array() takes, sorted. Iterating a report gives only its numbers.
  std::vector<std::string> array_names() const;
  /// The confusion matrix and scores of Recorder::classify. Throws unknown_name if the metric had
  /// no samples.
  Confusion confusion(std::string_view name) const;
  /// A message for each guess that rankwise made and could not check. Each names the cause and the
  /// fix, and all ranks have the same messages. Python issues them as GuessWarning.
  const std::vector<std::string>& warnings() const { return warnings_; }
  /// The report as one line of JSON: `{"values":{name:number},"arrays":{name:nested lists}}`.
  /// Integers stay integers, and finite floats read back with the same bits. Other floats become
  /// the strings "NaN", "Infinity" and "-Infinity".
  std::string to_json() const;

  /// How many numbers the report has. Arrays are not counted.
  std::size_t size() const { return values_.size(); }
  /// Whether the report has no numbers.
  bool empty() const { return values_.empty(); }
  /// Iterates over the numbers by name, each as a `std::pair<std::string, Number>`.
  auto begin() const { return values_.begin(); }
  /// The end of the numbers.
  auto end() const { return values_.end(); }

 private:
  friend detail::Derivations;
  friend detail::MergedMetrics;
  friend detail::Round;
  friend detail::ReportPickle;

  struct Entry {
    Entry(std::string_view its_name, std::size_t its_metric_size)
        : name(its_name), metric_size(its_metric_size) {}
    std::string_view metric() const { return std::string_view(name).substr(0, metric_size); }

    std::string name;  // That of its metric, and then perhaps a key or a suffix.
    std::size_t metric_size;
    std::optional<Number> value;
    std::int64_t count = 0;
    std::int64_t skipped = 0;
    std::vector<std::string> keys;
    std::shared_ptr<const Confusion> confusion;
    std::shared_ptr<const View> array;
    std::string absence;  // Why a derived value is absent.
  };
  /// One without a name if there is none.
  const Entry& entry(std::string_view name) const;

  // Both are sorted by name.
  std::vector<std::pair<std::string, Number>> values_;
  std::vector<Entry> entries_;  // Of those without a value too.
  std::vector<std::string> warnings_;
};

/// Prints the report on one line, as in "loss=0.25 tokens=4096".
std::ostream& operator<<(std::ostream& out, const Report& report);

}  // namespace rankwise
