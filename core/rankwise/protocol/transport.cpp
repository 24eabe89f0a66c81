#include "rankwise/protocol/transport.hpp"

#include <algorithm>

#include "rankwise/base/error.hpp"
#include "rankwise/base/text.hpp"

namespace rankwise {

std::vector<std::span<const std::byte>> Transport::gather_unequal(
    std::span<const std::byte> mine, std::span<const std::size_t> sizes,
    std::optional<int> /*root*/, std::chrono::milliseconds timeout) {
  const std::size_t longest = std::ranges::max(sizes);
  if (mine.size() < longest) {
    padded_.reserve(longest);
    padded_.assign(mine.begin(), mine.end());
    padded_.resize(longest);
    mine = padded_;
  }
  const std::span<const std::byte> reply = all_gather(mine, timeout);
  // Not before: an all-gather that failed may still be reading it.
  padded_ = std::vector<std::byte>();
  if (reply.size() != longest * sizes.size()) {
    throw TransportError(
        ErrorCode::corrupt_message,
        detail::concat("The transport returned ", reply.size(), " bytes, not ",
                       longest * sizes.size(),
                       ". It must return each rank's bytes whole, in rank order."));
  }
  std::vector<std::span<const std::byte>> pieces;
  pieces.reserve(sizes.size());
  for (const std::size_t size : sizes)
    pieces.push_back(reply.subspan(pieces.size() * longest, size));
  return pieces;
}

}  // namespace rankwise
