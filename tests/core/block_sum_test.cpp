// Every vector path gives the very state that the scalar one does. exact_sum_test.cpp holds that
// to an independent oracle.
#include "rankwise/numeric/block_sum.hpp"

#include <cfenv>
#include <cmath>
#include <numeric>

#include "rankwise/data/blocks.hpp"

#include "support/checks.hpp"
#include "support/random.hpp"

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace rankwise::test {
namespace {

using detail::SumPath;
using Flags = std::vector<std::uint8_t>;

// What a trainer may have done to the floating-point environment.
class Environment {
 public:
  explicit Environment([[maybe_unused]] int choice) {
    std::fegetenv(&saved_);
#ifdef __x86_64__
    constexpr unsigned flush_to_zero_and_denormals_are_zero = 0x8040;
    if (choice % 2 == 1) _mm_setcsr(_mm_getcsr() | flush_to_zero_and_denormals_are_zero);
    constexpr std::array modes{FE_TONEAREST, FE_TONEAREST, FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO};
    std::fesetround(modes.at(static_cast<std::size_t>(choice / 2 % 5)));
#endif
  }
  Environment(const Environment&) = delete;
  Environment& operator=(const Environment&) = delete;
  ~Environment() { std::fesetenv(&saved_); }

 private:
  std::fenv_t saved_{};
};

// A snapshot has every bit of a sum, where a report would round it.
detail::Bytes state_on(SumPath path, const View& values, const std::optional<View>& mask,
                       const std::optional<View>& weight) {
  detail::choose_sum_path(path);
  Metrics metrics(Group::solo());
  metrics.mean("x", values, {.mask = mask, .weight = weight, .nan = Nan::skip});
  detail::choose_sum_path(detail::sum_paths().back());
  try {
    return metrics.save();
  } catch (const AgreedError& error) {
    BOOST_TEST((error.code() == ErrorCode::invalid_weight));
    return {};
  }
}

void check_paths(const View& values, const std::optional<View>& mask, int round,
                 const std::optional<View>& weight = std::nullopt) {
  const detail::Bytes expected = state_on(SumPath::scalar, values, mask, weight);
  for (const SumPath path : detail::sum_paths()) {
    const Environment environment(round);
    BOOST_TEST((path == SumPath::scalar || state_on(path, values, mask, weight) == expected),
               "round " << round << ", path " << static_cast<int>(path) << ", "
                        << to_string(values.dtype()));
  }
}

std::size_t awkward_size(Random& random) {
  return static_cast<std::size_t>(random.one_in(3)
                                      ? random.between(1, 40)
                                      : (1024 * random.between(1, 2)) + random.between(-17, 17));
}

std::optional<View> some_mask(Random& random, std::size_t size) {
  if (random.one_in(2)) return std::nullopt;
  Flags flags(size);
  const int rarity = random.one_in(4) ? 3000 : 2;
  for (std::uint8_t& flag : flags)
    flag = random.one_in(rarity) ? static_cast<std::uint8_t>(random.between(1, 255)) : 0;
  return View(std::move(flags));
}

// Bands of exponents around each point where the kernel takes one more piece. Most elements lie at
// the top with one sign and nearly all bits set, which is what would overflow a piece's sum.
template <class Bits>
std::vector<Bits> awkward_floats(Random& random, std::size_t size, int fraction_bits) {
  const int infinite = (1 << (static_cast<int>(8 * sizeof(Bits)) - 1 - fraction_bits)) - 1;
  const int band = std::clamp((42 * random.between(1, 4)) - fraction_bits + random.between(-3, 3),
                              0, infinite - 1);
  int lowest = random.between(0, infinite - 1 - band);
  if (random.one_in(5)) lowest = random.one_in(2) ? random.between(0, 1) : infinite - 1 - band;
  const bool all_zero = random.one_in(15);
  const bool mixed_signs = random.one_in(2);

  std::vector<Bits> elements(size);
  for (Bits& element : elements) {
    // The cuts that one block leaves may suit the next, or just fail to.
    if ((&element - elements.data()) % 1024 == 0)
      lowest = std::clamp(lowest + random.between(-4, 4), 0, infinite - 1 - band);
    int exponent = random.one_in(8) ? random.between(lowest, lowest + band) : lowest + band;
    if (random.one_in(20)) exponent = lowest;
    if (random.one_in(8000)) exponent = infinite;
    const std::uint64_t ones = (std::uint64_t{1} << fraction_bits) - 1;
    std::uint64_t magnitude =
        (static_cast<std::uint64_t>(exponent) << fraction_bits) |
        (ones & (random.bits() | (random.one_in(2) ? ~std::uint64_t{0} << 3 : 0)));
    if (all_zero || random.one_in(50)) magnitude = 0;
    const std::uint64_t sign = mixed_signs ? random.bits() % 2 : 1;
    element = static_cast<Bits>(magnitude | (sign << ((8 * sizeof(Bits)) - 1)));
  }
  return elements;
}

template <class Bits>
void check_floats(DType dtype, int fraction_bits) {
  Random random(static_cast<std::uint64_t>(fraction_bits));
  for (int round = 0; round < 400; ++round) {
    const std::size_t size = awkward_size(random);
    const std::vector<Bits> elements = awkward_floats<Bits>(random, size, fraction_bits);
    check_paths(View(elements.data(), dtype, {std::ssize(elements)}), some_mask(random, size),
                round);
  }
}

}  // namespace

BOOST_AUTO_TEST_SUITE(block_sums)

BOOST_AUTO_TEST_CASE(ordinary_values_take_each_vector_path) {
  BOOST_TEST(detail::sum_paths().size() >= 2U);
  const Doubles values{0.1, -3e5, 2e-9, 0};
  for (const SumPath path : detail::sum_paths()) {
    detail::choose_sum_path(path);
    detail::Cuts cuts;
    const auto sum =
        detail::sum_floats<double>({View(values).data(), values.size(), nullptr}, cuts);
    BOOST_TEST(sum.has_value() == (path != SumPath::scalar));
  }
}

BOOST_AUTO_TEST_CASE(float64) { check_floats<std::uint64_t>(DType::float64, 52); }
BOOST_AUTO_TEST_CASE(float32) { check_floats<std::uint32_t>(DType::float32, 23); }
BOOST_AUTO_TEST_CASE(bfloat16) { check_floats<std::uint16_t>(DType::bfloat16, 7); }

BOOST_AUTO_TEST_CASE(float16) { check_floats<std::uint16_t>(DType::float16, 10); }

BOOST_AUTO_TEST_CASE(every_16_bit_float_on_its_own) {
  for (const DType dtype : {DType::float16, DType::bfloat16}) {
    std::vector<std::uint16_t> patterns(1 << 16);
    std::iota(patterns.begin(), patterns.end(), 0);
    const auto by_pattern = [&](SumPath path) {
      detail::choose_sum_path(path);
      Metrics metrics(Group::solo());
      metrics.sum("x", View(patterns.data(), dtype, {std::ssize(patterns)}), {.by = patterns});
      return metrics.save();
    };
    const detail::Bytes expected = by_pattern(SumPath::scalar);
    BOOST_TEST((by_pattern(detail::sum_paths().back()) == expected));
  }
}

BOOST_AUTO_TEST_CASE(ordinary_weights_take_the_vector_path) {
  const std::vector<float> values{0.1F, -3e5F, 7};
  const Ids weights{3, 0, 1 << 24};
  std::array<detail::Cuts, 2> cuts;
  const auto sum = detail::sum_weighted_block(DType::float32, {View(values).data(), 3, nullptr},
                                              DType::int64, View(weights).data(), cuts);
  BOOST_TEST((sum && sum->weights.count == 2));
}

BOOST_AUTO_TEST_CASE(weighted_float32) {
  Random random(2);
  for (int round = 0; round < 400; ++round) {
    const std::size_t size = awkward_size(random);
    const auto values = awkward_floats<std::uint32_t>(random, size, 23);
    auto weights = awkward_floats<std::uint32_t>(random, size, 23);
    for (std::uint32_t& weight : weights) {
      if (round % 20 > 0 && (weight << 1 != 0 || random.one_in(2))) weight &= 0x7FFFFFFF;
    }
    check_paths(View(values.data(), DType::float32, {std::ssize(values)}), some_mask(random, size),
                round, View(weights.data(), DType::float32, {std::ssize(weights)}));
  }
}

// Each is at an edge of what float32 holds, on one side or the other.
BOOST_AUTO_TEST_CASE(wider_values_and_weights) {
  const auto check = [](const View& edge) {
    for (int round = 0; round < 2; ++round) {
      check_paths(edge, std::nullopt, round, 3.0F);
      check_paths(0.1F, std::nullopt, round, edge);
    }
  };
  for (const double edge : {0.0, 1 + 0x1p-23, 1 + 0x1p-24, 0x1p-126, 0x1p-127, 0x1p-149, 0x1p-1074,
                            0x1.fffffep127, 0x1p128, 0x1p385, inf}) {
    check(edge);
    check(-edge);
  }
  for (const std::int64_t edge : Ids{1 << 24, (1 << 24) + 1, (1LL << 32) + 1, (1LL << 62) + 1}) {
    check(edge);
    check(-edge);
    check(static_cast<std::uint64_t>(-edge));
  }
  const std::array<std::uint8_t, 8> bytes{200, 60};
  for (int dtype = 0; dtype <= static_cast<int>(DType::float64); ++dtype)
    check(View(bytes.data(), static_cast<DType>(dtype), {}));
}

BOOST_AUTO_TEST_CASE(every_dtype_as_strided_values_and_as_a_mask_of_rows) {
  Random random(1);
  std::vector<std::uint64_t> memory(1500);
  for (std::uint64_t& word : memory) word = random.one_in(3) ? random.bits() << 63 : random.bits();
  for (int values = 0; values <= static_cast<int>(DType::float64); ++values) {
    for (int mask = 0; mask <= static_cast<int>(DType::float64); ++mask) {
      check_paths(View(memory.data(), static_cast<DType>(values), {300, 5},
                       mask % 2 == 0 ? Shape{5, 1} : Shape{1, 300}),
                  View(memory.data() + 7, static_cast<DType>(mask), {300}), 0);
    }
  }
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace rankwise::test
