#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "rankwise/metrics/metric.hpp"

namespace rankwise::detail {

/// Chooses one metric's replicas: the lowest rank for each shard and key. It borrows the keys from
/// the payloads.
class Replicas {
 public:
  /// Merges those of a rank's states that no lower rank of its shard has.
  void merge_into(Metric& metric, std::int64_t shard, const Reader& states);
  /// Set if a replica that was left out cannot be a copy of the one that counts.
  bool differ() const { return difference_.has_value(); }
  std::string warning(std::string_view name, bool keyed) const;
  void clear();

 private:
  using Place = std::pair<std::int64_t, std::string_view>;  // A shard and a key.
  struct Replica {
    int rank;
    std::int64_t count;
  };
  struct Difference {
    Place place;
    Replica chosen;
    Replica left_out;
  };

  bool choose(const Verb& verb, const Place& place, const Reader& state);

  std::map<Place, Replica> chosen_;
  std::optional<Difference> difference_;  // The first.
};

}  // namespace rankwise::detail
