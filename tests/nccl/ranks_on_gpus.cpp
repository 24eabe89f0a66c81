// Runs as each of four real processes, under torchrun.
#include <boost/test/unit_test.hpp>
#include <torch/csrc/distributed/c10d/Store.hpp>

#include "rankwise/nccl/cuda.hpp"
#include "rankwise/torch/group.hpp"

#include "nccl/ranks.hpp"

namespace rankwise::test {

const char* const nccl_name = "NCCL (GPU)";
const std::chrono::milliseconds short_timeout(10'000);

void on_ranks(int count, const std::function<void(const Group& world)>& program) {
  static const Group everyone = from_launcher();
  static const auto store = launcher_store(everyone.options().timeout);
  const int rank = everyone.rank();
  BOOST_TEST_REQUIRE(count <= everyone.size());

  detail::current_device();  // Says so if there is no GPU.
  int devices = 0;
  cudaGetDeviceCount(&devices);
  BOOST_TEST_REQUIRE(cudaSetDevice(rank % devices) == cudaSuccess);
  try {
    if (rank < count) program(from_store(store, rank, count, {.timeout = std::chrono::minutes(2)}));
  } catch (const std::exception& error) {
    BOOST_ERROR("rank " << rank << ": " << error.what());
  }
  BOOST_TEST(everyone.all(true));
}

}  // namespace rankwise::test
