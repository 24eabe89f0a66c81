#pragma once

#include "rankwise/base/error.hpp"
#include "rankwise/base/text.hpp"

namespace rankwise::detail {

/// Returns connect(). A transport's errors name only a cause, so this says what it was that failed.
auto while_making_group(const auto& connect) {
  try {
    return connect();
  } catch (const TransportError& error) {
    throw TransportError(error.code(), concat("Making the group failed: ", error.what()),
                         error.ranks());
  }
}

}  // namespace rankwise::detail
