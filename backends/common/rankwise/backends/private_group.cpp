#include "rankwise/backends/private_group.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "rankwise/backends/all_gather.hpp"
#include "rankwise/backends/batch_scheduling.hpp"
#include "rankwise/backends/bruck.hpp"
#include "rankwise/base/wire.hpp"

namespace rankwise::detail {
namespace {

using namespace std::chrono_literals;

using Pieces = std::vector<ByteSpan>;

// A rank's links to its neighbours, all connected.
class Circuit {
 public:
  // Of two ranks, only the one with the lower address waits for the other, so any order will do.
  Circuit(std::unique_ptr<Links> links, const std::vector<int>& neighbours)
      : links_(std::move(links)) {
    for (const int rank : neighbours) fuses_.push_back(links_->receive({}, rank, fuse_tag));
  }

  void carry(const std::vector<Bruck::Hop>& hops, Clock::time_point deadline) {
    const auto finish = [deadline](LinkWork& work) {
      const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
      work.wait(std::max(left, 1ms));
    };
    Works unfinished;
    std::vector<Arrival> arrivals;
    for (std::size_t index = 0; index < hops.size(); ++index) {
      const Bruck::Hop& hop = hops[index];
      send(hop, unfinished);
      // Gloo sends only once the receiver has asked, so asking early spares later hops a round
      // trip. Before the first send, the answers would contend with it for the link's lock.
      if (index == 0) arrivals = ask_for(hops);
      if (arrivals[index].trailer) {
        finish(*arrivals[index].trailer);
        unfinished.push_back(links_->receive({}, hop.from, receipt_tag));
      }
      finish(*arrivals[index].message);
    }
    for (const auto& work : unfinished) finish(*work);
  }

  // It may run beside carry(). Afterwards Gloo touches none of the memory of the hops.
  void close() {
    for (const auto& fuse : fuses_) {
      try {
        fuse->wait(1ms);
      } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): it is meant to fail.
      }
    }
  }

 private:
  using Works = std::vector<std::unique_ptr<LinkWork>>;
  struct Arrival {
    std::unique_ptr<LinkWork> message;
    std::unique_ptr<LinkWork> trailer;
  };

  static constexpr int data_tag = 0;
  static constexpr int fuse_tag = 1;
  static constexpr int receipt_tag = 2;

  // A wait for a message that is half done would sleep through the peer's death. So both ends of a
  // long one first wait for an empty one: the receiver for a trailer that follows it, and the
  // sender for a receipt, which the receiver asks for only once it has the trailer.
  static bool is_long(ByteSpan message) { return message.size() > 65536; }

  void send(const Bruck::Hop& hop, Works& unfinished) {
    std::unique_ptr<LinkWork> message = links_->send(hop.sent, hop.to, data_tag);
    if (is_long(hop.sent)) {
      unfinished.push_back(links_->send({}, hop.to, receipt_tag));
      unfinished.push_back(links_->send({}, hop.to, data_tag));
    }
    unfinished.push_back(std::move(message));
  }

  std::vector<Arrival> ask_for(const std::vector<Bruck::Hop>& hops) {
    std::vector<Arrival> arrivals;
    arrivals.reserve(hops.size());
    for (const Bruck::Hop& hop : hops) {
      arrivals.push_back({links_->receive(hop.received, hop.from, data_tag), nullptr});
      if (is_long(hop.received)) arrivals.back().trailer = links_->receive({}, hop.from, data_tag);
    }
    return arrivals;
  }

  std::unique_ptr<Links> links_;
  // Receives that nobody answers. A wait that expires is the only way to close links that are in
  // use. Each link has one, since that of a link which is closed already does not expire.
  Works fuses_;
};

// Gloo's thread spins while another holds a link's lock, as a sender does during its write. If it
// took the sender's core to do so, the exchange would stall for a whole time slice.
std::unique_ptr<Links> make_patient_links(const MakeLinks& make_links, const GlooOrder& order) {
  [[maybe_unused]] const BatchScheduling inherited_by_gloo;
  return make_links(order);
}

