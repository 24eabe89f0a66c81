// The rendezvous, the roll call and the wait for an all-gather, with threads as ranks.
#include "rankwise/backends/rendezvous.hpp"

#include <atomic>
#include <functional>
#include <optional>
#include <thread>

#include "rankwise/backends/all_gather.hpp"

#include "rendezvous/memory_store.hpp"
#include "support/checks.hpp"

namespace rankwise::test {
namespace {

using namespace std::chrono_literals;
using detail::join_borrowed_group;
using detail::join_group;
using detail::RollCall;
using detail::run_all_gather;
using Health = MemoryServer::Health;
using Failure = std::optional<TransportError>;

// A timeout that no test should reach, and one that tests wait out.
constexpr std::chrono::milliseconds generous = 1min;
constexpr std::chrono::milliseconds brief = 1s;

void connect_nothing(const std::string& /*prefix*/) {}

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
    return join_borrowed_group(client(), rank, ranks, generous, runtime);
  }
  std::vector<RollCall> borrow_all(int ranks) const {
    std::vector<RollCall> roll_calls;
    roll_calls.reserve(static_cast<std::size_t>(ranks));
    for (int rank = 0; rank < ranks; ++rank) roll_calls.push_back(borrow(rank, ranks));
    return roll_calls;
  }
};

RollCall& of_rank(std::vector<RollCall>& roll_calls, int rank) {
  return roll_calls.at(static_cast<std::size_t>(rank));
}

}  // namespace

BOOST_FIXTURE_TEST_SUITE(rendezvous, Server)

BOOST_AUTO_TEST_CASE(ranks_connect_once_all_have_come_under_a_prefix_for_each_group) {
  std::vector<std::string> prefixes;
  for (const Ranks& ranks : {Ranks{0, 1, 2}, Ranks{0, 1}, Ranks{0, 1, 2}}) {
    const int size = static_cast<int>(ranks.size());
    std::vector<std::string> seen(ranks.size());
    std::atomic<int> come = 0;
    failures_of(ranks, [&](int rank) {
      std::this_thread::sleep_for(rank * 30ms);
      ++come;
      join_group(client(), rank, size, generous, [&](const std::string& prefix) {
        seen[static_cast<std::size_t>(rank)] = come == size ? prefix : "too early";
      });
    });
    BOOST_TEST(seen[0].starts_with("rankwise/"));
    CHECK_SAME(seen, std::vector(ranks.size(), seen[0]));
    BOOST_TEST(std::ranges::count(prefixes, seen[0]) == 0);
    prefixes.push_back(seen[0]);
  }
}

BOOST_AUTO_TEST_CASE(ranks_that_never_come_are_named) {
  const auto join = [&](int rank) { join_group(client(), rank, 4, brief, connect_nothing); };
  check_all(failures_of({0, 2}, join), ErrorCode::rank_absent, {1, 3},
            {"Making the group failed: ranks 1, 3 died", "The deadline passed."});
}

BOOST_AUTO_TEST_CASE(a_rank_that_is_lost_while_connecting_is_named) {
  const auto failures = failures_of({0, 1, 2}, [&](int rank) {
    join_group(client(), rank, 3, generous, [&](const std::string&) {
      if (rank != 2) throw std::runtime_error("Connection refused");
    });
  });
  check_all({failures[0], failures[1]}, ErrorCode::rank_absent, {2},
            {"Making the group failed", "c10d says: Connection refused"});
}

BOOST_AUTO_TEST_CASE(a_lost_store_is_an_error_and_no_hang) {
  for (const auto& [health, cause] :
       {std::pair(Health::stopped, "The deadline passed."), {Health::dead, "says: Broken pipe"}}) {
    const MemoryServer server;
    server.become(health);
    const auto failures = failures_of({0, 1}, [&](int rank) {
      if (rank == 0) join_group(server.client(), 0, 2, 1ms, connect_nothing);
      if (rank == 1) join_borrowed_group(server.client(), 1, 2, 1ms);
    });
    check_all(failures, ErrorCode::transport_failed, {},
              {"Making the group failed: the store did not answer", cause});
  }
}

BOOST_AUTO_TEST_CASE(a_store_that_stops_while_a_rank_waits_for_the_others_blames_nobody) {
  const auto failures = failures_of({0, 1}, [&](int rank) {
    if (rank == 0) join_group(client(), 0, 2, brief, connect_nothing);
    wait_for_value("waiting in 0");
    become(Health::stopped);
  });
  check_all({failures[0]}, ErrorCode::transport_failed, {}, {"unknown"});
}

BOOST_AUTO_TEST_CASE(a_signal_ends_the_wait_for_the_others_and_for_the_store) {
  Interruptible runtime;
  runtime.pressed = true;
  BOOST_CHECK_THROW(join_group(client(), 0, 2, generous, connect_nothing, runtime), CtrlC);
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
    RollCall roll_call = borrow(0, 2);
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
