// Who sends what to whom in a gather of logarithmic depth.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <vector>

namespace rankwise::detail {

/// Bruck's schedule, for one rank. Think of the ranks as a circle. In the hop of distance d, for d
/// = 1, 2, 4 and so on, each rank passes what it has so far to the rank d places behind it.
///
/// Every hop takes place, even with nothing to carry. So no rank ends a gather before all have
/// begun it, which the roll call relies on.
class Bruck {
 public:
  struct Hop {
    int to;
    /// It is ready once the hops before this one have been received.
    std::span<const std::byte> sent;
    int from;
    std::span<std::byte> received;
  };
  struct Gather {
    std::vector<Hop> hops;
    /// Each rank's bytes, once the hops are done. With a root, only the root's are complete.
    std::vector<std::span<const std::byte>> pieces;
  };

  Bruck(int rank, int size) : rank_(rank), size_(size) {}

  /// The ranks that any gather sends to or receives from, in order.
  std::vector<int> neighbours() const;

  /// As Transport::gather_unequal. The result points into `mine`, and into memory that the next
  /// call uses again.
  Gather plan(std::span<const std::byte> mine, std::span<const std::size_t> sizes,
              std::optional<int> root);

 private:
  int ahead(int places) const { return (rank_ + size_ + places) % size_; }
  int pieces_sent_by(int sender, int distance, std::optional<int> root) const;
  std::span<std::byte> memory_for(std::size_t bytes);

  int rank_;
  int size_;
  std::unique_ptr<std::byte[]> memory_;  // NOLINT(*-avoid-c-arrays): a vector would zero it.
  std::size_t capacity_ = 0;
};

}  // namespace rankwise::detail
