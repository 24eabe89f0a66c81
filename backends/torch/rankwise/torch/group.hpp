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

// These three are collective, and make a Gloo group for rankwise alone. Its messages can then never
// pair with the trainer's, its deadline never ends the training, and it needs no GPU.

/// The same ranks as `group`, whatever its backend.
Group from_torch(const c10::intrusive_ptr<c10d::ProcessGroup>& group,
                 const GroupOptions& options = {});
/// The ranks that meet at `store`. Sets of ranks that share a store each need a PrefixStore.
Group from_store(const c10::intrusive_ptr<c10d::Store>& store, int rank, int size,
                 const GroupOptions& options = {});
/// The ranks that torchrun started, or another launcher that sets RANK, WORLD_SIZE, MASTER_ADDR and
/// MASTER_PORT. Without those it is an error, never a group of one.
Group from_launcher(const GroupOptions& options = {});

// These two use the trainer's own group. rankwise's calls then join its sequence of collectives,
// and a missed deadline breaks it for the trainer too.

/// Exchanges on the CPU if the group accepts that, and on its device otherwise.
Group borrow_torch(const c10::intrusive_ptr<c10d::ProcessGroup>& group,
                   const GroupOptions& options = {});
/// Exchanges on `device`. A bare backend has no store, so its errors cannot name an absent rank.
Group borrow_torch(const c10::intrusive_ptr<c10d::Backend>& backend, c10::Device device,
                   const GroupOptions& options = {});

// These two are for a C++ trainer's own process group, and make no rankwise group.

/// The launcher's store, under a prefix for each restart. Rank 0 serves it if the launcher does
/// not.
c10::intrusive_ptr<c10d::Store> launcher_store(std::chrono::milliseconds timeout);
/// Collective. A ProcessGroupGloo, whose own header does not compile in a LibTorch that leaves out
/// Gloo's. It connects over the interfaces in GLOO_SOCKET_IFNAME, or else over the host name's.
/// Give each backend a store with a prefix of its own.
c10::intrusive_ptr<c10d::Backend> connect_gloo(const c10::intrusive_ptr<c10d::Store>& store,
                                               int rank, int size,
                                               std::chrono::milliseconds timeout);

}  // namespace rankwise
