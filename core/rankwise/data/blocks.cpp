#include "rankwise/data/blocks.hpp"

#include <algorithm>
#include <cstring>
#include <limits>

namespace rankwise::detail {
namespace {

// Calls visit(Bits{}) with the unsigned type of that size.
void with_bits(std::size_t size, const auto& visit) {
  if (size == 1) visit(std::uint8_t{});
  if (size == 2) visit(std::uint16_t{});
  if (size == 4) visit(std::uint32_t{});
  if (size == 8) visit(std::uint64_t{});
}

// The halves are summed apart, so that neither can overflow.
template <class T, bool AsFlags = false>
BlockSum sum_integers(const Block& block) {
  using Wide = std::conditional_t<std::signed_integral<T>, std::int64_t, std::uint64_t>;
  Wide high = 0;
  std::uint64_t low = 0;
  std::int64_t count = 0;
  for (std::size_t i = 0; i < block.size; ++i) {
    const Wide kept = block.keeps(i) ? 1 : 0;
    Wide value = kept * element_at<T>(block.elements, i);
    if constexpr (AsFlags) value = value != 0 ? 1 : 0;
    high += value >> 32;
    low += static_cast<std::uint32_t>(value);
    count += static_cast<std::int64_t>(kept);
  }
  Term upper = term_of_integer(high);
  upper.exponent = 32;
  return {{upper, term_of_integer(low)}, count > 0 ? 2U : 0U, count};
}

// Each gives the bits of an equal float32, and sets `lost` if there is none.

std::uint32_t from_bfloat16(std::uint16_t bits, std::uint32_t& /*lost*/) {
  return std::uint32_t{bits} << 16;
}

std::uint32_t from_float16(std::uint16_t bits, std::uint32_t& /*lost*/) {
  const std::uint32_t sign = (bits & 0x8000U) << 16;
  const std::uint32_t magnitude = bits & 0x7FFFU;
  if (magnitude >= 0x7C00) return sign | 0x7F800000U | (magnitude << 13);
  if (magnitude >= 0x0400) return sign | ((magnitude << 13) + ((127U - 15U) << 23));
  if (magnitude == 0) return sign;
  return sign | (std::bit_cast<std::uint32_t>(static_cast<float>(magnitude)) - (24U << 23));
}

std::uint32_t from_float64(std::uint64_t bits, std::uint32_t& lost) {
  const auto sign = static_cast<std::uint32_t>(bits >> 63) << 31;
  if (bits << 1 == 0) return sign;
  const std::uint64_t magnitude = (bits << 1 >> 30) - (std::uint64_t{1023 - 127} << 23);
  lost |= bits << 35 != 0 || magnitude < 0x00800000 || magnitude >= 0x7F800000 ? 1U : 0U;
  return sign | static_cast<std::uint32_t>(magnitude);
}

std::uint32_t from_flag(std::uint8_t flag, std::uint32_t& /*lost*/) {
  return flag != 0 ? std::bit_cast<std::uint32_t>(1.0F) : 0;
}

template <class T>
std::uint32_t from_integer(T value, std::uint32_t& lost) {
  lost |= std::cmp_less(value, -(1 << 24)) || std::cmp_greater(value, 1 << 24) ? 1U : 0U;
  return std::bit_cast<std::uint32_t>(static_cast<float>(static_cast<std::int32_t>(value)));
}

using Floats = std::array<std::uint32_t, largest_block>;

template <class T, std::uint32_t (*Convert)(T, std::uint32_t&) = from_integer<T>>
const std::byte* converted(const std::byte* elements, std::size_t size, Floats& floats) {
  std::uint32_t lost = 0;
  for (std::size_t i = 0; i < size; ++i) floats[i] = Convert(element_at<T>(elements, i), lost);
  return lost == 0 ? reinterpret_cast<const std::byte*>(floats.data()) : nullptr;
}

// The elements as float32, perhaps in `floats`. Null if that would change one.
const std::byte* as_floats(DType dtype, const std::byte* elements, std::size_t size,
                           Floats& floats) {
  switch (dtype) {
    case DType::boolean: return converted<std::uint8_t, from_flag>(elements, size, floats);
    case DType::int8: return converted<std::int8_t>(elements, size, floats);
    case DType::int16: return converted<std::int16_t>(elements, size, floats);
    case DType::int32: return converted<std::int32_t>(elements, size, floats);
    case DType::int64: return converted<std::int64_t>(elements, size, floats);
    case DType::uint8: return converted<std::uint8_t>(elements, size, floats);
    case DType::uint16: return converted<std::uint16_t>(elements, size, floats);
    case DType::uint32: return converted<std::uint32_t>(elements, size, floats);
    case DType::uint64: return converted<std::uint64_t>(elements, size, floats);
    case DType::float16: return converted<std::uint16_t, from_float16>(elements, size, floats);
    case DType::bfloat16: return converted<std::uint16_t, from_bfloat16>(elements, size, floats);
    case DType::float32: return elements;
    case DType::float64: return converted<std::uint64_t, from_float64>(elements, size, floats);
  }
  return nullptr;
}

// Returns use(block) with the block as float32, or nothing if that would change an element.
auto with_floats(const TypedBlock& block, const auto& use) -> decltype(use(Block{})) {
  Floats room;
  const std::byte* const floats = as_floats(block.dtype, block.elements, block.size, room);
  if (floats == nullptr) return std::nullopt;
  return use(Block{floats, block.size, block.mask});
}

template <class T, bool AsFlags = false>
void widen(Block block, std::int64_t* integers) {
  for (std::size_t i = 0; i < block.size; ++i) {
    integers[i] = std::int64_t{element_at<T>(block.elements, i)};
    if constexpr (AsFlags) integers[i] = integers[i] != 0 ? 1 : 0;
  }
}

BlockRange range_of_integers(const TypedBlock& block) {
  std::array<std::int64_t, largest_block> integers;
  widen_to_integers(block, integers.data());
  constexpr std::int64_t top = std::numeric_limits<std::int64_t>::max();
  std::int64_t least = top;
  std::int64_t greatest = ~top;
  std::int64_t count = 0;
  for (std::size_t i = 0; i < block.size; ++i) {
    const std::int64_t kept = block.keeps(i) ? -1 : 0;
    least = std::min(least, (integers[i] & kept) | (top & ~kept));
    greatest = std::max(greatest, (integers[i] & kept) | (~top & ~kept));
    count -= kept;
  }
  return {term_of_integer(least), term_of_integer(greatest), count};
}

}  // namespace

const std::byte* BlockReader::gather(Cursor& cursor, std::size_t size) {
  for (std::size_t filled = 0; filled < size;) {
    const Cursor::Run run = cursor.next(static_cast<std::int64_t>(size - filled));
    if (std::cmp_equal(run.count, size) && std::cmp_equal(run.stride, element_size_))
      return run.data;
    with_bits(element_size_, [&](auto bits) {
      for (std::int64_t i = 0; i < run.count; ++i)
        std::memcpy(&gathered_[filled++ * sizeof bits], run.data + (i * run.stride), sizeof bits);
    });
  }
  return gathered_.data();
}

const std::uint8_t* BlockReader::as_mask(const std::byte* elements, std::size_t size) {
  if (element_size_ == 1) return reinterpret_cast<const std::uint8_t*>(elements);
  with_bits(element_size_, [&]<class Bits>(Bits /*bits*/) {
    // -0 is zero too.
    const auto significant =
        static_cast<Bits>(std::numeric_limits<Bits>::max() >> (is_floating(dtype_) ? 1 : 0));
    for (std::size_t i = 0; i < size; ++i)
      flags_[i] = (element_at<Bits>(elements, i) & significant) != 0 ? 1 : 0;
  });
  return flags_.data();
}

std::optional<BlockSum> sum_block(const TypedBlock& block, Cuts& cuts) {
  switch (block.dtype) {
    case DType::boolean: return sum_integers<std::uint8_t, true>(block);
    case DType::int8: return sum_integers<std::int8_t>(block);
    case DType::int16: return sum_integers<std::int16_t>(block);
    case DType::int32: return sum_integers<std::int32_t>(block);
    case DType::int64: return sum_integers<std::int64_t>(block);
    case DType::uint8: return sum_integers<std::uint8_t>(block);
    case DType::uint16: return sum_integers<std::uint16_t>(block);
    case DType::uint32: return sum_integers<std::uint32_t>(block);
    case DType::uint64: return sum_integers<std::uint64_t>(block);
    case DType::float16:
    case DType::bfloat16:
      return with_floats(block,
                         [&](const Block& floats) { return sum_floats<float>(floats, cuts); });
    case DType::float32: return sum_floats<float>(block, cuts);
    case DType::float64: return sum_floats<double>(block, cuts);
  }
  return std::nullopt;
}

std::optional<BlockRange> range_of_block(const TypedBlock& block) {
  if (fits_int64(block.dtype)) return range_of_integers(block);
  if (block.dtype == DType::float64) return range_of_floats<double>(block);
  return with_floats(block, range_of_floats<float>);
}

std::optional<BlockSum> sum_squared_block(const TypedBlock& block, Cuts& cuts) {
  return with_floats(block, [&](const Block& floats) { return sum_squared_floats(floats, cuts); });
}

std::optional<BlockSum> sum_multiplied_block(const TypedBlock& block, const TypedBlock& others,
                                             Cuts& cuts) {
  return with_floats(block, [&](const Block& values) {
    return with_floats(others, [&](const Block& factors) {
      return sum_multiplied_floats(values, factors.elements, cuts);
    });
  });
}

std::optional<WeightedBlockSum> sum_weighted_block(const TypedBlock& block,
                                                   const TypedBlock& weights,
                                                   std::array<Cuts, 2>& cuts) {
  return with_floats(block, [&](const Block& values) {
    return with_floats(weights, [&](const Block& factors) {
      return sum_weighted_floats(values, factors.elements, cuts);
    });
  });
}

void widen_to_integers(const TypedBlock& block, std::int64_t* integers) {
  switch (block.dtype) {
    case DType::boolean: return widen<std::uint8_t, true>(block, integers);
    case DType::int8: return widen<std::int8_t>(block, integers);
    case DType::int16: return widen<std::int16_t>(block, integers);
    case DType::int32: return widen<std::int32_t>(block, integers);
    case DType::uint8: return widen<std::uint8_t>(block, integers);
    case DType::uint16: return widen<std::uint16_t>(block, integers);
    case DType::uint32: return widen<std::uint32_t>(block, integers);
    default: std::memcpy(integers, block.elements, block.size * sizeof *integers);
  }
}

void widen_to_doubles(const TypedBlock& block, double* doubles) {
  if (block.dtype == DType::float64) {
    std::memcpy(doubles, block.elements, block.size * sizeof *doubles);
    return;
  }
  Floats room;
  const std::byte* const floats = as_floats(block.dtype, block.elements, block.size, room);
  constexpr std::uint32_t nan = 0x7FC00000;
  for (std::size_t i = 0; i < block.size; ++i) {
    const std::uint32_t bits = floats != nullptr ? element_at<std::uint32_t>(floats, i) : nan;
    // The processor may be set to read a subnormal as zero.
    const bool subnormal = (bits << 1) - 1 < 0x00FFFFFF;
    doubles[i] = std::bit_cast<float>(subnormal ? nan : bits);
  }
}

}  // namespace rankwise::detail
