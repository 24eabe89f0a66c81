// Compiled where Eigen's headers cannot be found.
#include <iostream>

#include <rankwise/core.hpp>

static_assert(RANKWISE_VERSION >= 200);

int main() try {
  rankwise::Metrics metrics(rankwise::Group::solo());
  metrics.mean("x", {1, 2});
  std::cout << RANKWISE_VERSION_MAJOR << '.' << RANKWISE_VERSION_MINOR << '.'
            << RANKWISE_VERSION_PATCH << ' ' << metrics.sync() << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
