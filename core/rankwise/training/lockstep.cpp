#include "rankwise/training/lockstep.hpp"

#include <array>
#include <vector>

#include "rankwise/base/text.hpp"
#include "rankwise/protocol/channel.hpp"

namespace rankwise {

Task<bool> Lockstep::async_next(bool has_batch) {
  const CallOptions options{.label = "lockstep", .step = steps_};
  const bool goes_on = co_await group_.async_any(has_batch, options);
  filler_ = goes_on && !has_batch;
  if (goes_on) ++steps_;
  co_return goes_on;
}

bool Lockstep::next(bool has_batch) { return detail::run_blocking(async_next(has_batch)); }

Task<detail::Turn> detail::async_take_turn(const Group& group, Wish wish, std::int64_t steps) {
  Request request({Operation::any, "step of over", steps});
  constexpr std::array wishes{Wish::batch, Wish::loan, Wish::flush, Wish::close};
  for (const Wish each : wishes) request.payload().flag(each == wish);
  return Channel::run(channel_of(group), std::move(request), [](Inbox& inbox) {
    std::vector<int> with_batch;
    std::vector<int> closing;
    bool loan = false;
    bool flush = false;
    for (Reader& in : inbox) {
      if (in.flag()) with_batch.push_back(in.sender());
      if (in.flag()) loan = true;
      if (in.flag()) flush = true;
      if (in.flag()) closing.push_back(in.sender());
      in.require_end();
    }
    if (flush) return Turn{.flush = true};
    if (!closing.empty() && closing.size() < inbox.size()) {
      throw AgreedError(ErrorCode::call_mismatch,
                        concat("Only ", list_ranks(closing),
                               " came to save or finish in this step of the loop. Call it on "
                               "every rank, in filler steps too, or after the loop."),
                        closing);
    }
    if (with_batch.empty()) return Turn{};
    return Turn{.step = true, .lender = loan ? std::optional(with_batch.front()) : std::nullopt};
  });
}

}  // namespace rankwise