Bruck::Gather plan_equal(Bruck& bruck, ByteSpan mine, int size) {
  return bruck.plan(mine, std::vector(static_cast<std::size_t>(size), mine.size()), std::nullopt);
}

// A wait in Gloo cannot be resumed, so a side thread does it. The caller's is then free to leave
// its mark and to hear signals.
class PrivateTransport final : public Transport, private AllGather {
 public:
  PrivateTransport(const Seat& seat, std::shared_ptr<Circuit> circuit, RollCall roll_call,
                   const Runtime& runtime)
      : rank_(seat.rank),
        size_(seat.size),
        bruck_(rank_, size_),
        circuit_(std::move(circuit)),
        thread_(runtime),
        roll_call_(std::move(roll_call)) {}

  int rank() const override { return rank_; }
  int size() const override { return size_; }

  ByteSpan all_gather(ByteSpan mine, std::chrono::milliseconds timeout) override {
    const Pieces pieces = run(plan_equal(bruck_, mine, size_), timeout);
    joined_.clear();
    joined_.reserve(mine.size() * pieces.size());
    for (const ByteSpan piece : pieces) joined_.insert(joined_.end(), piece.begin(), piece.end());
    return joined_;
  }

  Pieces gather_unequal(ByteSpan mine, std::span<const std::size_t> sizes, std::optional<int> root,
                        std::chrono::milliseconds timeout) override {
    return run(bruck_.plan(mine, sizes, root), timeout);
  }

 private:
  Pieces run(Bruck::Gather gather, std::chrono::milliseconds timeout) {
    hops_ = std::move(gather.hops);
    run_all_gather(*this, timeout, &roll_call_, thread_.runtime());
    return std::move(gather.pieces);
  }

  bool on_device() const override { return false; }

  void start(std::chrono::milliseconds timeout) override {
    if (!circuit_) throw GaveUp("An earlier exchange has closed the connections.");
    thread_.post(
        [circuit = circuit_, hops = std::move(hops_), deadline = Clock::now() + timeout,
         &runtime = thread_.runtime()] { runtime.enter([&] { circuit->carry(hops, deadline); }); });
  }

  bool is_completed() override { return thread_.idle_by(Clock::now()); }

  void wait(std::chrono::milliseconds limit) override {
    if (!thread_.wait(Clock::now() + limit)) throw DeadlinePassed();
  }

  void close() override {
    if (!circuit_) return;
    circuit_->close();
    // Left to the side thread, Gloo's destructor could run while the process exits.
    thread_.runtime().block([this] { thread_.idle_by(Clock::now() + tick); });
    circuit_.reset();
  }

  int rank_;
  int size_;
  Bruck bruck_;
  std::vector<Bruck::Hop> hops_;
  std::vector<std::byte> joined_;
  std::shared_ptr<Circuit> circuit_;
  SideThread thread_;
  // Last, so that its keys are gone before the closed connections set off a roll call.
  RollCall roll_call_;
};

}  // namespace

std::unique_ptr<Transport> join_private_group(std::unique_ptr<Store> store, const Seat& seat,
                                              std::chrono::milliseconds timeout,
                                              const MakeLinks& make_links, const Runtime& runtime) {
  const auto made = std::make_shared<std::shared_ptr<Circuit>>();
  const auto connect = [made, make_links, rank = seat.rank, size = seat.size,
                        &runtime](const GlooOrder& order) {
    Bruck bruck(rank, size);
    const Bruck::Gather greetings =
        plan_equal(bruck, std::as_bytes(std::span(order.greeting)), size);
    runtime.enter([&] {
      auto circuit =
          std::make_shared<Circuit>(make_patient_links(make_links, order), bruck.neighbours());
      circuit->carry(greetings.hops, Clock::now() + order.timeout);
      *made = std::move(circuit);
    });
    std::string joined;
    for (const ByteSpan greeting : greetings.pieces) joined += text_of(greeting);
    return joined;
  };
  RollCall roll_call = join_group(std::move(store), seat, timeout, connect, runtime);
  return std::make_unique<PrivateTransport>(seat, std::move(*made), std::move(roll_call), runtime);
}

}  // namespace rankwise::detail
