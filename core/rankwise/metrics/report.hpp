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

#include "rankwise/numeric/number.hpp"

namespace rankwise {

class Confusion;

namespace detail {
class MergedMetrics;
class Round;
struct ReportPickle;
}  // namespace detail

/// A read-only mapping from names to results, sorted by name. A mean or extreme of no elements is
/// absent from it: neither zero nor NaN.
class Report {
 public:
  /// Raises unknown_name if the metric is absent.
  Number operator[](std::string_view name) const;
  bool contains(std::string_view name) const;
  /// How many elements went into the metric: 0 if it is absent.
  std::int64_t count(std::string_view name) const { return entry(name).count; }
  /// How many NaNs were left out of it under Nan::skip.
  std::int64_t skipped(std::string_view name) const { return entry(name).skipped; }
  /// The keys that a metric was split by on any rank, sorted. Its results are at "name/key".
  std::vector<std::string> keys(std::string_view name) const { return entry(name).keys; }
  /// The same as numbers, ascending. Raises invalid_dtype if one is no int64.
  std::vector<std::int64_t> integer_keys(std::string_view name) const;
  /// The result of classify(). Raises unknown_name if it had no samples.
  Confusion confusion(std::string_view name) const;
  /// Where rankwise had to guess and could not check the guess. Each names the cause and the fix,
  /// and all ranks have the same. Python raises them as GuessWarning.
  const std::vector<std::string>& warnings() const { return warnings_; }

  std::size_t size() const { return values_.size(); }
  bool empty() const { return values_.empty(); }
  auto begin() const { return values_.begin(); }
  auto end() const { return values_.end(); }

 private:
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
  };
  /// One without a name if there is none.
  const Entry& entry(std::string_view name) const;

  // Both are sorted by name.
  std::vector<std::pair<std::string, Number>> values_;
  std::vector<Entry> entries_;  // Of those without a value too.
  std::vector<std::string> warnings_;
};

/// One line: "loss=0.25 tokens=4096".
std::ostream& operator<<(std::ostream& out, const Report& report);

}  // namespace rankwise
