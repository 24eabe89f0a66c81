#include "rankwise/backends/rendezvous.hpp"

#include <algorithm>
#include <optional>
#include <span>
#include <utility>

#include "rankwise/backends/connecting.hpp"
#include "rankwise/backends/handshake.hpp"
#include "rankwise/backends/mesh.hpp"
#include "rankwise/base/error.hpp"
#include "rankwise/base/text.hpp"
#include "rankwise/base/wire.hpp"

namespace rankwise::detail {
namespace {

using namespace std::chrono_literals;

// Past the deadline, so that a short timeout on a busy machine is not taken for a lost store.
constexpr auto patience_with_store = 500ms;
// For ranks that came just in time.
constexpr std::chrono::milliseconds least_time_to_connect = 1s;

// Always 20 digits.
std::string digest_of(const std::string& text) {
  const std::string digits = std::to_string(checksum(std::as_bytes(std::span(text))));
  return std::string(20 - digits.size(), '0') + digits;
}

std::int64_t member_at(const Seat& seat, int rank) {
  return seat.members.empty() ? rank : seat.members.at(static_cast<std::size_t>(rank));
}

// PyTorch 2.6 to 2.9 give the sibling groups of a DeviceMesh one store prefix.
std::string meeting_place(const Seat& seat) {
  std::string members;
  for (int rank = 0; rank < seat.size; ++rank) members += concat(member_at(seat, rank), " ");
  return concat("rankwise/", digest_of(members));
}

auto ask_store(StoreThread& thread, Clock::time_point deadline, auto request) {
  try {
    auto answer =
        thread.ask(std::max(deadline, Clock::now()) + patience_with_store, std::move(request));
    if (!answer) throw DeadlinePassed();
    return std::move(*answer);
  } catch (const std::exception& cause) {
    throw TransportError(ErrorCode::transport_failed,
                         concat("the store did not answer. Check that the process which serves it, "
                                "usually torchrun or rank 0, is running. ",
                                describe_cause(cause)));
  }
}

std::shared_ptr<StoreThread> open_store(std::unique_ptr<Store> given, Clock::time_point deadline,
                                        const Runtime& runtime) {
  auto thread = std::make_shared<StoreThread>(std::move(given), runtime);
  ask_store(*thread, deadline, [](Store& store) {
    // This fails at once on a dead store, where a new connection would keep trying.
    store.has_all({"rankwise"});
    store.use_own_connection();
    return true;
  });
  return thread;
}

struct Meeting {
  std::string prefix;
  Endpoint endpoint;
  RollCall roll_call;
};

// Gloo would wait for the others too, but deaf to signals and for longer than its timeout.
Meeting meet_all_ranks(const std::shared_ptr<StoreThread>& thread, const Seat& seat,
                       Clock::time_point deadline) {
  const Clock::time_point start = Clock::now();
  const auto handshake =
      std::make_shared<Handshake>(meeting_place(seat), seat.rank, seat.size, seat.has_lazy_gloo);
  const auto withdraw = [handshake](Store& store) { handshake->withdraw(store); };
  std::optional<RollCall> roll_call;
  std::string prefix;
  try {
    while (true) {
      const Handshake::Progress progress = ask_store(
          *thread, deadline, [handshake](Store& store) { return handshake->step(store); });
      if (std::exchange(prefix, progress.prefix) != progress.prefix)
        roll_call.emplace(thread, prefix, seat.rank, seat.size);
      if (roll_call && progress.endpoint)
        return {prefix, *progress.endpoint, std::move(*roll_call)};
      if (progress.displaced) {
        throw TransportError(
            ErrorCode::transport_failed,
            concat("another process came to the store as rank ", seat.rank, " of ", seat.size,
                   ". Give each process its own rank, and each set of ranks its own PrefixStore."),
            {seat.rank});
      }
      const Clock::time_point now = Clock::now();
      if (now >= deadline) break;
      // Ever less often, since all ranks ask the one store.
      const auto pause = std::clamp<Clock::duration>((now - start) / 8, 1ms, tick);
      thread->runtime().sleep_until(std::min(now + pause, deadline));
    }
  } catch (...) {
    thread->post(withdraw);
    throw;
  }
  thread->post(withdraw);
  if (roll_call) raise_failure(DeadlinePassed(), &*roll_call, deadline);
  raise_failure(GaveUp("It may also have given up before this rank came. The deadline passed."),
                std::vector{0});
}

std::string greeting_of(const Seat& seat, const std::string& prefix, int rank) {
  return digest_of(concat(prefix, " ", member_at(seat, rank)));
}

void check_members(const std::string& greetings, const Seat& seat, const std::string& prefix) {
  std::vector<int> strangers;
  std::size_t offset = 0;
  for (int rank = 0; rank < seat.size; ++rank) {
    const std::string expected = greeting_of(seat, prefix, rank);
    if (greetings.compare(std::min(offset, greetings.size()), expected.size(), expected) != 0)
      strangers.push_back(rank);
    offset += expected.size();
  }
  if (strangers.empty()) return;
  throw TransportError(ErrorCode::transport_failed,
                       concat("a process of another group connected as ", list_ranks(strangers),
                              ". Give each set of ranks its own PrefixStore."),
                       strangers);
}

// Gloo has a key for each rank, and never removes one.
std::vector<std::string> keys_of(const Meeting& meeting, int size) {
  std::vector<std::string> keys{Handshake::survey_key(meeting.prefix)};
  for (int rank = 0; rank < size; ++rank) keys.push_back(concat(meeting.prefix, "/0/", rank));
  return keys;
}

}  // namespace

RollCall join_group(std::unique_ptr<Store> store, const Seat& seat,
                    std::chrono::milliseconds timeout, const ConnectGloo& connect,
                    const Runtime& runtime) {
  return while_making_group([&] {
    const Clock::time_point deadline = Clock::now() + timeout;
    const auto thread = open_store(std::move(store), deadline, runtime);
    Meeting meeting = meet_all_ranks(thread, seat, deadline);
    const GlooOrder order{meeting.prefix, meeting.endpoint,
                          std::max(timeout, least_time_to_connect),
                          greeting_of(seat, meeting.prefix, seat.rank)};
    const std::string greetings =
        connect_mesh(connect, order, seat, *thread, meeting.roll_call,
                     std::max<Clock::time_point>(deadline, Clock::now() + least_time_to_connect));
    check_members(greetings, seat, meeting.prefix);
    meeting.roll_call.end_exchange();
    meeting.roll_call.use_alarm();
    if (seat.rank == 0) meeting.roll_call.remove_with_marks(keys_of(meeting, seat.size));
    return std::move(meeting.roll_call);
  });
}

RollCall join_borrowed_group(std::unique_ptr<Store> store, const Seat& seat,
                             std::chrono::milliseconds timeout, const Runtime& runtime) {
  return while_making_group([&] {
    const Clock::time_point deadline = Clock::now() + timeout;
    const auto thread = open_store(std::move(store), deadline, runtime);
    // A fresh prefix would take a wait for rank 0. All who borrow one backend can share their
    // marks, since its collectives run one at a time, and a failure breaks it for all.
    const std::string prefix = meeting_place(seat) + "/borrowed";
    ask_store(*thread, deadline, [prefix, rank = seat.rank](Store& at) {
      RollCall::mark_arrival(at, prefix, rank);
      return true;
    });
    RollCall roll_call(thread, prefix, seat.rank, seat.size);
    roll_call.end_exchange();
    return roll_call;
  });
}

}  // namespace rankwise::detail
