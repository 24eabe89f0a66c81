// The public interface of the core, without Eigen, which makes it quicker to compile. For Eigen
// objects as values, and for Report::confusion, include rankwise.hpp.
#pragma once

#include "rankwise/base/error.hpp"
#include "rankwise/base/limits.hpp"
#include "rankwise/data/padding.hpp"
#include "rankwise/data/rows.hpp"
#include "rankwise/data/view.hpp"
#include "rankwise/evaluation/evaluation.hpp"
#include "rankwise/metrics/metrics.hpp"
#include "rankwise/protocol/group.hpp"
#include "rankwise/protocol/transport.hpp"
#include "rankwise/sharding/plan.hpp"
#include "rankwise/training/early_stopping.hpp"
#include "rankwise/training/lockstep.hpp"
#include "rankwise/training/normalize.hpp"
#include "rankwise/training/step_check.hpp"
#include "rankwise/version.hpp"
