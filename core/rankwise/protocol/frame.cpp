#include "rankwise/protocol/frame.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include "rankwise/base/error.hpp"
#include "rankwise/base/text.hpp"

namespace rankwise::detail {
namespace {

constexpr std::array<char, 4> rankwise_magic{'R', 'K', 'W', 'S'};

// The label and the slice follow it. Every version keeps the first two fields where they are.
struct Header {
  std::array<char, 4> magic;
  std::uint32_t version;
  std::uint64_t checksum;  // Of all that follows, up to the end of the slice.
  std::uint64_t sequence;
  std::int64_t step;
  std::uint64_t payload_size;
  std::uint32_t sender;
  std::uint32_t room_wanted;
  std::uint32_t slice_size;
  std::uint8_t operation;
  std::uint8_t has_step;
  std::uint16_t label_size;
};
static_assert(sizeof(Header) + limits::label_bytes == frame_overhead);

std::uint64_t checksum_of(ByteSpan frame, const Header& header) {
  return checksum(frame.first(sizeof header + header.label_size + header.slice_size)
                      .subspan(offsetof(Header, sequence)));
}

std::string_view name_of(Operation operation) {
  switch (operation) {
    case Operation::fail: return "fail";
    case Operation::gather: return "gather";
    case Operation::broadcast: return "broadcast";
    case Operation::any: return "any";
    case Operation::all: return "all";
    case Operation::sync: return "sync";
    case Operation::finish_ids: return "finish";
    case Operation::finish_values: return "finish (values)";
    case Operation::check: return "a step check";
    case Operation::reduce: return "a reduction";
    case Operation::flush: return "flush";
    case Operation::save: return "save";
    case Operation::wait: return "a wait for the device";
  }
  return {};
}

}  // namespace

std::string to_string(const Call& call) {
  std::string out(name_of(call.operation));
  if (!call.label.empty()) out += concat(" ", quote(call.label));
  if (call.step) out += concat(" at step ", *call.step);
  return out;
}

void start_frame(Bytes& out, const Frame& frame, std::size_t room) {
  const Header header{
      .magic = rankwise_magic,
      .version = protocol_version,
      .checksum = 0,
      .sequence = frame.sequence,
      .step = frame.call.step.value_or(0),
      .payload_size = frame.payload_size,
      .sender = static_cast<std::uint32_t>(frame.sender),
      .room_wanted = frame.room_wanted,
      .slice_size = 0,
      .operation = static_cast<std::uint8_t>(frame.call.operation),
      .has_step = static_cast<std::uint8_t>(frame.call.step.has_value()),
      .label_size = static_cast<std::uint16_t>(frame.call.label.size()),
  };
  out.clear();
  if (out.capacity() < frame_overhead + room) grow(out, frame_overhead + room);
  extend(out, std::as_bytes(std::span(&header, 1)));
  extend(out, bytes_of(frame.call.label));
}

ByteSpan finish_frame(Bytes& out, std::size_t room) {
  Header header{};
  std::memcpy(&header, out.data(), sizeof header);
  header.slice_size = static_cast<std::uint32_t>(out.size() - sizeof header - header.label_size);
  out.resize(frame_overhead + room);
  std::memcpy(out.data(), &header, sizeof header);
  header.checksum = checksum_of(out, header);
  std::memcpy(out.data(), &header, sizeof header);
  return ByteSpan(out).subspan(sizeof header + header.label_size, header.slice_size);
}

void write_frame(Bytes& out, const Frame& frame, std::size_t room) {
  start_frame(out, frame, room);
  extend(out, frame.slice);
  finish_frame(out, room);
}

Frame read_frame(ByteSpan bytes, int sender) {
  Reader in(bytes, sender);
  Header header{};
  std::memcpy(&header, in.raw(sizeof header).data(), sizeof header);
  in.require(header.magic == rankwise_magic, "it does not come from rankwise");
  if (header.version != protocol_version) {
    throw TransportError(ErrorCode::version_mismatch,
                         concat("Rank ", sender, " speaks protocol version ", header.version,
                                ", and this rank version ", protocol_version,
                                ". Install the same rankwise on every rank."),
                         {sender});
  }
  const Frame frame{
      .sender = sender,
      .sequence = header.sequence,
      .call = {.operation = static_cast<Operation>(header.operation),
               .label = text_of(in.raw(header.label_size)),
               .step = header.has_step != 0 ? std::optional(header.step) : std::nullopt},
      .payload_size = header.payload_size,
      .room_wanted = header.room_wanted,
      .slice = in.raw(header.slice_size),
  };
  in.require(header.checksum == checksum_of(bytes, header), "its checksum is wrong");
  if (std::cmp_not_equal(header.sender, sender)) {
    in.reject(concat("it says that it comes from rank ", header.sender));
  }
  in.require(!name_of(frame.call.operation).empty(), "its operation is unknown");
  in.require(
      header.label_size <= limits::label_bytes && header.payload_size <= limits::payload_bytes,
      "it declares a size past the limit");
  return frame;
}

bool have_same_checksum(ByteSpan left, ByteSpan right) {
  constexpr std::size_t offset = offsetof(Header, checksum);
  return std::memcmp(&left[offset], &right[offset], sizeof(Header::checksum)) == 0;
}

std::string describe_frame(ByteSpan bytes, int sender) {
  try {
    return to_string(read_frame(bytes, sender).call);
  } catch (const TransportError&) {
    return "an unreadable call";
  }
}

}  // namespace rankwise::detail
