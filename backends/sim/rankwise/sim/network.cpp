#include "rankwise/sim/network.hpp"

#include <algorithm>
#include <stdexcept>

#include "rankwise/base/error.hpp"
#include "rankwise/base/text.hpp"
#include "rankwise/protocol/frame.hpp"
#include "rankwise/sim/raw.hpp"

namespace rankwise::detail {
namespace {

using sim::Fault;
using sim::Party;

void join(std::vector<Party>& parties, const std::string& state, int rank) {
  if (parties.empty() || parties.back().state != state) {
    const auto found = std::ranges::find(parties, state, &Party::state);
    if (found != parties.end()) {
      found->ranks.push_back(rank);
      return;
    }
    parties.push_back({state, {}});
  }
  parties.back().ranks.push_back(rank);
}

bool reaches(const Fault& fault, int rank) {
  return std::ranges::find(fault.reaches, rank) != fault.reaches.end();
}

bool is_settled(const Exchange& exchange) { return exchange.error || exchange.pieces; }

// Empty for all of rankwise's calls, since any two envelopes pair up.
std::string_view raw_call(const Exchange& exchange) {
  const RawGroup* const raw = raw_group_of(exchange);
  return raw != nullptr ? raw->call() : std::string_view();
}

std::string describe(const Exchange& exchange, int rank) {
  const std::string_view raw = raw_call(exchange);
  return raw.empty() ? describe_frame(exchange.frame, rank) : std::string(raw);
}

std::exception_ptr raw_failure(const sim::Deadlock& deadlock) {
  const bool died = std::ranges::count(deadlock.absent, "died", &Party::state) > 0;
  return std::make_exception_ptr(
      died ? RawFailure(RawFailure::Kind::peer_lost, "Connection closed by peer")
           : RawFailure(RawFailure::Kind::hang, to_string(deadlock)));
}

}  // namespace

Network::Network(int world_size, int most, std::vector<Fault> faults) : faults_(std::move(faults)) {
  if (world_size < 1 || world_size > most) {
    throw InputError(world_size < 1 ? ErrorCode::invalid_argument : ErrorCode::limit_exceeded,
                     concat("Cannot simulate ", world_size, " ranks this way. Give from 1 to ",
                            most, "; sim::run takes more than simulate does."));
  }
  for (const Fault& fault : faults_) {
    const bool has_damage = static_cast<bool>(fault.damage);
    if (fault.rank < 0 || fault.rank >= world_size ||
        has_damage != (fault.kind == Fault::Kind::damage)) {
      throw InputError(
          ErrorCode::invalid_argument,
          concat("The fault on rank ", fault.rank, " cannot happen. Give a rank below ", world_size,
                 ", and a damage function exactly if its kind is damage."));
    }
  }
  ranks_.resize(static_cast<std::size_t>(world_size));
}

sim::Trace Network::run(const Advance& advance) {
  while (advance_all(advance)) settle();
  return std::move(trace_);
}

// Returns whether any rank waits.
bool Network::advance_all(const Advance& advance) {
  bool any_waiting = false;
  for (int index = 0; index < std::ssize(ranks_); ++index) {
    Rank& rank = at(index);
    if (!rank.ended && (rank.waiting == nullptr || is_settled(*rank.waiting))) {
      rank.waiting = advance(index);
      rank.ended = rank.waiting == nullptr;
      if (!rank.ended) take_request(index);
    }
    any_waiting = any_waiting || !rank.ended;
  }
  return any_waiting;
}

void Network::take_request(int rank) {
  Exchange& exchange = *at(rank).waiting;
  if (!exchange.sizes) {
    at(rank).call = describe(exchange, rank);
    return;
  }
  if (!sizes_ || *sizes_ != *exchange.sizes) sizes_ = exchange.sizes;
  exchange.sizes = sizes_;
}

std::vector<const Fault*> Network::faults_now() const {
  std::vector<const Fault*> now;
  for (const Fault& fault : faults_) {
    if (fault.exchange == std::ssize(trace_.exchanges)) now.push_back(&fault);
  }
  return now;
}

void Network::settle() {
  const bool all_came = all_take_part();
  strike();
  if (all_came && calls_pair_up()) {
    if (sizes_agree()) {
      deliver();
    } else if (all_take_part()) {
      refuse_unequal_sizes();
      return;
    }
  }
  fail_the_rest();
}

bool Network::all_take_part() const {
  return std::ranges::all_of(
      ranks_, [](const Rank& rank) { return !rank.ended && rank.lost_to == nullptr; });
}

void Network::strike() {
  // To rankwise a rank that has ended is absent already. A raw call waits for it until it dies.
  const bool raw = std::ranges::any_of(
      ranks_, [](const Rank& rank) { return !rank.ended && !raw_call(*rank.waiting).empty(); });
  for (const Fault* fault : faults_now()) {
    Rank& rank = at(fault->rank);
    if (fault->kind != Fault::Kind::damage && (raw || !rank.ended) && rank.lost_to == nullptr)
      rank.lost_to = fault;
  }
}

bool Network::calls_pair_up() const {
  const std::string_view first = raw_call(*ranks_.front().waiting);
  return std::ranges::all_of(
      ranks_, [first](const Rank& rank) { return raw_call(*rank.waiting) == first; });
}

bool Network::sizes_agree() const {
  const Exchange& first = *ranks_.front().waiting;
  const auto is_alike = [&](const Rank& rank) {
    const Exchange& exchange = *rank.waiting;
    const auto index = static_cast<std::size_t>(&rank - ranks_.data());
    return exchange.sizes == first.sizes && exchange.root == first.root &&
           exchange.frame.size() == (first.sizes ? first.sizes->at(index) : first.frame.size());
  };
  if (std::ranges::all_of(ranks_, is_alike)) return true;
  // On a real backend this would abort or corrupt, so it must not pass for an ordinary error.
  if (raw_call(first).empty())
    throw std::logic_error("ranks disagree on the sizes of their frames");
  return false;
}

void Network::refuse_unequal_sizes() {
  const Exchange& first = *ranks_.front().waiting;
  RankAnswers sizes;
  for (int index = 0; index < std::ssize(ranks_); ++index)
    sizes.add(index, concat(at(index).waiting->frame.size(), " bytes"));
  const std::exception_ptr error = std::make_exception_ptr(RawFailure(
      RawFailure::Kind::undefined, concat(raw_call(first), " was given ", sizes.summary())));
  for (Rank& rank : ranks_) rank.waiting->error = error;
}

std::vector<Party> Network::calls_of_waiting_ranks() const {
  std::vector<Party> calls;
  int index = 0;
  for (const Rank& rank : ranks_) {
    if (!rank.ended && rank.lost_to == nullptr && !is_settled(*rank.waiting)) {
      const std::optional<int> root = rank.waiting->root;
      join(calls, root ? concat(rank.call, " (rows to rank ", *root, ")") : rank.call, index);
    }
    ++index;
  }
  return calls;
}

void Network::deliver() {
  const std::shared_ptr<const Exchange::Pieces> pieces = join_frames(reply_, {});
  std::vector<const Fault*> losses;
  for (const Rank& rank : ranks_) {
    if (rank.lost_to != nullptr) losses.push_back(rank.lost_to);
  }

  sim::Exchange record{calls_of_waiting_ranks(),
                       (reply_.size() + ranks_.size() - 1) / ranks_.size()};
  bool delivered = false;
  for (int receiver = 0; receiver < std::ssize(ranks_); ++receiver) {
    const auto got_through = [receiver](const Fault* loss) { return reaches(*loss, receiver); };
    if (at(receiver).lost_to != nullptr || !std::ranges::all_of(losses, got_through)) continue;
    give_reply(receiver, pieces);
    delivered = true;
  }
  if (delivered) trace_.exchanges.push_back(std::move(record));
}

// Returns where each rank's frame lies in `reply`.
std::shared_ptr<const Exchange::Pieces> Network::join_frames(Bytes& reply,
                                                             std::span<const Fault* const> damage) {
  reply.clear();
  std::vector<std::size_t> ends;
  for (int sender = 0; sender < std::ssize(ranks_); ++sender) {
    ByteSpan frame = at(sender).waiting->frame;
    Bytes damaged;
    for (const Fault* fault : damage) {
      // A rank that sends nothing has nothing to damage.
      if (fault->rank != sender || frame.empty()) continue;
      damaged = Bytes(frame.begin(), frame.end());
      fault->damage(damaged);
      frame = damaged;
    }
    extend(reply, frame);
    ends.push_back(reply.size());
  }
  auto pieces = std::make_shared<Exchange::Pieces>();
  std::size_t start = 0;
  for (const std::size_t end : ends)
    pieces->push_back(ByteSpan(reply).first(end).subspan(std::exchange(start, end)));
  return pieces;
}

void Network::give_reply(int receiver, std::shared_ptr<const Exchange::Pieces> pieces) {
  Exchange& exchange = *at(receiver).waiting;
  if (exchange.root.value_or(receiver) != receiver) {
    exchange.pieces = std::make_shared<Exchange::Pieces>();
    return;
  }
  std::vector<const Fault*> seen = faults_now();
  std::erase_if(seen, [receiver](const Fault* fault) {
    return fault->kind != Fault::Kind::damage ||
           !(fault->reaches.empty() || reaches(*fault, receiver));
  });
  Bytes& reply = seen.empty() ? reply_ : at(receiver).damaged_reply;
  if (!seen.empty()) pieces = join_frames(reply, seen);
  exchange.reply = reply;
  exchange.pieces = std::move(pieces);
}

void Network::fail_the_rest() {
  sim::Deadlock deadlock{.waiting = calls_of_waiting_ranks(), .absent = {}};
  std::vector<int> absent;
  for (int index = 0; index < std::ssize(ranks_); ++index) {
    const Rank& rank = at(index);
    if (rank.lost_to == nullptr && !rank.ended) continue;
    const bool stalled = rank.lost_to != nullptr && rank.lost_to->kind == Fault::Kind::stall;
    const char* const fate = stalled ? "stalled" : "died";
    join(deadlock.absent, rank.lost_to != nullptr ? fate : "ended", index);
    absent.push_back(index);

    if (rank.ended || (stalled && !deadlock.waiting.empty())) continue;
    rank.waiting->error = std::make_exception_ptr(TransportError(
        ErrorCode::transport_failed, concat("this rank ", fate, " in the simulation."), {index}));
  }
  if (deadlock.waiting.empty()) return;

  const bool any_ended = std::ranges::count(deadlock.absent, "ended", &sim::Party::state) > 0;
  const char* const advice =
      any_ended ? " Every rank must make every collective call, or call fail()." : "";
  const std::exception_ptr error = std::make_exception_ptr(
      TransportError(ErrorCode::rank_absent, concat(to_string(deadlock), ".", advice), absent));
  for (const Party& party : deadlock.waiting) {
    for (const int rank : party.ranks) {
      Exchange& exchange = *at(rank).waiting;
      exchange.error = raw_call(exchange).empty() ? error : raw_failure(deadlock);
    }
  }
  if (!trace_.deadlock) trace_.deadlock = std::move(deadlock);
}

}  // namespace rankwise::detail
