#pragma once

#include <chrono>
#include <memory>

#include <sys/types.h>

#include "rankwise/backends/side_thread.hpp"
#include "rankwise/protocol/group.hpp"
#include "rankwise/protocol/started_call.hpp"

namespace rankwise::detail {

/// Runs a group's started calls in the background, on a side thread.
class Worker final : public Scheduler {
 public:
  Worker(std::chrono::milliseconds patience, const Runtime& runtime);
  ~Worker() override;

  /// Gives the group a worker. Its transport must share nothing with the trainer, and take calls
  /// from any thread, one at a time.
  static std::shared_ptr<Worker> attach(const Group& group, const Runtime& runtime = cpp_runtime);

  /// Before the group or the process ends: waits for the calls that other ranks may be counting on,
  /// for `patience` at most. It does not wait for ranks that it has given up on before.
  void wind_down(std::chrono::milliseconds at_most = std::chrono::milliseconds::max());

 private:
  struct Bell;

  void start(std::shared_ptr<StartedCall> call) override;
  bool wait_for(const StartedCall& call, WaitLimit limit) override;
  void refuse_if_forked() const;
  /// An interpreter's exit has had its wait by then, and may have stopped the thread for good.
  bool is_past_exit() const { return !thread_.runtime().allows_threads(); }

  SideThread thread_;
  std::shared_ptr<Bell> bell_;
  std::chrono::milliseconds patience_;
  pid_t process_;
};

/// The same group, after Worker::attach.
inline Group with_worker(Group group) {
  Worker::attach(group);
  return group;
}

}  // namespace rankwise::detail
