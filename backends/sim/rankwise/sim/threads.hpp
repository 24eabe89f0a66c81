#pragma once

#include <functional>
#include <type_traits>
#include <utility>

#include "rankwise/sim/run.hpp"

namespace rankwise {
namespace detail {

/// `program` must not throw.
sim::Trace run_on_threads(int world_size, const sim::Options& options,
                          const std::function<void(Group&)>& program);

}  // namespace detail

namespace sim {

/// Like sim::run, but for ordinary blocking code. Each rank has a thread, and the threads take
/// turns, so a run is deterministic and free of data races. Ranks must wait for one another only
/// through rankwise.
template <class Program, class T = std::invoke_result_t<Program&, Group&>>
Run<T> run_threads(int world_size, Program program, const Options& options = {}) {
  Run<T> result;
  result.trace = detail::run_on_threads(world_size, options, [&](Group& group) {
    const auto rank = static_cast<std::size_t>(group.rank());
    result.outcomes.resize(static_cast<std::size_t>(world_size));
    Outcome<T> outcome = Outcome<T>::of([&] { return program(group); });
    result.outcomes[rank] = std::move(outcome);
  });
  return result;
}

}  // namespace sim

/// Runs `program(group)` as each of up to 64 ranks in this process, and returns their results in
/// rank order. A rank's exception is rethrown, and a deadlock throws rank_absent instead of
/// hanging.
template <class Program>
auto simulate(int world_size, Program program) {
  return sim::run_threads(world_size, std::move(program)).results();
}

}  // namespace rankwise
