#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "rankwise/evaluation/text_ids.hpp"
#include "rankwise/metrics/task_keys.hpp"

namespace rankwise::detail {

/// A row as its user knows it. Only one of `text` and `id` is in use.
struct RowName {
  std::string text;
  std::int64_t id;
  std::int64_t part;

  auto operator<=>(const RowName& other) const = default;
};

/// What a pass remembers of the states that it has absorbed. Their rows are batches like any other.
struct Absorbed {
  struct Origin {
    /// Among the rows of this rank that are not flushed.
    std::int64_t row;
    std::size_t task;
  };

  /// Of the whole pass. The members after it start again at each flush.
  TaskKeys keys{};
  /// The keys that each task came under, one for each node that gave it one. The first has none.
  std::vector<Texts> tasks{Texts()};
  std::map<RowName, Origin> rows{};
  std::optional<bool> has_text_ids{};
  std::int64_t repeats = 0;
  int copies_checked = 0;
  /// For each row that was dropped for its key, and that no other state has had: the warning.
  std::map<RowName, std::string> left_out{};

  void settle() { *this = {std::move(keys)}; }
};

}  // namespace rankwise::detail
