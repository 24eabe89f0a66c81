// The only file that needs Gloo's declarations.
#include <torch/csrc/distributed/c10d/ProcessGroupGloo.hpp>

#include "rankwise/torch/group.hpp"

namespace rankwise {

c10::intrusive_ptr<c10d::Backend> connect_gloo(const c10::intrusive_ptr<c10d::Store>& store,
                                               int rank, int size,
                                               std::chrono::milliseconds timeout) {
  return c10::make_intrusive<c10d::ProcessGroupGloo>(
      store, rank, size, c10d::ProcessGroupGloo::Options::create_default(timeout));
}

}  // namespace rankwise
