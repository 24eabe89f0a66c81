// The conformance kit: checks a backend against the cases of docs/spec.md, from a Boost.Test case.
#pragma once

#include <iostream>
#include <string>

#include <boost/test/unit_test.hpp>

#include "rankwise/conformance/suite.hpp"

namespace rankwise::conformance {

/// Makes each failure a Boost.Test error. Rank 0 prints the table of rule areas.
inline void check(const Results& results) {
  BOOST_CHECK_MESSAGE(!results.cases.empty(), "no case was run");
  for (const CaseResult& result : results.cases) {
    std::string details;
    for (const std::string& failure : result.failures) details += '\n' + failure;
    BOOST_CHECK_MESSAGE(result.passed,
                        '"' << result.name << "\" on " << results.backend
                            << (details.empty() ? ": another rank failed" : details));
  }
  if (results.rank == 0) std::cout << publish(results);
}

/// Runs the installed cases on the backend, and reports each failure to Boost.Test. Call it from a
/// test case, on each of the backend's processes.
inline void check(const Backend& backend) {
  check(run(backend, load_cases(RANKWISE_CONFORMANCE_CASES)));
}

}  // namespace rankwise::conformance
