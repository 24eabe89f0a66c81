#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "rankwise/base/limits.hpp"
#include "rankwise/data/indices.hpp"

namespace rankwise::detail {

/// Which batches have lost a metric to Evaluation::discard, and have not been given it again.
class Discards {
 public:
  /// Stands for the batches of a snapshot or an absorbed state, which nobody can go back to.
  static constexpr std::int64_t loaded_batches = limits::elements;

  void note_recorded(std::string_view name, std::int64_t batch);
  void note_discarded(std::string_view name);
  void note_lost(std::string_view name) {
    by_name_[std::string(name)].lacking.insert(loaded_batches);
  }
  /// The metrics that some batch still lacks, other than those for which is_idle(batch).
  std::vector<std::string> lacking(const auto& is_idle) const {
    std::vector<std::string> names;
    for (const auto& [name, batches] : by_name_) {
      if (!std::ranges::all_of(batches.lacking, is_idle)) names.push_back(name);
    }
    return names;
  }

 private:
  struct Batches {
    Indices holding{};  // As runs, so a plan's memory stays constant.
    std::optional<std::int64_t> latest{};
    std::set<std::int64_t> lacking{};
  };

  std::map<std::string, Batches, std::less<>> by_name_;
};

}  // namespace rankwise::detail
