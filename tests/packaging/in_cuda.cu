// A trainer's file with a kernel, which nvcc must be able to compile. It is never run.
#include <rankwise.h>
#include <rankwise/core.hpp>
#include <rankwise/nccl.hpp>
#include <rankwise/rankwise.hpp>
#include <rankwise/sim.hpp>
#if __has_include(<mpi.h>)
#include <rankwise/mpi.hpp>
#endif
#ifdef WITH_TORCH
#include <rankwise/torch.hpp>
#endif

__global__ void square(float* values) { values[threadIdx.x] *= values[threadIdx.x]; }

// nvcc rewrites the host's code too, so this uses the templates, and each kind of value.
rankwise::Report evaluate(ncclComm_t communicator, cudaStream_t stream, float* scores) {
  const rankwise::Group group =
      rankwise::from_nccl(communicator, stream, {.timeout = std::chrono::minutes(1)});
  const auto plan = rankwise::Plan::strided(12, {.batch_size = 4, .world_size = group.size()});
  rankwise::Evaluation evaluation(group, {.plan = plan});
  for (const std::vector<std::int64_t>& ids : plan.batches(group.rank())) {
    square<<<1, 4, 0, stream>>>(scores);
    rankwise::Batch rows = evaluation.batch();
    rows.mean("score", rankwise::device_view(scores, rankwise::DType::float32, {4}, stream),
              {.mask = std::vector<bool>(4, true), .by = ids});
    rows.sum("weights", Eigen::VectorXf::Ones(4));
    rows.classify("class", {0, 1, 1, 0}, ids, 12);
    rows.collect("id", ids);
#ifdef WITH_TORCH
    rows.max("tensor", rankwise::to_tensor(ids));
#endif
  }
  return group.guard([&] { return evaluation.finish({.step = 1}).metrics; });
}

std::vector<double> simulated() {
  return rankwise::simulate(3, [](const rankwise::Group& group) {
    rankwise::Metrics metrics(group);
    metrics.classify("class", group.rank(), group.gather(1).rows[0].item<int>(), 3);
    return metrics.sync().confusion("class").f1()(0);
  });
}

rankwise_status record_through_c(rankwise_recorder* recorder, float* scores, cudaStream_t stream) {
  const auto values = rankwise_on_device(rankwise_vector(scores, RANKWISE_FLOAT32, 4), stream);
  return rankwise_mean(recorder, "score", values, RANKWISE_OPTIONS(verb, .skip_nan = 1));
}
