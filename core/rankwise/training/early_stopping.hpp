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

/// Whether lower values are better (`minimize`) or higher ones (`maximize`).
enum class Goal : std::uint8_t { minimize, maximize };

/// The options of EarlyStopping.
struct EarlyStoppingOptions {
  /// Whether lower or higher values are better.
  Goal goal = Goal::minimize;
  /// Stop after this many reports in a row without an improvement. If it is unset, only the best
  /// value is tracked.
  std::optional<std::int64_t> patience{};
  /// A value must beat the best one by more than this to count as an improvement.
  double min_change = 0;
  /// Stop at the first NaN. Otherwise a NaN counts as no improvement.
  bool stop_on_nan = false;
  /// Ignore a report that lacks the metric, instead of throwing unknown_name.
  bool allow_absent = false;
};

/// Tracks the best value of one metric, and says when to stop training. It does not communicate:
/// every rank has the same report, so ranks with the same options make the same decision.
class EarlyStopping {
 public:
  /// Tracks the metric with this name.
  explicit EarlyStopping(std::string metric, const EarlyStoppingOptions& options = {});

  /// Returns whether the report has a new best value, which is the moment to save a checkpoint.
  bool update(const Report& report);
  /// Like update() for a report, but with values of your own, as in
  /// `update({{"perplexity", std::exp(report["loss"])}})`. Compute them from reports alone, or the
  /// ranks may decide differently.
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

  /// Whether training should stop. Once true, it stays true.
  bool should_stop() const { return should_stop_; }
  /// The best value so far, if there has been one.
  const std::optional<Number>& best() const { return best_; }

  /// This object's state, for a checkpoint. Every later release can load these bytes.
  std::vector<std::byte> snapshot() const;
  /// Resumes from a snapshot of the same metric and goal. The other options stay this object's own.
  /// If it throws invalid_snapshot, newer_snapshot or invalid_argument, nothing changes.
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
