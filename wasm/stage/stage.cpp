#include "stage/stage.hpp"

#include <algorithm>
#include <deque>
#include <numeric>
#include <tuple>

#include "rankwise/base/text.hpp"

namespace lessons {
namespace {

using rankwise::detail::concat;
using rankwise::detail::RawFailure;
using Kind = Span::Kind;

constexpr int folded_ticks = 6;
constexpr int ticks_until_deadline = 8;

// Batches never take equally long, which is why ranks wait at all.
int work_ticks(int rank, int step) { return 4 + (rank + 2 * step) % 3; }

std::pair<Ending, std::string> ending_of(const std::exception_ptr& error) {
  try {
    std::rethrow_exception(error);
  } catch (const RawFailure& failure) {
    switch (failure.kind()) {
      case RawFailure::Kind::hang: return {Ending::hang, failure.what()};
      case RawFailure::Kind::undefined: return {Ending::undefined, failure.what()};
      case RawFailure::Kind::peer_lost: break;
    }
    return {Ending::error, failure.what()};
  } catch (const rankwise::Error& failure) {
    return {Ending::explained, failure.what()};
  } catch (const std::runtime_error& failure) {
    return {Ending::error, failure.what()};
  }
}

rankwise::sim::Options options_for(const std::optional<Mishap>& mishap) {
  if (!mishap) return {};
  using rankwise::sim::Fault;
  const auto kind = mishap->kind == Mishap::Kind::kill ? Fault::Kind::die : Fault::Kind::stall;
  return {.faults = {{.kind = kind, .rank = mishap->rank, .exchange = mishap->collectives_before}}};
}

const Lane& worst_of(const std::vector<Lane>& lanes) {
  for (const Ending ending : {Ending::undefined, Ending::hang, Ending::error, Ending::explained}) {
    const auto found = std::ranges::find(lanes, ending, &Lane::ending);
    if (found != lanes.end()) return *found;
  }
  return lanes.front();
}

}  // namespace

void Rank::work(int step, std::string_view noun) {
  const std::optional<Mishap>& mishap = staging_.mishap;
  if (mishap && mishap->rank == rank() && step >= mishap->step) struck_ = true;

  const std::vector<int>& shown = staging_.shown_steps;
  const auto next_shown = std::ranges::lower_bound(shown, step);
  const bool was_folded = std::exchange(folded_, next_shown != shown.end() && *next_shown != step);
  if (!staging_.timed) return;
  if (!folded_) {
    pass(Kind::work, now() + work_ticks(rank(), step), concat(noun, " ", step + 1));
  } else if (!was_folded) {
    pass(Kind::folded, now() + folded_ticks, concat(*next_shown - step, " more"));
  }
}

// The simulator stops a rank at its next collective, but its lane ends where it was struck.
void Rank::pass(Kind kind, int until, std::string label) {
  if (staging_.timed && !struck_ && until > now())
    lane_.spans.push_back({kind, now(), until, std::move(label)});
}

void Rank::enter(std::string label) {
  inside_ = std::move(label);
  if (arrivals_.size() == collectives_) arrivals_.push_back(0);
  arrivals_[collectives_] = std::max(arrivals_[collectives_], now());
}

void Rank::leave() {
  const std::string label = std::exchange(inside_, std::nullopt).value_or("");
  const int last_arrival = arrivals_[collectives_++];
  if (folded_) return;
  pass(Kind::wait, last_arrival, label);
  pass(Kind::exchange, last_arrival + exchange_ticks, label);
}

Lane Rank::finish(const std::exception_ptr& error, int deadline) {
  if (staging_.mishap && staging_.mishap->rank == rank()) {
    const bool killed = staging_.mishap->kind == Mishap::Kind::kill;
    struck_ = false;
    if (!killed) pass(Kind::stalled, deadline, "stalled");
    lane_.ending = killed ? Ending::killed : Ending::stalled;
    lane_.last_words = concat("Rank ", rank(), killed ? " was killed" : " stalled");
  } else if (error) {
    std::tie(lane_.ending, lane_.last_words) = ending_of(error);
    if (lane_.ending == Ending::undefined) leave();
    if (inside_) pass(Kind::stuck, deadline, *inside_);
  }
  return std::move(lane_);
}

Performance perform(const Staging& staging, const Program& program) {
  std::vector<int> arrivals;
  std::deque<Rank> ranks;
  const auto run = rankwise::sim::run(
      staging.world_size,
      [&](const rankwise::Group& group) {
        return program(ranks.emplace_back(group, staging, arrivals));
      },
      options_for(staging.mishap));

  const int deadline =
      std::ranges::max_element(ranks, {}, &Rank::now)->now() + ticks_until_deadline;
  std::vector<Lane> lanes;
  lanes.reserve(ranks.size());
  for (Rank& rank : ranks)
    lanes.push_back(rank.finish(run.outcomes[lanes.size()].error(), deadline));

  Performance performance;
  performance.ending = worst_of(lanes).ending;
  performance.complaint = worst_of(lanes).last_words;
  const auto raiser = std::ranges::find(lanes, Ending::error, &Lane::ending);
  if (raiser != lanes.end())
    performance.raised = concat("Rank ", raiser->rank, " raised “", raiser->last_words, "”");
  performance.unanimous =
      std::ranges::count(lanes, performance.ending, &Lane::ending) == std::ssize(lanes);
  performance.collectives = run.trace.exchanges.size();
  for (const rankwise::sim::Exchange& exchange : run.trace.exchanges)
    performance.bytes += exchange.bytes_per_rank * ranks.size();
  if (!staging.timed) return performance;

  std::vector<int> everyone(ranks.size());
  std::iota(everyone.begin(), everyone.end(), 0);
  performance.timeline =
      make_timeline(std::move(lanes), staging.shown_ranks.empty() ? everyone : staging.shown_ranks);
  return performance;
}

}  // namespace lessons
