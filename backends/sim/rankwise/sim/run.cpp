#include "rankwise/sim/run.hpp"

#include <algorithm>

#include "rankwise/base/error.hpp"
#include "rankwise/base/limits.hpp"
#include "rankwise/protocol/channel.hpp"
#include "rankwise/sim/network.hpp"
#include "rankwise/sim/raw.hpp"

namespace rankwise::detail {
namespace {

// The network serves this transport's exchanges directly, so only a blocking call reaches it.
class SteppedTransport final : public SimulatedTransport {
 public:
  using SimulatedTransport::SimulatedTransport;

  ByteSpan all_gather(ByteSpan /*mine*/, std::chrono::milliseconds /*timeout*/) override {
    throw TransportError(
        ErrorCode::transport_failed,
        "under sim::run all ranks share one thread, so none may block. co_await the "
        "call's async_ form, or use simulate().",
        {rank()});
  }
};

// Lower is nearer to the root: a rank's own error makes the others fail, not the other way round.
int distance_from_cause(const std::exception_ptr& error) {
  if (!error) return 4;
  try {
    std::rethrow_exception(error);
  } catch (const TransportError& failure) {
    return failure.code() == ErrorCode::rank_absent ? 3 : 2;
  } catch (const AgreedError&) {
    return 1;
  } catch (...) {
    return 0;
  }
}

}  // namespace

std::size_t find_root_cause(const std::vector<std::exception_ptr>& errors) {
  return static_cast<std::size_t>(std::ranges::min_element(errors, {}, distance_from_cause) -
                                  errors.begin());
}

void rethrow_root_cause(const std::vector<std::exception_ptr>& errors) {
  if (errors.empty()) return;
  if (const std::exception_ptr& root = errors[find_root_cause(errors)])
    std::rethrow_exception(root);
}

Task<> finish_started_calls(Group group) {
  try {
    Task<> catching_up = channel_of(group)->catch_up();
    co_await catching_up;
  } catch (...) {  // NOLINT(bugprone-empty-catch): the program has ended, and has its outcome.
  }
}

sim::Trace run_stepped(int world_size, const sim::Options& options,
                       const std::function<void(const Group&)>& start,
                       const std::function<Exchange*(int rank)>& advance) {
  Network network(world_size, limits::world_size, options.faults);
  std::vector<const Transport*> transports;
  std::deque<Driver<void>> endings;
  for (int rank = 0; rank < world_size; ++rank) {
    auto transport = std::make_unique<SteppedTransport>(rank, world_size);
    transports.push_back(transport.get());
    const Group group(std::move(transport));
    start(group);
    endings.emplace_back(finish_started_calls(group));
  }
  const auto advance_to_end = [&](int rank) {
    Exchange* const exchange = advance(rank);
    return exchange != nullptr ? exchange : endings[static_cast<std::size_t>(rank)].advance();
  };
  return network.run([&](int rank) {
    Exchange* exchange = advance_to_end(rank);
    // A program may use other groups as well, such as Group::solo().
    while (exchange != nullptr && raw_group_of(*exchange) == nullptr &&
           &exchange->transport != transports[static_cast<std::size_t>(rank)]) {
      exchange->perform_blocking();
      exchange = advance_to_end(rank);
    }
    return exchange;
  });
}

}  // namespace rankwise::detail
