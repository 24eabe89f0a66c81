#include <array>
#include <limits>
#include <memory>
#include <numeric>
#include <vector>

#include "rankwise/backends/connecting.hpp"
#include "rankwise/backends/polling.hpp"
#include "rankwise/base/text.hpp"
#include "rankwise/base/wire.hpp"
#include "rankwise/mpi.hpp"

namespace rankwise {
namespace {

using detail::concat;

void check(int status) {
  if (status == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(status, text.data(), &length);
  throw TransportError(ErrorCode::transport_failed,
                       concat("MPI says: ", text.data(), ". See the other ranks' logs."));
}

bool mpi_is_running() {
  int initialized = 0;
  int finalized = 0;
  MPI_Initialized(&initialized);
  MPI_Finalized(&finalized);
  return initialized != 0 && finalized == 0;
}

// All that MPI may write to while an operation is pending.
struct Operands {
  MPI_Comm communicator = MPI_COMM_NULL;
  MPI_Request request = MPI_REQUEST_NULL;
  detail::Bytes mine;
  detail::Bytes all;
  std::vector<int> counts;
  std::vector<int> offsets;
};

// An operation that was given up on cannot be cancelled, so its operands have to stay for good.
struct FreeUnlessPending {
  void operator()(Operands* operands) const {
    if (operands->request != MPI_REQUEST_NULL) return;
    if (operands->communicator != MPI_COMM_NULL && mpi_is_running())
      MPI_Comm_free(&operands->communicator);
    delete operands;
  }
};

class MpiTransport final : public Transport {
 public:
  MpiTransport(MPI_Comm parent, std::chrono::milliseconds timeout) {
    check(MPI_Comm_rank(parent, &rank_));
    check(MPI_Comm_size(parent, &size_));
    check(MPI_Comm_idup(parent, &operands_->communicator, &operands_->request));
    wait(timeout);
    check(MPI_Comm_set_errhandler(operands_->communicator, MPI_ERRORS_RETURN));
  }

  int rank() const override { return rank_; }
  int size() const override { return size_; }

  detail::ByteSpan all_gather(detail::ByteSpan mine, std::chrono::milliseconds timeout) override {
    Operands& operands = operands_with(mine);
    const detail::ByteSpan all = room_for(mine.size() * static_cast<std::size_t>(size_));
    const auto count = static_cast<int>(mine.size());  // The protocol keeps frames far below 2 GiB.
    check(MPI_Iallgather(operands.mine.data(), count, MPI_BYTE, operands.all.data(), count,
                         MPI_BYTE, operands.communicator, &operands.request));
    wait(timeout);
    return all;
  }

  std::vector<detail::ByteSpan> gather_unequal(detail::ByteSpan mine,
                                               std::span<const std::size_t> sizes,
                                               std::optional<int> root,
                                               std::chrono::milliseconds timeout) override {
    const std::size_t total = std::reduce(sizes.begin(), sizes.end());
    // MPI 3 has int offsets, which the frames of 32,768 ranks can outgrow.
    if (std::cmp_greater(total, std::numeric_limits<int>::max()))
      return Transport::gather_unequal(mine, sizes, root, timeout);

    Operands& operands = operands_with(mine);
    operands.counts.clear();
    operands.offsets.clear();
    const bool receives = root.value_or(rank_) == rank_;
    const detail::ByteSpan all = room_for(receives ? total : 0);
    std::vector<detail::ByteSpan> pieces;
    std::size_t offset = 0;
    for (const std::size_t size : sizes) {
      operands.counts.push_back(static_cast<int>(size));
      operands.offsets.push_back(static_cast<int>(offset));
      if (receives) pieces.push_back(all.subspan(offset, size));
      offset += size;
    }
    const auto count = static_cast<int>(mine.size());
    check(root ? MPI_Igatherv(operands.mine.data(), count, MPI_BYTE, operands.all.data(),
                              operands.counts.data(), operands.offsets.data(), MPI_BYTE, *root,
                              operands.communicator, &operands.request)
               : MPI_Iallgatherv(operands.mine.data(), count, MPI_BYTE, operands.all.data(),
                                 operands.counts.data(), operands.offsets.data(), MPI_BYTE,
                                 operands.communicator, &operands.request));
    wait(timeout);
    return pieces;
  }

 private:
  Operands& operands_with(detail::ByteSpan mine) {
    if (!mpi_is_running()) {
      throw TransportError(ErrorCode::transport_failed,
                           "MPI has been finalized. Make the call before MPI_Finalize.");
    }
    operands_->mine.assign(mine.begin(), mine.end());
    return *operands_;
  }

  // The buffer never shrinks, since growing it again would fill it with zeros.
  detail::ByteSpan room_for(std::size_t size) {
    if (operands_->all.size() < size) operands_->all.resize(size);
    return detail::ByteSpan(operands_->all).first(size);
  }

  void wait(std::chrono::milliseconds timeout) {
    const auto done = [this] {
      int complete = 0;
      check(MPI_Test(&operands_->request, &complete, MPI_STATUS_IGNORE));
      return complete != 0;
    };
    if (detail::poll_until(detail::Clock::now() + timeout, done)) return;
    throw TransportError(
        ErrorCode::transport_failed,
        concat("a rank did not come within ", timeout.count(),
               " ms. Which one is unknown, since MPI cannot tell: see the other ranks' logs."));
  }

  int rank_ = 0;
  int size_ = 0;
  std::unique_ptr<Operands, FreeUnlessPending> operands_{new Operands};
};

}  // namespace

Group from_mpi(MPI_Comm communicator, const GroupOptions& options) {
  detail::check(options);
  if (!mpi_is_running()) {
    throw InputError(ErrorCode::invalid_argument,
                     "MPI is not running. Call from_mpi between MPI_Init and MPI_Finalize.");
  }
  int between_groups = 0;
  if (communicator != MPI_COMM_NULL) check(MPI_Comm_test_inter(communicator, &between_groups));
  if (communicator == MPI_COMM_NULL || between_groups != 0) {
    throw InputError(ErrorCode::invalid_argument,
                     "The communicator is null or an intercommunicator. Pass one that this rank is "
                     "in, such as MPI_COMM_WORLD.");
  }
  return detail::while_making_group([&] {
    return Group(std::make_unique<MpiTransport>(communicator, options.timeout), options);
  });
}

}  // namespace rankwise
