// The rendezvous, the roll call and the private group's transport, with threads as ranks.
#include "rankwise/backends/rendezvous.hpp"

#include <array>
#include <atomic>
#include <bit>
#include <condition_variable>
#include <functional>
#include <map>
#include <mutex>
#include <numeric>
#include <optional>
#include <random>
#include <thread>

#include "rankwise/backends/all_gather.hpp"
#include "rankwise/backends/handshake.hpp"
#include "rankwise/backends/private_group.hpp"
#include "rankwise/base/wire.hpp"

#include "rendezvous/memory_links.hpp"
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
  std::atomic<bool> pressed = false;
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

Ranks ranks_of(int size, const Ranks& without = {}) {
  Ranks ranks(static_cast<std::size_t>(size));
  std::iota(ranks.begin(), ranks.end(), 0);
  for (const int rank : without) std::erase(ranks, rank);
  return ranks;
}

// All ranks of a private group.
struct Party {
  using Sizes = std::vector<std::size_t>;

  explicit Party(int ranks, const detail::Runtime& runtime = detail::cpp_runtime)
      : size(ranks), transports(static_cast<std::size_t>(ranks)) {
    check_none(failures_of(ranks_of(size), [&](int rank) {
      const auto make = [this, rank](const GlooOrder&) { return network.links_of(rank); };
      of(rank) = detail::join_private_group(server.client(), {rank, size}, generous, make, runtime);
    }));
    for (const int rank : ranks_of(size)) network.take_bytes_received(rank);
  }

  std::unique_ptr<Transport>& of(int rank) { return transports.at(static_cast<std::size_t>(rank)); }

  static std::string text_from(std::size_t sender, std::size_t length) {
    std::string text;
    while (text.size() < length) text += std::to_string((1000 * sender) + text.size()) + " ";
    return text.substr(0, length);
  }

  // What the rank receives, joined.
  std::string gather(int rank, const Sizes& sizes, std::optional<int> root,
                     std::chrono::milliseconds timeout = generous) {
    const auto index = static_cast<std::size_t>(rank);
    const std::string mine = text_from(index, sizes[index]);
    std::string joined;
    for (const auto piece :
         of(rank)->gather_unequal(std::as_bytes(std::span(mine)), sizes, root, timeout))
      joined += std::string(detail::text_of(piece)) + "|";
    return joined;
  }

  // Checks what arrives. Returns how many bytes each rank's links brought it.
  Sizes check_gather(const Sizes& sizes, std::optional<int> root) {
    std::vector<std::string> seen(sizes.size());
    check_none(failures_of(ranks_of(size), [&](int rank) {
      seen[static_cast<std::size_t>(rank)] = gather(rank, sizes, root);
    }));
    std::string expected;
    for (std::size_t rank = 0; rank < sizes.size(); ++rank)
      expected += text_from(rank, sizes[rank]) + "|";
    Sizes received;
    for (const int rank : ranks_of(size)) {
      if (root.value_or(rank) == rank) BOOST_TEST(seen[received.size()] == expected);
      received.push_back(network.take_bytes_received(rank));
    }
    return received;
  }

  int size;
  MemoryServer server;
  MemoryNetwork network;
  std::vector<std::unique_ptr<Transport>> transports;
};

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

