#include "rankwise/protocol/courier.hpp"

#include <algorithm>
#include <cstring>

#include "rankwise/base/error.hpp"
#include "rankwise/base/text.hpp"

namespace rankwise::detail {
namespace {

// The slices of one exchange add up to this, unless that would make them too small to pay.
constexpr std::size_t exchange_budget = std::size_t{16} << 20;
constexpr std::size_t smallest_slice = std::size_t{64} << 10;
// A result is made only once one in so many of its declared bytes has arrived.
constexpr std::size_t declared_per_arrived = 32;

constexpr std::string_view not_as_declared = "it does not have the size that was declared";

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

[[noreturn]] void raise_failure_of(const Call& call, const std::exception_ptr& of_transport) {
  try {
    std::rethrow_exception(of_transport);
  } catch (const TransportError& error) {
    throw TransportError(error.code(), concat(subject_of(call), " failed: ", error.what()),
                         error.ranks());
  } catch (const std::exception& error) {
    throw TransportError(ErrorCode::transport_failed,
                         concat(subject_of(call),
                                " failed, and which rank is at fault is "
                                "unknown; see the other ranks' logs. The transport says: ",
                                error.what()));
  }
}

Inbox inbox_of(std::span<const Frame> frames) {
  Inbox inbox;
  inbox.reserve(frames.size());
  for (const Frame& frame : frames) inbox.emplace_back(frame.slice, frame.sender);
  return inbox;
}

// Memory grows with the bytes that arrive, never with a size that is only declared.
void keep_slice(Bytes& payload, ByteSpan slice, std::uint64_t declared) {
  const std::uint64_t arrived = payload.size() + slice.size();
  if (arrived > payload.capacity())
    grow(payload, static_cast<std::size_t>(std::min(declared, 8 * arrived)));
  extend(payload, slice);
}

// Appending spares the zeros that a block of the full size would be filled with first.
void put(Writer& block, std::size_t offset, ByteSpan bytes) {
  if (offset < block.bytes().size()) {
    std::memcpy(block.at(offset), bytes.data(), bytes.size());
    return;
  }
  block.resize(offset);
  block.raw(bytes);
}

// Copies the slices to where their payloads' ends go, and what comes before those to `storage`.
void unload(std::span<const Frame> frames, std::uint64_t offset, const Request::Ends& ends,
            std::vector<Bytes>& storage, std::optional<int> not_stored) {
  std::size_t place = 0;
  for (const Frame& frame : frames) {
    const auto sender = static_cast<std::size_t>(frame.sender);
    const std::size_t end_size = sender < ends.sizes.size() ? ends.sizes[sender] : 0;
    if (!frame.slice.empty()) {
      const std::uint64_t end_start = frame.payload_size - end_size;
      const std::size_t before = slice_size(end_start, offset, frame.slice.size());
      if (frame.sender != not_stored)
        keep_slice(storage[sender], frame.slice.first(before), end_start);
      if (before < frame.slice.size()) {
        put(*ends.block, place + static_cast<std::size_t>(offset + before - end_start),
            frame.slice.subspan(before));
      }
    }
    place += end_size;
  }
}

// Asks where the ends go when slices are in `storage` already, and moves those.
Request::Ends place_stored(const Request& request, std::span<const std::uint64_t> declared,
                           std::vector<Bytes>& storage, int my_rank) {
  const std::vector<Bytes> stored = std::exchange(storage, std::vector<Bytes>(storage.size()));
  std::vector<Frame> openings;
  openings.reserve(stored.size());
  for (const Bytes& bytes : stored) {
    openings.push_back({.sender = static_cast<int>(openings.size()),
                        .call = request.call(),
                        .payload_size = declared[openings.size()],
                        .slice = bytes});
  }
  Request::Ends ends = request.placer()(openings);
  unload(openings, 0, ends, storage, my_rank);
  return ends;
}

void require_of_reply(std::uint64_t returned, std::uint64_t expected, std::string_view unit) {
  if (returned == expected) return;
  throw TransportError(ErrorCode::corrupt_message,
                       concat("The transport returned ", returned, " ", unit, ", not ", expected,
                              ". It must return each rank's bytes whole, in rank order."));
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

Courier::Courier(std::unique_ptr<Transport> transport, const GroupOptions& options)
    : transport_(std::move(transport)),
      options_(options),
      rank_(transport_->rank()),
      size_(transport_->size()),
      envelope_room_(largest_room()) {}

std::chrono::milliseconds Courier::deadline_of(Operation operation) const {
  if (operation == Operation::fail) return std::min(options_.fail_timeout, options_.timeout);
  // The trainer's watchdog often has the same timeout, and started earlier. This must beat it.
  if (operation == Operation::wait) return options_.timeout - (options_.timeout / 10);
  return options_.timeout;
}

std::size_t Courier::largest_room() const {
  return std::max(exchange_budget / static_cast<std::size_t>(size_), smallest_slice);
}

Task<Inbox> Courier::share(const Request& request, std::vector<Bytes>& storage) {
  const std::size_t room = envelope_room_.next();
  const bool waits = request.call().operation == Operation::wait;
  Verdict verdict;
  Inbox inbox;
  Declared declared;
  do {
    Trip opening = exchange_envelopes(request, room);
    const std::vector<Frame> envelopes = co_await opening;
    for (const Frame& envelope : envelopes) {
      require_of(
          envelope,
          envelope.slice.size() == (envelope.payload_size <= room ? envelope.payload_size : 0),
          "its envelope has the wrong part of the payload");
    }
    verdict = judge(envelopes);
    if (verdict.longest_payload <= room) {
      inbox = inbox_of(envelopes);
      continue;
    }
    for (const Frame& envelope : envelopes) {
      // Once a rank has failed, only the causes are worth sending.
      const bool sends = verdict.failed_ranks.empty() || envelope.call.operation == Operation::fail;
      declared.push_back(sends ? envelope.payload_size : 0);
    }
  } while (verdict.some_wait && !waits);

  const std::optional<int> root = verdict.failed_ranks.empty() ? request.root() : std::nullopt;
  if (!declared.empty()) {
    Task<Inbox> sharing = verdict.longest_payload <= largest_room()
                              ? share_whole(request, std::move(declared), root)
                              : share_in_slices(request, std::move(declared), root, storage);
    inbox = co_await sharing;
  }
  if (!receives(root)) co_return Inbox();
  inbox[static_cast<std::size_t>(rank_)] = Reader(request.payload_bytes(), rank_);
  if (!verdict.failed_ranks.empty()) raise_reported_failure(inbox, verdict.failed_ranks);
  if (waits) co_return Inbox();
  agree_on_settings(inbox, request.call());
  co_return inbox;
}

Courier::Verdict Courier::judge(std::span<const Frame> envelopes) {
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
  envelope_room_.note_call(room_wanted, verdict.longest_payload);
  return verdict;
}

// The payloads are read where they lie, and nothing is kept for each rank during the exchange. So
// the memory of simulated ranks does not grow with the square of their number.
Task<Inbox> Courier::share_whole(const Request& request, Declared declared,
                                 std::optional<int> root) {
  Trip sending = exchange_slices(request, std::exchange(declared, Declared()), 0, root);
  const std::vector<Frame> frames = co_await sending;
  for (const Frame& frame : frames)
    require_of(frame, frame.slice.size() == frame.payload_size, not_as_declared);
  co_return inbox_of(frames);
}

Task<Inbox> Courier::share_in_slices(const Request& request, Declared declared,
                                     std::optional<int> root, std::vector<Bytes>& storage) {
  const std::uint64_t longest = std::ranges::max(declared);
  const std::uint64_t placing_offset =
      request.placer() ? (longest - 1) / declared_per_arrived / largest_room() * largest_room() : 0;
  Request::Ends ends;
  for (std::uint64_t offset = 0; offset < longest; offset += largest_room()) {
    Trip sending = exchange_slices(request, declared, offset, root);
    const std::vector<Frame> frames = co_await sending;
    for (const Frame& frame : frames) {
      const std::uint64_t size = declared[static_cast<std::size_t>(frame.sender)];
      require_of(frame,
                 frame.slice.size() == slice_size(size, offset, largest_room()) &&
                     (size <= offset || frame.payload_size == size),
                 not_as_declared);
    }
    storage.resize(frames.size());
    if (request.placer() && offset == placing_offset) {
      ends =
          offset == 0 ? request.placer()(frames) : place_stored(request, declared, storage, rank_);
    }
    // This rank reads its own payload from memory, but the placer is shown all of them.
    unload(frames, offset, ends, storage,
           offset < placing_offset ? std::nullopt : std::optional(rank_));
  }
  // The result that comes next is as large as all payloads, so this room is better spent on it.
  outgoing_ = Bytes();
  Inbox inbox;
  for (const Bytes& bytes : storage) inbox.emplace_back(bytes, static_cast<int>(inbox.size()));
  co_return inbox;
}

Courier::Trip Courier::exchange_envelopes(const Request& request, std::size_t room) {
  const std::size_t size = request.size();
  return exchange(write_outgoing(request, 0, size <= room ? size : 0, room), nullptr, {});
}

Courier::Trip Courier::exchange_slices(const Request& request, const Declared& declared,
                                       std::uint64_t offset, std::optional<int> root) {
  auto sizes = std::make_shared<Exchange::Sizes>();
  sizes->reserve(declared.size());
  for (const std::uint64_t payload_size : declared) {
    const std::size_t size = slice_size(payload_size, offset, largest_room());
    sizes->push_back(size > 0 ? frame_overhead + size : 0);
  }
  Frame mine{.sender = rank_, .sequence = sequence_, .call = request.call()};
  outgoing_.clear();
  if (const std::size_t length = (*sizes)[static_cast<std::size_t>(rank_)]; length > 0) {
    const std::size_t size = length - frame_overhead;
    mine = write_outgoing(request, static_cast<std::size_t>(offset), size, size);
  }
  return exchange(mine, std::move(sizes), root);
}

Frame Courier::write_outgoing(const Request& request, std::size_t offset, std::size_t size,
                              std::size_t room) {
  Frame frame{rank_, sequence_, request.call(), request.size(), request.room_wanted()};
  start_frame(outgoing_, frame, room);
  request.copy_to(outgoing_, offset, size);
  frame.slice = finish_frame(outgoing_, room);
  return frame;
}

Courier::Trip Courier::exchange(const Frame& mine, std::shared_ptr<const Exchange::Sizes> sizes,
                                std::optional<int> root) {
  ++sequence_;
  return {*this,
          mine,
          {*transport_, outgoing_, deadline_of(mine.call.operation), std::move(sizes), root}};
}

std::vector<Frame> Courier::read_frames(const Exchange& done, const Frame& mine) const {
  if (done.error) raise_failure_of(mine.call, done.error);
  if (!receives(done.root)) return {};
  const auto ranks = static_cast<std::size_t>(size_);
  const std::size_t length = outgoing_.size();
  if (done.sizes) {
    require_of_reply(done.pieces->size(), ranks, "pieces");
  } else {
    require_of_reply(done.reply.size(), std::uint64_t{length} * ranks, "bytes");
  }
  std::vector<Frame> frames;
  frames.reserve(ranks);
  for (std::size_t index = 0; index < ranks; ++index) {
    const auto sender = static_cast<int>(index);
    const ByteSpan bytes =
        done.sizes ? (*done.pieces)[index] : done.reply.subspan(index * length, length);
    if (done.sizes)
      Reader(bytes, sender).require(bytes.size() == (*done.sizes)[index], not_as_declared);
    if (bytes.empty()) {
      frames.push_back({.sender = sender, .call = mine.call});
    } else if (sender == rank_ && bytes.data() == outgoing_.data()) {
      frames.push_back(mine);  // It has not been anywhere.
    } else {
      const Frame& frame = frames.emplace_back(read_frame(bytes, sender));
      require_of(frame, frame.sequence == mine.sequence, "it belongs to another exchange");
      // This rank reads its own payload from memory, so it would not notice what the others see.
      require_of(frame, sender != rank_ || have_same_checksum(bytes, outgoing_),
                 "it is not the frame that this rank sent");
    }
  }
  return frames;
}

}  // namespace rankwise::detail
