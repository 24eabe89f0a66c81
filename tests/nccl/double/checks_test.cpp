// Each of the double's checks can fire. One thread plays both ranks, with calls that do not block.
#include <array>
#include <future>
#include <thread>

#include <boost/test/unit_test.hpp>
#include <unistd.h>

#include "nccl/double/controls.hpp"
#include "nccl/trainer.hpp"

namespace rankwise::test {
namespace {

struct Rank {
  ncclComm_t comm = nullptr;
  cudaStream_t stream = nullptr;
  std::byte* memory = nullptr;

  // In place, on rank 0.
  ncclResult_t all_gather(std::size_t count = 4) const {
    return ncclAllGather(memory, memory, count, ncclUint8, comm, stream);
  }
};

Rank start(const ncclUniqueId& id, int rank, int size) {
  Rank started;
  ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
  config.blocking = 0;
  cudaSetDevice(rank);
  ncclCommInitRankConfig(&started.comm, size, id, rank, &config);
  cudaStreamCreateWithFlags(&started.stream, 0);
  cudaMalloc(reinterpret_cast<void**>(&started.memory), 64);
  cudaSetDevice(0);
  return started;
}

ncclUniqueId new_id() {
  ncclUniqueId id;
  ncclGetUniqueId(&id);
  return id;
}

// Each abort waits for the other.
void abort_both(ncclComm_t first, ncclComm_t second) {
  const std::jthread other(ncclCommAbort, second);
  ncclCommAbort(first);
}

struct TwoRanks {
  ncclUniqueId id = new_id();
  Rank first = start(id, 0, 2);
  Rank second = start(id, 1, 2);
  std::array<std::byte, 64> pageable{};

  TwoRanks() { settle(); }
  ~TwoRanks() {
    abort_both(first.comm, second.comm);
    cudaStreamSynchronize(first.stream);
    nccl_double::take_misuses();
  }