BOOST_AUTO_TEST_CASE(ranks_connect_lazily_only_if_all_can) {
  for (const int without : {0, 2, 3}) {
    std::atomic<int> lazy = 0;
    check_none(failures_of({0, 1, 2}, [&](int rank) {
      join_group(client(), {rank, 3, {}, rank != without}, generous, [&](const GlooOrder& order) {
        if (order.endpoint.lazy) ++lazy;
        return wires.of(rank, 3)(order);
      });
    }));
    BOOST_TEST(lazy == (without == 3 ? 3 : 0));
  }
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

BOOST_AUTO_TEST_CASE(nor_is_that_other_if_the_lost_rank_had_come_to_the_next) {
  std::vector<RollCall> roll_calls = borrow_all(3);
  for (const int rank : {0, 2}) run(prompt_work(), of_rank(roll_calls, rank), generous);
  roll_calls[2].begin_exchange();
  detail::poll_until(detail::Clock::now() + generous, [&, before = requests()] {
    roll_calls[2].mark_waiting();
    return requests() > before;
  });
  const auto fail = [&](int rank) { run(broken_work(), of_rank(roll_calls, rank), 1ms); };
  check_all(failures_of({0, 1}, fail), ErrorCode::rank_absent, {2}, {});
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

BOOST_AUTO_TEST_CASE(the_requests_to_name_a_rank_are_linear_in_the_ranks) {
  for (const int size : {16, 128}) {
    for (const bool has_a_mark : {true, false}) {
      const Server server;
      const Ranks present = ranks_of(size, {5});
      std::map<int, RollCall> roll_calls;
      for (const int rank : has_a_mark ? ranks_of(size) : present)
        roll_calls.emplace(rank, server.borrow(rank, size));
      const int before = server.requests();
      const auto start = detail::Clock::now();
      const auto fail = [&](int rank) { run(broken_work(), roll_calls.at(rank), generous); };
      check_all(failures_of(present, fail), ErrorCode::rank_absent, {5}, {});
      // Ranks look until the last has failed, which takes longer on a busy machine. One that read
      // the marks for itself would ask for 2 * size keys at each look.
      const auto looks = (detail::Clock::now() - start) / detail::tick;
      BOOST_TEST(server.requests() - before < looks * 24 * size);
    }
  }
}

BOOST_AUTO_TEST_CASE(one_rank_reads_the_marks_for_all_and_another_takes_over_if_it_is_lost) {
  const auto store = client();
  std::vector<detail::Roll> rolls(3, detail::Roll("group", 3));
  for (const int rank : {0, 1, 2}) rolls[static_cast<std::size_t>(rank)].begin(*store, rank);
  store->set(detail::Roll::mark_key("group", 2), "old");
  BOOST_TEST((rolls[0].look(*store) == detail::Marks{"", "", "old"}));

  store->set(detail::Roll::mark_key("group", 2), "new");
  BOOST_TEST((rolls[1].look(*store) == detail::Marks{"", "", "old"}));
  BOOST_TEST((rolls[1].look(*store) == detail::Marks{"", "", "new"}));
  BOOST_TEST((rolls[2].look(*store) == detail::Marks{"", "", "new"}));

  // What was published before a rank began may be of any age.
  store->set(detail::Roll::mark_key("group", 0), "late");
  rolls[0].begin(*store, 0);
  BOOST_TEST((rolls[0].look(*store) == detail::Marks{"late", "", "new"}));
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

BOOST_AUTO_TEST_SUITE(private_group)

BOOST_AUTO_TEST_CASE(each_byte_reaches_each_rank_once_over_few_links) {
  std::mt19937 random(16);  // NOLINT(cert-msc*,bugprone-random-generator-seed): repeatable.
  for (const int size : {1, 2, 3, 4, 5, 6, 7, 8, 11, 16, 17, 37}) {
    BOOST_TEST_INFO_SCOPE(size << " ranks");
    Party party(size);
    const auto any_rank = [&] { return random() % static_cast<std::size_t>(size); };
    for (int trial = 0; trial < 6; ++trial) {
      // The first is a broadcast.
      Party::Sizes sizes(static_cast<std::size_t>(size));
      for (std::size_t& bytes : sizes) bytes = trial == 0 || random() % 3 == 0 ? 0 : random() % 99;
      sizes[any_rank()] = 100;
      const std::size_t total = std::reduce(sizes.begin(), sizes.end());
      const Party::Sizes received = party.check_gather(sizes, std::nullopt);
      for (std::size_t rank = 0; rank < sizes.size(); ++rank)
        BOOST_TEST(received[rank] == total - sizes[rank]);

      const std::size_t root = any_rank();
      BOOST_TEST(party.check_gather(sizes, static_cast<int>(root))[root] == total - sizes[root]);
    }
    const auto depth = static_cast<int>(std::bit_width(static_cast<unsigned>(size - 1)));
    for (const int rank : ranks_of(size))
      BOOST_TEST(static_cast<int>(party.network.degree(rank)) <= 2 * depth);
  }
}

BOOST_AUTO_TEST_CASE(an_all_gather_is_in_rank_order_and_spares_the_store) {
  Party party(5);
  const int before = party.server.requests();
  std::atomic<int> right = 0;
  check_none(failures_of(ranks_of(5), [&](int rank) {
    const std::string mine(2, static_cast<char>('a' + rank));
    for (int step = 0; step < 100; ++step) {
      const auto all = party.of(rank)->all_gather(std::as_bytes(std::span(mine)), generous);
      if (detail::text_of(all) == "aabbccddee") ++right;
    }
  }));
  BOOST_TEST(right == 500);
  // A rank that waits for long leaves a mark, as a few may on a busy machine.
  BOOST_TEST(party.server.requests() - before < 50);
}

BOOST_AUTO_TEST_CASE(bytes_for_a_root_pass_only_through_the_ranks_on_their_way) {
  Party party(8);
  CHECK_SAME(party.check_gather(Party::Sizes(8, 10), 1),
             (Party::Sizes{0, 70, 0, 10, 0, 30, 0, 10}));
  CHECK_SAME(party.check_gather({0, 10, 0, 0, 0, 0, 0, 0}, 1), Party::Sizes(8, 0));
}

BOOST_AUTO_TEST_CASE(a_dead_rank_is_named_at_once_even_by_those_without_a_link_to_it) {
  Party party(13);
  party.of(4).reset();
  const auto gather = [&](int rank) { party.gather(rank, Party::Sizes(13, 8), std::nullopt, 1h); };
  check_all(failures_of(ranks_of(13, {4}), gather), ErrorCode::rank_absent, {4}, {});
}

BOOST_AUTO_TEST_CASE(a_death_in_the_midst_of_a_long_message_shows_at_either_end) {
  for (const int victim : {0, 1}) {
    Party party(2);
    const Party::Sizes sizes{0, 70000};
    party.check_gather(sizes, 0);
    party.network.close_in_mid_transfer(victim);
    const auto failures = failures_of({1 - victim, victim}, [&](int rank) {
      if (rank == victim) {
        std::this_thread::sleep_for(detail::tick / 2);  // The survivor is waiting by then.
        party.server.become(Health::dead);              // Only the link can tell it.
      }
      party.gather(rank, sizes, 0);
    });
    check_all({failures[0]}, ErrorCode::transport_failed, {}, {"closed by peer"});
  }
}

BOOST_AUTO_TEST_CASE(one_that_dies_while_all_wait_for_another_is_named_and_no_sound_rank_is) {
  struct Mortal final : detail::Runtime {
    void check_signals() const override {
      if (std::this_thread::get_id() == victim.load() && ++ticks > 3) throw CtrlC();
    }
    std::atomic<std::thread::id> victim;
    mutable int ticks = 0;
  };
  Mortal runtime;
  Party party(4, runtime);
  const auto gather = [&](int rank) {
    party.gather(rank, Party::Sizes(4, 8), std::nullopt, 2400ms);
  };
  // Rank 1 waits for rank 3 and sees it die. Rank 2 waits for rank 0 and sees nothing.
  std::vector<Failure> failures;
  std::thread survivors([&] { failures = failures_of({1, 2}, gather); });
  runtime.victim = std::this_thread::get_id();
  BOOST_CHECK_THROW(gather(3), CtrlC);
  survivors.join();
  check_all({failures[0]}, ErrorCode::rank_absent, {0, 3}, {"closed by peer"});
  check_all({failures[1]}, ErrorCode::rank_absent, {0, 3}, {"Another rank has given up."});
}

BOOST_AUTO_TEST_CASE(no_rank_runs_ahead_of_a_stalled_one_although_it_only_sends) {
  Party party(13);
  const auto gather = [&](int rank) { party.gather(rank, Party::Sizes(13, 8), 0, brief); };
  check_all(failures_of(ranks_of(13, {2, 7}), gather), ErrorCode::rank_absent, {2, 7}, {});
}

BOOST_AUTO_TEST_CASE(a_signal_closes_the_links_even_if_one_is_closed_already) {
  Interruptible runtime;
  Party party(4, runtime);
  std::thread meanwhile([&] {
    party.server.wait_for_value("waiting in 1");
    party.of(0).reset();
    runtime.pressed = true;
  });
  // It waits for rank 3, while its first link is to rank 0.
  BOOST_CHECK_THROW(party.gather(2, Party::Sizes(4, 8), std::nullopt, 1h), CtrlC);
  meanwhile.join();
  BOOST_TEST(party.network.is_closed(2));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace rankwise::test
