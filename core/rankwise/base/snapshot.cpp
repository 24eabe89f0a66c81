#include "rankwise/base/snapshot.hpp"

#include <array>
#include <cstring>

#include "rankwise/base/error.hpp"
#include "rankwise/base/text.hpp"

namespace rankwise::detail {
namespace {

constexpr std::array<char, 8> snapshot_magic{'R', 'K', 'W', 'S', 'S', 'A', 'V', 'E'};

// Every format keeps this, so that a newer snapshot can be told from a damaged one.
struct SnapshotHeader {
  std::array<char, 8> magic;
  std::uint64_t checksum;  // Of all that follows.
  std::uint32_t format;
  std::uint32_t owner;
};

std::uint64_t checksum_of(ByteSpan snapshot) {
  return checksum(snapshot.subspan(offsetof(SnapshotHeader, format)));
}

std::string_view describe_owner(std::uint32_t owner) {
  constexpr std::array<std::string_view, 6> by_number{
      "of an unknown kind",
      "the snapshot of a Metrics, which goes to its load()",
      "the snapshot of an Evaluation, which goes to its load()",
      "the snapshot of an EarlyStopping, which goes to its load()",
      "the take() of a Metrics, which goes to its absorb()",
      "the take() of an Evaluation, which goes to its absorb()"};
  return by_number[owner < by_number.size() ? owner : 0];
}

}  // namespace

Writer start_snapshot(SnapshotOf owner, std::uint32_t format) {
  const SnapshotHeader header{snapshot_magic, 0, format, static_cast<std::uint32_t>(owner)};
  Writer out;
  out.raw(std::as_bytes(std::span(&header, 1)));
  return out;
}

Bytes finish_snapshot(Bytes snapshot) {
  const std::uint64_t seal = checksum_of(snapshot);
  std::memcpy(snapshot.data() + offsetof(SnapshotHeader, checksum), &seal, sizeof seal);
  return snapshot;
}

Reader open_snapshot(ByteSpan snapshot, SnapshotOf owner) {
  const bool is_taken = owner >= SnapshotOf::taken_metrics;
  const std::uint32_t newest_format = is_taken ? 1 : 2;
  Reader in(snapshot, is_taken ? Reader::from_state : Reader::from_snapshot);
  in.require(!snapshot.empty(), "it is empty");
  SnapshotHeader header{};
  std::memcpy(&header, in.raw(sizeof header).data(), sizeof header);
  in.require(header.magic == snapshot_magic, "it does not come from rankwise");
  in.require(header.checksum == checksum_of(snapshot),
             "its checksum is wrong, so it was cut short or altered");
  // Each kind counts its own formats.
  if (header.owner != static_cast<std::uint32_t>(owner))
    in.reject(concat("it is ", describe_owner(header.owner)));
  if (header.format > newest_format) {
    throw InputError(ErrorCode::newer_snapshot,
                     concat(is_taken ? "The state" : "The snapshot", " has format ", header.format,
                            ", and this rankwise reads up to format ", newest_format,
                            ". Nothing was changed. Upgrade rankwise to load it."));
  }
  in.require(header.format != 0, "there is no format 0");
  return in;
}

std::uint32_t format_of(ByteSpan snapshot) {
  return static_cast<std::uint32_t>(
      word_of(snapshot.subspan(offsetof(SnapshotHeader, format), sizeof(SnapshotHeader::format))));
}

}  // namespace rankwise::detail
