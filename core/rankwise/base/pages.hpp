#pragma once

#include <cstddef>

namespace rankwise::detail {

/// A hint, for fresh memory that is about to be written whole. Page faults otherwise take several
/// times as long as the writing. It does nothing for small sizes, or outside Linux.
void prefer_huge_pages(std::byte* memory, std::size_t size);

}  // namespace rankwise::detail
