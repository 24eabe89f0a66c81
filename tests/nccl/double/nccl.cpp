// The double's part of NCCL. Like NCCL, it waits for an absent rank for ever. Where versions or
// machines differ, it is the least forgiving: all ranks share a node and a connection, and a call
// is kept in its caller's thread-local storage.
#include <algorithm>
#include <cstring>
#include <set>
#include <span>
#include <utility>

#include "nccl/double/machine.hpp"

using nccl_double::Call;
using nccl_double::Machine;
using nccl_double::Place;
using nccl_double::Work;

namespace {

// One rank's part in a collective.
struct Part {
  bool reduces;
  std::size_t count;
  ncclDataType_t type;
  std::byte* send = nullptr;
  std::byte* receive = nullptr;

  std::size_t bytes() const { return count * (type == ncclUint8 ? 1 : sizeof(float)); }
};

struct Collective {
  std::map<int, Part> called;
  // The ranks whose streams have got as far as this.
  std::set<int> running;
  bool done = false;
};

// All the ranks of one communicator.
struct Clique {
  std::map<int, ncclComm_t> members;
  std::map<int, Collective> collectives;
  std::map<int, Clique*> children;
  // The ranks that have finalized or aborted it, and so no longer keep the others from freeing it.
  std::set<int> disconnected;
  bool fails = false;
};

// The machine's lock guards these.
std::map<int, Clique> cliques;
std::optional<bool> blocking_override;
bool next_collective_fails = false;
bool next_split_fails = false;

}  // namespace

struct ncclComm {
  Clique* clique;
  int rank;
  int size;
  int device;
  bool blocking;
  ncclResult_t state = ncclSuccess;
  ncclResult_t state_last_read = ncclSuccess;
  int collectives = 0;
  int splits = 0;
  bool thread_inside = false;
  bool finalized = false;
  bool ended = false;
  // The life of the thread whose call did not block, until a later call finds that it succeeded.
  std::optional<std::weak_ptr<int>> caller{};
};

