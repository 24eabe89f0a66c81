// Every vector path gives the very state that the scalar one does. exact_sum_test.cpp holds that
// to an independent oracle.
#include "rankwise/numeric/block_sum.hpp"

#include <cfenv>
#include <cmath>
#include <functional>
#include <numeric>

#include "rankwise/data/blocks.hpp"
#include "rankwise/metrics/window.hpp"
#include "rankwise/numeric/block_scores.hpp"

#include "core/short_floats.hpp"
#include "support/checks.hpp"
#include "support/random.hpp"

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace rankwise::test {
namespace {

using detail::Path;
using Flags = std::vector<std::uint8_t>;

// Both as operands and as results. WebAssembly has no such mode.
[[maybe_unused]] void flush_subnormals_to_zero() {
#ifdef __x86_64__
  constexpr unsigned flush_to_zero_and_denormals_are_zero = 0x8040;
  _mm_setcsr(_mm_getcsr() | flush_to_zero_and_denormals_are_zero);
#elif defined(__aarch64__)
  constexpr std::uint64_t flush_to_zero = 1 << 24;
  std::uint64_t control = 0;
  asm volatile("mrs %0, fpcr" : "=r"(control));
  asm volatile("msr fpcr, %0" : : "r"(control | flush_to_zero));
#endif
}

// What a trainer may have done to the floating-point environment.
class Environment {
 public:
  explicit Environment([[maybe_unused]] int choice) {
    std::fegetenv(&saved_);
#ifndef __EMSCRIPTEN__
    if (choice % 2 == 1) flush_subnormals_to_zero();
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

// `compute` must give the same on every path, in the environment of that round.
void check_paths(int round, const std::function<detail::Bytes()>& compute) {
  detail::choose_path(Path::scalar);
  const detail::Bytes expected = compute();
  for (const Path path : detail::available_paths()) {
    detail::choose_path(path);
    const Environment environment(round);
    BOOST_TEST((path == Path::scalar || compute() == expected),
               "round " << round << ", path " << static_cast<int>(path));
  }
}

// A state has every bit of a sum, where a report would round it. It has bad weights and labels too.
void check_states(int round, const std::function<void(Recorder&)>& record) {
  check_paths(round, [&] {
    detail::Window window(Group::solo(), std::nullopt);
    record(window);
    detail::Writer out;
    window.table.write(out);
    return detail::Bytes(out.bytes().begin(), out.bytes().end());
  });
}

void check_verbs(const View& values, const std::optional<View>& mask, int round) {
  const Nan nan = round % 3 == 0 ? Nan::propagate : Nan::skip;
  BOOST_TEST_CONTEXT(to_string(values.dtype())) {
    check_states(round, [&](Recorder& verbs) {
      verbs.count("count", values, {.mask = mask, .nan = nan});
      verbs.mean("mean", values, {.mask = mask, .nan = nan});
      verbs.min("min", values, {.mask = mask, .nan = nan});
      verbs.max("max", values, {.mask = mask, .nan = nan});
      verbs.var("var", values, {.mask = mask, .nan = nan});
    });
  }
}

void check_pair(const View& values, const View& others, const std::optional<View>& mask,
                int round) {
  check_states(round, [&](Recorder& verbs) {
    verbs.mean("mean", values, {.mask = mask, .weight = others, .nan = Nan::skip});
    verbs.ratio("ratio", values, others, {.mask = mask, .nan = Nan::skip});
    verbs.correlation("correlation", values, others, {.mask = mask, .nan = Nan::skip});
  });
}

void check_whiten(const View& values, const WhitenOptions& options, int round) {
  check_paths(round, [&] {
    const View scores = whiten(Group::solo(), values, options);
    return detail::Bytes(scores.data(), scores.data() + detail::byte_size(scores));
  });
}

DType any_dtype(Random& random, DType last = DType::float64) {
  return static_cast<DType>(random.between(0, static_cast<int>(last)));
}

// Integers in that dtype, wrapped around or as near as it gets, with a gap after each.
View stored_as(DType dtype, const Ids& numbers) {
  const std::size_t size = size_of(dtype);
  const auto memory = std::make_shared<detail::Bytes>(2 * size * numbers.size());
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    std::byte* const place = &(*memory)[2 * size * i];
    if (!store_term(detail::term_of_integer(numbers[i]), dtype, place))
      std::memcpy(place, &numbers[i], size);
  }
  return {memory->data(), dtype, {std::ssize(numbers)}, {2}, memory};
}

detail::TypedBlock block_of(const View& view) {
  return {{view.data(), static_cast<std::size_t>(view.size()), nullptr}, view.dtype()};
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
    const View values(elements.data(), dtype, {std::ssize(elements)});
    const std::optional<View> mask = some_mask(random, size);
    check_verbs(values, mask, round);
    if (round % 7 == 0) check_whiten(values, {.mask = mask, .nan = Nan::skip}, round / 7);
  }
}

}  // namespace

BOOST_AUTO_TEST_SUITE(block_sums)

BOOST_AUTO_TEST_CASE(ordinary_values_take_each_vector_path) {
  BOOST_TEST(detail::available_paths().size() >= 2U);
  const View doubles{0.1, -3e5, 2e-9, 0.0};
  const View floats{0.1F, -3e5F, 7.0F, 0.0F};
  const View weights{3, 0, 1 << 24, 1};
  for (const Path path : detail::available_paths()) {
    detail::choose_path(path);
    const bool fast = path != Path::scalar;
    std::array<detail::Cuts, 2> cuts;
    BOOST_TEST(sum_block(block_of(doubles), cuts[0]).has_value() == fast);
    BOOST_TEST(range_of_block(block_of(doubles)).has_value() == fast);
    BOOST_TEST(range_of_block(block_of(floats)).has_value() == fast);
    BOOST_TEST(sum_squared_block(block_of(floats), cuts[0]).has_value() == fast);
    BOOST_TEST(sum_weighted_block(block_of(floats), block_of(weights), cuts).has_value() == fast);
    Doubles scores = doubles.to_vector<double>();
    detail::standardize(scores, 0.1, 0.7);
    for (const double score : scores) BOOST_TEST(std::isfinite(score) == fast);
  }
}

#if defined(__x86_64__) || defined(__aarch64__)
// An emulator that ignored these modes would let the other cases pass for nothing.
BOOST_AUTO_TEST_CASE(each_environment_changes_plain_arithmetic) {
  const volatile double subnormal = 0x1p-1030;
  const volatile double tiny = 1e-30;
  for (int choice = 0; choice < 10; ++choice) {
    const Environment environment(choice);
    BOOST_TEST((subnormal * 0x1p100 == 0) == (choice % 2 == 1));
    BOOST_TEST((1 + tiny == 1 - tiny) == (choice < 4));
  }
}
#endif

BOOST_AUTO_TEST_CASE(float64) { check_floats<std::uint64_t>(DType::float64, 52); }
BOOST_AUTO_TEST_CASE(float32) { check_floats<std::uint32_t>(DType::float32, 23); }
BOOST_AUTO_TEST_CASE(bfloat16) { check_floats<std::uint16_t>(DType::bfloat16, 7); }

BOOST_AUTO_TEST_CASE(float16) { check_floats<std::uint16_t>(DType::float16, 10); }

BOOST_AUTO_TEST_CASE(every_16_bit_float_on_its_own) {
  for (const DType dtype : {DType::float16, DType::bfloat16}) {
    const std::vector<std::uint16_t> patterns = patterns_of_16_bits();
    check_states(0, [&](Recorder& verbs) {
      verbs.sum("x", View(patterns.data(), dtype, {std::ssize(patterns)}), {.by = patterns});
    });
  }
}

// Each decides a result alone, in a register and in what is left over.
BOOST_AUTO_TEST_CASE(special_values_among_zeros_of_either_sign) {
  int round = 0;
  for (const double special : {0.0, 0x1p-149, 0x1p-126, 0x1.fffffep127, inf, not_a_number}) {
    for (const double sign : {1.0, -1.0}) {
      for (std::size_t place = 0; place < 22; ++place, ++round) {
        Doubles doubles(11, place < 11 ? 0.0 : -0.0);
        doubles[place % 11] = std::copysign(special, sign);
        const std::vector<float> floats(doubles.begin(), doubles.end());
        for (const View& values : {View(doubles), View(floats)}) {
          check_verbs(values, std::nullopt, round);
          check_verbs(values, values, round);
          check_pair(values, Ids(11, 3), std::nullopt, round);
          check_pair(std::vector(11, -0.0F), values, std::nullopt, round);
          check_whiten(values, {.nan = Nan::skip, .epsilon = 0}, round);
        }
      }
    }
  }
}

BOOST_AUTO_TEST_CASE(a_value_without_weight_leaves_no_trace) {
  int round = 0;
  for (const double hidden : {0.0, 1.0, -1.0, 0x1p-149, inf, not_a_number}) {
    for (const float others : {-0.0F, 2.0F}) {
      for (const float nothing : {0.0F, -0.0F}) {
        for (std::size_t place = 0; place < 11; ++place, ++round) {
          std::vector<float> values(11, others);
          std::vector<float> weights(11, 3);
          values[place] = static_cast<float>(hidden);
          weights[place] = nothing;
          check_pair(values, weights, std::nullopt, round);
          check_pair(values, std::vector(11, nothing), std::nullopt, round);
        }
      }
    }
  }
}

BOOST_AUTO_TEST_CASE(pairs_of_float32) {
  Random random(2);
  for (int round = 0; round < 400; ++round) {
    const std::size_t size = awkward_size(random);
    const auto values = awkward_floats<std::uint32_t>(random, size, 23);
    auto weights = awkward_floats<std::uint32_t>(random, size, 23);
    for (std::uint32_t& weight : weights) {
      if (round % 20 > 0 && (weight << 1 != 0 || random.one_in(2))) weight &= 0x7FFFFFFF;
    }
    check_pair(View(values.data(), DType::float32, {std::ssize(values)}),
               View(weights.data(), DType::float32, {std::ssize(weights)}), some_mask(random, size),
               round);
  }
}

// Each is at an edge of what float32 holds, on one side or the other.
BOOST_AUTO_TEST_CASE(wider_values_and_weights) {
  const auto check = [](const View& edge) {
    for (int round = 0; round < 2; ++round) {
      check_verbs(edge, std::nullopt, round);
      check_pair(edge, 3.0F, std::nullopt, round);
      check_pair(0.1F, edge, std::nullopt, round);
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
      check_verbs(View(memory.data(), static_cast<DType>(values), {300, 5},
                       mask % 2 == 0 ? Shape{5, 1} : Shape{1, 300}),
                  View(memory.data() + 7, static_cast<DType>(mask), {300}), 0);
    }
  }
}

BOOST_AUTO_TEST_CASE(classes_of_every_dtype_some_ignored_and_some_invalid) {
  Random random(3);
  for (int round = 0; round < 300; ++round) {
    const std::size_t size = awkward_size(random);
    const int classes = random.one_in(3) ? random.between(31, 33) : random.between(1, 6);
    const std::int64_t padding = random.one_in(2) ? -100 : 0;
    const auto some_classes = [&](int one_padding_in) {
      Ids numbers(size);
      for (std::int64_t& number : numbers) {
        number = random.one_in(one_padding_in) ? padding : random.between(0, classes - 1);
        if (random.one_in(8000)) number = random.one_in(2) ? classes : std::int64_t{1} << 32;
      }
      return stored_as(any_dtype(random, DType::float16), numbers);
    };
    const View predictions = some_classes(8000);
    const View labels = some_classes(10);
    LabelOptions options{.mask = some_mask(random, size)};
    if (!random.one_in(5)) options.ignore = padding;
    if (random.one_in(10)) options.weight = 0.5;
    check_states(round, [&](Recorder& verbs) {
      verbs.classify("x", predictions, labels, classes, options);
    });
  }
}

// The scalar path takes one row at a time, and the others sort the rows by key.
BOOST_AUTO_TEST_CASE(rows_of_any_length_by_keys_of_every_kind) {
  Random random(4);
  for (int round = 0; round < 60; ++round) {
    const std::int64_t width = std::array{1, 2, 3, 8, 256}.at(static_cast<std::size_t>(round % 5));
    // Some are too many to be sorted at once.
    const std::int64_t rows = round < 5 ? (16'384 / width) + 3 : random.between(15, 70);
    const auto elements =
        awkward_floats<std::uint32_t>(random, static_cast<std::size_t>(rows * width), 23);
    const View values(elements.data(), DType::float32, {rows, width},
                      random.one_in(2) ? Shape{width, 1} : Shape{1, rows});
    Ids numbers;
    Ids labels;
    std::vector<std::string> texts;
    for (const int spread = random.between(0, 100); std::ssize(numbers) < rows;) {
      numbers.push_back(random.between(-spread, spread) * (round % 2 == 0 ? 1 : 1LL << 40));
      labels.push_back(random.between(0, 1));
      texts.push_back(std::to_string(numbers.back()));
    }
    const Keys by =
        random.one_in(4) ? Keys(texts) : Keys(stored_as(any_dtype(random, DType::uint64), numbers));
    const std::optional<View> mask = some_mask(random, numbers.size());
    const View weight = random.one_in(2) ? View(2.5) : stored_as(any_dtype(random), labels);
    check_states(round, [&](Recorder& verbs) {
      verbs.mean("mean", values, {.mask = mask, .weight = weight, .by = by});
      verbs.max("max", values, {.mask = mask, .nan = Nan::skip, .by = by});
      verbs.auroc("auroc", values, labels, {.mask = mask, .by = by});
    });
  }
}

BOOST_AUTO_TEST_CASE(verbs_that_take_whole_rows) {
  Random random(7);
  for (int round = 0; round < 40; ++round) {
    // The first has several bands of columns, and the second several products of rows.
    const std::int64_t width = round == 0 ? 53 : random.between(1, round == 1 ? 2 : 14);
    const std::int64_t rows = round == 1 ? 2100 : width + random.between(1, 20);
    const auto size = static_cast<std::size_t>(rows * width);
    const auto singles = awkward_floats<std::uint32_t>(random, size, 23);
    const auto doubles = awkward_floats<std::uint64_t>(random, size, 52);
    const auto dtype = static_cast<DType>(static_cast<int>(DType::float16) + (round % 4));
    const void* const data =
        dtype == DType::float64 ? static_cast<const void*>(doubles.data()) : singles.data();
    const View values(data, dtype, {rows, width},
                      random.one_in(2) ? Shape{width, 1} : Shape{1, rows});
    Ids labels(static_cast<std::size_t>(rows));
    for (std::int64_t& label : labels) label = random.between(0, static_cast<int>(width) - 1);
    const Nan nan = round % 3 == 0 ? Nan::propagate : Nan::skip;
    check_states(round, [&](Recorder& verbs) {
      verbs.covariance("covariance", values, {.nan = nan});
      verbs.top_k("top_k", values, labels, (width + 1) / 2, {.nan = nan});
    });
  }
}

BOOST_AUTO_TEST_CASE(whitening_values_of_every_dtype_far_from_their_mean_and_near_it) {
  Random random(5);
  for (int round = 0; round < 100; ++round) {
    const std::size_t size = awkward_size(random);
    const int exponent = 1023 + random.between(-220, 220);
    const double centre = random.one_in(2) ? 0 : random.real(exponent, exponent + 50);
    Doubles reals(size);
    Ids integers(size);
    for (double& real : reals) real = centre + random.real(exponent - 8, exponent);
    for (std::int64_t& integer : integers) integer = random.between(-99, 99);
    const WhitenOptions options{.mask = some_mask(random, size), .epsilon = round % 3 * 1e-8};
    check_whiten(reals, options, round % 4);
    check_whiten(stored_as(any_dtype(random), integers), options, round % 4);
  }
}

// x - mean is scale times a tie between two doubles, or lies just beside that.
BOOST_AUTO_TEST_CASE(a_score_near_a_tie_is_right_or_is_left_to_the_scalar_path) {
  Random random(6);
  int decided = 0;
  for (int round = 0; round < 2000; ++round) {
    const double scale = random.between(1, 1 << 12);
    const double below = 1 + (static_cast<double>(random.bits() >> 30) * 0x1p-34);
    const int side = random.between(-1, 1);
    const double mean = -scale * (0x1p-53 + std::ldexp(side, -random.between(55, 90)));
    const double expected = side > 0 ? std::nextafter(below, 2) : below;
    for (const Path path : detail::available_paths()) {
      detail::choose_path(path);
      Doubles scores(5, scale * below);
      detail::standardize(scores, mean, scale);
      for (const double score : scores) BOOST_TEST((std::isnan(score) || score == expected));
      decided += std::isnan(scores[0]) ? 0 : 1;
    }
  }
  BOOST_TEST(decided > 300);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace rankwise::test
