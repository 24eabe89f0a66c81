#include "rankwise/backends/rendezvous.hpp"

#include <algorithm>
#include <utility>

#include "rankwise/backends/connecting.hpp"
#include "rankwise/base/error.hpp"
#include "rankwise/base/text.hpp"

namespace rankwise::detail {
namespace {

using namespace std::chrono_literals;

// Past the deadline, so that a short timeout on a busy machine is not taken for a lost store.
constexpr auto patience_with_store = 500ms;

// Returns the new group's prefix, which is the same on all ranks.
std::string register_rank(StoreThread& thread, int rank, int size, Clock::time_point deadline) {
  try {
    const auto prefix = thread.ask(deadline + patience_with_store, [rank, size](Store& store) {
      // Each rank counts its groups of each size, so all give the nth the same prefix. This comes
      // first because it fails at once on a dead store, where a new connection would keep trying.
      const std::int64_t number = store.add(concat("rankwise/", size, "/made by ", rank), 1);
      std::string ours = concat("rankwise/", size, "/", number);
      store.use_own_connection();
      RollCall::mark_arrival(store, ours, rank);
      return ours;
    });
    if (!prefix) throw DeadlinePassed();
    return *prefix;
  } catch (const std::exception& cause) {
    throw TransportError(ErrorCode::transport_failed,
                         concat("the store did not answer. Check that the process which serves it, "
                                "usually torchrun or rank 0, is running. ",
                                describe_cause(cause)));
  }
}

// Gloo would wait for the others too, but deaf to signals and for longer than its timeout.
void wait_for_all_ranks(StoreThread& thread, const std::string& prefix, int size,
                        Clock::time_point deadline) {
  const Clock::time_point start = Clock::now();
  const auto answer_by = [&] { return std::max(deadline, Clock::now()) + tick; };
  const std::string complete = prefix + "/all joined";
  std::optional<bool> all_joined = thread.ask(answer_by(), [prefix, complete, size](Store& store) {
    const bool last = store.add(prefix + "/joined", 1) == size;
    if (last) store.set(complete, "yes");
    return last;
  });
  while (!all_joined.value_or(false)) {
    const Clock::time_point now = Clock::now();
    if (now >= deadline) throw DeadlinePassed();
    // Ever less often, since all ranks ask the one store.
    const auto pause = std::clamp<Clock::duration>((now - start) / 8, 1ms, tick);
    thread.runtime().sleep_until(std::min(now + pause, deadline));
    all_joined =
        thread.ask(answer_by(), [complete](Store& store) { return store.has_all({complete}); });
  }
}

}  // namespace

RollCall join_group(std::unique_ptr<Store> store, int rank, int size,
                    std::chrono::milliseconds timeout,
                    const std::function<void(const std::string& prefix)>& connect,
                    const Runtime& runtime) {
  return while_making_group([&] {
    const Clock::time_point deadline = Clock::now() + timeout;
    const auto thread = std::make_shared<StoreThread>(std::move(store), runtime);
    const std::string prefix = register_rank(*thread, rank, size, deadline);
    RollCall roll_call(thread, prefix, rank, size);
    try {
      wait_for_all_ranks(*thread, prefix, size, deadline);
      connect(prefix);
    } catch (const std::exception& cause) {
      raise_failure(cause, &roll_call, deadline);
    }
    return roll_call;
  });
}

RollCall join_borrowed_group(std::unique_ptr<Store> store, int rank, int size,
                             std::chrono::milliseconds timeout, const Runtime& runtime) {
  return while_making_group([&] {
    const auto thread = std::make_shared<StoreThread>(std::move(store), runtime);
    return RollCall(thread, register_rank(*thread, rank, size, Clock::now() + timeout), rank, size);
  });
}

}  // namespace rankwise::detail
