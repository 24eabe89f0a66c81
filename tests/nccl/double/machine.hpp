// The state behind the double's calls. Time passes only when some thread polls or blocks.
#pragma once

#include <cstddef>
#include <deque>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include <cuda_runtime_api.h>
#include <nccl.h>

#include "nccl/double/controls.hpp"

namespace nccl_double {

/// Nothing that is queued or in progress ends in fewer ticks.
inline constexpr int delay = 3;

struct Work {
  /// Tries to do the work, and returns whether it is done.
  std::function<bool()> attempt;
  std::vector<const void*> buffers{};
  /// Null unless it is a collective.
  ncclComm_t communicator = nullptr;
  int ticks_left = delay;
};

struct Allocation {
  std::size_t size;
  /// -1 for pinned host memory.
  int device;
  /// Device addresses are mapped with no access. This is what they stand for.
  std::vector<std::byte> contents;
};

/// Where a range of addresses lies.
struct Place {
  enum class Kind : std::uint8_t { pageable, pinned, device, out_of_bounds };
  Kind kind;
  int device;
  std::byte* bytes;
};

}  // namespace nccl_double

// The real headers leave these types incomplete. Their objects are never freed, so that a use after
// their end can be caught.
struct CUstream_st {
  int device;
  std::deque<nccl_double::Work> queue{};
  /// Whose call is ncclInProgress, and has yet to queue its work here.
  ncclComm_t reserved_by = nullptr;
  bool destroyed = false;
  bool capturing = false;
};

struct CUevent_st {
  int device;
  std::shared_ptr<bool> happened = std::make_shared<bool>(true);
  bool destroyed = false;
};

namespace nccl_double {

class Machine {
 public:
  static Machine& instance();

  /// Notes the problem unless `in_order`, and returns `in_order`.
  bool require(bool in_order, const std::string& problem);

  void tick();
  /// Ticks until done(), and lets other threads run meanwhile.
  void block_until(const std::function<bool()>& done);

  Place locate(const void* address, std::size_t size);
  /// Null is the current device's default stream.
  CUstream_st& stream(cudaStream_t handle);
  /// Returns whether the stream could take it.
  bool enqueue(cudaStream_t handle, Work work);
  bool any_work(int device, const std::function<bool(const CUstream_st&, const Work&)>& matches);

  /// Every call holds it.
  std::mutex mutex;
  std::vector<std::string> misuses;
  Counts counts;
  std::map<const std::byte*, Allocation> allocations;
  std::list<CUstream_st> streams;
  std::list<CUevent_st> events;
  /// Calls that are ncclInProgress.
  std::list<Work> background;

 private:
  Machine();

  std::vector<CUstream_st*> default_streams_;
  // Set apart, or a tick would take longer with each stream that was ever made.
  std::list<CUstream_st> ended_streams_;
};

int& current_device();

/// The machine, locked for the length of one call.
class Call {
 public:
  Machine* operator->() const { return &machine_; }
  Machine& operator*() const { return machine_; }

 private:
  Machine& machine_ = Machine::instance();
  std::scoped_lock<std::mutex> lock_{machine_.mutex};
};

}  // namespace nccl_double
