#include "rankwise/base/pages.hpp"

#ifdef __linux__
#include <memory>

#include <sys/mman.h>
#endif

namespace rankwise::detail {

void prefer_huge_pages([[maybe_unused]] std::byte* memory, [[maybe_unused]] std::size_t size) {
#ifdef __linux__
  constexpr std::size_t huge_page = std::size_t{2} << 20;
  // Only the pages that lie wholly inside, so that no more memory is used than without the hint.
  void* start = memory;
  if (size >= 2 * huge_page && std::align(huge_page, huge_page, start, size) != nullptr)
    madvise(start, size - (size % huge_page), MADV_HUGEPAGE);
#endif
}

}  // namespace rankwise::detail
