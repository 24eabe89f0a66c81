#pragma once

#include <bit>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>

namespace rankwise {

/// The type of an array's elements. The numbers are part of the wire format.
enum class DType : std::uint8_t {
  boolean = 0,
  int8 = 1,
  int16 = 2,
  int32 = 3,
  int64 = 4,
  uint8 = 5,
  uint16 = 6,
  uint32 = 7,
  uint64 = 8,
  float16 = 9,
  bfloat16 = 10,
  float32 = 11,
  float64 = 12,
};

/// The type's name, such as "float32".
std::string_view to_string(DType dtype);
/// The size of one element, in bytes.
std::size_t size_of(DType dtype);

namespace detail {

inline bool is_floating(DType dtype) { return dtype >= DType::float16; }

template <class T, class... Candidates>
concept OneOf = (std::same_as<T, Candidates> || ...);

template <DType Value>
using DTypeIs = std::integral_constant<DType, Value>;

template <class T>
struct DTypeOf {};
template <>
struct DTypeOf<bool> : DTypeIs<DType::boolean> {};
template <>
struct DTypeOf<float> : DTypeIs<DType::float32> {};
template <>
struct DTypeOf<double> : DTypeIs<DType::float64> {};
// Plain char is left out, so that text is never taken for numbers.
template <OneOf<signed char, short, int, long, long long> T>
struct DTypeOf<T> : DTypeIs<static_cast<DType>(1 + std::countr_zero(sizeof(T)))> {};
template <OneOf<unsigned char, unsigned short, unsigned, unsigned long, unsigned long long> T>
struct DTypeOf<T> : DTypeIs<static_cast<DType>(5 + std::countr_zero(sizeof(T)))> {};

/// A C++ type that has a DType.
template <class T>
concept Element = requires { DTypeOf<T>::value; };

}  // namespace detail
}  // namespace rankwise
