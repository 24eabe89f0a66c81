#include <chrono>
#include <memory>
#include <stdexcept>

#include "rankwise/base/text.hpp"

#include "handles.hpp"

#ifdef RANKWISE_WITH_MPI
#include "rankwise/mpi.hpp"
#endif
#ifdef RANKWISE_WITH_NCCL
#include "rankwise/nccl.hpp"
#endif

using namespace rankwise;
using namespace rankwise::c;

namespace {

GroupOptions group_options(const rankwise_group_options* options) {
  using std::chrono::milliseconds;
  const rankwise_group_options given = read_options(options);
  GroupOptions all;
  if (given.timeout_ms != 0) all.timeout = milliseconds(given.timeout_ms);
  if (given.fail_timeout_ms != 0) all.fail_timeout = milliseconds(given.fail_timeout_ms);
  if (given.backlog_bytes != 0) all.backlog_bytes = static_cast<std::size_t>(given.backlog_bytes);
  return all;
}

class CallbackTransport final : public Transport {
 public:
  CallbackTransport(int rank, int size, rankwise_all_gather callback, void* context)
      : rank_(rank), size_(size), callback_(callback), context_(context) {}

  int rank() const override { return rank_; }
  int size() const override { return size_; }
  std::span<const std::byte> all_gather(std::span<const std::byte> mine,
                                        std::chrono::milliseconds timeout) override {
    all_.resize(mine.size() * static_cast<std::size_t>(size_));
    const int code = callback_(context_, mine.data(), mine.size(), all_.data(), timeout.count());
    if (code != 0)
      throw std::runtime_error(detail::concat("the all_gather callback returned ", code, "."));
    return all_;
  }

 private:
  int rank_;
  int size_;
  rankwise_all_gather callback_;
  void* context_;
  std::vector<std::byte> all_;
};

#ifdef RANKWISE_WITH_MPI
// What cannot be converted becomes MPI_COMM_NULL, and from_mpi says what is wrong. MPI itself would
// end the process.
MPI_Comm communicator_of(int number) {
  int initialized = 0;
  int finalized = 0;
  MPI_Initialized(&initialized);
  MPI_Finalized(&finalized);
  if (initialized == 0 || finalized != 0) return MPI_COMM_NULL;
  MPI_Comm communicator = MPI_Comm_f2c(number);
  return communicator != MPI_Comm{} ? communicator : MPI_COMM_NULL;
}
#endif

}  // namespace

rankwise_status rankwise_group_solo(rankwise_group** group) { return create(group, Group::solo); }

rankwise_status rankwise_group_from_mpi([[maybe_unused]] int communicator,
                                        [[maybe_unused]] const rankwise_group_options* options,
                                        rankwise_group** group) {
  return create(group, [&]() -> Group {
#ifdef RANKWISE_WITH_MPI
    return from_mpi(communicator_of(communicator), group_options(options));
#else
    refuse_unbuilt("MPI");
#endif
  });
}

rankwise_status rankwise_group_from_nccl([[maybe_unused]] ncclComm* communicator,
                                         [[maybe_unused]] CUstream_st* stream,
                                         [[maybe_unused]] const rankwise_group_options* options,
                                         rankwise_group** group) {
  return create(group, [&]() -> Group {
#ifdef RANKWISE_WITH_NCCL
    if (communicator == nullptr) refuse_null("the communicator");
    return from_nccl(communicator, stream, group_options(options));
#else
    refuse_unbuilt("NCCL");
#endif
  });
}

rankwise_status rankwise_group_from_callback(int rank, int size, rankwise_all_gather all_gather,
                                             void* context, const rankwise_group_options* options,
                                             rankwise_group** group) {
  return create(group, [&] {
    if (all_gather == nullptr) refuse_null("the callback");
    return Group(std::make_unique<CallbackTransport>(rank, size, all_gather, context),
                 group_options(options));
  });
}

int rankwise_group_rank(const rankwise_group* group) {
  return group != nullptr ? group->group.rank() : -1;
}

int rankwise_group_size(const rankwise_group* group) {
  return group != nullptr ? group->group.size() : -1;
}

rankwise_status rankwise_group_fail(rankwise_group* group, const char* cause) {
  return status_of([&] {
    required(group, "the group").group.fail(std::runtime_error(&required(cause, "the cause")));
  });
}

void rankwise_group_free(rankwise_group* group) { delete group; }
