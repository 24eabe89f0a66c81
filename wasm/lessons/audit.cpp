#include "lessons/audit.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "stage/numbers.hpp"

namespace lessons {

Audit::Audit(const Dataset& dataset, const Tally& tally) : found(dataset.scores.size()) {
  for (const Row& row : tally.rows) {
    const auto id = static_cast<std::size_t>(row.id);
    marks.push_back(found[id] ? Mark::repeated : row.skewed ? Mark::skewed : Mark::plain);
    found[id] = true;
  }
  // A row is in its place if it stands where it would among the samples that were found.
  std::vector<std::size_t> places(found.size());
  std::exclusive_scan(found.begin(), found.end(), places.begin(), std::size_t{0});
  for (std::size_t place = 0; tally.ordered && place < marks.size(); ++place) {
    const auto id = static_cast<std::size_t>(tally.rows[place].id);
    if (marks[place] == Mark::plain && places[id] != place) marks[place] = Mark::misplaced;
  }

  summary = counted(std::ssize(marks), "row");
  const char* separator = ": ";
  const auto mention = [&](std::int64_t count, std::string_view state) {
    if (count > 0) summary += std::exchange(separator, ", ") + counted(count, state, state);
  };
  mention(std::ranges::count(marks, Mark::repeated), "repeated");
  mention(std::count(found.begin(), found.end(), false), "lost");
  mention(std::ranges::count(marks, Mark::misplaced), "misplaced");
  mention(std::ranges::count(marks, Mark::skewed), "skewed");
}

}  // namespace lessons
