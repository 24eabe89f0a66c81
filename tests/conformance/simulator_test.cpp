#include <string>

#include "rankwise/conformance.hpp"

namespace rankwise::conformance {

BOOST_AUTO_TEST_SUITE(conformance_sim)

// Another file or folder of cases can follow "--" on the command line.
BOOST_AUTO_TEST_CASE(the_simulator_passes_every_case) {
  const auto& suite = boost::unit_test::framework::master_test_suite();
#ifdef __EMSCRIPTEN__
  const std::string name = "WebAssembly";
#elif defined(__aarch64__) && defined(RANKWISE_EMULATED)
  const std::string name = "ARM (emulated)";
#else
  const std::string name = "simulator";
#endif
  check(run_on_simulator(name,
                         load_cases(suite.argc > 1 ? suite.argv[1] : RANKWISE_CONFORMANCE_CASES)));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace rankwise::conformance
