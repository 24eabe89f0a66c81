#include "rankwise/sim/run.hpp"

#include <chrono>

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
    // The group lives until all are done, so that a rank which leaves early is absent but not dead.
    std::optional<Group> group;
    try {
      group =
          backend.connect(next.world_size, {.timeout = next.script->has_absent_rank ? 2s : 30s});
      if (group.has_value() != (backend.rank < next.world_size) ||
          (group && (group->rank() != backend.rank || group->size() != next.world_size))) {
        throw std::logic_error(
            concat("it did not make a group of the first ", next.world_size, " processes"));
      }
      if (group)
        result.failures =
            detail::run_blocking(perform(*next.script, *group, backend.names_absent_ranks));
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
    const auto program = [&next](const Group& group) { return perform(*next.script, group, true); };
    std::vector<std::string> failures;
    for (const std::vector<std::string>& of_rank : sim::run(next.world_size, program).results()) {
      failures.insert(failures.end(), of_rank.begin(), of_rank.end());
    }
    results.cases.push_back({next.name, next.rules, failures.empty(), failures});
  }
  return results;
}

}  // namespace rankwise::conformance
