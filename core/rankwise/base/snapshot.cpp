#include "rankwise/base/snapshot.hpp"

#include <array>
#include <cstring>

#include "rankwise/base/error.hpp"
#include "rankwise/base/text.hpp"

namespace rankwise::detail {
namespace {

constexpr std::array<char, 8> snapshot_magic{'R', 'K', 'W', 'S', 'S', 'A', 'V', 'E'};
constexpr std::uint32_t newest_format = 2;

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

std::string_view name_of_owner(SnapshotOf owner) {
  if (owner == SnapshotOf::metrics) return "a Metrics";
  return owner == SnapshotOf::evaluation ? "an Evaluation" : "an EarlyStopping";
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
  Reader in(snapshot, Reader::from_snapshot);
  in.require(!snapshot.empty(), "it is empty");
  SnapshotHeader header{};
  std::memcpy(&header, in.raw(sizeof header).data(), sizeof header);
  in.require(header.magic == snapshot_magic, "it does not come from rankwise");
  in.require(header.checksum == checksum_of(snapshot),
             "its checksum is wrong, so it was cut short or altered");
  if (header.format > newest_format) {
    throw InputError(
        ErrorCode::newer_snapshot,
        concat("The snapshot has format ", header.format, ", and this rankwise reads up to format ",
               newest_format, ". Nothing was changed. Upgrade rankwise to load it."));
  }
  in.require(header.format != 0, "there is no format 0");
  in.require(header.owner == static_cast<std::uint32_t>(owner),
             concat("it was not saved by ", name_of_owner(owner)));
  return in;
}

std::uint32_t format_of(ByteSpan snapshot) {
  return static_cast<std::uint32_t>(
      word_of(snapshot.subspan(offsetof(SnapshotHeader, format), sizeof(SnapshotHeader::format))));
}

}  // namespace rankwise::detail
