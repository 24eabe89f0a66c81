// A steady log step as one rank of many sees it. The envelopes of the others are replayed, so no
// network takes part.
#include <cstring>

#include <benchmark/benchmark.h>

#include "rankwise/backends/bruck.hpp"
#include "rankwise/protocol/frame.hpp"

#include "log_step.hpp"

namespace {

using rankwise::detail::Bytes;
using rankwise::detail::ByteSpan;

// What each rank sends in a step.
std::vector<Bytes> payloads_of(int world_size) {
  struct Tap final : rankwise::Transport {
    Bytes& payload;
    explicit Tap(Bytes& target) : payload(target) {}
    int rank() const override { return 0; }
    int size() const override { return 1; }
    ByteSpan all_gather(ByteSpan mine, std::chrono::milliseconds /*timeout*/) override {
      const ByteSpan slice = rankwise::detail::read_frame(mine, 0).slice;
      payload.assign(slice.begin(), slice.end());
      return mine;
    }
  };
  std::vector<Bytes> payloads(static_cast<std::size_t>(world_size));
  int rank = 0;
  for (Bytes& payload : payloads) {
    rankwise::Metrics metrics(rankwise::Group(std::make_unique<Tap>(payload)));
    bench::LogStep(rank++).record(metrics);
    metrics.sync();
  }
  return payloads;
}

class Replay final : public rankwise::Transport {
 public:
  explicit Replay(int world_size) : payloads_(payloads_of(world_size)) {}

  int rank() const override { return 0; }
  int size() const override { return static_cast<int>(payloads_.size()); }

  ByteSpan all_gather(ByteSpan mine, std::chrono::milliseconds /*timeout*/) override {
    const std::size_t room = mine.size() - rankwise::detail::frame_overhead;
    rankwise::detail::Frame frame = rankwise::detail::read_frame(mine, 0);
    reply.assign(mine.begin(), mine.end());
    for (const Bytes& payload : std::span(payloads_).subspan(1)) {
      ++frame.sender;
      frame.payload_size = payload.size();
      frame.slice = payload.size() <= room ? ByteSpan(payload) : ByteSpan();
      write_frame(frame_, frame, room);
      rankwise::detail::extend(reply, frame_);
    }
    ++exchanges;
    replied_at = std::chrono::steady_clock::now();
    return reply;
  }

  Bytes reply;
  std::int64_t exchanges = 0;
  std::chrono::steady_clock::time_point replied_at;

 private:
  std::vector<Bytes> payloads_;
  Bytes frame_;
};

struct Rank {
  explicit Rank(int world_size)
      : replay(new Replay(world_size)), metrics(rankwise::Group(std::unique_ptr<Replay>(replay))) {
    for (int warm_up = 0; warm_up < 2; ++warm_up) {
      step.record(metrics);
      step.check(metrics.sync(), world_size);
    }
    replay->exchanges = 0;
  }

  Replay* replay;
  rankwise::Metrics metrics;
  bench::LogStep step{0};
};

// How many messages follow one another in one exchange of the private Gloo group.
std::size_t hops_among(int world_size) {
  const std::byte mine{};
  const std::vector<std::size_t> sizes(static_cast<std::size_t>(world_size), sizeof mine);
  return rankwise::detail::Bruck(0, world_size).plan({&mine, 1}, sizes, std::nullopt).hops.size();
}

// From the arrival of the bytes to the finished report.
void merge(benchmark::State& state, int world_size) {
  Rank rank(world_size);
  for ([[maybe_unused]] auto round : state) {
    rank.step.record(rank.metrics);
    const rankwise::Report report = rank.metrics.sync();
    state.SetIterationTime(
        std::chrono::duration<double>(std::chrono::steady_clock::now() - rank.replay->replied_at)
            .count());
  }
  state.counters["bytes sent"] = static_cast<double>(rank.replay->reply.size()) / world_size;
  state.counters["bytes received"] = static_cast<double>(rank.replay->reply.size());
  state.counters["hops"] = {
      static_cast<double>(rank.replay->exchanges) * static_cast<double>(hops_among(world_size)),
      benchmark::Counter::kAvgIterations};
  state.counters["exchanges"] = {static_cast<double>(rank.replay->exchanges),
                                 benchmark::Counter::kAvgIterations};
}

void copy(benchmark::State& state, int world_size) {
  const Rank rank(world_size);
  Bytes target(rank.replay->reply.size());
  for ([[maybe_unused]] auto round : state) {
    std::memcpy(target.data(), rank.replay->reply.data(), target.size());
    benchmark::DoNotOptimize(target.data());
    benchmark::ClobberMemory();
  }
}

}  // namespace

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  for (const int world_size : {8, 64, 512, 1024, 4096, 16'384}) {
    const std::string work = "merge of " + std::to_string(world_size) + " ranks";
    benchmark::RegisterBenchmark(work + "|rankwise", merge, world_size)->UseManualTime();
    benchmark::RegisterBenchmark(work + "|memcpy", copy, world_size);
  }
  benchmark::RunSpecifiedBenchmarks();
}
