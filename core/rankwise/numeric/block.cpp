#include "rankwise/numeric/block.hpp"

#include "rankwise/numeric/vectors.hpp"

namespace rankwise::detail {
namespace {

Path& path_in_use() {
  static Path path = available_paths().back();
  return path;
}

}  // namespace

std::int64_t count_kept(const Block& block) {
  if (block.mask == nullptr) return static_cast<std::int64_t>(block.size);
  // At -O2, only a loop of a known length is vectorised.
  constexpr std::size_t run = 128;
  std::int64_t count = 0;
  std::size_t first = 0;
  for (; first + run <= block.size; first += run) {
    std::uint8_t in_run = 0;
    for (std::size_t i = 0; i < run; ++i)
      in_run = static_cast<std::uint8_t>(in_run + (block.mask[first + i] != 0 ? 1 : 0));
    count += in_run;
  }
  for (; first < block.size; ++first) count += block.mask[first] != 0 ? 1 : 0;
  return count;
}

std::vector<Path> available_paths() {
  std::vector<Path> paths{Path::scalar};
#ifdef RANKWISE_VECTORS
  paths.push_back(Path::portable);
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) paths.push_back(Path::avx2);
#endif
#endif
  return paths;
}

void choose_path(Path path) { path_in_use() = path; }
Path chosen_path() { return path_in_use(); }

}  // namespace rankwise::detail
