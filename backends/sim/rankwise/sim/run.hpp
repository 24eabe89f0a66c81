#pragma once

#include <deque>
#include <exception>
#include <functional>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "rankwise/protocol/group.hpp"
#include "rankwise/protocol/task.hpp"
#include "rankwise/sim/fault.hpp"
#include "rankwise/sim/trace.hpp"

namespace rankwise {
namespace sim {

/// The options of a simulated run.
struct Options {
  /// The faults to inject.
  std::vector<Fault> faults{};
};

/// How one rank's program ended.
template <class T>
class Outcome {
 public:
  /// The program's result type, or `std::monostate` if it returns nothing.
  using Value = std::conditional_t<std::is_void_v<T>, std::monostate, T>;

  /// Calls the program, and keeps what it returns or throws.
  template <class Program>
  static Outcome of(Program&& program) {
    Outcome outcome;
    try {
      if constexpr (std::is_void_v<T>) {
        std::forward<Program>(program)();
        outcome.state_.template emplace<1>();
      } else {
        outcome.state_.template emplace<1>(std::forward<Program>(program)());
      }
    } catch (...) {
      outcome.state_.template emplace<0>(std::current_exception());
    }
    return outcome;
  }

  /// The exception that the program threw, or null if it returned.
  std::exception_ptr error() const { return state_.index() == 0 ? std::get<0>(state_) : nullptr; }
  /// The program's result. If the program threw, rethrows its exception.
  const Value& value() const& {
    if (error()) std::rethrow_exception(error());
    return std::get<1>(state_);
  }
  /// Moves the program's result out. If the program threw, rethrows its exception.
  Value value() && {
    if (error()) std::rethrow_exception(error());
    return std::get<1>(std::move(state_));
  }

 private:
  std::variant<std::exception_ptr, Value> state_;
};

}  // namespace sim

namespace detail {

/// The place of the first error that most likely caused the others. `errors` is not empty.
std::size_t find_root_cause(const std::vector<std::exception_ptr>& errors);
/// Throws that error, if there is any.
void rethrow_root_cause(const std::vector<std::exception_ptr>& errors);

/// Gives each rank's group to start(), and then runs the ranks through advance().
sim::Trace run_stepped(int world_size, const sim::Options& options,
                       const std::function<void(const Group&)>& start,
                       const std::function<Exchange*(int rank)>& advance);

/// At the end of a rank's program. A worker would finish them too, whether or not anyone reads
/// them.
Task<> finish_started_calls(Group group);

/// Lets a program throw, or take its group by reference, like any coroutine.
template <class T, class Program>
Task<T> call_program(Program& program, Group group) {
  Task<T> task = program(group);
  co_return co_await task;
}

}  // namespace detail

namespace sim {

/// The result of sim::run and sim::run_threads.
template <class T>
struct Run {
  /// How each rank's program ended, in rank order.
  std::vector<Outcome<T>> outcomes;
  /// The exchanges that the ranks made, and any deadlock.
  Trace trace;

  /// The ranks' results, in rank order. If any rank threw, throws the error that most likely caused
  /// the others.
  auto results() && {
    std::vector<std::exception_ptr> errors;
    errors.reserve(outcomes.size());
    for (const Outcome<T>& outcome : outcomes) errors.push_back(outcome.error());
    detail::rethrow_root_cause(errors);
    if constexpr (!std::is_void_v<T>) {
      std::vector<T> values;
      values.reserve(outcomes.size());
      for (Outcome<T>& outcome : outcomes) values.push_back(std::move(outcome).value());
      return values;
    }
  }
};

/// Runs `program(group)` as each rank, all on this thread. The program is a coroutine that returns
/// a Task and awaits the `async_` forms of the collective calls.
template <class Program, class T = typename std::invoke_result_t<Program&, Group&>::value_type>
Run<T> run(int world_size, Program program, const Options& options = {}) {
  std::deque<detail::Driver<T>> drivers;
  Run<T> result;
  result.trace = detail::run_stepped(
      world_size, options,
      [&](const Group& group) { drivers.emplace_back(detail::call_program<T>(program, group)); },
      [&](int rank) { return drivers[static_cast<std::size_t>(rank)].advance(); });
  for (detail::Driver<T>& driver : drivers) {
    result.outcomes.push_back(Outcome<T>::of([&] { return driver.result(); }));
  }
  return result;
}

}  // namespace sim
}  // namespace rankwise
