#include "faults/schedule.hpp"

#include <algorithm>
#include <array>

#include "support/random.hpp"

namespace rankwise::test {
namespace {

using Bytes = std::vector<std::byte>;
using sim::Fault;

Step draw_step(Random& random, std::optional<std::int64_t> number) {
  const auto operation =
      static_cast<Operation>(random.between(0, static_cast<int>(Operation::any)));
  // A few payloads are so large that they travel in several slices.
  const bool huge = operation == Operation::broadcast && random.one_in(500);
  return {operation, huge ? 9'000'000 : random.between(0, random.one_in(2) ? 3 : 60), number};
}

std::vector<int> draw_ranks(Random& random, int world_size) {
  std::vector<int> ranks;
  for (int rank = 0; rank < world_size; ++rank) {
    if (random.one_in(2)) ranks.push_back(rank);
  }
  return ranks;
}

void strike(Schedule& schedule, Trouble trouble, Random& random) {
  const auto world_size = static_cast<int>(schedule.programs.size());
  const int rank = random.between(0, world_size - 1);
  std::vector<Step>& program = schedule.programs[static_cast<std::size_t>(rank)];
  const auto length = static_cast<int>(program.size());
  const auto step = program.begin() + random.between(0, length - 1);
  const auto on_the_wire = [&](Fault::Kind kind, bool some_ranks,
                               std::function<void(Bytes&)> damage) {
    const int exchange = random.between(0, 2 * length);
    schedule.faults.push_back({kind, rank, exchange,
                               some_ranks ? draw_ranks(random, world_size) : std::vector<int>(),
                               std::move(damage)});
  };
  const auto cut = static_cast<std::size_t>(random.between(0, 120));

  switch (trouble) {
    case Trouble::die_before: on_the_wire(Fault::Kind::die, false, nullptr); break;
    case Trouble::die_inside: on_the_wire(Fault::Kind::die, true, nullptr); break;
    case Trouble::stall: on_the_wire(Fault::Kind::stall, random.one_in(2), nullptr); break;
    case Trouble::other_operation: *step = draw_step(random, step->number); break;
    case Trouble::skip_call: program.erase(step); break;
    case Trouble::repeat_call: program.insert(step, Step(*step)); break;
    case Trouble::report_failure: step->operation = Operation::fail; break;
    case Trouble::truncate:
      on_the_wire(Fault::Kind::damage, true, [cut](Bytes& frame) { frame.resize(cut); });
      break;
    case Trouble::blank_tail:
      on_the_wire(Fault::Kind::damage, true, [cut](Bytes& frame) {
        std::ranges::fill(std::span(frame).subspan(std::min(cut, frame.size())), std::byte{0});
      });
      break;
    case Trouble::other_version:
      on_the_wire(Fault::Kind::damage, false, [](Bytes& frame) {
        if (frame.size() > 4) frame[4] = std::byte{99};
      });
      break;
  }
}

}  // namespace

std::string_view to_string(Trouble trouble) {
  constexpr std::array<std::string_view, trouble_kinds> names{
      "dies before an exchange", "dies inside one",     "stalls",
      "calls another operation", "skips a call",        "repeats a call",
      "reports a failure",       "sends too few bytes", "sends a blank tail",
      "speaks another version"};
  return names.at(static_cast<std::size_t>(trouble));
}

Schedule::Schedule(std::uint64_t seed) {
  Random random(seed);
  const bool numbered = random.one_in(2);
  std::vector<Step> steps(static_cast<std::size_t>(random.between(3, 8)));
  std::int64_t number = 0;
  for (Step& step : steps)
    step = draw_step(random, numbered ? std::optional(number++) : std::nullopt);
  programs.assign(static_cast<std::size_t>(random.between(2, 6)), steps);

  for (int left = random.one_in(20) ? 0 : random.between(1, 2); left > 0; --left) {
    troubles.push_back(static_cast<Trouble>(random.between(0, trouble_kinds - 1)));
    strike(*this, troubles.back(), random);
  }
}

}  // namespace rankwise::test
