// The primitives of the wire format. Everything is little-endian.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

namespace rankwise::detail {

static_assert(std::endian::native == std::endian::little, "rankwise needs a little-endian target");

using Bytes = std::vector<std::byte>;
using ByteSpan = std::span<const std::byte>;

inline ByteSpan bytes_of(std::string_view text) { return std::as_bytes(std::span(text)); }
inline std::string_view text_of(ByteSpan bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

/// As reserve(), for bytes of which `expected`, or else all, are about to be written.
void grow(Bytes& bytes, std::size_t capacity, std::size_t expected);
inline void grow(Bytes& bytes, std::size_t capacity) { grow(bytes, capacity, capacity); }

/// Makes room for so many more bytes. Left to grow inside insert(), a vector of GCC 15 moves its
/// bytes one at a time.
inline void make_room(Bytes& bytes, std::size_t more) {
  constexpr std::size_t least_growth = 64;  // Spares a short message six doublings.
  if (more > bytes.capacity() - bytes.size())
    grow(bytes, bytes.size() + std::max({more, bytes.size(), least_growth}), bytes.size() + more);
}

inline void extend(Bytes& bytes, ByteSpan more) {
  make_room(bytes, more.size());
  bytes.insert(bytes.end(), more.begin(), more.end());
}

/// The number in 1 to 8 bytes. Reads that overlap take the place of a loop.
inline std::uint64_t word_of(ByteSpan bytes) {
  const std::size_t size = bytes.size();
  const auto at = [&](std::size_t offset, auto part) {
    std::memcpy(&part, &bytes[offset], sizeof part);
    return std::uint64_t{part} << (8 * offset);
  };
  if (size >= 4) return at(0, std::uint32_t{}) | at(size - 4, std::uint32_t{});
  return at(0, std::uint8_t{}) | at(size / 2, std::uint8_t{}) | at(size - 1, std::uint8_t{});
}

/// Catches accidents, not attackers. A change within one 8-byte word always changes the result.
std::uint64_t checksum(ByteSpan bytes);

class Writer {
 public:
  void byte(std::uint8_t value) { bytes_.push_back(std::byte{value}); }
  void flag(bool value) { byte(value ? 1 : 0); }
  /// LEB128.
  void varint(std::uint64_t value) {
    value < 0x80 ? byte(static_cast<std::uint8_t>(value)) : long_varint(value);
  }
  /// A size or index, which is not negative.
  void count(std::int64_t value) { varint(static_cast<std::uint64_t>(value)); }
  /// Zigzag, then LEB128.
  void integer(std::int64_t value) {
    const auto bits = static_cast<std::uint64_t>(value);
    varint(value < 0 ? ~(bits << 1) : bits << 1);
  }
  void raw(ByteSpan bytes) { extend(bytes_, bytes); }
  /// The length, then the bytes.
  void blob(ByteSpan bytes);
  void text(std::string_view text) { blob(bytes_of(text)); }
  /// A blob of what write() adds to this writer.
  void section(const auto& write) {
    byte(0);
    const std::size_t start = bytes_.size();
    write();
    close_section(start);
  }

  /// Makes room for `size` more bytes in one step, since growing by doubling would copy them.
  void expect(std::size_t size) { make_room(bytes_, size); }

  ByteSpan bytes() const { return bytes_; }
  /// For bytes that are filled in later. Growing adds zeros.
  void resize(std::size_t size) {
    if (size > bytes_.size()) expect(size - bytes_.size());
    bytes_.resize(size);
  }
  std::byte* at(std::size_t offset) { return bytes_.data() + offset; }
  Bytes take() { return std::exchange(bytes_, {}); }
  void clear() { bytes_.clear(); }

 private:
  void long_varint(std::uint64_t value);
  void close_section(std::size_t start);

  Bytes bytes_;
};

/// Reads another rank's bytes. Whatever is wrong with them is a corrupt_message naming that rank.
class Reader {
 public:
  /// In place of a rank, for bytes that the caller stored. What is wrong is an invalid_snapshot.
  static constexpr int from_snapshot = -1;
  /// The same, for what take() gave.
  static constexpr int from_state = -2;

  Reader(ByteSpan bytes, int sender)
      : next_(bytes.data()), end_(bytes.data() + bytes.size()), sender_(sender) {}

  std::uint8_t byte() {
    require(next_ != end_, "it ends too early");
    return std::to_integer<std::uint8_t>(*next_++);
  }
  bool flag() { return count(1) == 1; }
  std::uint64_t varint() {
    const std::uint8_t first = byte();
    return first < 0x80 ? first : rest_of_varint(first);
  }
  std::int64_t count(std::int64_t most = std::numeric_limits<std::int64_t>::max()) {
    const std::uint64_t value = varint();
    require(std::cmp_less_equal(value, most), "a number is out of range");
    return static_cast<std::int64_t>(value);
  }
  /// The length of a list whose items take a byte or more each, and so safe to allocate for.
  std::size_t list_length();
  std::int64_t integer() {
    const std::uint64_t zigzag = varint();
    return static_cast<std::int64_t>((zigzag & 1U) != 0 ? ~(zigzag >> 1) : zigzag >> 1);
  }
  ByteSpan raw(std::uint64_t size) {
    require(size <= rest().size(), "it ends too early");
    const std::byte* const start = std::exchange(next_, next_ + size);
    return {start, next_};
  }
  ByteSpan blob() { return raw(varint()); }
  /// A blob, to be read on its own.
  Reader section() { return {blob(), sender_}; }
  /// A blob that is well-formed UTF-8.
  std::string_view text();
  /// The next name of a list that is sorted by name. The list starts from an empty `previous`.
  std::string_view name_after(std::string_view previous);

  int sender() const { return sender_; }
  ByteSpan rest() const { return {next_, end_}; }
  void require_end() const { require(next_ == end_, "it has bytes left over"); }
  void require(bool condition, std::string_view problem) const {
    if (!condition) reject(problem);
  }
  [[noreturn]] void reject(std::string_view problem) const;

 private:
  std::uint64_t rest_of_varint(std::uint8_t first);

  const std::byte* next_;
  const std::byte* end_;
  int sender_;
};

}  // namespace rankwise::detail
