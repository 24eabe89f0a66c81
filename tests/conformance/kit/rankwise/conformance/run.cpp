#include "rankwise/sim/run.hpp"

#include <chrono>
#include <map>

#include "rankwise/base/error.hpp"
#include "rankwise/base/text.hpp"
#include "rankwise/conformance/script.hpp"

namespace rankwise::conformance {
namespace {

using namespace std::chrono_literals;
using detail::concat;

// The processes wait for one another after each case, and learn whether it passed on all of them.
// The backend under test carries that too, so it may fail; the cases then still run.
class Referee {
 public:
  explicit Referee(const Backend& backend)
      : group_(backend.connect(backend.size, {.timeout = 2min})) {}

  void settle(CaseResult& result) {
    result.passed = false;
    try {
      if (group_) result.passed = group_->all(result.failures.empty());
    } catch (const Error& error) {
      result.failures.push_back(
          concat("The ranks could not share their verdicts. They do so on the first group, while "
                 "others are in use, so each connect needs a channel of its own. ",
                 error.what()));
    }
  }

 private:
  std::optional<Group> group_;
};

std::optional<Group> connect_first(const Backend& backend, int size, const GroupOptions& options) {
  std::optional<Group> group = backend.connect(size, options);
  if (group.has_value() != (backend.rank < size) ||
      (group && (group->rank() != backend.rank || group->size() != size)))
    throw std::logic_error(concat("it did not make a group of the first ", size, " processes"));
  return group;
}

}  // namespace

Results run(const Backend& backend, const std::vector<Case>& cases) {
  if (backend.size < most_ranks) {
    throw std::invalid_argument(concat("The conformance suite needs ", most_ranks,
                                       " processes, and has ", backend.size, "."));
  }
  Results results{backend.name, backend.rank, {}};
  Referee referee(backend);
  for (const Case& next : cases) {
    CaseResult result{next.name, next.rules, false, {}};
    // The groups live until all are done, so a rank which leaves early is absent but not dead.
    std::optional<Group> group;
    std::optional<Group> survivors;
    try {
      const Script& script = *next.script;
      const GroupOptions options{.timeout = script.has_absent_rank ? 2s : 30s};
      group = connect_first(backend, next.world_size, options);
      if (script.survivors > 0) survivors = connect_first(backend, script.survivors, options);
      if (group) {
        Rank rank{*group, script.metric_names};
        detail::run_blocking(perform(script.steps, rank, backend.names_absent_ranks));
        if (survivors) {
          rank.group = *survivors;
          detail::run_blocking(perform(script.later_steps, rank, backend.names_absent_ranks));
        }
        result.failures = std::move(rank.failures);
      }
    } catch (const std::exception& error) {
      result.failures.push_back(concat("rank ", backend.rank, ", connect: ", error.what()));
    }
    referee.settle(result);
    results.cases.push_back(std::move(result));
  }
  return results;
}

Results run_on_simulator(const std::string& name, const std::vector<Case>& cases) {
  Results results{name, 0, {}};
  for (const Case& next : cases) {
    const Script& script = *next.script;
    std::map<int, Rank> ranks;
    const auto first = [&](const Group& group) {
      Rank& rank = ranks.emplace(group.rank(), Rank{group, script.metric_names}).first->second;
      return perform(script.steps, rank, true);
    };
    const auto later = [&](const Group& group) {
      Rank& rank = ranks.at(group.rank());
      rank.group = group;
      return perform(script.later_steps, rank, true);
    };
    sim::run(next.world_size, first).results();
    if (script.survivors > 0) sim::run(script.survivors, later).results();
    std::vector<std::string> failures;
    for (const auto& [number, rank] : ranks)
      failures.insert(failures.end(), rank.failures.begin(), rank.failures.end());
    results.cases.push_back({next.name, next.rules, failures.empty(), failures});
  }
  return results;
}

}  // namespace rankwise::conformance
