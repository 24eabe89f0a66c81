#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace rankwise {

/// What went wrong. The numbers and names are stable; the wording of messages is not.
enum class ErrorCode : std::uint8_t {
  /// An argument is out of range, or the call does not suit the object's state.
  invalid_argument = 1,
  /// Shapes are impossible or do not fit one another.
  invalid_shape = 2,
  /// An element type does not suit the call.
  invalid_dtype = 3,
  /// A name is empty or not UTF-8, or a batch collected one field twice.
  invalid_name = 4,
  /// An input is larger than one of the constants in rankwise::limits.
  limit_exceeded = 5,
  /// The report or result has nothing under this name.
  unknown_name = 6,
  /// A device did not deliver recorded values in time.
  device_timeout = 7,
  /// The bytes are damaged, or were saved by something else.
  invalid_snapshot = 8,
  /// The snapshot needs a later release.
  newer_snapshot = 9,

  /// One name was recorded with different verbs or parameters.
  kind_conflict = 20,
  /// The rows of one field have different types.
  type_conflict = 21,
  /// A weight is negative or not finite.
  invalid_weight = 22,
  /// An integer result does not fit in int64.
  integer_overflow = 23,
  /// A sample's id is invalid, such as one outside the dataset.
  invalid_id = 24,
  /// A sample was seen twice, and not as a sampler's filler.
  repeated_id = 25,
  /// No rank saw some of the samples.
  missing_ids = 26,
  /// A field was collected for only some of the rows.
  incomplete_field = 27,
  /// The ranks made different collective calls.
  call_mismatch = 28,
  /// Another rank reported a failure.
  rank_failed = 29,
  /// A StepCheck found a fault on some rank.
  invalid_step = 30,
  /// A label or prediction is not one of the classes.
  invalid_label = 31,
  /// A key or a sample does not have the required number of rows.
  incomplete_key = 32,
  /// A strict evaluation would have had a warning.
  unchecked_guess = 33,

  /// Some ranks did not arrive before the deadline.
  rank_absent = 40,
  /// The backend failed, or missed the deadline without knowing which rank is absent.
  transport_failed = 41,
  /// Bytes were damaged between the ranks.
  corrupt_message = 42,
  /// The ranks run releases that cannot work together.
  version_mismatch = 43,
  /// An earlier TransportError closed the group.
  group_closed = 44,
};

/// The code's name, such as "missing_ids".
std::string_view to_string(ErrorCode code);

/// The base of every error that rankwise throws. The subclass tells you which ranks know of the
/// error, and whether the group still works.
class Error : public std::runtime_error {
 public:
  /// Makes an error. A Transport of your own uses this to name the absent ranks.
  Error(ErrorCode code, const std::string& message, std::vector<int> ranks = {});

  /// What went wrong.
  ErrorCode code() const noexcept { return code_; }
  /// The ranks concerned, ascending. Empty when the error is local or they are unknown.
  const std::vector<int>& ranks() const noexcept { return ranks_; }

 private:
  ErrorCode code_;
  std::vector<int> ranks_;
};

/// Thrown at once, on this rank only. Nothing was recorded or sent. To tell the other ranks, use
/// Group::guard or Group::fail.
class InputError : public Error {
 public:
  using Error::Error;
};

/// Thrown by a collective call, with the same message on every rank. No state changed, and the
/// group still works.
class AgreedError : public Error {
 public:
  using Error::Error;
};

/// Thrown when communication fails. The group is then closed, but this rank still has its records.
class TransportError : public Error {
 public:
  using Error::Error;
};

namespace detail {
[[noreturn]] void raise_moved_from(std::string_view type);
}

}  // namespace rankwise
