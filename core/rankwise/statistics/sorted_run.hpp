#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>
#include <utility>

#include "rankwise/base/wire.hpp"

namespace rankwise::detail {

/// Part of a multiset, in the form that it has on the wire. It never changes, so states share it.
using SortedRun = std::shared_ptr<const Bytes>;

/// Each gives a long run that this thread has made before, if one with these bytes is still held.
/// That is how several quantiles of one array come to hold it once.
SortedRun run_of(Bytes&& bytes);
SortedRun run_of(ByteSpan bytes);

// A run is written and read several times over, where the checks of each byte that Writer and
// Reader make would take half of the time. These two have the same encoding, and no checks.

class RunWriter {
 public:
  explicit RunWriter(std::size_t most_bytes) : bytes_(most_bytes), next_(bytes_.data()) {}
  RunWriter(const RunWriter&) = delete;
  RunWriter& operator=(const RunWriter&) = delete;

  void varint(std::uint64_t value) {
    std::byte* next = next_;
    for (; value >= 0x80; value >>= 7) *next++ = static_cast<std::byte>(value | 0x80U);
    *next++ = static_cast<std::byte>(value);
    next_ = next;
  }
  void count(std::int64_t value) { varint(static_cast<std::uint64_t>(value)); }
  void integer(std::int64_t value) { count((2 * value) ^ (value >> 63)); }

  SortedRun finish() {
    bytes_.resize(static_cast<std::size_t>(next_ - bytes_.data()));
    return run_of(std::move(bytes_));
  }

 private:
  Bytes bytes_;
  std::byte* next_;
};

/// Only for bytes that a RunWriter wrote, or that a Reader has accepted.
class RunReader {
 public:
  RunReader() = default;
  explicit RunReader(ByteSpan run) : next_(run.data()), end_(run.data() + run.size()) {}

  bool done() const { return next_ == end_; }
  std::uint64_t varint() {
    auto digit = std::to_integer<std::uint64_t>(*next_++);
    std::uint64_t value = digit & 0x7FU;
    for (int shift = 7; digit >= 0x80; shift += 7) {
      digit = std::to_integer<std::uint64_t>(*next_++);
      value |= (digit & 0x7FU) << shift;
    }
    return value;
  }
  std::int64_t count(std::int64_t /*most*/ = 0) { return static_cast<std::int64_t>(varint()); }
  std::int64_t integer() {
    const std::int64_t zigzag = count();
    return (zigzag >> 1) ^ -(zigzag & 1);
  }
  void require(bool /*condition*/, std::string_view /*problem*/) const {}

 private:
  const std::byte* next_ = nullptr;
  const std::byte* end_ = nullptr;
};

}  // namespace rankwise::detail