namespace {

Clique& new_clique() { return cliques[static_cast<int>(cliques.size())]; }

ncclComm_t join(Machine& machine, Clique& clique, int rank, int size, const ncclConfig_t* config) {
  const bool blocking = config == nullptr || config->blocking != 0;
  machine.counts.channels = config != nullptr && config->maxCTAs > 0 ? config->maxCTAs : 32;
  // They are never freed, and this tells LeakSanitizer that they are not lost either.
  static auto* const all = new std::list<ncclComm>;
  ++machine.counts.communicators;
  all->push_back(
      {&clique, rank, size, nccl_double::current_device(), blocking_override.value_or(blocking)});
  return clique.members[rank] = &all->back();
}

bool may_touch(Machine& machine, ncclComm_t comm) {
  return machine.require(comm != nullptr && !comm->ended,
                         "a communicator is null, or used after it was aborted or destroyed") &&
         machine.require(!comm->thread_inside, "two threads are inside NCCL on one communicator");
}

void let_go_of_caller(Machine& machine, ncclComm_t comm) {
  const auto caller = std::exchange(comm->caller, std::nullopt);
  machine.require(!caller || !caller->expired(),
                  "a communicator refers to a call of a thread that has ended");
}

bool may_use(Machine& machine, ncclComm_t comm) {
  if (!may_touch(machine, comm) ||
      !machine.require(comm->state != ncclInProgress,
                       "a communicator is used while it is ncclInProgress") ||
      !machine.require(comm->state == ncclSuccess,
                       "a communicator that has failed is used, and not aborted"))
    return false;
  let_go_of_caller(machine, comm);
  return true;
}

void block_inside(Machine& machine, ncclComm_t comm, const std::function<bool()>& done) {
  comm->thread_inside = true;
  machine.block_until(done);
  comm->thread_inside = false;
}

bool has_work(Machine& machine, ncclComm_t comm) {
  return machine.any_work(comm->device, [comm](const CUstream_st& /*stream*/, const Work& work) {
    return work.communicator == comm;
  });
}

// The rest of a call: on the calling thread if the communicator blocks, and else in the background.
ncclResult_t finish_call(Machine& machine, ncclComm_t comm, const Work& rest) {
  if (comm->blocking) {
    block_inside(machine, comm, rest.attempt);
    return std::exchange(comm->state, ncclSuccess);
  }
  thread_local const auto life = std::make_shared<int>();
  comm->caller = life;
  comm->state = ncclInProgress;
  const auto attempt = [comm, rest] {
    if (!rest.attempt()) return false;
    if (comm->state == ncclInProgress) comm->state = ncclSuccess;
    return true;
  };
  machine.background.push_back({attempt, rest.buffers, comm});
  return ncclInProgress;
}

void deliver(Collective& collective, Clique& clique) {
  const Part& first = collective.called.begin()->second;
  std::vector<std::byte> result(collective.called.size() * first.bytes());
  std::byte* next = result.data();
  std::vector<float> sums(first.reduces ? first.count : 0);
  for (const auto& [rank, part] : collective.called) {
    next = std::copy_n(part.send, first.bytes(), next);
    for (std::size_t i = 0; i < sums.size(); ++i) sums[i] += reinterpret_cast<float*>(part.send)[i];
  }
  if (first.reduces) {
    const std::span<const std::byte> bytes = std::as_bytes(std::span(sums));
    result.assign(bytes.begin(), bytes.end());
  }
  if (std::exchange(next_collective_fails, false)) {
    std::ranges::fill(result, std::byte{0xEE});
    for (const auto& [rank, member] : clique.members) member->state = ncclRemoteError;
  }
  for (const auto& [rank, part] : collective.called) std::ranges::copy(result, part.receive);
  collective.done = true;
}

// Replaces the part's addresses with the bytes that they stand for.
bool resolve_buffers(Machine& machine, ncclComm_t comm, Part& part) {
  const std::size_t shares = part.reduces ? 1 : static_cast<std::size_t>(comm->size);
  const std::size_t own_share = part.reduces ? 0 : static_cast<std::size_t>(comm->rank);
  const bool apart = part.send + part.bytes() <= part.receive ||
                     part.receive + (shares * part.bytes()) <= part.send;
  const bool in_place = part.send == part.receive + (own_share * part.bytes());
  const auto resolve = [&](std::byte*& address, std::size_t size) {
    const Place place = machine.locate(address, size);
    address = place.bytes;
    return machine.require(place.kind == Place::Kind::pinned || place.device == comm->device,
                           "a buffer is pageable, on another GPU or too short");
  };
  return machine.require(apart || in_place,
                         "buffers overlap, but not as an in-place call has it") &&
         resolve(part.send, part.bytes()) && resolve(part.receive, shares * part.bytes());
}

bool agrees(Machine& machine, const Collective& collective, const Part& part) {
  return std::ranges::all_of(collective.called, [&](const auto& entry) {
    const Part& other = entry.second;
    return machine.require(
        other.reduces == part.reduces && other.count == part.count && other.type == part.type,
        "ranks differ in the collective, its count or its type");
  });
}

ncclResult_t launch(Part part, ncclComm_t comm, cudaStream_t handle) {
  const Call machine;
  const std::vector<const void*> buffers{part.send, part.receive};
  if (!may_use(*machine, comm)) return ncclInvalidArgument;
  CUstream_st& stream = machine->stream(handle);
  Collective& collective = comm->clique->collectives[comm->collectives];
  const auto unordered = [&](const CUstream_st& other, const Work& work) {
    return &other != &stream && work.communicator != nullptr && work.communicator != comm;
  };
  if (!machine->require(part.type == ncclFloat32 || (part.type == ncclUint8 && !part.reduces),
                        "the double has no such type") ||
      !machine->require(part.count > 0, "a collective of count 0 is dropped, on this rank only") ||
      !machine->require(!comm->finalized, "a communicator is used after it was finalized") ||
      !machine->require(stream.device == comm->device, "a stream is on another GPU") ||
      !machine->require(!machine->any_work(comm->device, unordered),
                        "two communicators have work on one GPU, in no order") ||
      !resolve_buffers(*machine, comm, part) || !agrees(*machine, collective, part))
    return ncclInvalidArgument;
  collective.called[comm->rank] = part;

  const auto kernel = [comm, &collective] {
    collective.running.insert(comm->rank);
    if (!collective.done && std::ssize(collective.running) == comm->size)
      deliver(collective, *comm->clique);
    return collective.done;
  };
  // The first call connects, for which all ranks must have made it.
  const auto enqueue = [=, &stream, &collective, connects = comm->collectives++ == 0] {
    if (connects && std::ssize(collective.called) < comm->size) return false;
    stream.reserved_by = nullptr;
    stream.queue.push_back({kernel, buffers, comm});
    return true;
  };
  // A call that does not block may also be through at once.
  if (comm->collectives % 2 == 0 && enqueue()) return ncclSuccess;
  if (!comm->blocking) stream.reserved_by = comm;
  return finish_call(*machine, comm, {enqueue, buffers});
}

ncclResult_t read(ncclComm_t comm, int ncclComm::* field, int* value) {
  const Call machine;
  // An error can come just after the caller has seen that there is none.
  if (comm != nullptr && comm->state == ncclRemoteError && comm->state_last_read == ncclSuccess) {
    comm->state_last_read = comm->state;
    return may_touch(*machine, comm) ? ncclRemoteError : ncclInvalidArgument;
  }
  if (!may_use(*machine, comm)) return ncclInvalidArgument;
  *value = comm->*field;
  return ncclSuccess;
}

// Freeing joins a thread that serves the other ranks until they have disconnected.
void end(Machine& machine, ncclComm_t comm) {
  Clique& clique = *comm->clique;
  clique.disconnected.insert(comm->rank);
  const bool connected = std::ssize(clique.members) == comm->size && !clique.fails;
  block_inside(machine, comm,
               [&] { return !connected || std::ssize(clique.disconnected) == comm->size; });
  comm->ended = true;
  --machine.counts.communicators;
}

}  // namespace

