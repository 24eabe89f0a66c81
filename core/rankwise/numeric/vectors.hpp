// For the kernels' own files. Each kernel is written once, in the compiler's vector types, and its
// functions are inlined so that they take the instruction set of their caller.
#pragma once

#include <cfloat>
#include <type_traits>
#include <utility>

#include "rankwise/numeric/block.hpp"

// Kernels count on (x + c) - c, which -ffast-math folds away. The build turns that off for them.
#if defined(__GNUC__) && FLT_EVAL_METHOD == 0 && !defined(__FAST_MATH__) && \
    !defined(__ASSOCIATIVE_MATH__)
#define RANKWISE_VECTORS
#endif

namespace rankwise::detail {

template <class T, std::size_t Lanes>
struct VectorOf {
  using Type [[gnu::vector_size(sizeof(T) * Lanes)]] = T;
};
template <class T, std::size_t Lanes>
using Vector = typename VectorOf<T, Lanes>::Type;

template <class Float>
using BitsOf = std::conditional_t<sizeof(Float) == 4, std::uint32_t, std::uint64_t>;

inline bool rounds_to_nearest() {
  const volatile double one = 1;
  const volatile double tiny = 1e-30;
  return one + tiny == one - tiny;
}

/// Sets all bits of the lanes that are masked, and clears the others.
template <class Bits, std::size_t... Lane>
[[gnu::always_inline]] inline void find_masked(Bits& masked, const std::uint8_t* mask,
                                               std::index_sequence<Lane...> /*lanes*/) {
  masked = reinterpret_cast<Bits>(Bits{mask[Lane]...} == 0);
}

template <std::size_t RegisterBytes, class Kernel>
[[gnu::always_inline]] inline void sweep_with(Kernel& kernel, std::size_t size) {
  constexpr std::size_t lanes = RegisterBytes / Kernel::element_size;
  const std::size_t whole = size / lanes * lanes;
  kernel.template take<lanes>(0, whole);
  kernel.template take<1>(whole, size);
}

#if defined(RANKWISE_VECTORS) && defined(__x86_64__)
template <class Kernel>
[[gnu::target("avx2,fma")]] void sweep_with_avx2(Kernel& kernel, std::size_t size) {
  sweep_with<32>(kernel, size);
}
#endif

/// Calls kernel.take<Lanes>(first, end) for the elements that fill registers, and with one lane for
/// the rest. On the scalar path it does nothing, and returns false.
template <class Kernel>
bool sweep([[maybe_unused]] Kernel& kernel, [[maybe_unused]] std::size_t size) {
  const Path path = chosen_path();
#ifdef RANKWISE_VECTORS
  if (path == Path::portable) sweep_with<16>(kernel, size);
#ifdef __x86_64__
  if (path == Path::avx2) sweep_with_avx2(kernel, size);
#endif
#endif
  return path != Path::scalar;
}

}  // namespace rankwise::detail
