// The rendezvous, the roll call and the wait for an all-gather, with threads as ranks.
#include "rankwise/backends/rendezvous.hpp"

#include <array>
#include <atomic>
#include <condition_variable>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <thread>

#include "rankwise/backends/all_gather.hpp"
#include "rankwise/backends/handshake.hpp"

#include "rendezvous/memory_store.hpp"
#include "support/checks.hpp"

namespace rankwise::test {
namespace {

using namespace std::chrono_literals;
using detail::GlooOrder;
using detail::join_borrowed_group;
using detail::join_group;
using detail::RollCall;
using detail::run_all_gather;
using Health = MemoryServer::Health;
using Failure = std::optional<TransportError>;

// A timeout that no test should reach, and one that tests wait out.
constexpr std::chrono::milliseconds generous = 1min;
constexpr std::chrono::milliseconds brief = 1s;

std::string connect_nothing(const GlooOrder& order) { return order.greeting; }

// Stands for Gloo: the ranks that connect under one prefix hear each other's greetings.
class Wires {
 public:
  detail::ConnectGloo of(int rank, int size) const {
    return [state = state_, rank, size](const GlooOrder& order) {
      std::unique_lock lock(state->mutex);
      auto& greetings = state->by_prefix[order.prefix];
      greetings[rank] = order.greeting;
      state->changed.notify_all();
      if (!state->changed.wait_for(lock, generous, [&] { return std::ssize(greetings) == size; }))
        throw std::runtime_error("Connect timeout");
      std::string all;
      for (const auto& entry : greetings) all += entry.second;
      return all;
    };
  }
  std::size_t prefixes() const {
    const std::scoped_lock lock(state_->mutex);
    return state_->by_prefix.size();
  }