  void settle() const {
    settled_state(first.comm);
    settled_state(second.comm);
  }
  void all_gather_on_both() const {
    first.all_gather();
    ncclAllGather(second.memory + 4, second.memory, 4, ncclUint8, second.comm, second.stream);
    settle();
    wait_until([this] { return cudaStreamQuery(first.stream) == cudaSuccess; });
  }
  // Rank 0 then has a collective on its stream that rank 1 never joins.
  void get_stuck() const {
    all_gather_on_both();
    first.all_gather();
    settle();
  }
};

void check_noted(std::string_view words) {
  const std::vector<std::string> misuses = nccl_double::take_misuses();
  BOOST_TEST_REQUIRE(misuses.size() == 1U, "expected just: " << words);
  BOOST_TEST(misuses[0].find(words) != std::string::npos, misuses[0] << " lacks: " << words);
}

}  // namespace

BOOST_FIXTURE_TEST_SUITE(nccl_double_checks, TwoRanks)

BOOST_AUTO_TEST_CASE(work_completes_late_and_reads_its_source_late) {
  int* pinned = nullptr;
  cudaMallocHost(reinterpret_cast<void**>(&pinned), 2 * sizeof(int));
  std::fill_n(pinned, 2, 1);
  cudaMemcpyAsync(first.memory, pinned, sizeof(int), cudaMemcpyHostToDevice, first.stream);
  cudaMemcpyAsync(pinned + 1, first.memory, sizeof(int), cudaMemcpyDeviceToHost, first.stream);
  pinned[0] = 2;
  BOOST_TEST(cudaStreamQuery(first.stream) == cudaErrorNotReady);
  BOOST_TEST(pinned[1] == 1);
  cudaStreamSynchronize(first.stream);
  BOOST_TEST(pinned[1] == 2);
  BOOST_TEST(nccl_double::take_misuses().empty());
}

BOOST_AUTO_TEST_CASE(the_host_cannot_read_device_memory) {
  std::array<int, 2> ends{};
  BOOST_TEST_REQUIRE(pipe(ends.data()) == 0);
  // The kernel reports what would be a crash here.
  const bool faults = write(ends[1], first.memory, 1) == -1 && errno == EFAULT;
  BOOST_TEST(faults);
  for (const int end : ends) close(end);
}

BOOST_AUTO_TEST_CASE(collectives_that_differ_or_are_empty) {
  first.all_gather(0);
  check_noted("count 0");
  first.all_gather(4);
  ncclAllGather(second.memory + 32, second.memory, 5, ncclUint8, second.comm, second.stream);
  check_noted("ranks differ");
  ncclAllGather(second.memory + 32, second.memory, 4, ncclFloat32, second.comm, second.stream);
  check_noted("ranks differ");
  ncclAllReduce(second.memory, second.memory, 4, ncclFloat32, ncclSum, second.comm, second.stream);
  check_noted("ranks differ");
}

BOOST_AUTO_TEST_CASE(buffers_and_streams_in_the_wrong_place) {
  ncclAllGather(pageable.data(), first.memory, 4, ncclUint8, first.comm, first.stream);
  check_noted("pageable");
  ncclAllGather(first.memory, second.memory, 4, ncclUint8, first.comm, first.stream);
  check_noted("another GPU");
  first.all_gather(33);
  check_noted("too short");
  ncclAllGather(first.memory + 4, first.memory, 4, ncclUint8, first.comm, first.stream);
  check_noted("overlap");
  ncclAllGather(first.memory, first.memory, 4, ncclUint8, first.comm, second.stream);
  check_noted("a stream is on another GPU");
  cudaMemcpy(pageable.data(), first.memory, 4, cudaMemcpyHostToDevice);
  check_noted("wrong direction");
}

BOOST_AUTO_TEST_CASE(going_on_while_a_call_is_in_progress) {
  BOOST_TEST(first.all_gather() == ncclInProgress);
  first.all_gather();
  check_noted("used while it is ncclInProgress");
  cudaEvent_t event = nullptr;
  cudaEventCreateWithFlags(&event, 0);
  cudaEventRecord(event, first.stream);
  check_noted("work is put on a stream");
  cudaFree(first.memory);
  check_noted("freed before");
  cudaStreamDestroy(first.stream);
  check_noted("a stream is destroyed while");
}

BOOST_AUTO_TEST_CASE(blocking_the_host_behind_a_collective) {
  get_stuck();
  cudaStreamSynchronize(first.stream);
  check_noted("cudaStreamSynchronize blocks");
  cudaFree(first.memory);
  check_noted("cudaFree blocks");
  cudaMemcpy(pageable.data(), first.memory, 4, cudaMemcpyDeviceToHost);
  check_noted("cudaMemcpy blocks");
  cudaMemcpyAsync(pageable.data(), first.memory, 4, cudaMemcpyDeviceToHost, first.stream);
  check_noted("pageable memory blocks");
}

BOOST_AUTO_TEST_CASE(what_a_capture_does_not_allow) {
  cudaEvent_t event = nullptr;
  cudaEventCreateWithFlags(&event, 0);
  while_capturing(first.stream, [&] {
    cudaEventQuery(event);
    check_noted("cudaEventQuery ruins");
    void* pinned = nullptr;
    cudaMallocHost(&pinned, 4);
    check_noted("an allocation ruins");
    cudaEventRecord(event, first.stream);
    check_noted("work is captured");
  });
}

BOOST_AUTO_TEST_CASE(a_second_communicator_beside_a_busy_one) {
  get_stuck();
  ncclComm_t child = nullptr;
  ncclCommSplit(first.comm, 0, 0, &child, nullptr);
  check_noted("split while it has work");
  const Rank other = start(new_id(), 0, 1);
  settled_state(other.comm);
  other.all_gather();
  check_noted("in no order");
  ncclCommAbort(other.comm);
}

BOOST_AUTO_TEST_CASE(going_on_after_an_error) {
  nccl_double::fail_next_collective();
  all_gather_on_both();
  BOOST_TEST(settled_state(first.comm) == ncclRemoteError);
  first.all_gather();
  check_noted("has failed");
}

BOOST_AUTO_TEST_CASE(ending_in_the_wrong_order) {
  const int before = nccl_double::counts().communicators;
  ncclCommDestroy(first.comm);
  check_noted("without ncclCommFinalize");
  ncclCommFinalize(first.comm);
  ncclCommDestroy(first.comm);
  check_noted("ncclInProgress");
  ncclCommFinalize(second.comm);
  settle();
  first.all_gather();
  check_noted("after it was finalized");
  ncclCommFinalize(first.comm);
  check_noted("finalized twice");
  ncclCommDestroy(first.comm);
  ncclCommAbort(first.comm);
  check_noted("after it was aborted or destroyed");
  BOOST_TEST(nccl_double::counts().communicators == before - 1);
}

BOOST_AUTO_TEST_CASE(streams_events_and_memory_after_their_end) {
  cudaEvent_t event = nullptr;
  cudaEventCreateWithFlags(&event, 0);
  cudaEventRecord(event, second.stream);
  check_noted("another device's stream");
  cudaEventDestroy(event);
  cudaEventQuery(event);
  check_noted("an event is used after");
  cudaEventDestroy(event);
  check_noted("destroyed twice");
  cudaStreamDestroy(second.stream);
  cudaStreamQuery(second.stream);
  check_noted("a stream is used after");
  cudaFree(pageable.data());
  check_noted("not allocated");
}

BOOST_AUTO_TEST_CASE(sharing_a_gpu_and_aborting_under_a_thread_that_is_inside) {
  const ncclUniqueId other = new_id();
  const int before = nccl_double::counts().communicators;
  ncclComm_t blocked = nullptr;
  auto inside = std::async(std::launch::async, ncclCommInitRank, &blocked, 2, other, 0);
  wait_until([&] { return nccl_double::counts().communicators > before; });
  ncclCommAbort(blocked);
  check_noted("two threads");

  ncclComm_t same_gpu = nullptr;
  BOOST_TEST(ncclCommInitRank(&same_gpu, 2, other, 1) == ncclInvalidUsage);
  check_noted("share a number or a GPU");
  const Rank late = start(other, 1, 2);
  BOOST_TEST(inside.get() == ncclSuccess);
  abort_both(blocked, late.comm);
}

BOOST_AUTO_TEST_CASE(a_finalize_is_local_and_a_destroy_or_an_abort_waits_for_the_other_rank) {
  for (const auto end : {ncclCommDestroy, ncclCommAbort}) {
    const TwoRanks ranks;
    ncclCommFinalize(ranks.first.comm);
    BOOST_TEST(settled_state(ranks.first.comm) == ncclSuccess);
    const auto ending = std::async(std::launch::async, end, ranks.first.comm);
    wait_until([&] {
      ncclResult_t state = ncclSuccess;
      return ncclCommGetAsyncError(ranks.first.comm, &state) != ncclSuccess;
    });
    check_noted("two threads");
    ncclCommFinalize(ranks.second.comm);
    settled_state(ranks.second.comm);
    ending.wait();
  }
}

BOOST_AUTO_TEST_CASE(ending_the_thread_that_made_a_call) {
  std::thread([this] { first.all_gather(); }).join();
  abort_both(first.comm, second.comm);
  check_noted("a thread that has ended");
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace rankwise::test
