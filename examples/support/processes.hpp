#pragma once

#include <functional>

#include <torch/csrc/distributed/c10d/Store.hpp>

namespace example {

/// A rank, the number of ranks, and the store where they meet.
struct Place {
  c10::intrusive_ptr<c10d::Store> store;
  int rank;
  int size;
};

/// Under torchrun, runs `program` as this process's rank. Otherwise runs it as each of `world_size`
/// new processes, which talk over loopback, and ends them all if one fails or this process is told
/// to end. Returns an exit status.
///
/// It forks, so call it before anything has started a thread or used a GPU.
int run_processes(int world_size, const std::function<void(const Place&)>& program);

}  // namespace example
