#include "rankwise/backends/bruck.hpp"

#include <algorithm>
#include <set>

namespace rankwise::detail {

std::vector<int> Bruck::neighbours() const {
  std::set<int> ranks;
  for (int distance = 1; distance < size_; distance *= 2)
    ranks.insert({ahead(distance), ahead(-distance)});
  return {ranks.begin(), ranks.end()};
}

// They are its own piece and those of the ranks just ahead of it.
int Bruck::pieces_sent_by(int sender, int distance, std::optional<int> root) const {
  if (!root) return std::min(distance, size_ - distance);
  // The hops that lead to the root form a binomial tree.
  const int place = (sender - *root + size_) % size_;
  return place % (2 * distance) == distance ? std::min(distance, size_ - place) : 0;
}

std::span<std::byte> Bruck::memory_for(std::size_t bytes) {
  if (bytes > capacity_) {
    memory_.reset();
    capacity_ = 0;
    memory_ = std::make_unique_for_overwrite<std::byte[]>(bytes);  // NOLINT(*-avoid-c-arrays)
    capacity_ = bytes;
  }
  return {memory_.get(), bytes};
}

Bruck::Gather Bruck::plan(std::span<const std::byte> mine, std::span<const std::size_t> sizes,
                          std::optional<int> root) {
  int held = 1;
  for (int distance = 1; distance < size_; distance *= 2)
    held += pieces_sent_by(ahead(distance), distance, root);
  // The pieces lie in the circle's order from this rank on, so that each message is one run.
  std::vector<std::size_t> starts{0};
  for (int place = 0; place < held; ++place)
    starts.push_back(starts.back() + sizes[static_cast<std::size_t>(ahead(place))]);
  const std::span<std::byte> memory = memory_for(starts.back());
  const auto run = [&](int first, int count) {
    if (count == 0) return std::span<std::byte>();
    const auto start = starts.begin() + first;
    return memory.subspan(start[0], start[count] - start[0]);
  };

  Gather gather{{}, std::vector<std::span<const std::byte>>(sizes.size())};
  bool mine_has_company = false;
  for (int distance = 1; distance < size_; distance *= 2) {
    const std::span<const std::byte> sent = run(0, pieces_sent_by(rank_, distance, root));
    mine_has_company = mine_has_company || sent.size() > mine.size();
    gather.hops.push_back({ahead(-distance), sent.size() == mine.size() ? mine : sent,
                           ahead(distance),
                           run(distance, pieces_sent_by(ahead(distance), distance, root))});
  }
  if (mine_has_company) std::ranges::copy(mine, memory.begin());
  for (int place = 0; place < held; ++place)
    gather.pieces[static_cast<std::size_t>(ahead(place))] = place == 0 ? mine : run(place, 1);
  return gather;
}

}  // namespace rankwise::detail
