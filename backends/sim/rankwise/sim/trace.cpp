#include "rankwise/sim/trace.hpp"

#include "rankwise/base/text.hpp"

namespace rankwise::sim {

std::string to_string(const Deadlock& deadlock) {
  std::string absent;
  for (const Party& party : deadlock.absent) {
    absent += detail::concat(absent.empty() ? "" : " and ", detail::list_ranks(party.ranks), " (",
                             party.state, ")");
  }
  detail::RankAnswers calls;
  for (const Party& party : deadlock.waiting) {
    for (const int rank : party.ranks) calls.add(rank, party.state);
  }
  if (absent.empty()) return detail::concat("deadlock: the calls differ: ", calls.summary());
  return detail::concat("deadlock: ", absent, " will never join ", calls.summary());
}

}  // namespace rankwise::sim
