// Each element is cut into pieces at fixed bit positions, so that the sums of like pieces fit a
// double. The same pass finds the highest and the lowest bit that any element can have set. If the
// cuts, which are guessed from the block before, cover that span, then every addition that counts
// was exact and no subnormal arose, so flush-to-zero had no effect. If not, the pass is made again.
#include "rankwise/numeric/block_sum.hpp"

#include <algorithm>
#include <cstring>
#include <limits>
#include <utility>

#include "rankwise/numeric/vectors.hpp"

namespace rankwise::detail {
namespace {

#ifdef RANKWISE_VECTORS

// A sum of 2^10 pieces needs 10 bits more than one piece.
constexpr int piece_bits = 42;
constexpr int most_pieces = 4;
static_assert(largest_block == 1 << (52 - piece_bits));

constexpr std::size_t elements_a_step = 16;

// One piece has a bit to spare, as nothing is rounded into it.
int widest_span(int pieces) { return (pieces * piece_bits) + 1; }

// Adding 1.5 × 2^e to something far smaller rounds that to a multiple of 2^(e - 52). A running sum
// that starts there does so too: it takes at most 2^8 pieces, and so stays between 2^e and 2^(e+1).
double cutter(int top, std::size_t piece) {
  const int biased = top - (static_cast<int>(piece + 1) * piece_bits) + 52 + 1023;
  return std::bit_cast<double>((static_cast<std::uint64_t>(biased) << 52) |
                               (std::uint64_t{1} << 51));
}

// What one pass over a block finds.
struct Findings {
  std::array<double, most_pieces> sums{};
  std::size_t masked = 0;
  // The first 32 bits of the largest magnitude, and of the least that is not zero.
  std::uint32_t largest = 0;
  std::uint32_t least = ~0U;
};

template <class Float, std::size_t RegisterBytes, std::size_t Pieces>
class Pass {
 public:
  [[gnu::always_inline]] static Findings over(const Block& block, int top) {
    Pass pass;
#pragma GCC unroll 4
    for (std::size_t piece = 0; piece + 1 < Pieces; ++piece) {
      pass.starts_[piece] = cutter(top, piece);
      pass.sums_[0][piece] = pass.sums_[1][piece] = Doubles{} + pass.starts_[piece];
    }
    const std::size_t whole = block.size / elements_a_step * elements_a_step;
    if (block.mask != nullptr) {
      for (std::size_t i = 0; i < whole; i += elements_a_step)
        pass.step<true>(block.elements + (i * sizeof(Float)), block.mask + i);
    } else {
      for (std::size_t i = 0; i < whole; i += elements_a_step)
        pass.step<false>(block.elements + (i * sizeof(Float)), nullptr);
    }
    if (whole == block.size) return pass.findings(0);

    std::array<Bits, elements_a_step> tail{};
    std::memcpy(tail.data(), block.elements + (whole * sizeof(Float)),
                (block.size - whole) * sizeof(Float));
    std::size_t masked = 0;
    for (std::size_t i = whole; block.mask != nullptr && i < block.size; ++i) {
      if (block.mask[i] != 0) continue;
      tail[i - whole] = 0;
      ++masked;
    }
    pass.step<false>(reinterpret_cast<const std::byte*>(tail.data()), nullptr);
    return pass.findings(masked);
  }

 private:
  using Bits = BitsOf<Float>;
  static constexpr std::size_t lanes = RegisterBytes / sizeof(Float);
  static constexpr std::size_t double_lanes = RegisterBytes / sizeof(double);
  using Elements = Vector<Bits, lanes>;
  using Words = Vector<std::uint32_t, RegisterBytes / 4>;
  using Doubles = Vector<double, double_lanes>;

  template <bool Masked>
  [[gnu::always_inline]] void step(const std::byte* elements, const std::uint8_t* mask) {
    // As an integer, since a pointer may not go that far past its array.
    const std::uintptr_t ahead = reinterpret_cast<std::uintptr_t>(elements) + 2048;
    for (std::size_t line = 0; line < elements_a_step * sizeof(Float); line += 64) {
      // NOLINTNEXTLINE(performance-no-int-to-ptr)
      __builtin_prefetch(reinterpret_cast<const void*>(ahead + line));
    }
#pragma GCC unroll 8
    for (std::size_t i = 0; i < elements_a_step; i += lanes) {
      Elements bits;
      std::memcpy(&bits, elements + (i * sizeof(Float)), sizeof bits);
      if constexpr (Masked) apply_mask(bits, mask + i);
      // Taking one off sends zeros to the far end, where they cannot be the least.
      const Elements magnitude = bits & (~Bits{0} >> 1);
      const auto high = reinterpret_cast<Words>(magnitude);
      const auto low = reinterpret_cast<Words>(magnitude - 1);
      largest_ = high > largest_ ? high : largest_;
      least_ = low < least_ ? low : least_;
      widen_and_add(bits, i / lanes % 2, std::make_index_sequence<double_lanes>());
    }
  }

  [[gnu::always_inline]] void apply_mask(Elements& bits, const std::uint8_t* mask) {
    Elements masked;
    find_masked(masked, mask, std::make_index_sequence<lanes>());
    bits &= ~masked;
    masked_ -= masked;
  }

  // Two chains of sums take turns, since each addition waits for the one before it.
  template <std::size_t... Lane>
  [[gnu::always_inline]] void widen_and_add(const Elements& bits, std::size_t turn,
                                            std::index_sequence<Lane...> /*lanes*/) {
    const auto floats = reinterpret_cast<Vector<Float, lanes>>(bits);
    if constexpr (lanes == double_lanes) {
      add(floats, turn);
    } else {
      add(Doubles{floats[Lane]...}, 0);
      add(Doubles{floats[double_lanes + Lane]...}, 1);
    }
  }

