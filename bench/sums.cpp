// An exact sum through the public interface, beside an ordered loop and Eigen's vectorised sum.
#include <cmath>
#include <map>
#include <random>
#include <string>

#include <benchmark/benchmark.h>

#include "rankwise/rankwise.hpp"

namespace {

template <class T>
using Array = Eigen::Array<T, Eigen::Dynamic, 1>;

constexpr Eigen::Index in_cache = 1 << 15;
constexpr Eigen::Index from_memory = 1 << 25;

// Log-normal values, like losses. A mask keeps 7 in 10, at random.
template <class T>
struct Input {
  Array<T> values;
  Array<T> weights;
  Array<bool> mask;

  explicit Input(Eigen::Index size) : values(size), mask(size) {
    std::mt19937_64 engine(1);
    std::lognormal_distribution<float> lognormal;
    std::uniform_real_distribution<double> uniform;
    for (Eigen::Index i = 0; i < std::min(size, in_cache); ++i) {
      values[i] = static_cast<T>(lognormal(engine) * (1 + uniform(engine)));
      mask[i] = uniform(engine) < 0.7;
    }
    for (Eigen::Index i = in_cache; i < size; ++i) {
      values[i] = values[i % in_cache];
      mask[i] = mask[i % in_cache];
    }
    weights = values.head(in_cache).reverse();
  }
};

enum class Variant : std::uint8_t { plain, masked, weighted };

// Eigen has no vectorised select by a bool array, so its masked sum is a product. Both floors are
// free of branches.
template <class T, class Sum>
double ordered_loop(const Input<T>& input, Variant variant) {
  Sum sum = 0;
  const auto add_all = [&](const auto& factor) {
    for (Eigen::Index i = 0; i < input.values.size(); ++i)
      sum += static_cast<Sum>(input.values[i]) * factor(i);
  };
  if (variant == Variant::plain) add_all([](Eigen::Index) { return Sum{1}; });
  if (variant == Variant::masked)
    add_all([&](Eigen::Index i) { return static_cast<Sum>(input.mask[i]); });
  if (variant == Variant::weighted)
    add_all([&](Eigen::Index i) { return static_cast<Sum>(input.weights[i]); });
  return static_cast<double>(sum);
}

template <class T, class Sum>
double eigen_sum(const Input<T>& input, Variant variant) {
  const auto& values = input.values.template cast<Sum>();
  if (variant == Variant::masked) return (values * input.mask.template cast<Sum>()).sum();
  if (variant == Variant::weighted) return (values * input.weights.template cast<Sum>()).sum();
  return values.sum();
}

template <class T>
rankwise::Report exact(const Input<T>& input, Variant variant, rankwise::Metrics& metrics) {
  if (variant == Variant::plain) metrics.sum("x", input.values);
  if (variant == Variant::masked) metrics.sum("x", input.values, {.mask = input.mask});
  if (variant == Variant::weighted) metrics.mean("x", input.values, {.weight = input.weights});
  return metrics.sync();
}

template <class T, class Sum = T>
void compare(const std::string& work, const std::shared_ptr<const Input<T>>& input,
             Variant variant) {
  rankwise::Metrics checked(rankwise::Group::solo());
  const double scale =
      variant == Variant::weighted ? input->weights.template cast<double>().sum() : 1;
  const double answer = scale * exact(*input, variant, checked)["x"];
  // In float64, since a float32 loop stops growing long before the end.
  for (const double other :
       {ordered_loop<T, double>(*input, variant), eigen_sum<T, double>(*input, variant)}) {
    if (!(std::abs(other / answer - 1) < 1e-9))
      throw std::logic_error("the answers differ for " + work);
  }

  const auto add = [&work](const char* contender, const auto& run) {
    benchmark::RegisterBenchmark(work + "|" + contender, [run](benchmark::State& state) {
      rankwise::Metrics metrics(rankwise::Group::solo());
      for ([[maybe_unused]] auto round : state) benchmark::DoNotOptimize(run(metrics));
    });
  };
  add("rankwise", [=](rankwise::Metrics& metrics) { return exact(*input, variant, metrics); });
  add("ordered loop", [=](auto& /*metrics*/) { return ordered_loop<T, Sum>(*input, variant); });
  add("Eigen", [=](auto& /*metrics*/) { return eigen_sum<T, Sum>(*input, variant); });
}

template <class T>
void compare_all(const std::string& dtype) {
  for (const auto& [place, size] : std::map<std::string, Eigen::Index>{
           {" in cache", in_cache}, {" from memory", from_memory}}) {
    const auto input = std::make_shared<const Input<T>>(size);
    compare<T>(dtype + place, input, Variant::plain);
    compare<T>(dtype + place + ", masked", input, Variant::masked);
  }
}

}  // namespace

int main(int argc, char** argv) try {
  benchmark::Initialize(&argc, argv);
  compare_all<float>("float32");
  compare_all<double>("float64");
  compare<Eigen::bfloat16, float>(
      "bfloat16 in cache", std::make_shared<Input<Eigen::bfloat16>>(in_cache), Variant::plain);
  compare<float>("float32 in cache, weighted", std::make_shared<Input<float>>(in_cache),
                 Variant::weighted);
  compare<double>("float64 in cache, weighted", std::make_shared<Input<double>>(in_cache),
                  Variant::weighted);

  // Every block spans 2,000 binary orders of magnitude, which leaves only the scalar path.
  const auto worst = std::make_shared<Input<double>>(in_cache);
  for (Eigen::Index i = 0; i < in_cache; ++i)
    worst->values[i] = std::ldexp(worst->values[i], static_cast<int>(i * 7 % 2000) - 1000);
  compare<double>("float64 in cache, worst case", worst, Variant::plain);
  benchmark::RunSpecifiedBenchmarks();
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 1;
}
