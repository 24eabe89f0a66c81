// The only file that needs Gloo's declarations.
#include "rankwise/torch/gloo.hpp"

#include <csignal>

#include <torch/csrc/distributed/c10d/ProcessGroupGloo.hpp>

namespace rankwise {
namespace {

// Gloo's threads may write to a peer that has just died, and SIGPIPE would then end this process
// too. Those that start while this lives inherit a mask against it.
class SigpipeBlocked {
 public:
  SigpipeBlocked() {
    sigset_t sigpipe;
    sigemptyset(&sigpipe);
    sigaddset(&sigpipe, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &sigpipe, &before_);
  }
  SigpipeBlocked(const SigpipeBlocked&) = delete;
  SigpipeBlocked& operator=(const SigpipeBlocked&) = delete;
  ~SigpipeBlocked() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_{};
};

}  // namespace

c10::intrusive_ptr<c10d::Backend> connect_gloo(const c10::intrusive_ptr<c10d::Store>& store,
                                               int rank, int size,
                                               std::chrono::milliseconds timeout) {
  const SigpipeBlocked blocked;
  return c10::make_intrusive<c10d::ProcessGroupGloo>(
      store, rank, size, c10d::ProcessGroupGloo::Options::create_default(timeout));
}

c10::intrusive_ptr<c10d::Backend> detail::connect_gloo_at(
    const std::string& address, const c10::intrusive_ptr<c10d::Store>& store, int rank, int size,
    std::chrono::milliseconds timeout) {
  if (address.empty()) return connect_gloo(store, rank, size, timeout);
  const SigpipeBlocked blocked;
  const auto options = c10d::ProcessGroupGloo::Options::create(timeout);
  options->devices.push_back(
      c10d::ProcessGroupGloo::createDeviceForHostname(address, c10d::getDefaultGlooLazyInit()));
  return c10::make_intrusive<c10d::ProcessGroupGloo>(store, rank, size, options);
}

}  // namespace rankwise
