// The C++ rank of test_mixed_group.py: mixed_rank PORT RANK ABSENT
// It does what the Python rank does, and prints what it saw. Rank ABSENT skips the last call.
#include <iostream>
#include <string>
#include <vector>

#include <nlohmann/json.hpp>
#include <torch/csrc/distributed/c10d/TCPStore.hpp>

#include "rankwise/torch.hpp"

namespace {

using namespace std::chrono_literals;
using Integers = std::vector<std::int64_t>;

Integers integers_of(const rankwise::Rows& rows) {
  Integers integers;
  for (const rankwise::View row : rows)
    integers.push_back(rankwise::to_tensor(row).item<std::int64_t>());
  return integers;
}

nlohmann::json run(std::uint16_t port, int rank, int absent) {
  const auto store = c10::make_intrusive<c10d::TCPStore>(
      "127.0.0.1", c10d::TCPStoreOptions{.port = port, .waitWorkers = false});
  const rankwise::Group group = rankwise::from_store(store, rank, 2, {.timeout = 2min});
  const std::size_t count = rank == 0 ? 1 : 2;
  nlohmann::json seen;

  rankwise::Metrics metrics(group);
  metrics.mean("loss", std::vector<double>(count, 1.0 + (3 * rank)));
  seen["loss"] = static_cast<double>(metrics.sync({.label = "log", .step = 7})["loss"]);

  const rankwise::Gathered gathered = group.gather(Integers(count, 10 + rank));
  seen["gathered"] = {integers_of(gathered.rows), gathered.counts};

  const Integers ids{rank, rank + 2, 4};
  rankwise::Evaluation evaluation(group, {.size = 5});
  rankwise::Batch rows = evaluation.batch(ids);
  rows.sum("id", ids);
  rows.collect("square", Integers{ids[0] * ids[0], ids[1] * ids[1], 16});
  const rankwise::EvaluationResult result = evaluation.finish();
  seen["evaluation"] = {result.metrics["id"].integer(), result.coverage.repeats};
  seen["squares"] = integers_of(result.rows["square"]);

  const rankwise::Group brief = rankwise::from_store(store, rank, 2, {.timeout = 3s});
  try {
    if (rank != absent) brief.any(true);
  } catch (const rankwise::TransportError& error) {
    seen["error"] = {to_string(error.code()), error.ranks()};
  }
  group.all(true);
  return seen;
}

}  // namespace

int main(int argc, char** argv) {
  try {
    const std::vector<std::string> words(argv + 1, argv + argc);
    const auto port = static_cast<std::uint16_t>(std::stoi(words.at(0)));
    std::cout << run(port, std::stoi(words.at(1)), std::stoi(words.at(2))) << '\n';
    return 0;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
