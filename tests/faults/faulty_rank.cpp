// One rank of test_real_faults.py or of tests/hosts. It prints what it saw.
//   faulty_rank FAULT VICTIM TIMEOUT_MS [LATE_MS]
//     The victim meets its fault just before a sync. Rank 2 comes LATE_MS late.
//   faulty_rank join TIMEOUT_MS     Makes a group, and gathers the ranks.
//   faulty_rank retry               Each rank makes a lone attempt, and then all make a group.
//   faulty_rank restart             Under torchrun, rank 1 and then rank 0 crash before they join.
//   faulty_rank steps TIMEOUT_MS    Prints a line, and makes calls until one fails.
#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <iostream>
#include <stdexcept>
#include <string>
#include <thread>

#include <nlohmann/json.hpp>
#include <torch/csrc/distributed/c10d/Store.hpp>

#include "rankwise/torch.hpp"

namespace {

using namespace std::chrono_literals;

using Clock = std::chrono::steady_clock;

constexpr std::chrono::milliseconds generous = 25s;

std::chrono::milliseconds milliseconds_in(const std::string& text) {
  return std::chrono::milliseconds(std::stoi(text));
}

double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

nlohmann::json describe(const rankwise::Error& error) {
  return {{"code", to_string(error.code())}, {"ranks", error.ranks()}, {"message", error.what()}};
}

int variable(const char* name) {
  const char* const value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): no thread yet
  return std::stoi(value != nullptr ? value : "");
}

// The sum of the survivors' values, in a group of their own.
std::int64_t sum_without(const std::vector<int>& absent, const rankwise::Group& old,
                         std::int64_t mine) {
  const auto before = std::ranges::count_if(absent, [&](int rank) { return rank < old.rank(); });
  rankwise::Metrics metrics(rankwise::from_store(
      rankwise::launcher_store(generous), old.rank() - static_cast<int>(before),
      old.size() - static_cast<int>(absent.size()), {.timeout = generous}));
  metrics.sum("x", mine);
  return metrics.sync()["x"].integer();
}

nlohmann::json join(std::chrono::milliseconds timeout) {
  const auto start = Clock::now();
  try {
    const auto group = rankwise::from_launcher({.timeout = timeout});
    rankwise::Metrics metrics(group);
    metrics.sum("x", 10 + group.rank());
    const std::int64_t sum = metrics.sync()["x"].integer();
    // A mark of that call may still be on its way, and rank 0 is the one to remove it.
    if (group.rank() == 0) std::this_thread::sleep_for(300ms);
    return {{"sum", sum}};
  } catch (const rankwise::Error& error) {
    nlohmann::json seen = describe(error);
    seen["seconds"] = seconds_since(start);
    return seen;
  }
}

nlohmann::json retry() {
  const auto turns = rankwise::from_launcher({.timeout = generous});
  nlohmann::json lone;
  for (const int rank : {0, 1, 1}) {
    if (rank == turns.rank()) lone = join(300ms)["ranks"];
    turns.all(true);
  }
  nlohmann::json seen = join(generous);
  seen["lone"] = lone;
  return seen;
}

nlohmann::json restart() {
  const int attempt = variable("TORCHELASTIC_RESTART_COUNT");
  const int rank = variable("RANK");
  if (rank == 1 - attempt) {
    std::this_thread::sleep_for(1s);  // For the other to leave its keys.
    std::raise(SIGKILL);
  }
  // As on a node that joined later, and so has counted fewer.
  // NOLINTNEXTLINE(concurrency-mt-unsafe): no thread yet
  if (rank == 1) setenv("TORCHELASTIC_RESTART_COUNT", "0", 1);
  nlohmann::json seen = join(generous);
  seen["attempt"] = attempt;
  return seen;
}

nlohmann::json steps(std::chrono::milliseconds timeout) {
  rankwise::from_launcher({.timeout = generous}).all(true);
  const auto group = rankwise::from_launcher({.timeout = timeout});
  std::cout << "running\n" << std::flush;
  while (true) {
    const auto start = Clock::now();
    try {
      group.all(true);
    } catch (const rankwise::Error& error) {
      nlohmann::json seen = describe(error);
      seen["seconds"] = seconds_since(start);
      if (!error.ranks().empty())
        seen["sum"] = sum_without(error.ranks(), group, 10 + group.rank());
      return seen;
    }
    std::this_thread::sleep_for(5ms);
  }
}

void meet(const std::string& fault) {
  if (fault == "kill") std::raise(SIGKILL);
  if (fault == "stop") std::raise(SIGSTOP);
  if (fault == "exception") throw std::runtime_error("the reward model ran out of memory");
  if (fault != "kill while waiting") return;
  std::thread([] {
    std::this_thread::sleep_for(500ms);
    std::raise(SIGKILL);
  }).detach();
}

nlohmann::json sync_with_fault(const std::vector<std::string>& arguments) {
  // On a busy machine, the processes may start further apart than the deadline under test.
  const auto started = rankwise::from_launcher({.timeout = generous});
  started.all(true);
  const auto group = rankwise::from_launcher({.timeout = milliseconds_in(arguments.at(2))});
  rankwise::Metrics metrics(group);
  metrics.sum("x", 10 + group.rank());
  group.all(true);
  // The others must be out of that exchange, so that the fault falls between two calls.
  std::this_thread::sleep_for(200ms);
  if (group.rank() == 2 && arguments.size() > 3)
    std::this_thread::sleep_for(milliseconds_in(arguments[3]));

  nlohmann::json seen;
  const auto start = Clock::now();
  try {
    group.guard([&] {
      if (group.rank() == std::stoi(arguments.at(1))) meet(arguments.at(0));
      metrics.sync();
    });
  } catch (const rankwise::Error& error) {
    seen = describe(error);
  } catch (const std::runtime_error& error) {
    seen = {{"message", error.what()}};
  }
  seen["seconds"] = seconds_since(start);
  seen["local"] = metrics.local()["x"].integer();
  seen["afterwards"] =
      group.closed() ? nlohmann::json("closed") : nlohmann::json(metrics.sync()["x"].integer());
  if (seen["code"] == "rank_absent")
    seen["regrouped"] = sum_without(seen["ranks"], group, metrics.local()["x"].integer());
  return seen;
}

nlohmann::json run(const std::vector<std::string>& arguments) {
  const std::string& scenario = arguments.at(0);
  if (scenario == "join") return join(milliseconds_in(arguments.at(1)));
  if (scenario == "retry") return retry();
  if (scenario == "restart") return restart();
  if (scenario == "steps") return steps(milliseconds_in(arguments.at(1)));
  return sync_with_fault(arguments);
}

}  // namespace

int main(int argc, char** argv) {
  try {
    // In one piece, since the ranks may share their output.
    std::cout << run({argv + 1, argv + argc}).dump() + '\n' << std::flush;
    return 0;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
