#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "rankwise/base/rope.hpp"
#include "rankwise/protocol/frame.hpp"

namespace rankwise::detail {

/// For a call that would otherwise communicate before it makes its Request.
void check_label(std::string_view label);

/// What one rank brings to a collective call.
class Request {
 public:
  /// `settings` spells out the arguments that all ranks must agree on. It opens the payload.
  explicit Request(const Call& call, std::string_view settings = {});

  Call call() const { return {operation_, label_, step_}; }
  Writer& payload() { return payload_; }
  ByteSpan payload_bytes() const { return payload_.bytes(); }
  /// Rows, which follow the payload on the wire. The sender has them already, so its own entry of
  /// the inbox ends before them.
  Rope& attachment() { return attachment_; }

  /// Of the payload and the attachment together.
  std::size_t size() const { return payload_.bytes().size() + attachment_.size(); }
  void copy_to(Bytes& out, std::size_t offset, std::size_t size) const;

  /// For a call that recurs: asks that later envelopes hold this payload and `slack` bytes more.
  void ask_for_room(std::size_t slack);
  std::uint32_t room_wanted() const { return room_wanted_; }

  /// The other ranks get an empty inbox, and cannot tell from this call whether the root got its
  /// own. All ranks must have agreed on the root before.
  void send_only_to(int root) { root_ = root; }
  std::optional<int> root() const { return root_; }

  /// The last bytes of all payloads, so many of each, are to be joined in an empty `block`.
  struct Ends {
    Writer* block = nullptr;
    std::vector<std::size_t> sizes{};
  };
  using Placer = std::function<Ends(std::span<const Frame> openings)>;
  /// If the payloads take several slices, this is shown how they open and asked where their ends
  /// go. Those are then left out of the inbox. All that comes before them must be in the openings.
  void place_ends_with(Placer placer) { placer_ = std::move(placer); }
  const Placer& placer() const { return placer_; }

 private:
  Operation operation_;
  std::string label_;
  std::optional<std::int64_t> step_;
  Writer payload_;
  Rope attachment_;
  std::uint32_t room_wanted_ = 0;
  std::optional<int> root_;
  Placer placer_;
};

/// What all ranks brought, in rank order. Results are pure functions of it, which is why they
/// agree.
using Inbox = std::vector<Reader>;

std::vector<int> senders_of(const Inbox& inbox);

/// Reads the settings that open each payload. Raises an agreed call_mismatch if they differ.
void agree_on_settings(Inbox& inbox, const Call& call);

/// What to do about faults in the values. Reading one rank's own records leaves out what they
/// spoil, so that the rest is never out of reach.
enum class Faults : std::uint8_t { raise, leave_out };

}  // namespace rankwise::detail
