#include "rankwise/protocol/channel.hpp"

#include <algorithm>

#include "rankwise/base/error.hpp"
#include "rankwise/base/text.hpp"

namespace rankwise::detail {
namespace {

// Every protocol version opens with an envelope of 512 bytes, so any two can tell that they differ.
constexpr std::size_t first_envelope_room = 512 - frame_overhead;
constexpr std::size_t largest_envelope_room = std::size_t{1} << 20;
// The slices of one exchange add up to this, unless that would make them too small to pay.
constexpr std::size_t exchange_budget = std::size_t{16} << 20;
constexpr std::size_t smallest_slice = std::size_t{64} << 10;

// The part of a payload that lies in [offset, offset + room).
std::size_t slice_size(std::uint64_t payload_size, std::uint64_t offset, std::size_t room) {
  return static_cast<std::size_t>(
      std::min<std::uint64_t>(payload_size - std::min(offset, payload_size), room));
}

void require_of(const Frame& frame, bool condition, std::string_view problem) {
  Reader(frame.slice, frame.sender).require(condition, problem);
}

std::string subject_of(const Call& call) {
  if (call.operation == Operation::fail) return "Reporting an error";
  if (call.operation == Operation::wait)
    return "This rank's device has not delivered its values, and a check on the other ranks";
  return to_string(call);
}

Inbox inbox_of(std::span<const Frame> frames) {
  Inbox inbox;
  inbox.reserve(frames.size());
  for (const Frame& frame : frames) inbox.emplace_back(frame.slice, frame.sender);
  return inbox;
}

[[noreturn]] void raise_call_mismatch(std::span<const Frame> envelopes) {
  RankAnswers calls;
  for (const Frame& envelope : envelopes) calls.add(envelope.sender, to_string(envelope.call));
  throw AgreedError(ErrorCode::call_mismatch,
                    concat("The ranks made different calls: ", calls.summary(),
                           ". Make the same collective calls, in the same order, on every rank."),
                    calls.ranks());
}

[[noreturn]] void raise_reported_failure(Inbox& inbox, const std::vector<int>& failed_ranks) {
  RankAnswers causes;
  for (const int rank : failed_ranks) {
    Reader& in = inbox[static_cast<std::size_t>(rank)];
    in.require(in.text().empty(), "a failure has settings");
    causes.add(rank, concat("\"", printable(in.text(), 4096), "\""));
    in.require_end();
  }
  throw AgreedError(ErrorCode::rank_failed,
                    concat("A failure was reported: ", causes.summary(),
                           ". Fix the cause there; this call changed nothing."),
                    failed_ranks);
}

}  // namespace

Channel::Channel(std::unique_ptr<Transport> transport, const GroupOptions& options)
    : transport_(std::move(transport)),
      options_(options),
      rank_(transport_->rank()),
      size_(transport_->size()),
      envelope_room_(first_envelope_room) {}

Channel::OpenCall::~OpenCall() {
  channel_.in_call_ = false;
  channel_.closed_ = !is_shared_;
}

void Channel::check_ready(const Request& request) const {
  if (closed_) {
    throw TransportError(ErrorCode::group_closed,
                         concat("The group is closed, so make a new one. local() still reads this "
                                "rank's records, and save() takes the new group to merge them. The "
                                "reason: ",
                                closed_because_));
  }
  if (in_call_) {
    throw InputError(ErrorCode::invalid_argument,
                     "Another call on this group is under way. Let each end before the next.");
  }
  if (std::cmp_greater(request.size(), limits::payload_bytes)) {
    throw InputError(
        ErrorCode::limit_exceeded,
        concat(to_string(request.call()), " would send ", request.size(),
               " bytes, and the limit is ", limits::payload_bytes, ". Send less at a time."));
  }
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

std::chrono::milliseconds Channel::deadline_of(Operation operation) const {
  if (operation == Operation::fail) return std::min(options_.fail_timeout, options_.timeout);
  // The trainer's watchdog often has the same timeout, and started earlier. This must beat it.
  if (operation == Operation::wait) return options_.timeout - (options_.timeout / 10);
  return options_.timeout;
}

std::size_t Channel::largest_room() const {
  return std::max(exchange_budget / static_cast<std::size_t>(size_), smallest_slice);
}

Task<Inbox> Channel::share(const Request& request, std::vector<Bytes>& storage) {
  std::size_t sent = request.size();
  const std::size_t room = envelope_room_;
  Verdict verdict;
  const bool waits = request.call().operation == Operation::wait;
  Inbox inbox;
  do {
    const Slice slice{sent, 0, sent <= room ? sent : 0};
    const std::vector<Frame> envelopes = co_await exchange(request, slice, room);
    for (const Frame& envelope : envelopes) {
      require_of(
          envelope,
          envelope.slice.size() == (envelope.payload_size <= room ? envelope.payload_size : 0),
          "its envelope has the wrong part of the payload");
    }
    verdict = judge(envelopes);
    if (verdict.longest_payload <= room) inbox = inbox_of(envelopes);
  } while (verdict.some_wait && !waits);
  if (verdict.longest_payload > room) {
    // Once a rank has failed, only the causes are worth sending.
    if (!verdict.failed_ranks.empty() && request.call().operation != Operation::fail) sent = 0;
    const bool keeps = !request.ignores_payloads() || !verdict.failed_ranks.empty();
    std::vector<Bytes>* const kept = keeps ? &storage : nullptr;
    inbox = co_await share_in_slices(request, sent, verdict.longest_payload, kept);
  }
  if (!verdict.failed_ranks.empty()) raise_reported_failure(inbox, verdict.failed_ranks);
  if (waits || request.ignores_payloads()) co_return Inbox();
  inbox[static_cast<std::size_t>(rank_)] = Reader(request.payload_bytes(), rank_);
  agree_on_settings(inbox, request.call());
  co_return inbox;
}

Channel::Verdict Channel::judge(std::span<const Frame> envelopes) {
  Verdict verdict;
  for (const Frame& envelope : envelopes) {
    if (envelope.call.operation != Operation::fail) continue;
    verdict.failed_ranks.push_back(envelope.sender);
    verdict.longest_payload = std::max(verdict.longest_payload, envelope.payload_size);
  }
  if (!verdict.failed_ranks.empty()) return verdict;
  verdict.some_wait = std::ranges::any_of(
      envelopes, [](const Frame& envelope) { return envelope.call.operation == Operation::wait; });
  if (verdict.some_wait) return verdict;

  std::size_t room_wanted = 0;
  for (const Frame& envelope : envelopes) {
    if (envelope.call != envelopes.front().call) raise_call_mismatch(envelopes);
    verdict.longest_payload = std::max(verdict.longest_payload, envelope.payload_size);
    room_wanted = std::max<std::size_t>(room_wanted, envelope.room_wanted);
  }
  // Room that would not hold the payload anyway would only slow every later call.
  const std::size_t most = std::min(largest_envelope_room, largest_room());
  if (verdict.longest_payload <= most)
    envelope_room_ = std::max(envelope_room_, std::min(room_wanted, most));
  return verdict;
}

Task<Inbox> Channel::share_in_slices(const Request& request, std::size_t sent,
                                     std::uint64_t longest, std::vector<Bytes>* storage) {
  std::vector<std::uint64_t> declared;
  for (std::uint64_t offset = 0; offset < longest; offset += largest_room()) {
    const std::size_t room = slice_size(longest, offset, largest_room());
    const Slice slice{sent, static_cast<std::size_t>(std::min<std::uint64_t>(offset, sent)),
                      slice_size(sent, offset, room)};
    const std::vector<Frame> frames = co_await exchange(request, slice, room);

    for (const Frame& frame : frames) {
      if (offset == 0) declared.push_back(frame.payload_size);
      require_of(frame,
                 frame.payload_size == declared[static_cast<std::size_t>(frame.sender)] &&
                     frame.payload_size <= longest &&
                     frame.slice.size() == slice_size(frame.payload_size, offset, room),
                 "it does not have the size that was declared");
    }
    if (storage == nullptr) continue;
    // Whole payloads are read where they lie, which simulated ranks share.
    if (room == longest) co_return inbox_of(frames);

    // Memory grows with the bytes that arrive, never with the sizes that are declared.
    storage->resize(frames.size());
    for (const Frame& frame : frames) {
      if (frame.sender != rank_)
        extend((*storage)[static_cast<std::size_t>(frame.sender)], frame.slice);
    }
  }
  // The result that comes next is as large as all payloads, so this room is better spent on it.
  if (longest > largest_room()) outgoing_ = Bytes();
  Inbox inbox;
  if (storage == nullptr) co_return inbox;
  for (const Bytes& bytes : *storage) inbox.emplace_back(bytes, static_cast<int>(inbox.size()));
  inbox[static_cast<std::size_t>(rank_)] = Reader(request.payload_bytes(), rank_);
  co_return inbox;
}

Task<std::vector<Frame>> Channel::exchange(const Request& request, const Slice& slice,
                                           std::size_t room) {
  const std::uint64_t sequence = sequence_++;
  start_frame(outgoing_, {rank_, sequence, request.call(), slice.total, request.room_wanted()},
              room);
  request.copy_to(outgoing_, slice.offset, slice.size);
  finish_frame(outgoing_, room);

  Exchange all_gather{*transport_, outgoing_, deadline_of(request.call().operation)};
  ByteSpan reply;
  try {
    reply = co_await all_gather;
  } catch (const TransportError& error) {
    throw TransportError(
        error.code(), concat(subject_of(request.call()), " failed: ", error.what()), error.ranks());
  } catch (const std::exception& error) {
    throw TransportError(ErrorCode::transport_failed,
                         concat(subject_of(request.call()),
                                " failed, and which rank is at fault is "
                                "unknown; see the other ranks' logs. The transport says: ",
                                error.what()));
  }

  const std::uint64_t expected =
      std::uint64_t{outgoing_.size()} * static_cast<std::uint64_t>(size_);
  if (reply.size() != expected) {
    throw TransportError(ErrorCode::corrupt_message,
                         concat("The transport returned ", reply.size(), " bytes, not ", expected,
                                ". It must return each rank's bytes whole, in rank order."));
  }
  std::vector<Frame> frames;
  frames.reserve(static_cast<std::size_t>(size_));
  for (int sender = 0; sender < size_; ++sender, reply = reply.subspan(outgoing_.size())) {
    frames.push_back(read_frame(reply.first(outgoing_.size()), sender));
    require_of(frames.back(), frames.back().sequence == sequence, "it belongs to another exchange");
    // This rank reads its own payload from memory, so it would not notice what the others see.
    require_of(frames.back(), sender != rank_ || have_same_checksum(reply, outgoing_),
               "it is not the frame that this rank sent");
  }
  co_return frames;
}

}  // namespace rankwise::detail
