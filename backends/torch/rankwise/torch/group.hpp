#pragma once

#include <chrono>

#include <c10/core/Device.h>
#include <c10/util/intrusive_ptr.h>

#include "rankwise/protocol/group.hpp"

namespace c10d {
class Backend;
class ProcessGroup;
class Store;
}  // namespace c10d

namespace rankwise {

/// Collective. Makes a private Gloo group with the same ranks as `group`, whatever its backend.
///
/// A private group is for rankwise alone. Its messages never pair with the trainer's, its timeout
/// never ends the training, and it needs no GPU.
Group from_torch(const c10::intrusive_ptr<c10d::ProcessGroup>& group,
                 const GroupOptions& options = {});
/// Collective. Makes a private Gloo group of the ranks that meet at `store`. If several sets of
/// ranks share a store, give each set its own PrefixStore.
Group from_store(const c10::intrusive_ptr<c10d::Store>& store, int rank, int size,
                 const GroupOptions& options = {});
/// Collective. Makes a private Gloo group of the ranks that torchrun started. Any launcher that
/// sets RANK, WORLD_SIZE, MASTER_ADDR and MASTER_PORT works. Without those variables it throws, and
/// never falls back to a group of one.
Group from_launcher(const GroupOptions& options = {});

/// Uses the trainer's own process group: on the CPU if it accepts CPU tensors, and otherwise on its
/// device. rankwise's calls then join the trainer's sequence of collectives, and a missed deadline
/// breaks the group for the trainer too.
Group borrow_torch(const c10::intrusive_ptr<c10d::ProcessGroup>& group,
                   const GroupOptions& options = {});
/// Uses the trainer's own backend, with tensors on `device`. A bare backend has no store, so its
/// errors cannot name an absent rank.
Group borrow_torch(const c10::intrusive_ptr<c10d::Backend>& backend, c10::Device device,
                   const GroupOptions& options = {});

/// Connects to the launcher's store, for a C++ trainer that makes its own process group. Each
/// restart gets its own key prefix. Rank 0 serves the store if the launcher does not.
c10::intrusive_ptr<c10d::Store> launcher_store(std::chrono::milliseconds timeout);
/// Collective. Makes a ProcessGroupGloo for a C++ trainer's own use, even with a LibTorch that
/// lacks Gloo's headers. It connects over the interfaces in GLOO_SOCKET_IFNAME, or else over the
/// host name's address. Give each backend a store with its own prefix.
c10::intrusive_ptr<c10d::Backend> connect_gloo(const c10::intrusive_ptr<c10d::Store>& store,
                                               int rank, int size,
                                               std::chrono::milliseconds timeout);

}  // namespace rankwise
