#include "rankwise/metrics/replicas.hpp"

#include "rankwise/base/text.hpp"

namespace rankwise::detail {

void Replicas::merge_into(Metric& metric, std::int64_t shard, const Reader& states) {
  if (!metric.verb().keyed) {
    if (choose(metric.verb(), {shard, {}}, states)) metric.merge(states);
    return;
  }
  const bool too_many = read_by_key(states, [&](std::string_view key, const Reader& state) {
    if (choose(metric.verb(), {shard, key}, state)) metric.merge(key, state);
  });
  if (too_many) metric.note_too_many_keys();
}

// Values are not compared, since true replicas may differ in their last bits.
bool Replicas::choose(const Verb& verb, const Place& place, const Reader& state) {
  const Replica replica{state.sender(), ShapedState::count_in(verb, state)};
  const auto [chosen, is_lowest] = chosen_.try_emplace(place, replica);
  // Nothing is lost with a replica that has no elements.
  if (replica.count != chosen->second.count && replica.count > 0 && !difference_)
    difference_ = {place, chosen->second, replica};
  return is_lowest;
}

std::string Replicas::warning(std::string_view name, bool keyed) const {
  if (!difference_) return "";
  const auto& [place, chosen, left_out] = *difference_;
  return concat(quote(name), keyed ? " under the key " + quote(place.second) : "", " has ",
                counted(chosen.count, "element"), " on rank ", chosen.rank, " and ", left_out.count,
                " on rank ", left_out.rank, ". Both gave shard ", place.first,
                ", so they were taken for replicas, and only rank ", chosen.rank,
                " counts. Give ranks that hold different values different shards.");
}

void Replicas::clear() {
  chosen_.clear();
  difference_.reset();
}

}  // namespace rankwise::detail
