// bench_gloo log, or bench_gloo stream BATCH, under torchrun.
#include <ATen/ops/zeros.h>
#include <torch/csrc/distributed/c10d/Backend.hpp>
#include <torch/csrc/distributed/c10d/Store.hpp>

#include "rankwise/torch.hpp"

#include "log_step.hpp"
#include "measure.hpp"

namespace {

constexpr std::chrono::minutes timeout(1);

void log_steps(const rankwise::Group& group, c10d::Backend& gloo) {
  rankwise::Metrics metrics(group);
  const bench::LogStep step(group.rank());
  step.record(metrics);
  step.check(metrics.sync(), group.size());

  std::vector<at::Tensor> mine{at::zeros({4096}, at::kByte)};
  std::vector<std::vector<at::Tensor>> all{at::zeros({group.size(), 4096}, at::kByte).unbind()};
  const auto log = [&] {
    step.record(metrics);
    metrics.sync();
  };
  bench::take_turns("log step from C++, Gloo",
                    {{"rankwise", log}, {"all-gather", [&] { gloo.allgather(all, mine)->wait(); }}},
                    200, group.rank() == 0);
}

// 2 GiB in rows of 32 KiB, with a flush after each batch.
void stream(const rankwise::Group& group, std::int64_t batch_size) {
  constexpr std::int64_t rows = 1 << 16;
  const auto plan = rankwise::Plan::distributed_sampler(
      rows, {.batch_size = batch_size, .world_size = group.size()});
  Eigen::Array<std::int64_t, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor> batch(batch_size,
                                                                                    4096);
  batch.setZero();
  std::int64_t next = 0;
  const auto check = [&next](const rankwise::Chunk& chunk) {
    for (const rankwise::View row : chunk.rows["tokens"]) {
      if (row[0].item<std::int64_t>() != next++) throw std::logic_error("a row is out of order");
    }
  };

  const bench::PeakMemory memory;
  rankwise::Evaluation evaluation(group, {.size = rows, .root = 0, .sink = check});
  for (std::int64_t step = 0; step < plan.steps(group.rank()); ++step) {
    const std::vector<std::int64_t> ids = plan.batch(group.rank(), step);
    std::ranges::copy(ids, batch.col(0).begin());
    evaluation.batch(ids).collect("tokens", batch);
    evaluation.flush();
  }
  evaluation.finish();
  if (group.rank() == 0 && next != rows) throw std::logic_error("rows are missing");
  bench::print("bytes to stream 2 GiB in batches of " + std::to_string(batch_size),
               group.rank() == 0 ? "the root" : "another rank", memory.above_start());
}

}  // namespace

int main(int argc, char** argv) {
  return bench::run([&] {
    const rankwise::Group group = rankwise::from_launcher({.timeout = timeout});
    if (argc > 2 && std::string_view(argv[1]) == "stream") {
      stream(group, std::stoll(argv[2]));
    } else {
      const auto store = rankwise::launcher_store(timeout);
      log_steps(group, *rankwise::connect_gloo(store, group.rank(), group.size(), timeout));
    }
    group.all(true);
  });
}