void nccl_double::override_blocking(std::optional<bool> blocking) {
  const Call machine;
  blocking_override = blocking;
}

void nccl_double::fail_next_collective() {
  const Call machine;
  next_collective_fails = true;
}

void nccl_double::fail_next_split() {
  const Call machine;
  next_split_fails = true;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): as in cuda.cpp

const char* ncclGetErrorString(ncclResult_t result) {
  return result == ncclRemoteError ? "a remote error of the test double"
                                   : "an error of the test double";
}

ncclResult_t ncclGetUniqueId(ncclUniqueId* id) {
  const Call machine;
  const auto number = static_cast<int>(cliques.size());
  new_clique();
  *id = {};
  std::memcpy(id, &number, sizeof number);
  return ncclSuccess;
}

ncclResult_t ncclCommInitRankConfig(ncclComm_t* made, int size, ncclUniqueId id, int rank,
                                    ncclConfig_t* config) {
  const Call machine;
  int number = 0;
  std::memcpy(&number, &id, sizeof number);
  Clique& clique = cliques.at(number);
  const auto clashes = [&](const auto& member) {
    return member.first == rank || member.second->size != size ||
           member.second->device == nccl_double::current_device();
  };
  if (!machine->require(std::ranges::none_of(clique.members, clashes),
                        "ranks share a number or a GPU, or differ in the size"))
    return ncclInvalidUsage;
  *made = join(*machine, clique, rank, size, config);
  return finish_call(*machine, *made,
                     {[&clique, size] { return std::ssize(clique.members) == size; }});
}

ncclResult_t ncclCommInitRank(ncclComm_t* made, int size, ncclUniqueId id, int rank) {
  return ncclCommInitRankConfig(made, size, id, rank, nullptr);
}

