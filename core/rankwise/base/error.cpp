#include "rankwise/base/error.hpp"

#include <algorithm>
#include <utility>

#include "rankwise/base/text.hpp"

namespace rankwise {

std::string_view to_string(ErrorCode code) {
  switch (code) {
    case ErrorCode::invalid_argument: return "invalid_argument";
    case ErrorCode::invalid_shape: return "invalid_shape";
    case ErrorCode::invalid_dtype: return "invalid_dtype";
    case ErrorCode::invalid_name: return "invalid_name";
    case ErrorCode::limit_exceeded: return "limit_exceeded";
    case ErrorCode::unknown_name: return "unknown_name";
    case ErrorCode::device_timeout: return "device_timeout";
    case ErrorCode::invalid_snapshot: return "invalid_snapshot";
    case ErrorCode::newer_snapshot: return "newer_snapshot";
    case ErrorCode::kind_conflict: return "kind_conflict";
    case ErrorCode::type_conflict: return "type_conflict";
    case ErrorCode::invalid_weight: return "invalid_weight";
    case ErrorCode::integer_overflow: return "integer_overflow";
    case ErrorCode::invalid_id: return "invalid_id";
    case ErrorCode::repeated_id: return "repeated_id";
    case ErrorCode::missing_ids: return "missing_ids";
    case ErrorCode::incomplete_field: return "incomplete_field";
    case ErrorCode::call_mismatch: return "call_mismatch";
    case ErrorCode::rank_failed: return "rank_failed";
    case ErrorCode::invalid_step: return "invalid_step";
    case ErrorCode::invalid_label: return "invalid_label";
    case ErrorCode::incomplete_key: return "incomplete_key";
    case ErrorCode::unchecked_guess: return "unchecked_guess";
    case ErrorCode::rank_absent: return "rank_absent";
    case ErrorCode::transport_failed: return "transport_failed";
    case ErrorCode::corrupt_message: return "corrupt_message";
    case ErrorCode::version_mismatch: return "version_mismatch";
    case ErrorCode::group_closed: return "group_closed";
  }
  return "unknown";
}

Error::Error(ErrorCode code, const std::string& message, std::vector<int> ranks)
    : std::runtime_error(message), code_(code), ranks_(std::move(ranks)) {
  std::ranges::sort(ranks_);
  ranks_.erase(std::ranges::unique(ranks_).begin(), ranks_.end());
}

void detail::raise_moved_from(std::string_view type) {
  throw InputError(
      ErrorCode::invalid_argument,
      concat("This ", type,
             " was moved from. Use the one that it was moved to, or assign it a new value."));
}

}  // namespace rankwise
