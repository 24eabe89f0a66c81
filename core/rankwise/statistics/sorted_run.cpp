#include "rankwise/statistics/sorted_run.hpp"

#include <map>

namespace rankwise::detail {
namespace {

// The page's runs are all short.
#ifdef __EMSCRIPTEN__
SortedRun find_or_make_run(ByteSpan /*bytes*/, const auto& make) { return make(); }
#else

// A static object may still record or sync after its thread's own objects are destroyed.
thread_local bool known_runs_are_gone = false;

// It keeps no run alive, and it decides only where bytes lie, never what they are.
class KnownRuns {
 public:
  ~KnownRuns() { known_runs_are_gone = true; }

  std::weak_ptr<const Bytes>& place_for(ByteSpan bytes) {
    if (by_checksum_.size() > 2 * left_by_last_sweep_) {
      std::erase_if(by_checksum_, [](const auto& known) { return known.second.expired(); });
      left_by_last_sweep_ = by_checksum_.size();
    }
    return by_checksum_[checksum(bytes)];
  }

 private:
  std::map<std::uint64_t, std::weak_ptr<const Bytes> > by_checksum_;
  std::size_t left_by_last_sweep_ = 0;
};

thread_local KnownRuns known_runs;

SortedRun find_or_make_run(ByteSpan bytes, const auto& make) {
  constexpr std::size_t shortest_shared = 4096;
  if (bytes.size() < shortest_shared || known_runs_are_gone) return make();
  std::weak_ptr<const Bytes>& known = known_runs.place_for(bytes);
  SortedRun run = known.lock();
  if (!run || text_of(*run) != text_of(bytes)) known = run = make();
  return run;
}

#endif

SortedRun copy_of_run(ByteSpan bytes) {
  return std::make_shared<const Bytes>(bytes.begin(), bytes.end());
}

}  // namespace

SortedRun run_of(Bytes&& bytes) {
  if (bytes.size() < bytes.capacity() - (bytes.capacity() / 4)) return run_of(ByteSpan(bytes));
  return find_or_make_run(bytes, [&] { return std::make_shared<const Bytes>(std::move(bytes)); });
}

SortedRun run_of(ByteSpan bytes) {
  return find_or_make_run(bytes, [&] { return copy_of_run(bytes); });
}

}  // namespace rankwise::detail
