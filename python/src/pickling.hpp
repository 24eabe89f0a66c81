// Results as plain Python values. Users store these in pickles, so the forms must stay readable.
#pragma once

#include "rankwise/metrics/report.hpp"
#include "rankwise/statistics/confusion.hpp"

#include "binding.hpp"

namespace rankwise::python {

void make_picklable(nb::class_<Confusion>& type);
void make_picklable(nb::class_<Report>& type);

}  // namespace rankwise::python
