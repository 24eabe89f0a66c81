#include "rankwise/base/wire.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include "rankwise/base/error.hpp"
#include "rankwise/base/limits.hpp"
#include "rankwise/base/pages.hpp"
#include "rankwise/base/text.hpp"

namespace rankwise::detail {

void grow(Bytes& bytes, std::size_t capacity, std::size_t expected) {
  bytes.reserve(capacity);
  prefer_huge_pages(bytes.data(), expected);
}

std::uint64_t checksum(ByteSpan bytes) {
  // Each step is a bijection of its state. The odd multiplier is 2^64 over the golden ratio.
  const auto absorb = [](std::uint64_t& state, std::uint64_t word) {
    state = (state ^ word) * 0x9E3779B97F4A7C15U;
    state ^= state >> 32;
  };
  // Four states take turns, since each step waits for the one before it.
  std::array<std::uint64_t, 4> states{};
  const auto absorb_four = [&](ByteSpan next) {
    std::array<std::uint64_t, 4> words{};
    std::memcpy(words.data(), next.data(), next.size());
    absorb(states[0], words[0]);
    absorb(states[1], words[1]);
    absorb(states[2], words[2]);
    absorb(states[3], words[3]);
  };
  std::uint64_t result = bytes.size();
  for (; bytes.size() >= 32; bytes = bytes.subspan(32)) absorb_four(bytes.first(32));
  if (!bytes.empty()) absorb_four(bytes);
  for (const std::uint64_t state : states) absorb(result, state);
  return result;
}

void Writer::long_varint(std::uint64_t value) {
  for (; value >= 0x80; value >>= 7) byte(static_cast<std::uint8_t>(value | 0x80U));
  byte(static_cast<std::uint8_t>(value));
}

// One byte was left for the length, which is all that most need.
void Writer::close_section(std::size_t start) {
  const std::size_t size = bytes_.size() - start;
  if (size < 0x80) {
    bytes_[start - 1] = static_cast<std::byte>(size);
    return;
  }
  Writer length;
  length.varint(size);
  expect(length.bytes_.size());
  bytes_[start - 1] = length.bytes_.front();
  bytes_.insert(bytes_.begin() + static_cast<std::ptrdiff_t>(start), length.bytes_.begin() + 1,
                length.bytes_.end());
}

void Writer::blob(ByteSpan bytes) {
  varint(bytes.size());
  raw(bytes);
}

std::uint64_t Reader::rest_of_varint(std::uint8_t first) {
  std::uint64_t value = first & 0x7FU;
  for (int shift = 7;; shift += 7) {
    const std::uint64_t next = byte();
    require(shift < 63 || next <= 1, "a number has more than 64 bits");
    value |= (next & 0x7FU) << shift;
    if (next < 0x80) return value;
  }
}

std::size_t Reader::list_length() {
  const std::uint64_t length = varint();
  require(length <= rest().size(), "a list is longer than the message");
  return static_cast<std::size_t>(length);
}

std::string_view Reader::text() {
  const std::string_view text = text_of(blob());
  require(is_utf8(text), "its text is not UTF-8");
  return text;
}

std::string_view Reader::name_after(std::string_view previous) {
  const std::string_view name = text();
  require(name > previous && name.size() <= limits::name_bytes,
          "a name is empty, too long or out of order");
  return name;
}

void Reader::reject(std::string_view problem) const {
  if (sender_ == from_state) {
    throw InputError(ErrorCode::invalid_snapshot,
                     concat("The state cannot be absorbed: ", problem,
                            ". Nothing was changed. Absorb the bytes of an intact take(), whole."));
  }
  if (sender_ == from_snapshot) {
    throw InputError(ErrorCode::invalid_snapshot,
                     concat("The snapshot cannot be loaded: ", problem,
                            ". Nothing was changed. Load the bytes of an intact save(), whole."));
  }
  throw TransportError(
      ErrorCode::corrupt_message,
      concat("The message from rank ", sender_, " is damaged: ", problem,
             ". Check the transport, and that nothing else sends on the same group."),
      {sender_});
}

}  // namespace rankwise::detail
