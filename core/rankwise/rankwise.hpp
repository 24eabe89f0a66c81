// The whole public interface of the core. What lies in rankwise::detail may change at any time.
#pragma once

#include "rankwise/core.hpp"
#include "rankwise/data/eigen.hpp"
#include "rankwise/statistics/confusion.hpp"
