#include "nccl/double/machine.hpp"

#include <algorithm>
#include <chrono>
#include <thread>
#include <utility>

namespace nccl_double {
namespace {

bool advance(Work& work) {
  if (work.ticks_left > 0) --work.ticks_left;
  return work.ticks_left == 0 && work.attempt();
}

}  // namespace

Machine::Machine() {
  for (int device = 0; device < devices; ++device)
    default_streams_.push_back(&streams.emplace_back(CUstream_st{device}));
}

Machine& Machine::instance() {
  static auto* const machine = new Machine;  // A stuck thread may outlive main().
  return *machine;
}

int& current_device() {
  thread_local int device = 0;
  return device;
}

bool Machine::require(bool in_order, const std::string& problem) {
  if (!in_order) misuses.push_back(problem);
  return in_order;
}

void Machine::tick() {
  background.remove_if(advance);
  for (auto next = streams.begin(); next != streams.end();) {
    const auto each = next++;
    if (!each->queue.empty() && advance(each->queue.front())) each->queue.pop_front();
    if (each->destroyed && each->queue.empty() && each->reserved_by == nullptr)
      ended_streams_.splice(ended_streams_.end(), streams, each);
  }
}

void Machine::block_until(const std::function<bool()>& done) {
  for (int ticks = 0; !done(); ++ticks) {
    mutex.unlock();
    if (ticks > 100) std::this_thread::sleep_for(std::chrono::microseconds(500));
    mutex.lock();
    tick();
  }
}

Place Machine::locate(const void* address, std::size_t size) {
  auto* const start = static_cast<std::byte*>(const_cast<void*>(address));
  const auto after = allocations.upper_bound(start);
  if (after == allocations.begin()) return {Place::Kind::pageable, -1, start};
  auto& [base, allocation] = *std::prev(after);
  const auto offset = static_cast<std::size_t>(start - base);
  if (offset >= allocation.size) return {Place::Kind::pageable, -1, start};
  if (size > allocation.size - offset) return {Place::Kind::out_of_bounds, -1, nullptr};
  if (allocation.device < 0) return {Place::Kind::pinned, -1, start};
  return {Place::Kind::device, allocation.device, allocation.contents.data() + offset};
}

CUstream_st& Machine::stream(cudaStream_t handle) {
  if (handle == nullptr) return *default_streams_.at(static_cast<std::size_t>(current_device()));
  require(!handle->destroyed, "a stream is used after it was destroyed");
  return *handle;
}

bool Machine::enqueue(cudaStream_t handle, Work work) {
  CUstream_st& target = stream(handle);
  if (target.destroyed ||
      !require(target.reserved_by == nullptr,
               "work is put on a stream while a call on it is ncclInProgress") ||
      !require(!target.capturing, "work is captured in a graph, and does not run"))
    return false;
  target.queue.push_back(std::move(work));
  return true;
}

bool Machine::any_work(int device,
                       const std::function<bool(const CUstream_st&, const Work&)>& matches) {
  return std::ranges::any_of(streams, [&](const CUstream_st& each) {
    const auto on_this_stream = [&](const Work& work) { return matches(each, work); };
    return each.device == device && std::ranges::any_of(each.queue, on_this_stream);
  });
}

std::vector<std::string> take_misuses() { return std::exchange(Call()->misuses, {}); }
Counts counts() { return Call()->counts; }

}  // namespace nccl_double
