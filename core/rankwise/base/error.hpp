#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace rankwise {

/// What went wrong. The numbers and names are stable; the wording of messages is not.
enum class ErrorCode : std::uint8_t {
  invalid_argument = 1,
  invalid_shape = 2,
  invalid_dtype = 3,
  invalid_name = 4,
  limit_exceeded = 5,
  unknown_name = 6,
  device_timeout = 7,
  invalid_snapshot = 8,
  newer_snapshot = 9,

  kind_conflict = 20,
  type_conflict = 21,
  invalid_weight = 22,
  integer_overflow = 23,
  invalid_id = 24,
  repeated_id = 25,
  missing_ids = 26,
  incomplete_field = 27,
  call_mismatch = 28,
  rank_failed = 29,
  invalid_step = 30,
  invalid_label = 31,
  incomplete_key = 32,
  unchecked_guess = 33,

  rank_absent = 40,
  transport_failed = 41,
  corrupt_message = 42,
  version_mismatch = 43,
  group_closed = 44,
};

std::string_view to_string(ErrorCode code);

/// The base of every error that rankwise raises. The subclass tells what state it leaves.
class Error : public std::runtime_error {
 public:
  Error(ErrorCode code, const std::string& message, std::vector<int> ranks = {});

  ErrorCode code() const noexcept { return code_; }
  /// The ranks concerned, ascending. Empty when the error is local or they are unknown.
  const std::vector<int>& ranks() const noexcept { return ranks_; }

 private:
  ErrorCode code_;
  std::vector<int> ranks_;
};

/// Raised on the spot, on one rank. Nothing was recorded or sent; Group::fail tells the others.
class InputError : public Error {
 public:
  using Error::Error;
};

/// Raised by a collective call, alike on every rank. No state changed, and the group still works.
class AgreedError : public Error {
 public:
  using Error::Error;
};

/// An exchange failed. The group is closed, and this rank still has its records.
class TransportError : public Error {
 public:
  using Error::Error;
};

namespace detail {
[[noreturn]] void raise_moved_from(std::string_view type);
}

}  // namespace rankwise