 private:
  struct State {
    std::mutex mutex;
    std::condition_variable changed;
    std::map<std::string, std::map<int, std::string>> by_prefix;
  };
  std::shared_ptr<State> state_ = std::make_shared<State>();
};

// Runs the ranks at once. Boost.Test's checks are for the main thread alone.
std::vector<Failure> failures_of(const Ranks& ranks, const std::function<void(int)>& program) {
  std::vector<Failure> failures(ranks.size());
  std::vector<std::thread> threads;
  threads.reserve(ranks.size());
  for (std::size_t i = 0; i < ranks.size(); ++i) {
    threads.emplace_back([&, i] {
      try {
        program(ranks[i]);
      } catch (const TransportError& error) {
        failures[i] = error;
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  return failures;
}

void check_all(const std::vector<Failure>& failures, ErrorCode code, const Ranks& named,
               Words words) {
  for (const Failure& failure : failures) {
    if (!failure) {
      BOOST_ERROR("a rank did not fail");
      continue;
    }
    check_error(*failure, code, words);
    CHECK_SAME(failure->ranks(), named);
  }
}

void check_none(const std::vector<Failure>& failures) {
  for (const Failure& failure : failures)
    if (failure) BOOST_ERROR(failure->what());
}

// Work as c10d has it. It completes once `ready` is true, with `error` if there is one.
struct ScriptedWork final : detail::AllGather {
  explicit ScriptedWork(std::function<bool()> is_ready, const char* failure = nullptr)
      : ready(std::move(is_ready)), error(failure) {}

  bool on_device() const override { return device; }
  void start(std::chrono::milliseconds /*timeout*/) override {}
  bool is_completed() override { return ready(); }
  void wait(std::chrono::milliseconds limit) override {
    if (limit != no_limit) ++limited_waits;
    if (!detail::poll_until(detail::Clock::now() + limit, ready))
      throw std::runtime_error("Operation timed out!");
    if (error != nullptr) throw std::runtime_error(error);
  }
  void close() override { closed = true; }

  std::function<bool()> ready;
  const char* error;
  bool device = false;
  bool closed = false;
  int limited_waits = 0;
};

ScriptedWork prompt_work() {
  return ScriptedWork([] { return true; });
}
ScriptedWork endless_work() {
  return ScriptedWork([] { return false; });
}
ScriptedWork broken_work() {
  return ScriptedWork([] { return true; }, "Connection reset by peer\nSome advice");
}

void run(ScriptedWork work, RollCall& roll_call, std::chrono::milliseconds timeout) {
  run_all_gather(work, timeout, &roll_call);
}

struct CtrlC {};

struct Interruptible final : detail::Runtime {
  void check_signals() const override {
    if (pressed) throw CtrlC();
  }
  bool pressed = false;
};

struct Server : MemoryServer {
  RollCall borrow(int rank, int ranks, const detail::Runtime& runtime = detail::cpp_runtime) const {
    return join_borrowed_group(client(), {rank, ranks}, generous, runtime);
  }
  RollCall join(int rank, int ranks, std::chrono::milliseconds timeout = generous) const {
    return join_group(client(), {rank, ranks}, timeout, wires.of(rank, ranks));
  }
  std::vector<RollCall> borrow_all(int ranks) const {
    std::vector<RollCall> roll_calls;
    roll_calls.reserve(static_cast<std::size_t>(ranks));
    for (int rank = 0; rank < ranks; ++rank) roll_calls.push_back(borrow(rank, ranks));
    return roll_calls;
  }

  Wires wires;
};

RollCall& of_rank(std::vector<RollCall>& roll_calls, int rank) {
  return roll_calls.at(static_cast<std::size_t>(rank));
}

}  // namespace

BOOST_FIXTURE_TEST_SUITE(rendezvous, Server)

BOOST_AUTO_TEST_CASE(ranks_connect_once_all_have_come_under_a_prefix_for_each_group) {
  for (const Ranks& ranks : {Ranks{0, 1, 2}, Ranks{1, 0}, Ranks{2, 1, 0}}) {
    const int size = static_cast<int>(ranks.size());
    std::atomic<int> come = 0;
    check_none(failures_of(ranks, [&](int rank) {
      std::this_thread::sleep_for((std::ranges::find(ranks, rank) - ranks.begin()) * 30ms);
      ++come;
      join_group(client(), {rank, size}, generous, [&](const GlooOrder& order) {
        return come == size ? wires.of(rank, size)(order) : "too early";
      });
    }));
  }
  BOOST_TEST(wires.prefixes() == 3);
}

BOOST_AUTO_TEST_CASE(ranks_that_never_come_are_named) {
  const auto come = [&](int rank) { join(rank, 4, brief); };
  check_all(failures_of({0, 2}, come), ErrorCode::rank_absent, {1, 3},
            {"Making the group failed: ranks 1, 3 died", "The deadline passed."});
  check_all(failures_of({1, 2, 3}, come), ErrorCode::rank_absent, {0}, {"rank 0 died"});
}

BOOST_AUTO_TEST_CASE(a_lone_attempt_leaves_no_key_and_does_not_spoil_the_next) {
  for (const int rank : {0, 1}) {
    check_all(failures_of({rank}, [&](int) { join(rank, 2, 1ms); }), ErrorCode::rank_absent,
              {1 - rank}, {});
    BOOST_TEST(keys() == 0);
  }
  check_none(failures_of({0, 1}, [&](int rank) { join(rank, 2); }));
}

BOOST_AUTO_TEST_CASE(a_rank_may_give_up_and_come_again_while_the_others_wait) {
  for (const int restless : {0, 1}) {
    std::atomic<bool> gave_up = false;
    check_none(failures_of({0, 1, 2}, [&](int rank) {
      if (rank == restless)
        gave_up = failures_of({0}, [&](int) { join(rank, 3, 300ms); })[0].has_value();
      if (rank == 2)
        detail::poll_until(detail::Clock::now() + generous, [&] { return gave_up.load(); });
      join(rank, 3);
    }));
  }
}

BOOST_AUTO_TEST_CASE(the_keys_of_ranks_that_were_killed_at_any_step_stand_for_nobody) {
  for (int steps = 1; steps <= 6; ++steps) {
    const auto store = client();
    const std::string place = "place " + std::to_string(steps);
    std::string old_prefix;
    std::vector<detail::Handshake> killed{{place, 0, 2}, {place, 1, 2}};
    for (int step = 0; step < steps; ++step)
      old_prefix += killed[static_cast<std::size_t>(1 - (step % 2))].step(*store).prefix;

    const int first = steps % 2;
    detail::Handshake early(place, first, 2);
    detail::Handshake late(place, 1 - first, 2);
    for (int step = 0; step < 4; ++step) BOOST_TEST(!early.step(*store).endpoint.has_value());
    std::array<detail::Handshake::Progress, 2> seen;
    for (int step = 0; step < 4; ++step) {
      if (!seen[0].endpoint) seen[0] = late.step(*store);
      if (!seen[1].endpoint) seen[1] = early.step(*store);
    }
    BOOST_TEST((seen[0].endpoint && seen[1].endpoint));
    BOOST_TEST(seen[0].prefix == seen[1].prefix);
    BOOST_TEST(old_prefix.find(seen[0].prefix) == std::string::npos);
  }
}

BOOST_AUTO_TEST_CASE(a_second_process_with_the_same_rank_is_reported) {
  const auto failures = failures_of({0, 1}, [&](int process) {
    if (process == 1) wait_for_value("waiting in 0");
    if (process == 1)
      detail::poll_until(detail::Clock::now() + generous, [&] { return keys() == 2; });
    join(0, 2, process == 0 ? generous : brief);
  });
  check_all({failures[0]}, ErrorCode::transport_failed, {0}, {"another process", "PrefixStore"});
}

BOOST_AUTO_TEST_CASE(a_process_that_is_no_member_is_found_after_connecting) {
  const auto failures = failures_of({0, 1}, [&](int rank) {
    join_group(client(), {rank, 2, {4, 6}}, generous, [&, rank](GlooOrder order) {
      if (rank == 1) order.greeting.front() = 'x';
      return wires.of(rank, 2)(order);
    });
  });
  check_all(failures, ErrorCode::transport_failed, {1}, {"another group connected as rank 1"});
}

BOOST_AUTO_TEST_CASE(a_rank_that_is_lost_while_connecting_is_named) {
  const auto failures = failures_of({0, 1, 2}, [&](int rank) {
    join_group(client(), {rank, 3}, 2 * brief, [rank](const GlooOrder& order) {
      if (rank != 2) throw std::runtime_error("Connection refused");
      return order.greeting;
    });
  });
  check_all({failures[0], failures[1]}, ErrorCode::rank_absent, {2},
            {"Making the group failed", "c10d says: Connection refused"});
}

BOOST_AUTO_TEST_CASE(a_rank_that_cannot_connect_ends_the_wait_of_the_others_and_none_is_blamed) {
  const auto failures = failures_of({0, 1}, [&](int rank) {
    join_group(client(), {rank, 2}, generous, [rank](const GlooOrder& order) {
      if (rank == 1) throw std::runtime_error("Connection refused");
      std::this_thread::sleep_for(generous);
      return order.greeting;
    });
  });
  check_all(failures, ErrorCode::transport_failed, {},
            {"could not connect", "GLOO_SOCKET_IFNAME", "Connection refused"});
}

BOOST_AUTO_TEST_CASE(a_lost_store_is_an_error_and_no_hang) {
  for (const auto& [health, cause] :
       {std::pair(Health::stopped, "The deadline passed."), {Health::dead, "says: Broken pipe"}}) {
    const MemoryServer server;
    server.become(health);
    const auto failures = failures_of({0, 1}, [&](int rank) {
      if (rank == 0) join_group(server.client(), {0, 2}, 1ms, connect_nothing);
      if (rank == 1) join_borrowed_group(server.client(), {1, 2}, 1ms);
    });
    check_all(failures, ErrorCode::transport_failed, {},
              {"Making the group failed: the store did not answer", cause});
  }
}

BOOST_AUTO_TEST_CASE(a_store_that_stops_while_a_rank_waits_for_the_others_blames_nobody) {
  const auto failures = failures_of({0, 1}, [&](int rank) {
    if (rank == 0) join_group(client(), {0, 2}, brief, connect_nothing);
    wait_for_value("waiting in 0");
    become(Health::stopped);
  });
  check_all({failures[0]}, ErrorCode::transport_failed, {}, {"the store did not answer"});
}

BOOST_AUTO_TEST_CASE(a_store_that_stops_while_gloo_connects_is_an_error_and_no_hang) {
  const auto connect = [this](const GlooOrder& order) {
    become(Health::stopped);
    std::this_thread::sleep_for(generous);
    return order.greeting;
  };
  check_throws<TransportError>([&] { join_group(client(), {0, 1}, brief, connect); },
                               ErrorCode::transport_failed, {"unknown", "did not connect in time"});
}

BOOST_AUTO_TEST_CASE(a_signal_ends_the_wait_for_the_others_and_for_the_store) {
  Interruptible runtime;
  runtime.pressed = true;
  BOOST_CHECK_THROW(join_group(client(), {0, 2}, generous, connect_nothing, runtime), CtrlC);
  become(Health::stopped);
  BOOST_CHECK_THROW(borrow(0, 2, runtime), CtrlC);
}

BOOST_AUTO_TEST_CASE(without_threads_the_caller_makes_the_requests) {
  struct Exiting final : detail::Runtime {
    bool allows_threads() const override { return false; }
  };
  const Exiting runtime;
  detail::StoreThread thread(client(), runtime);
  const auto asker = thread.ask(detail::Clock::now() + generous,
                                [](detail::Store&) { return std::this_thread::get_id(); });
  BOOST_TEST((asker == std::this_thread::get_id()));
}

BOOST_AUTO_TEST_SUITE_END()

BOOST_FIXTURE_TEST_SUITE(roll_call, Server)

BOOST_AUTO_TEST_CASE(prompt_exchanges_never_touch_the_store) {
  int before = 0;
  {
    RollCall roll_call = borrow(1, 2);
    before = requests();
    for (int step = 0; step < 1000; ++step) {
      ScriptedWork work = prompt_work();
      work.device = step % 2 == 0;
      run(work, roll_call, generous);
    }
  }
  BOOST_TEST(requests() == before);
}

BOOST_AUTO_TEST_CASE(a_slow_exchange_leaves_one_mark_and_does_not_wait_for_the_store) {
  RollCall roll_call = borrow(0, 2);
  const int before = requests();
  become(Health::stopped);
  const auto start = detail::Clock::now();
  run(ScriptedWork([&] { return requests() > before && detail::Clock::now() > start + 400ms; }),
      roll_call, generous);
  become(Health::sound);
  wait_for_value("waiting in 1");
  BOOST_TEST(requests() == before + 1);
}

BOOST_AUTO_TEST_CASE(a_mark_that_the_store_refused_does_not_end_the_roll_call) {
  std::vector<RollCall> roll_calls = borrow_all(2);
  const int before = requests();
  become(Health::dead);
  run(ScriptedWork([&] { return requests() > before; }), roll_calls[0], generous);
  become(Health::sound);
  check_throws<TransportError>([&] { run(broken_work(), roll_calls[0], generous); },
                               ErrorCode::rank_absent, {"rank 1"});
}

BOOST_AUTO_TEST_CASE(ranks_that_skip_an_exchange_are_named_whatever_marks_they_left_before) {
  std::vector<RollCall> roll_calls = borrow_all(4);
  for (RollCall& roll_call : roll_calls) {
    const int before = requests();
    run(ScriptedWork([&] { return requests() > before; }), roll_call, generous);
  }
  const auto wait = [&](int rank) { run(endless_work(), of_rank(roll_calls, rank), brief); };
  check_all(failures_of({1, 2}, wait), ErrorCode::rank_absent, {0, 3},
            {"ranks 0, 3 died, stalled or skipped the call", "The deadline passed."});
}

BOOST_AUTO_TEST_CASE(a_rank_that_still_waits_is_not_blamed) {
  std::vector<RollCall> roll_calls = borrow_all(3);
  std::atomic<bool> ended = false;
  const auto failures = failures_of({0, 1}, [&](int rank) {
    if (rank == 1) return run(ScriptedWork([&] { return ended.load(); }), roll_calls[1], generous);
    wait_for_value("waiting in 1");
    const auto mine = failures_of({0}, [&](int) { run(broken_work(), roll_calls[0], 1ms); });
    ended = true;
    if (const Failure& failure = mine[0]) throw TransportError(*failure);
  });
  check_all({failures[0]}, ErrorCode::rank_absent, {2}, {});
}

BOOST_AUTO_TEST_CASE(a_survivor_that_comes_late_is_not_blamed) {
  std::vector<RollCall> roll_calls = borrow_all(3);
  const auto failures = failures_of({0, 2}, [&](int rank) {
    if (rank == 2) std::this_thread::sleep_for(brief);
    run(broken_work(), of_rank(roll_calls, rank), generous);
  });
  check_all(failures, ErrorCode::rank_absent, {1}, {"c10d says: Connection reset by peer"});
  for (const Failure& failure : failures)
    BOOST_TEST((failure && std::string_view(failure->what()).ends_with("by peer")));
}

BOOST_AUTO_TEST_CASE(a_rank_that_finished_the_exchange_which_failed_for_another_is_not_blamed) {
  std::vector<RollCall> roll_calls = borrow_all(3);
  const auto failures = failures_of({0, 1}, [&](int rank) {
    if (rank == 0) run(prompt_work(), roll_calls[0], brief);
    run(endless_work(), of_rank(roll_calls, rank), brief);
  });
  check_all(failures, ErrorCode::rank_absent, {2}, {});
}

BOOST_AUTO_TEST_CASE(rank_0_removes_the_marks_unless_a_roll_call_needs_them) {
  borrow_all(3);
  BOOST_TEST(keys() == 0);

  std::optional<RollCall> skips(borrow(0, 3));
  RollCall early = borrow(1, 3);
  RollCall late = borrow(2, 3);
  BOOST_CHECK_THROW(run(broken_work(), early, 1ms), TransportError);
  skips.reset();
  check_all(failures_of({2}, [&](int) { run(broken_work(), late, 1ms); }), ErrorCode::rank_absent,
            {0}, {});
}

BOOST_AUTO_TEST_CASE(nobody_is_blamed_if_all_came_and_all_failed) {
  std::vector<RollCall> roll_calls = borrow_all(2);
  const auto failures = failures_of({0, 1}, [&](int rank) {
    if (rank == 1) wait_for_value("failed in 1");
    run(broken_work(), of_rank(roll_calls, rank), generous);
  });
  check_all({failures[1]}, ErrorCode::transport_failed, {}, {"every rank reached the call"});
}

BOOST_AUTO_TEST_CASE(without_a_store_the_rank_is_unknown) {
  for (const Health health : {Health::stopped, Health::dead}) {
    const Server server;
    RollCall roll_call = server.borrow(0, 2);
    server.become(health);
    check_throws<TransportError>([&] { run(endless_work(), roll_call, 1ms); },
                                 ErrorCode::transport_failed, {"unknown"});
  }
  ScriptedWork work = broken_work();
  check_throws<TransportError>([&] { run_all_gather(work, generous, nullptr); },
                               ErrorCode::transport_failed, {"unknown", "reset by peer"});
  BOOST_TEST(work.closed);
}

BOOST_AUTO_TEST_CASE(work_on_a_device_is_polled_since_a_wait_that_expired_would_abort_it) {
  std::vector<RollCall> roll_calls = borrow_all(2);
  for (ScriptedWork work : {endless_work(), broken_work()}) {
    work.device = true;
    check_throws<TransportError>([&] { run_all_gather(work, 300ms, roll_calls.data()); },
                                 ErrorCode::rank_absent, {"rank 1"});
    BOOST_TEST(work.limited_waits == 0);
    BOOST_TEST(work.closed);
  }
}

BOOST_AUTO_TEST_CASE(a_signal_ends_an_exchange_or_its_roll_call_and_closes_the_backend) {
  Interruptible runtime;
  RollCall roll_call = borrow(0, 3, runtime);
  runtime.pressed = true;
  for (const bool device : {false, true}) {
    for (ScriptedWork work : {endless_work(), broken_work()}) {
      work.device = device;
      BOOST_CHECK_THROW(run_all_gather(work, generous, &roll_call, runtime), CtrlC);
      BOOST_TEST(work.closed);
    }
  }
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace rankwise::test
