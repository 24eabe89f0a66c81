#pragma once

#include "rankwise/base/error.hpp"

namespace rankwise::detail {

/// Call it in place of any copy or event query: in a capture, the first would never be read, and
/// the second would ruin the graph.
[[noreturn]] inline void refuse_capture() {
  throw InputError(
      ErrorCode::invalid_argument,
      "A graph is being captured on the stream, and its replays would record nothing. "
      "Call rankwise outside the capture: record the graph's output after each replay.");
}

}  // namespace rankwise::detail
