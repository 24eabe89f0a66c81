// A window as a value: Metrics::take and Metrics::absorb.
#pragma once

#include <optional>
#include <string_view>

#include "rankwise/metrics/books.hpp"

namespace rankwise::detail {

// No sync is started. If either raises, nothing has changed.
Bytes take_window(Window& window, const Books& books);
bool absorb_window(Window& window, const Books& books, ByteSpan state,
                   std::optional<std::string_view> key);

/// Refuses counts that no recording reaches, so that states which have passed can be added up.
void require_real_counts(const Metric& metric, const Reader& in);

}  // namespace rankwise::detail
