#include "rankwise/backends/mesh.hpp"

#include <algorithm>
#include <memory>
#include <vector>

#include "rankwise/base/error.hpp"
#include "rankwise/base/text.hpp"

namespace rankwise::detail {
namespace {

using namespace std::chrono_literals;

std::string first_failure_key(const std::string& prefix) { return prefix + "/first failure"; }

// A network that drops packets says nothing, so a rank with a doubtful address gives up early.
Clock::time_point connect_by(const Endpoint& endpoint, int size, Clock::time_point deadline) {
  if (endpoint.doubt.empty()) return deadline;
  return std::min<Clock::time_point>(deadline, Clock::now() + 10s + size * 250ms);
}

std::string first_failure(StoreThread& thread, const std::string& prefix, Clock::time_point limit) {
  try {
    const auto read = [prefix](Store& store) { return store.peek(first_failure_key(prefix)); };
    return thread.ask(limit, read).value_or("");
  } catch (const std::exception&) {
    return "";  // The rank that serves the store may be connected already, and gone.
  }
}

std::string try_to_connect(const ConnectGloo& connect, const GlooOrder& order, StoreThread& store,
                           Clock::time_point limit) {
  const auto greetings = std::make_shared<std::string>();
  SideThread connecting(store.runtime());
  connecting.post([greetings, connect, order] { *greetings = connect(order); });
  while (!connecting.wait(std::min<Clock::time_point>(Clock::now() + tick, limit))) {
    if (Clock::now() >= limit) throw GaveUp("Gloo did not connect in time.");
    if (const std::string failure = first_failure(store, order.prefix, limit); !failure.empty())
      throw GaveUp(failure);
  }
  return *greetings;
}

[[noreturn]] void raise_unconnected(const std::exception& cause,
                                    const std::vector<std::string>& doubts) {
  std::vector<int> ranks;
  std::string reasons;
  for (std::size_t rank = 0; rank < doubts.size(); ++rank) {
    if (doubts[rank].empty()) continue;
    ranks.push_back(static_cast<int>(rank));
    if (ranks.size() <= most_listed) reasons += concat("Rank ", rank, " ", doubts[rank], ". ");
  }
  throw TransportError(
      ErrorCode::transport_failed,
      concat("all ranks came, but they could not connect. ", reasons, "Set GLOO_SOCKET_IFNAME on ",
             ranks.empty() ? "each rank" : list_ranks(ranks),
             " to an interface that the other ranks can reach. Without it, a rank uses the one "
             "that reaches the store. ",
             describe_cause(cause)),
      ranks);
}

}  // namespace

std::string connect_mesh(const ConnectGloo& connect, const GlooOrder& order, const Seat& seat,
                         StoreThread& store, RollCall& roll_call, Clock::time_point deadline) {
  const Endpoint& endpoint = order.endpoint;
  try {
    // Gloo would hold the trainer's connection to the store while it waits for that rank's address.
    if (endpoint.hopeless) throw GaveUp("Gloo was not started.");
    return try_to_connect(connect, order, store, connect_by(endpoint, seat.size, deadline));
  } catch (const std::exception& cause) {
    const std::string failure = concat("On rank ", seat.rank, ": ", describe_cause(cause));
    store.post([key = first_failure_key(order.prefix), failure](Store& at) {
      if (!at.has_all({key})) at.set(key, failure);
    });
    const auto absent = roll_call.find_absent(deadline, endpoint.doubt);
    if (!absent || !absent->empty()) raise_failure(cause, absent);
    raise_unconnected(cause, roll_call.remarks());
  }
}

}  // namespace rankwise::detail
