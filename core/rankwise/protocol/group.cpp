#include "rankwise/protocol/group.hpp"

#include "rankwise/base/error.hpp"
#include "rankwise/base/text.hpp"
#include "rankwise/data/row_landing.hpp"
#include "rankwise/data/row_slices.hpp"
#include "rankwise/data/row_store.hpp"
#include "rankwise/protocol/channel.hpp"
#include "rankwise/protocol/device_wait.hpp"

namespace rankwise {
namespace {

using detail::Channel;
using detail::concat;
using detail::Inbox;
using detail::Operation;
using detail::Reader;
using detail::Request;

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

Gathered concatenate(std::span<Reader> messages, const Rows& mine, int my_rank) {
  // Reserved, since the lists below point into these.
  std::vector<std::pair<detail::RowsSummary, Rows>> by_rank;
  by_rank.reserve(messages.size());
  std::vector<detail::HeldRows> held;
  detail::RowSlices all;
  std::vector<std::int64_t> counts;
  for (Reader& in : messages) {
    auto& [summary, rows] = by_rank.emplace_back();
    summary = in.sender() == my_rank ? detail::RowsSummary{detail::schema_of(mine), mine.size()}
                                     : detail::RowsSummary::read(in);
    rows = in.sender() == my_rank ? mine : borrow_rows(in, summary);
    in.require_end();
    held.push_back({in.sender(), &summary});
    all.add(rows, 0, rows.size());
    counts.push_back(rows.size());
  }
  return {all.copy(agree_on_schema(held, "a gather")), std::move(counts)};
}

// Makes the result from how the payloads open, for the rest to arrive straight in it. Rows that do
// not allow that, and all that is wrong with them, are left to concatenate().
Request::Ends prepare_result(std::span<const detail::Frame> frames, std::optional<int> root,
                             std::optional<Gathered>& result) try {
  std::vector<detail::RowsOpening> openings;
  for (const detail::Frame& frame :
       root ? frames.subspan(static_cast<std::size_t>(*root), 1) : frames) {
    Reader in(frame.slice, frame.sender);
    in.text();  // The settings.
    openings.push_back({in, frame.payload_size - frame.slice.size()});
  }
  std::optional<detail::Landing> landing = detail::prepare_landing(openings);
  if (!landing) return {};
  result = {std::move(landing->rows), std::move(landing->counts)};
  landing->sizes.insert(landing->sizes.begin(), static_cast<std::size_t>(root.value_or(0)), 0);
  return {landing->block, std::move(landing->sizes)};
} catch (const Error&) {
  return {};
}

// Sends `rows`, unless another rank is the root. The result has the root's rows, or else
// everyone's.
Task<Gathered> share_rows(Group group, Request request, Rows rows, std::optional<int> root) {
  const int me = group.rank();
  if (root.value_or(me) == me) {
    if (const auto arriving = detail::RowStore::of(rows).arriving(); !arriving.empty()) {
      detail::Backlog backlog(group.options().backlog_bytes, group.options().timeout);
      backlog.add({}, arriving, [](std::string_view /*name*/, detail::Backlog::Inputs /*all*/) {});
      Task<> waiting = detail::await_device(group, backlog);
      co_await waiting;
    }
    write_rows(request.attachment(), rows);
  }
  std::optional<Gathered> result;
  if ((root == me || group.size() == 1) && detail::is_one_block(detail::schema_of(rows))) {
    result = {rows, {rows.size()}};
  } else {
    request.place_ends_with([&](std::span<const detail::Frame> frames) {
      return prepare_result(frames, root, result);
    });
  }
  Task<Gathered> sharing =
      Channel::run(detail::channel_of(group), std::move(request), [&](Inbox& inbox) {
        if (result) return *std::move(result);
        const std::span<Reader> all(inbox);
        return concatenate(root ? all.subspan(static_cast<std::size_t>(*root), 1) : all, rows, me);
      });
  co_return co_await sharing;
}

Task<Rows> without_counts(Task<Gathered> task) {
  Gathered gathered = co_await task;
  co_return std::move(gathered.rows);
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

}  // namespace

const std::shared_ptr<Channel>& detail::channel_of(const Group& group) {
  if (!group.channel_) raise_moved_from("Group");
  return group.channel_;
}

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
                            " ms. Every wait needs a deadline: give one from 1 ms to 20 days, "
                            "which Python takes in seconds."));
  }
}

Group::Group(std::unique_ptr<Transport> transport, const GroupOptions& options)
    : channel_(std::make_shared<Channel>(checked(std::move(transport)), options)) {
  detail::check(options);
}

Group Group::solo() { return Group(std::make_unique<SoloTransport>()); }

int Group::rank() const { return detail::channel_of(*this)->rank(); }
int Group::size() const { return detail::channel_of(*this)->size(); }
const GroupOptions& Group::options() const { return detail::channel_of(*this)->options(); }
std::uint64_t Group::errors_shared() const { return detail::channel_of(*this)->errors_shared(); }
bool Group::closed() const { return detail::channel_of(*this)->closed(); }

Task<Gathered> Group::async_gather(const Rows& rows, const CallOptions& options) const {
  Request request({Operation::gather, options.label, options.step});
  return share_rows(*this, std::move(request), rows, std::nullopt);
}

Task<Rows> Group::async_broadcast(const Rows& rows, const BroadcastOptions& options) const {
  if (options.root < 0 || options.root >= size()) {
    throw InputError(ErrorCode::invalid_argument,
                     concat("The root of a broadcast is ", options.root, ". Give a rank from 0 to ",
                            size() - 1, "."));
  }
  Request request({Operation::broadcast, options.label, options.step},
                  concat("root=", options.root));
  return without_counts(share_rows(*this, std::move(request), rows, options.root));
}

Task<bool> Group::async_any(bool mine, const CallOptions& options) const {
  return vote(*this, Operation::any, mine, options);
}

Task<bool> Group::async_all(bool mine, const CallOptions& options) const {
  return vote(*this, Operation::all, mine, options);
}

Task<> Group::async_fail(const std::exception& cause) const {
  // The caller may throw on what it is handling, into a guard that must not report it again.
  return detail::report_failure(
      *this, cause.what(),
      std::current_exception() ? detail::identify_current_error() : detail::identify(cause));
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

void Group::fail(const std::exception& cause) const { detail::run_blocking(async_fail(cause)); }

void Group::report_current_error(std::uint64_t start) const noexcept {
  try {
    const detail::ErrorIdentity error = detail::identify_current_error();
    detail::run_blocking(detail::report_if_news(*this, start, error.message, error));
  } catch (...) {  // NOLINT(bugprone-empty-catch): the caller needs its own error, not ours.
  }
}

}  // namespace rankwise
