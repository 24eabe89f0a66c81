#include <future>
#include <vector>

#include <boost/test/unit_test.hpp>

#include "nccl/double/controls.hpp"
#include "nccl/trainer.hpp"
#include "own_backend/thread_transport.hpp"

namespace rankwise::test {

const char* const nccl_name = "NCCL (double)";
const std::chrono::milliseconds short_timeout(1500);

void on_ranks(int count, const std::function<void(const Group& world)>& program) {
  const int communicators_before = nccl_double::counts().communicators;
  example::Board board;
  const auto run_rank = [&](int rank) {
    cudaSetDevice(rank);
    program(Group(std::make_unique<example::ThreadTransport>(board, 0, rank, count),
                  {.timeout = std::chrono::minutes(1)}));
  };
  std::vector<std::future<void>> ranks(static_cast<std::size_t>(count));
  int rank = 0;
  for (auto& outcome : ranks) outcome = std::async(std::launch::async, run_rank, rank++);
  for (auto& outcome : ranks) {
    try {
      outcome.get();
    } catch (const std::exception& error) {
      BOOST_ERROR("rank " << &outcome - ranks.data() << ": " << error.what());
    }
  }
  // An abort or a destroy that had to wait for another rank ends on rankwise's thread.
  BOOST_CHECK_NO_THROW(
      wait_until([&] { return nccl_double::counts().communicators == communicators_before; }));
  for (const std::string& misuse : nccl_double::take_misuses()) BOOST_ERROR(misuse);
}

}  // namespace rankwise::test