  [[gnu::always_inline]] void add(const Doubles& values, std::size_t chain) {
    Doubles rest = values;
#pragma GCC unroll 4
    for (std::size_t piece = 0; piece + 1 < Pieces; ++piece) {
      const Doubles before = sums_[chain][piece];
      sums_[chain][piece] += rest;
      rest -= sums_[chain][piece] - before;
    }
    sums_[chain][Pieces - 1] += rest;
  }

  [[gnu::always_inline]] Findings findings(std::size_t masked_in_tail) const {
    Findings found{.masked = masked_in_tail};
#pragma GCC unroll 4
    for (std::size_t piece = 0; piece < Pieces; ++piece) {
      const Doubles both = (sums_[0][piece] - starts_[piece]) + (sums_[1][piece] - starts_[piece]);
      for (std::size_t lane = 0; lane < double_lanes; ++lane) found.sums[piece] += both[lane];
    }
    const Elements masked = masked_;
    const Words largest = largest_;
    const Words least = least_;
    for (std::size_t lane = 0; lane < lanes; ++lane) {
      const std::size_t last_word = ((lane + 1) * sizeof(Float) / 4) - 1;
      found.masked += static_cast<std::size_t>(masked[lane]);
      found.largest = std::max<std::uint32_t>(found.largest, largest[last_word]);
      found.least = std::min<std::uint32_t>(found.least, least[last_word]);
    }
    return found;
  }

  std::array<double, Pieces> starts_{};
  // NOLINTNEXTLINE(modernize-avoid-c-arrays): std::array drops the attribute.
  Doubles sums_[2][Pieces] = {};
  Words largest_{};
  Words least_ = ~Words{};
  Elements masked_{};
};

template <class Float, std::size_t RegisterBytes>
[[gnu::always_inline]] inline Findings pass_with(const Block& block, const Cuts& cuts) {
  if (cuts.pieces == 1) return Pass<Float, RegisterBytes, 1>::over(block, cuts.top);
  if (cuts.pieces == 2) return Pass<Float, RegisterBytes, 2>::over(block, cuts.top);
  if (cuts.pieces == 3) return Pass<Float, RegisterBytes, 3>::over(block, cuts.top);
  return Pass<Float, RegisterBytes, most_pieces>::over(block, cuts.top);
}

#ifdef __x86_64__
template <class Float>
[[gnu::target("avx2,fma")]] Findings pass_with_avx2(const Block& block, const Cuts& cuts) {
  return pass_with<Float, 32>(block, cuts);
}
#endif

template <class Float>
Findings pass(const Block& block, const Cuts& cuts) {
#ifdef __x86_64__
  if (chosen_path() == Path::avx2) return pass_with_avx2<Float>(block, cuts);
#endif
  return pass_with<Float, 16>(block, cuts);
}

template <class Float>
Term sum_of_zeros(const Block& block) {
  for (std::size_t i = 0; i < block.size; ++i) {
    const std::byte sign = block.elements[((i + 1) * sizeof(Float)) - 1];
    if (sign == std::byte{0} && block.keeps(i)) return {};
  }
  return {.negative = true};
}

template <class Float>
std::optional<BlockSum> sum_in_vectors(const Block& block, Cuts& cuts) {
  constexpr int fraction_bits = std::numeric_limits<Float>::digits - 1;
  constexpr int bias = std::numeric_limits<Float>::max_exponent - 1;

  Findings found = pass<Float>(block, cuts);
  // Made where the caller will find it, since a copy would stall on the stores before it.
  std::optional<BlockSum> sum(std::in_place);
  sum->count = static_cast<std::int64_t>(block.size - found.masked);
  if (sum->count == 0) return sum;
  const auto highest = static_cast<int>(found.largest >> (fraction_bits % 32));
  const auto lowest = static_cast<int>(found.least >> (fraction_bits % 32));
  if (lowest > highest) {
    sum->terms[sum->size++] = sum_of_zeros<Float>(block);
    return sum;
  }

  // All elements are multiples of 2^bottom, and lie below 2^top.
  const int top = highest - bias + 1;
  const int bottom = lowest - bias - fraction_bits;
  const int pieces = (top - bottom - 2 + piece_bits) / piece_bits;
  const bool in_range = highest <= 2 * bias && lowest > 0 && top <= 1000 && bottom >= -1022;
  // Only the last cut leaves an exact remainder whichever way it rounds.
  if (!in_range || pieces > most_pieces || (pieces > 2 && !rounds_to_nearest())) {
    sum.reset();
    return sum;
  }

  const Cuts guess = std::exchange(cuts, {pieces, std::min(top + 3, bottom + widest_span(pieces))});
  const bool covered = guess.pieces == 1
                           ? pieces == 1
                           : top <= guess.top && guess.top - bottom <= widest_span(guess.pieces);
  if (!covered) found = pass<Float>(block, cuts);
  sum->size = static_cast<std::size_t>(covered ? guess.pieces : pieces);
  for (std::size_t piece = 0; piece < sum->size; ++piece) {
    if (found.sums[piece] != 0) sum->terms[piece] = term_of_double(found.sums[piece]);
  }
  return sum;
}

#endif

}  // namespace

template <class Float>
std::optional<BlockSum> sum_floats([[maybe_unused]] const Block& block,
                                   [[maybe_unused]] Cuts& cuts) {
#ifdef RANKWISE_VECTORS
  if (chosen_path() != Path::scalar) return sum_in_vectors<Float>(block, cuts);
#endif
  return std::nullopt;
}

template std::optional<BlockSum> sum_floats<float>(const Block& block, Cuts& cuts);
template std::optional<BlockSum> sum_floats<double>(const Block& block, Cuts& cuts);

}  // namespace rankwise::detail
