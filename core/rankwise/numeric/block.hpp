// What the vector kernels share: the blocks that they take, and the choice of instructions.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <vector>

namespace rankwise::detail {

inline constexpr std::size_t largest_block = 1024;

/// Up to `largest_block` contiguous elements, which need not be aligned.
struct Block {
  const std::byte* elements;
  std::size_t size;
  /// A byte for each element, which is zero where that is masked. Null keeps all.
  const std::uint8_t* mask;

  bool keeps(std::size_t index) const { return mask == nullptr || mask[index] != 0; }
};

/// How many elements are not masked.
std::int64_t count_kept(const Block& block);

template <class T>
T element_at(const std::byte* elements, std::size_t index) {
  T element;
  std::memcpy(&element, elements + (index * sizeof element), sizeof element);
  return element;
}

/// The scalar path takes no block whole. It is the one that tests hold the others to.
enum class Path : std::uint8_t { scalar, portable, avx2 };

/// Those that this machine can run. The last is the one in use, unless a test chooses another.
std::vector<Path> available_paths();
void choose_path(Path path);
Path chosen_path();

/// A web page pays for each byte of code, so there only sums have a fast path.
#ifdef __EMSCRIPTEN__
inline constexpr bool only_sums_are_fast = true;
#else
inline constexpr bool only_sums_are_fast = false;
#endif

}  // namespace rankwise::detail
