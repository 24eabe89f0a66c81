#include "rankwise/numeric/block_products.hpp"

#include <algorithm>

#include "rankwise/numeric/vectors.hpp"

namespace rankwise::detail {
namespace {

constexpr std::uint32_t float_sign = 0x80000000;

// Two arrays of floats. The kernels work on a copy of it, since the compiler takes each store for
// one that may change their members.
struct Factors {
  const std::byte* values;
  const std::byte* weights;
  std::size_t size;
};

// Makes a copy in which what is masked, or has no weight, is -0 with a weight of +0. That product
// changes no sum, nor its sign.
class Blanker {
 public:
  static constexpr std::size_t element_size = sizeof(float);

  Blanker(const Factors& factors, const std::uint8_t* mask) : factors_(factors), mask_(mask) {}

  template <std::size_t Lanes>
  [[gnu::always_inline]] void take(std::size_t first, std::size_t end) {
    using Bits = Vector<std::uint32_t, Lanes>;
    const Factors factors = factors_;
    const std::uint8_t* const mask = mask_;
    for (std::size_t i = first; i < end; i += Lanes) {
      Bits value;
      Bits weight;
      std::memcpy(&value, factors.values + (i * element_size), sizeof value);
      std::memcpy(&weight, factors.weights + (i * element_size), sizeof weight);
      Bits blank{};
      if (mask != nullptr) find_masked(blank, mask + i, std::make_index_sequence<Lanes>());
      blank |= reinterpret_cast<Bits>(weight << 1 == 0);
      value = (value & ~blank) | (blank & float_sign);
      weight &= ~blank;
      std::memcpy(&values_[i * element_size], &value, sizeof value);
      std::memcpy(&weights_[i * element_size], &weight, sizeof weight);
    }
  }

  /// On the scalar path there is no copy, and no sum will be made of what this gives.
  Factors blanked() {
    if (!sweep(*this, factors_.size)) return factors_;
    return {values_.data(), weights_.data(), factors_.size};
  }

 private:
  alignas(32) std::array<std::byte, largest_block * element_size> values_;
  alignas(32) std::array<std::byte, largest_block * element_size> weights_;
  Factors factors_;
  const std::uint8_t* mask_;
};

class Multiplier {
 public:
  static constexpr std::size_t element_size = sizeof(float);

  explicit Multiplier(const Factors& factors) : factors_(factors) {}

  template <std::size_t Lanes>
  [[gnu::always_inline]] void take(std::size_t first, std::size_t end) {
    using Bits = Vector<std::uint32_t, Lanes>;
    const Factors factors = factors_;
    Bits least_value = ~Bits{};
    Bits weight_bits{};
    Bits zero_weights{};
    for (std::size_t i = first; i < end; i += Lanes) {
      Bits value;
      Bits weight;
      std::memcpy(&value, factors.values + (i * element_size), sizeof value);
      std::memcpy(&weight, factors.weights + (i * element_size), sizeof weight);
      // Taking one off sends zeros to the far end, where they cannot be the least.
      const Bits magnitude = (value & ~float_sign) - 1;
      least_value = magnitude < least_value ? magnitude : least_value;
      weight_bits |= weight;
      zero_weights -= reinterpret_cast<Bits>(weight == 0);
      // A register of floats makes two of doubles.
      constexpr std::size_t half = (Lanes + 1) / 2;
      multiply(factors, i, std::make_index_sequence<half>());
      if constexpr (Lanes > 1) multiply(factors, i + half, std::make_index_sequence<half>());
    }
#pragma GCC unroll 8
    for (std::size_t lane = 0; lane < Lanes; ++lane) {
      least_value_ = std::min<std::uint32_t>(least_value_, least_value[lane]);
      weight_bits_ |= weight_bits[lane];
      zero_weights_ += zero_weights[lane];
    }
  }

  std::optional<BlockSum> sum(Cuts& cuts) {
    // A subnormal value may have been read as zero. The sum refuses all else that is unusual.
    constexpr std::uint32_t least_normal = 0x00800000;
    if (!sweep(*this, factors_.size) || least_value_ < least_normal - 1) return std::nullopt;
    return sum_floats<double>(
        {reinterpret_cast<const std::byte*>(products_.data()), factors_.size, nullptr}, cuts);
  }
  // These two are known after sum().
  bool has_signed_weight() const { return (weight_bits_ & float_sign) != 0; }
  std::int64_t zero_weights() const { return zero_weights_; }

 private:
  template <std::size_t... Lane>
  [[gnu::always_inline]] void multiply(const Factors& factors, std::size_t first,
                                       std::index_sequence<Lane...> /*lanes*/) {
    using Doubles = Vector<double, sizeof...(Lane)>;
    Vector<float, sizeof...(Lane)> value;
    Vector<float, sizeof...(Lane)> weight;
    std::memcpy(&value, factors.values + (first * element_size), sizeof value);
    std::memcpy(&weight, factors.weights + (first * element_size), sizeof weight);
    const Doubles product = Doubles{value[Lane]...} * Doubles{weight[Lane]...};
    std::memcpy(&products_[first], &product, sizeof product);
  }

  alignas(32) std::array<double, largest_block> products_;
  Factors factors_;
  std::uint32_t least_value_ = ~0U;
  std::uint32_t weight_bits_ = 0;
  std::uint32_t zero_weights_ = 0;
};

// A weight of zero is not counted, though its product is summed.
std::optional<WeightedBlockSum> sum_all_products(const Factors& factors,
                                                 std::array<Cuts, 2>& cuts) {
  Multiplier multiplier(factors);
  const std::optional<BlockSum> products = multiplier.sum(cuts[0]);
  if (!products || multiplier.has_signed_weight()) return std::nullopt;
  const std::int64_t count = products->count - multiplier.zero_weights();
  if (count == 0) return WeightedBlockSum{};
  const std::optional<BlockSum> weights =
      sum_floats<float>({factors.weights, factors.size, nullptr}, cuts[1]);
  if (!weights) return std::nullopt;
  return WeightedBlockSum{{products->terms, products->size, count},
                          {weights->terms, weights->size, count}};
}

}  // namespace

std::optional<WeightedBlockSum> sum_weighted_floats(const Block& block, const std::byte* weights,
                                                    std::array<Cuts, 2>& cuts) {
  const Factors factors{block.elements, weights, block.size};
  if (block.mask == nullptr) {
    // Left in, a value without weight can only have the sum refused, or change the sign of a zero.
    const std::optional<WeightedBlockSum> sums = sum_all_products(factors, cuts);
    if (sums && !std::ranges::all_of(sums->products.used(), &Term::is_zero)) return sums;
  }
  return sum_all_products(Blanker(factors, block.mask).blanked(), cuts);
}

std::optional<BlockSum> sum_multiplied_floats(const Block& block, const std::byte* others,
                                              Cuts& cuts) {
  const Factors factors{block.elements, others, block.size};
  if (block.mask == nullptr) return Multiplier(factors).sum(cuts);
  return Multiplier(Blanker(factors, block.mask).blanked()).sum(cuts);
}

}  // namespace rankwise::detail
