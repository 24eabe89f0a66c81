// One rank of test_real_faults.py: faulty_rank FAULT VICTIM TIMEOUT_MS [LATE_MS]
// The victim meets its fault just before a sync. Rank 2 comes LATE_MS late. Each prints what it
// saw.
#include <csignal>
#include <iostream>
#include <stdexcept>
#include <string>
#include <thread>

#include <nlohmann/json.hpp>

#include "rankwise/torch.hpp"

namespace {

using namespace std::chrono_literals;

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

nlohmann::json run(const std::vector<std::string>& arguments) {
  // On a busy machine, the processes may start further apart than the deadline under test.
  const auto started = rankwise::from_launcher({.timeout = 25s});
  started.all(true);
  const auto group =
      rankwise::from_launcher({.timeout = std::chrono::milliseconds(std::stoi(arguments.at(2)))});
  rankwise::Metrics metrics(group);
  metrics.sum("x", 10 + group.rank());
  group.all(true);
  // The others must be out of that exchange, so that the fault falls between two calls.
  std::this_thread::sleep_for(200ms);
  if (group.rank() == 2 && arguments.size() > 3)
    std::this_thread::sleep_for(std::chrono::milliseconds(std::stoi(arguments[3])));

  nlohmann::json seen;
  const auto start = std::chrono::steady_clock::now();
  try {
    group.guard([&] {
      if (group.rank() == std::stoi(arguments.at(1))) meet(arguments.at(0));
      metrics.sync();
    });
  } catch (const rankwise::Error& error) {
    seen = {{"code", to_string(error.code())}, {"ranks", error.ranks()}, {"message", error.what()}};
  } catch (const std::runtime_error& error) {
    seen = {{"message", error.what()}};
  }
  seen["seconds"] = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  seen["local"] = metrics.local()["x"].integer();
  seen["afterwards"] =
      group.closed() ? nlohmann::json("closed") : nlohmann::json(metrics.sync()["x"].integer());
  return seen;
}

}  // namespace

int main(int argc, char** argv) {
  try {
    std::cout << run({argv + 1, argv + argc}) << '\n';
    return 0;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
