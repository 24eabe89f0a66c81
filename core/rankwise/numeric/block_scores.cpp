// A quotient is found as 26 leading bits and a correction, whose sum is within 2^-74 of it. If that
// sum rounds alike when it is moved 2^-70 either way, then so does the exact quotient. The bounds
// hold whether or not the compiler fuses a product with a sum.
#include "rankwise/numeric/block_scores.hpp"

#include <algorithm>
#include <bit>
#include <limits>

#include "rankwise/numeric/vectors.hpp"

namespace rankwise::detail {
namespace {

class Standardizer {
 public:
  static constexpr std::size_t element_size = sizeof(double);

  // Among such numbers and zero, no step overflows or meets a subnormal.
  static bool is_moderate(double number) {
    return (std::bit_cast<std::uint64_t>(number) & magnitude_bits) - least < span;
  }

  Standardizer(double* values, double mean, double scale)
      : values_(values), mean_(mean), scale_(scale) {}

  template <std::size_t Lanes>
  [[gnu::always_inline]] void take(std::size_t first, std::size_t end) const {
    using Doubles = Vector<double, Lanes>;
    using Bits = Vector<std::uint64_t, Lanes>;
    const double mean = mean_;
    const double inverse = 1 / scale_;
    const auto scale_head = std::bit_cast<double>(std::bit_cast<std::uint64_t>(scale_) & head_bits);
    const double scale_tail = scale_ - scale_head;
    for (std::size_t i = first; i < end; i += Lanes) {
      Bits bits;
      std::memcpy(&bits, values_ + i, sizeof bits);
      const Bits magnitude = bits & magnitude_bits;
      const auto moderate = reinterpret_cast<Bits>((magnitude - least < span) | (magnitude == 0));
      const auto x = reinterpret_cast<Doubles>(bits & moderate);

      // Knuth's two-sum: high + low is x - mean.
      const Doubles high = x - mean;
      const Doubles moved = high - x;
      const Doubles low = (x - (high - moved)) - (mean + moved);

      // Both products are exact, and so is the first difference.
      const auto head =
          reinterpret_cast<Doubles>(reinterpret_cast<Bits>(high * inverse) & head_bits);
      const Doubles remainder = ((high - (head * scale_head)) - (head * scale_tail)) + low;
      const Doubles correction = remainder * inverse;
      const Doubles doubt = head * 0x1p-70;
      const Doubles score = head + (correction + doubt);
      const auto certain = reinterpret_cast<Bits>(score == head + (correction - doubt));

      // With all bits set, it is NaN.
      bits = reinterpret_cast<Bits>(score) | ~(moderate & certain);
      std::memcpy(values_ + i, &bits, sizeof bits);
    }
  }

 private:
  static constexpr std::uint64_t magnitude_bits = ~std::uint64_t{0} >> 1;
  static constexpr std::uint64_t head_bits = ~std::uint64_t{0} << 27;
  static constexpr auto least = std::bit_cast<std::uint64_t>(0x1p-200);
  static constexpr std::uint64_t span = std::bit_cast<std::uint64_t>(0x1p200) - least;

  double* values_;
  double mean_;
  double scale_;
};

}  // namespace

void standardize(std::span<double> values, double mean, double scale) {
  const bool centred = std::bit_cast<std::uint64_t>(mean) << 1 == 0;
  const bool suits = (centred || Standardizer::is_moderate(mean)) &&
                     Standardizer::is_moderate(scale) && rounds_to_nearest();
  const Standardizer standardizer(values.data(), mean, scale);
  if (!suits || !sweep(standardizer, values.size()))
    std::ranges::fill(values, std::numeric_limits<double>::quiet_NaN());
}

}  // namespace rankwise::detail