// Whether this blocks is up to the parent. The handle is written only once the split is through.
ncclResult_t ncclCommSplit(ncclComm_t parent, int color, int key, ncclComm_t* made,
                           ncclConfig_t* config) {
  const Call machine;
  if (!may_use(*machine, parent) ||
      !machine->require(!has_work(*machine, parent), "a communicator is split while it has work") ||
      !machine->require(color == 0 && key == parent->rank && config != nullptr,
                        "the double only splits off copies, with a config"))
    return ncclInvalidArgument;
  Clique*& clique = parent->clique->children[parent->splits++];
  if (clique == nullptr) clique = &new_clique();
  clique->fails |= std::exchange(next_split_fails, false);
  ncclComm_t child = join(*machine, *clique, parent->rank, parent->size, config);
  --machine->counts.communicators;  // Until it is handed over, an abort of the parent ends it.
  *made = nullptr;
  const auto hand_over = [=, &counts = machine->counts] {
    if (std::ssize(child->clique->members) < child->size) return false;
    ++counts.communicators;
    *made = child;
    if (child->clique->fails) parent->state = child->state = ncclRemoteError;
    return true;
  };
  const ncclResult_t result = finish_call(*machine, parent, {hand_over});
  return result == ncclInProgress ? ncclSuccess : result;  // Only the parent's state tells.
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t* state) {
  const Call machine;
  if (!may_touch(*machine, comm)) return ncclInvalidArgument;
  machine->tick();
  *state = comm->state_last_read = comm->state;
  return ncclSuccess;
}

ncclResult_t ncclCommCount(ncclComm_t comm, int* size) { return read(comm, &ncclComm::size, size); }
ncclResult_t ncclCommUserRank(ncclComm_t comm, int* rank) {
  return read(comm, &ncclComm::rank, rank);
}
ncclResult_t ncclCommCuDevice(ncclComm_t comm, int* device) {
  return read(comm, &ncclComm::device, device);
}

ncclResult_t ncclAllGather(const void* send, void* receive, std::size_t count, ncclDataType_t type,
                           ncclComm_t comm, cudaStream_t stream) {
  return launch({false, count, type, static_cast<std::byte*>(const_cast<void*>(send)),
                 static_cast<std::byte*>(receive)},
                comm, stream);
}

ncclResult_t ncclAllReduce(const void* send, void* receive, std::size_t count, ncclDataType_t type,
                           ncclRedOp_t operation, ncclComm_t comm, cudaStream_t stream) {
  if (!Call()->require(operation == ncclSum, "the double only sums")) return ncclInvalidArgument;
  return launch({true, count, type, static_cast<std::byte*>(const_cast<void*>(send)),
                 static_cast<std::byte*>(receive)},
                comm, stream);
}

ncclResult_t ncclCommFinalize(ncclComm_t comm) {
  const Call machine;
  if (!may_use(*machine, comm) ||
      !machine->require(!std::exchange(comm->finalized, true), "a communicator is finalized twice"))
    return ncclInvalidArgument;
  const auto drained = [comm, &state = *machine] {
    if (has_work(state, comm)) return false;
    comm->clique->disconnected.insert(comm->rank);
    return true;
  };
  return finish_call(*machine, comm, {drained});
}

ncclResult_t ncclCommDestroy(ncclComm_t comm) {
  const Call machine;
  if (!may_use(*machine, comm) ||
      !machine->require(comm->finalized,
                        "a destroy without ncclCommFinalize waits for work with no deadline"))
    return ncclInvalidArgument;
  end(*machine, comm);
  return ncclSuccess;
}

ncclResult_t ncclCommAbort(ncclComm_t comm) {
  const Call machine;
  if (!may_touch(*machine, comm)) return ncclInvalidArgument;
  let_go_of_caller(*machine, comm);
  const auto is_its_own = [comm](const Work& work) { return work.communicator == comm; };
  machine->background.remove_if(is_its_own);
  for (auto& [number, collective] : comm->clique->collectives) collective.running.erase(comm->rank);
  for (CUstream_st& stream : machine->streams) {
    if (stream.reserved_by == comm) stream.reserved_by = nullptr;
    std::erase_if(stream.queue, is_its_own);
  }
  end(*machine, comm);
  return ncclSuccess;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
