#include "rankwise/protocol/channel.hpp"

#include <algorithm>

#include "rankwise/base/error.hpp"
#include "rankwise/base/text.hpp"

namespace rankwise::detail {

Channel::OpenCall::~OpenCall() {
  channel_.in_call_ = false;
  if (!is_shared_ && !channel_.closed()) channel_.closed_because_ = "a call on it was interrupted";
}

void Channel::check_idle() const {
  if (!in_call_) return;
  throw InputError(ErrorCode::invalid_argument,
                   "Another call on this group is under way. Let each end before the next.");
}

void Channel::check_ready() const {
  if (closed_because_) {
    throw TransportError(ErrorCode::group_closed,
                         concat("The group is closed, so make a new one. local() still reads this "
                                "rank's records, and save() takes the new group to merge them. The "
                                "reason: ",
                                *closed_because_));
  }
  check_idle();
}

void Channel::check_size(const Request& request) {
  if (std::cmp_less_equal(request.size(), limits::payload_bytes)) return;
  throw InputError(
      ErrorCode::limit_exceeded,
      concat(to_string(request.call()), " would send ", request.size(), " bytes, and the limit is ",
             limits::payload_bytes, ". Send less at a time."));
}

bool Channel::note_current_error() {
  try {
    throw;
  } catch (const AgreedError& error) {
    note_shared(identify(error));
    return true;
  } catch (const std::exception& error) {
    closed_because_ = error.what();
    return false;
  } catch (...) {
    return false;
  }
}

void Channel::start(const std::shared_ptr<StartedCall>& call) {
  forget_done_calls();
  check_ready();
  if (!lane_) lane_ = std::make_shared<Channel>(courier_);
  exchanges_ = exchanges();
  call->lane_ = lane_;
  if (scheduler_) scheduler_->start(call);
  started_.push_back(call);
}

void Channel::forget_done_calls() {
  for (; !started_.empty() && started_.front()->done(); started_.pop_front()) {
    exchanges_ = started_.front()->ended_at_;
    if (!closed_because_) closed_because_ = started_.front()->closed_because_;
  }
}

Task<> Channel::catch_up(const StartedCall* last, bool is_failing) {
  check_idle();
  WaitLimit limit;
  if (is_failing) limit = std::min(options().fail_timeout, options().timeout);
  OpenCall open(*this);
  open.set_shared(true);  // An interruption closes the group only if it closes the lane.
  while (!started_.empty() && (last == nullptr || !last->done())) {
    StartedCall& call = *started_.front();
    if (!scheduler_) {
      try {
        Task<> running = call.run_here(limit);
        co_await running;
      } catch (...) {
        closed_because_ = lane_->closed_because_;
        throw;
      }
    } else if (!scheduler_->wait_for(call, limit)) {
      closed_because_ =
          "This rank is failing or exiting, and not all ranks came in time to a started sync.";
      throw TransportError(ErrorCode::transport_failed, *closed_because_);
    }
    forget_done_calls();
  }
  forget_done_calls();
}

}  // namespace rankwise::detail
