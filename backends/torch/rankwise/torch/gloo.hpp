#pragma once

#include <chrono>
#include <string>

#include "rankwise/torch/group.hpp"

namespace rankwise::detail {

/// As connect_gloo, but it listens at `address` unless that is empty.
c10::intrusive_ptr<c10d::Backend> connect_gloo_at(const std::string& address,
                                                  const c10::intrusive_ptr<c10d::Store>& store,
                                                  int rank, int size,
                                                  std::chrono::milliseconds timeout);

}  // namespace rankwise::detail
