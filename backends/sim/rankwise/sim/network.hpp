#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "rankwise/base/wire.hpp"
#include "rankwise/protocol/task.hpp"
#include "rankwise/sim/fault.hpp"
#include "rankwise/sim/trace.hpp"

namespace rankwise::detail {

/// What the simulated transports have in common.
class SimulatedTransport : public Transport {
 public:
  SimulatedTransport(int rank, int size) : rank_(rank), size_(size) {}
  int rank() const final { return rank_; }
  int size() const final { return size_; }

 private:
  int rank_;
  int size_;
};

/// The scheduler. It runs the ranks one after another, each until it waits or ends, and then
/// settles the exchange. It has no clock: a wait that can never end fails at once.
class Network {
 public:
  /// Runs a rank until it asks for an exchange, or ends and gives null.
  using Advance = std::function<Exchange*(int rank)>;

  /// Raises an InputError unless the world has from 1 to `most` ranks and the faults fit it.
  Network(int world_size, int most, std::vector<sim::Fault> faults);
  sim::Trace run(const Advance& advance);

 private:
  struct Rank {
    Exchange* waiting = nullptr;
    bool ended = false;
    /// Struck by a fault, after which it takes no part.
    const sim::Fault* lost_to = nullptr;
    /// What its last envelope said. A later frame of that call may be empty.
    std::string call;
    /// Its own copy of the reply, if it sees damage.
    Bytes damaged_reply;
  };

  bool advance_all(const Advance& advance);
  void take_request(int rank);
  void settle();
  bool all_take_part() const;
  void strike();
  bool calls_pair_up() const;
  bool sizes_agree() const;
  void refuse_unequal_sizes();
  void deliver();
  std::shared_ptr<const Exchange::Pieces> join_frames(Bytes& reply,
                                                      std::span<const sim::Fault* const> damage);
  void give_reply(int receiver, std::shared_ptr<const Exchange::Pieces> pieces);
  void fail_the_rest();
  std::vector<sim::Party> calls_of_waiting_ranks() const;
  std::vector<const sim::Fault*> faults_now() const;
  Rank& at(int rank) { return ranks_[static_cast<std::size_t>(rank)]; }

  std::vector<sim::Fault> faults_;
  std::vector<Rank> ranks_;
  // All ranks read this one buffer and this one list.
  Bytes reply_;
  std::shared_ptr<const Exchange::Sizes> sizes_;
  sim::Trace trace_;
};

}  // namespace rankwise::detail
