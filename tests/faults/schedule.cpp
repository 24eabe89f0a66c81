#include "faults/schedule.hpp"

#include <algorithm>
#include <array>

#include "support/random.hpp"

namespace rankwise::test {
namespace {

using Bytes = std::vector<std::byte>;
using sim::Fault;

using Repertoire = std::vector<Operation>;

// Most jobs dwell on one kind of state, so that a few steps can save it, load it and use it.
Repertoire draw_repertoire(Random& random, const Setup& setup) {
  using enum Operation;
  Repertoire operations;
  const int theme = random.between(0, 3);
  if (theme == 0) {
    operations = {sync, sync, save_metrics, flush};
  } else if (theme == 1) {
    operations = {finish, save_evaluation, save_evaluation, flush};
  } else {
    for (int kind = 0; kind < static_cast<int>(fail); ++kind)
      operations.push_back(static_cast<Operation>(kind));
  }
  if (!setup.has_sink) std::erase(operations, flush);
  return operations;
}

Step draw_step(Random& random, const Repertoire& operations, std::optional<std::int64_t> number) {
  const Operation operation =
      operations[static_cast<std::size_t>(random.bits() % operations.size())];
  // A few payloads are so large that they travel in several slices.
  const bool huge = operation == Operation::broadcast && random.one_in(500);
  return {operation, huge ? 9'000'000 : random.between(0, random.one_in(8) ? 40 : 4), number};
}

std::vector<int> draw_ranks(Random& random, int world_size) {
  std::vector<int> ranks;
  for (int rank = 0; rank < world_size; ++rank) {
    if (random.one_in(2)) ranks.push_back(rank);
  }
  return ranks;
}

Setup draw_setup(Random& random, int world_size) {
  Setup setup;
  setup.verb = static_cast<Verb>(random.between(0, static_cast<int>(Verb::classify)));
  if (random.one_in(4)) setup.size = 1'000'000;
  setup.has_sink = random.one_in(2);
  if (random.one_in(2)) setup.root = random.between(0, world_size - 1);
  setup.has_copies = random.one_in(3);
  setup.snapshots_after_sync = random.one_in(2);
  return setup;
}

// A closing call serves the flushes of ranks that have more batches.
std::vector<Step> with_own_flushes(const std::vector<Step>& steps, Random& random) {
  std::vector<Step> own;
  for (const Step& step : steps) {
    while (is_closing(step.operation) && random.one_in(6))
      own.push_back(draw_step(random, {Operation::flush}, std::nullopt));
    own.push_back(step);
  }
  return own;
}

Restart draw_restart(Random& random, const Setup& setup, int world_size) {
  Restart restart{.loaders = {}, .in_place = random.one_in(2)};
  // Without a sink, only the root's snapshot has the rows.
  const int surely =
      setup.root && !setup.has_sink ? *setup.root : random.between(0, world_size - 1);
  // That one alone, about half of the ranks, or all.
  const int share = random.between(0, 2);
  for (int rank = 0; rank < world_size; ++rank) {
    if (rank == surely || random.between(0, 1) < share) restart.loaders.push_back(rank);
  }
  return restart;
}

void draw_late_devices(std::vector<Program>& programs, Random& random) {
  for (Program& program : programs) {
    for (Step& step : program.steps) {
      if (random.one_in(3)) step.late_by = random.between(0, 2);
    }
  }
}

// Each rank draws its own, since a started sync must pair with one that waits.
void draw_started_syncs(std::vector<Program>& programs, Random& random) {
  for (Program& program : programs) {
    for (Step& step : program.steps)
      step.is_started = step.operation == Operation::sync && !random.one_in(4);
  }
}

// Any rank can be one, since a rank that the simulator takes for dead still has its records.
std::vector<int> draw_survivors(Random& random, int world_size) {
  std::vector<int> ranks;
  for (int rank = 0; rank < world_size; ++rank)
    ranks.insert(ranks.begin() + random.between(0, rank), rank);
  const int lost = random.one_in(3) ? random.between(0, world_size - 1) : 1;
  ranks.resize(static_cast<std::size_t>(world_size - lost));
  return ranks;
}

void strike(Schedule& schedule, Trouble trouble, const Repertoire& operations, Random& random) {
  const auto world_size = static_cast<int>(schedule.programs.size());
  const int rank = random.between(0, world_size - 1);
  std::vector<Step>& program = schedule.programs[static_cast<std::size_t>(rank)].steps;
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
    case Trouble::other_operation: *step = draw_step(random, operations, step->number); break;
    case Trouble::skip_call: program.erase(step); break;
    case Trouble::repeat_call: program.insert(step, Step(*step)); break;
    case Trouble::report_failure: step->operation = Operation::fail; break;
    case Trouble::sink_throws:
      schedule.programs[static_cast<std::size_t>(schedule.setup.root.value_or(rank))]
          .sink_throws_at.push_back(random.between(0, 2));
      break;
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

std::string_view to_string(Operation operation) {
  constexpr std::array<std::string_view, operation_kinds> names{"sync",
                                                                "save of metrics",
                                                                "finish",
                                                                "save of an evaluation",
                                                                "flush",
                                                                "gather",
                                                                "broadcast",
                                                                "any",
                                                                "all",
                                                                "lockstep",
                                                                "moments_by_key",
                                                                "whiten",
                                                                "count_tokens",
                                                                "fail"};
  return names.at(static_cast<std::size_t>(operation));
}

std::string_view to_string(Trouble trouble) {
  constexpr std::array<std::string_view, trouble_kinds> names{
      "dies before an exchange", "dies inside one",        "stalls",
      "calls another operation", "skips a call",           "repeats a call",
      "reports a failure",       "has a sink that throws", "sends too few bytes",
      "sends a blank tail",      "speaks another version"};
  return names.at(static_cast<std::size_t>(trouble));
}

Schedule::Schedule(std::uint64_t seed) {
  Random random(seed);
  // A schedule takes time by the square of its ranks, so most are small.
  const int world_size = random.between(2, random.one_in(6) ? 6 : 3);
  setup = draw_setup(random, world_size);
  const Repertoire operations = draw_repertoire(random, setup);
  const bool numbered = random.one_in(2);
  std::vector<Step> steps(static_cast<std::size_t>(random.between(3, 6)));
  std::int64_t number = 0;
  for (Step& step : steps)
    step = draw_step(random, operations, numbered ? std::optional(number++) : std::nullopt);
  for (int rank = 0; rank < world_size; ++rank)
    programs.push_back({setup.has_sink ? with_own_flushes(steps, random) : steps});

  for (int left = random.one_in(8) ? 0 : random.between(1, 2); left > 0;) {
    const auto trouble = static_cast<Trouble>(random.between(0, trouble_kinds - 1));
    if (trouble == Trouble::sink_throws && !setup.has_sink) continue;
    troubles.push_back(trouble);
    strike(*this, trouble, operations, random);
    --left;
  }

  // No rank has more successes than rank 0 has calls.
  restarts.resize(programs.front().steps.size());
  for (std::optional<Restart>& restart : restarts) {
    if (random.one_in(2)) restart = draw_restart(random, setup, world_size);
  }

  if (random.one_in(4)) draw_late_devices(programs, random);
  survivors = draw_survivors(random, world_size);
  for (const Step& step : steps) {
    if (is_of_metrics(step.operation)) rescue = Operation::save_metrics;
    if (is_of_evaluation(step.operation)) rescue = Operation::save_evaluation;
  }
  if (random.one_in(2)) draw_started_syncs(programs, random);
}

bool Schedule::root_survives() const {
  return setup.root && std::ranges::count(survivors, *setup.root) > 0;
}

int Schedule::loader_of_rescue() const {
  return setup.root && root_survives() ? *setup.root : survivors.back();
}

}  // namespace rankwise::test
