#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "rankwise/metrics/report.hpp"

namespace rankwise {

enum class Goal : std::uint8_t { minimize, maximize };

struct EarlyStoppingOptions {
  Goal goal = Goal::minimize;
  /// Stop after this many reports in a row that bring no improvement. Without it, only track the
  /// best.
  std::optional<std::int64_t> patience{};
  /// An improvement beats the best value by more than this.
  double min_change = 0;
  /// Stop at the first NaN. Otherwise NaN is just no improvement.
  bool stop_on_nan = false;
  /// Pass over a report that lacks the metric. Otherwise that is an unknown_name error.
  bool allow_absent = false;
};

/// Tracks the best value of one metric, and says when to stop. It does not communicate: reports are
/// the same on every rank and it compares exactly, so equal options give equal decisions.
class EarlyStopping {
 public:
  explicit EarlyStopping(std::string metric, const EarlyStoppingOptions& options = {});

  /// Returns whether the report has a new best value, which is the moment to save a checkpoint.
  bool update(const Report& report);
  /// The same for values of your own, as in update({{"perplexity", std::exp(report["loss"])}}).
  /// Derive them from reports alone, or the ranks may decide differently.
  template <class Value = double>
  bool update(const std::map<std::string, Value>& values) {
    const auto found = values.find(metric_);
    if (found == values.end()) return pass_over();
    if constexpr (std::integral<Value>) {
      return follow(Number(static_cast<std::int64_t>(found->second)));
    } else {
      return follow(Number(found->second));
    }
  }

  /// Once true, it stays true.
  bool should_stop() const { return should_stop_; }
  const std::optional<Number>& best() const { return best_; }

  /// What it has seen, for a checkpoint. Every later release loads these bytes.
  std::vector<std::byte> snapshot() const;
  /// Goes on from a snapshot of the same metric and goal, under this object's other options. Raises
  /// invalid_snapshot, newer_snapshot or invalid_argument, and then changes nothing.
  void load(std::span<const std::byte> snapshot);

 private:
  bool follow(const Number& value);
  bool pass_over() const;
  bool beats_best(const Number& value) const;

  std::string metric_;
  EarlyStoppingOptions options_;
  std::optional<Number> best_;
  std::int64_t reports_since_best_ = 0;
  bool should_stop_ = false;
};

}  // namespace rankwise
