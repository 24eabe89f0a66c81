#include "rankwise/evaluation/discards.hpp"

namespace rankwise::detail {

void Discards::note_recorded(std::string_view name, std::int64_t batch) {
  auto found = by_name_.find(name);
  if (found == by_name_.end()) found = by_name_.emplace(name, Batches()).first;
  Batches& batches = found->second;
  if (batches.latest == batch) return;
  batches.latest = batch;
  batches.holding.push_back(batch);
  batches.lacking.erase(batch);
}

void Discards::note_discarded(std::string_view name) {
  const auto found = by_name_.find(name);
  if (found == by_name_.end()) return;
  Batches& batches = found->second;
  for (const std::int64_t batch : batches.holding) batches.lacking.insert(batch);
  batches.holding = {};
  batches.latest.reset();
}

}  // namespace rankwise::detail
