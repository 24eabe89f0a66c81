#include "lessons/rounding.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdio>
#include <limits>
#include <set>

#include "lessons/dataset.hpp"
#include "stage/numbers.hpp"

namespace lessons {
namespace {

constexpr int largest_world = 8;

// No filler and no means of means: only the order of the additions changes.
template <class Float>
Task<> add_as_they_come(Rank& rank, const std::vector<double>& values, double& mean) {
  Float sum = 0;
  const auto stride = static_cast<std::size_t>(rank.world_size());
  for (auto id = static_cast<std::size_t>(rank.rank()); id < values.size(); id += stride)
    sum += static_cast<Float>(values[id]);
  co_await rank.all_reduce(std::span(&sum, 1));
  mean = sum / static_cast<Float>(values.size());
}

Task<> rankwise_average(Rank& rank, const std::vector<double>& values, double& mean) {
  const int world = rank.world_size();
  const rankwise::View mine(values.data() + rank.rank(), rankwise::DType::float64,
                            {(std::ssize(values) - rank.rank() + world - 1) / world}, {world});
  rankwise::Metrics metrics(rank.group());
  metrics.mean("loss", mine);
  const rankwise::Report report = co_await rank.call("sync", metrics.async_sync());
  mean = report["loss"];
}

// With all the decimals that tell two numbers of the type apart.
template <class Float>
std::string in_full(double value) {
  std::array<char, 32> text{};
  std::snprintf(text.data(), text.size(), "%.*f", std::numeric_limits<Float>::max_digits10, value);
  return text.data();
}

template <class Float>
Digits digits_of(double value, double truth) {
  using Bits = std::conditional_t<sizeof(Float) == 4, std::int32_t, std::int64_t>;
  const auto exact = static_cast<Float>(truth);
  const std::string text = in_full<Float>(value);
  const std::string wanted = in_full<Float>(exact);
  const auto split = std::ranges::mismatch(text, wanted).in1;
  return {{text.begin(), split},
          {split, text.end()},
          std::bit_cast<Bits>(static_cast<Float>(value)) - std::bit_cast<Bits>(exact)};
}

Run summarise(const std::vector<RoundingRow>& rows, Digits RoundingRow::* column) {
  std::set<std::int64_t> answers;
  for (const RoundingRow& row : rows) answers.insert((row.*column).ulps);
  const Digits& last = rows.back().*column;
  const Verdict verdict = answers == std::set<std::int64_t>{0} ? Verdict::right : Verdict::rounded;
  return {{verdict, counted(std::ssize(answers), "answer"),
           last.agreeing + last.differing + " on " + counted(largest_world, "rank")},
          {}};
}

template <class Float>
RoundingLesson lesson_in(const std::vector<double>& values) {
  const double truth = exact_mean(values).value;
  RoundingLesson lesson;
  for (int world = 1; world <= largest_world; ++world) {
    const auto mean_by = [&](const auto& program) {
      double mean = no_number;
      perform({.world_size = world, .timed = false},
              [&](Rank& rank) { return program(rank, values, mean); });
      return mean;
    };
    lesson.rows.push_back({world, digits_of<Float>(mean_by(add_as_they_come<Float>), truth),
                           digits_of<double>(mean_by(rankwise_average), truth)});
  }
  lesson.comparison = {{Verdict::right, "1 answer", in_full<double>(truth) + ", the exact mean"},
                       summarise(lesson.rows, &RoundingRow::usual),
                       summarise(lesson.rows, &RoundingRow::rankwise)};
  return lesson;
}

}  // namespace

std::vector<double> rounding_values(const RoundingSettings& settings) {
  require_within("samples", settings.samples, largest_world, most_samples);
  std::vector<double> values = loss_scores(settings.samples, settings.seed);
  for (double& value : values) value = settings.float64 ? value / 3 : static_cast<float>(value) / 3;
  return values;
}

RoundingLesson rounding_lesson(const RoundingSettings& settings) {
  const std::vector<double> values = rounding_values(settings);
  return settings.float64 ? lesson_in<double>(values) : lesson_in<float>(values);
}

}  // namespace lessons
