#include "rankwise/protocol/group.hpp"

#include "rankwise/base/error.hpp"
#include "rankwise/base/text.hpp"
#include "rankwise/data/rows_wire.hpp"
#include "rankwise/protocol/channel.hpp"
#include "rankwise/protocol/gather.hpp"

namespace rankwise {
namespace {

using detail::Channel;
using detail::concat;
using detail::Inbox;
using detail::Operation;
using detail::Reader;
using detail::Request;
using detail::RowsAccess;

// Causes often end in a long backtrace, which the failing rank can print for itself.
constexpr std::size_t longest_cause = 2000;

class SoloTransport final : public Transport {
 public:
  int rank() const override { return 0; }
  int size() const override { return 1; }
  detail::ByteSpan all_gather(detail::ByteSpan mine,
                              std::chrono::milliseconds /*timeout*/) override {
    return mine;
  }
};

std::unique_ptr<Transport> checked(std::unique_ptr<Transport> transport) {
  if (!transport) {
    throw InputError(ErrorCode::invalid_argument,
                     "A group needs a transport. For one process, use Group::solo().");
  }
  detail::check_rank(transport->rank(), transport->size());
  return transport;
}

Rows read_only_rows(Reader& in) {
  Rows rows = RowsAccess::read(in);
  in.require_end();
  return rows;
}

Gathered concatenate(std::span<const detail::BorrowedRows> by_rank) {
  Gathered all{RowsAccess::join(by_rank, "a gather"), {}};
  for (const detail::BorrowedRows& rows : by_rank) all.counts.push_back(rows.size());
  return all;
}

Task<bool> vote(const Group& group, Operation operation, bool mine, const CallOptions& options) {
  Request request({operation, options.label, options.step});
  request.payload().flag(mine);
  return Channel::run(detail::channel_of(group), std::move(request), [operation](Inbox& inbox) {
    std::size_t in_favour = 0;
    for (Reader& in : inbox) {
      if (in.flag()) ++in_favour;
      in.require_end();
    }
    return operation == Operation::any ? in_favour > 0 : in_favour == inbox.size();
  });
}

// The rank that reports a failure takes part in the others' error, which is no news to it.
Task<> ignoring_agreed_error(Task<bool> task) {
  try {
    co_await task;
  } catch (const AgreedError&) {
    co_return;
  }
}

}  // namespace

const std::shared_ptr<Channel>& detail::channel_of(const Group& group) { return group.channel_; }

void detail::check_rank(int rank, int size) {
  if (rank >= 0 && rank < size && size <= limits::world_size) return;
  throw InputError(
      size > limits::world_size ? ErrorCode::limit_exceeded : ErrorCode::invalid_argument,
      concat("There is no rank ", rank, " of ", size, ". Ranks count from 0, and there are ",
             limits::world_size, " at most."));
}

void detail::check(const GroupOptions& options) {
  // Longer waits overflow the clocks of backends.
  constexpr std::chrono::milliseconds longest = std::chrono::hours(24 * 20);
  for (const std::chrono::milliseconds timeout : {options.timeout, options.fail_timeout}) {
    if (timeout.count() > 0 && timeout <= longest) continue;
    throw InputError(ErrorCode::invalid_argument,
                     concat("A timeout is ", timeout.count(),
                            " ms. Every wait needs a deadline: give one from 1 ms to 20 days."));
  }
}

Group::Group(std::unique_ptr<Transport> transport, const GroupOptions& options)
    : channel_(std::make_shared<Channel>(checked(std::move(transport)), options.timeout,
                                         options.fail_timeout)),
      options_(options) {
  detail::check(options);
}

Group Group::solo() { return Group(std::make_unique<SoloTransport>()); }

int Group::rank() const { return channel_->rank(); }
int Group::size() const { return channel_->size(); }
bool Group::closed() const { return channel_->closed(); }

Task<Gathered> Group::async_gather(const Rows& rows, const CallOptions& options) const {
  return detail::gather_in_place(*this, rows, options, concatenate);
}

Task<Rows> Group::async_broadcast(const Rows& rows, const BroadcastOptions& options) const {
  if (options.root < 0 || options.root >= size()) {
    throw InputError(ErrorCode::invalid_argument,
                     concat("The root of a broadcast is ", options.root, ". Give a rank from 0 to ",
                            size() - 1, "."));
  }
  Request request({Operation::broadcast, options.label, options.step},
                  concat("root=", options.root));
  if (rank() == options.root) RowsAccess::write(request.payload(), rows);
  return Channel::run(channel_, std::move(request), [root = options.root](Inbox& inbox) {
    return read_only_rows(inbox[static_cast<std::size_t>(root)]);
  });
}

Task<bool> Group::async_any(bool mine, const CallOptions& options) const {
  return vote(*this, Operation::any, mine, options);
}

Task<bool> Group::async_all(bool mine, const CallOptions& options) const {
  return vote(*this, Operation::all, mine, options);
}

Task<> Group::async_fail(const std::exception& cause) const {
  Request request({Operation::fail});
  request.payload().text(detail::printable(cause.what(), longest_cause));
  return ignoring_agreed_error(
      Channel::run(channel_, std::move(request), [](Inbox& /*inbox*/) { return true; }));
}

Gathered Group::gather(const Rows& rows, const CallOptions& options) const {
  return detail::run_blocking(async_gather(rows, options));
}

Rows Group::broadcast(const Rows& rows, const BroadcastOptions& options) const {
  return detail::run_blocking(async_broadcast(rows, options));
}

bool Group::any(bool mine, const CallOptions& options) const {
  return detail::run_blocking(async_any(mine, options));
}

bool Group::all(bool mine, const CallOptions& options) const {
  return detail::run_blocking(async_all(mine, options));
}

void Group::fail(const std::exception& cause) const {
  detail::run_blocking(async_fail(cause));
  // The caller may throw it on, into a guard, which must not report it again.
  channel_->note_reported(std::current_exception());
}

void Group::report(const std::exception_ptr& error) const noexcept {
  if (channel_->needs_no_report(error)) return;
  try {
    try {
      std::rethrow_exception(error);
    } catch (const std::exception& cause) {
      fail(cause);
    } catch (...) {
      fail(std::runtime_error("an exception that is no std::exception"));
    }
  } catch (...) {  // NOLINT(bugprone-empty-catch): the caller needs its own error, not ours.
  }
}

}  // namespace rankwise
