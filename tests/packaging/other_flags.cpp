// Compiled with flags that make Eigen allocate in another way than it does by the library's.
#include <iostream>

#include <rankwise/rankwise.hpp>

int main() try {
  rankwise::Metrics metrics(rankwise::Group::solo());
  const Eigen::ArrayXi labels = Eigen::ArrayXi::LinSpaced(4, 0, 3) / 2;
  metrics.classify("c", {0, 1, 1, 1}, labels + 0, 2);
  const rankwise::Confusion confusion = metrics.sync().confusion("c");
  std::cout << confusion.matrix()(0, 1) << ' ' << confusion.matrix()(1, 0) << ' '
            << confusion.f1()(1) << ' ' << confusion.recall()(0) << ' ' << confusion.precision()(0)
            << ' ' << confusion.support().sum() << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
