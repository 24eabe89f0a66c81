// Runs as each of four real processes, under torchrun.
#include <torch/csrc/distributed/c10d/Store.hpp>

#include "rankwise/conformance.hpp"
#include "rankwise/torch.hpp"

namespace rankwise::conformance {

BOOST_AUTO_TEST_SUITE(conformance_gloo)

BOOST_AUTO_TEST_CASE(gloo_passes_every_case) {
  const Group world = from_launcher();
  const auto store = launcher_store(world.options().timeout);
  const auto connect = [&](int world_size, const GroupOptions& options) -> std::optional<Group> {
    if (world.rank() >= world_size) return std::nullopt;
    return from_store(store, world.rank(), world_size, options);
  };
  check(Backend{"Gloo", world.rank(), world.size(), connect, /*names_absent_ranks=*/true});
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace rankwise::conformance
