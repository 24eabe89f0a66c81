#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "rankwise/protocol/envelope_room.hpp"
#include "rankwise/protocol/frame.hpp"
#include "rankwise/protocol/group.hpp"
#include "rankwise/protocol/request.hpp"
#include "rankwise/protocol/task.hpp"
#include "rankwise/protocol/transport.hpp"

namespace rankwise::detail {

/// The protocol: turns a transport's exchanges into a checked gather of payloads of any sizes.
///
/// The envelope's size follows only the history that all ranks share, so even ranks that make
/// different calls send equal sizes, read the same envelopes and reach the same verdict.
class Courier {
 public:
  Courier(std::unique_ptr<Transport> transport, const GroupOptions& options);

  const GroupOptions& options() const { return options_; }
  std::uint64_t exchanges() const { return sequence_; }
  int rank() const { return rank_; }
  int size() const { return size_; }

  /// The inbox may point into `storage`, and is valid until the next exchange.
  Task<Inbox> share(const Request& request, std::vector<Bytes>& storage);

 private:
  // What the envelopes say.
  struct Verdict {
    std::vector<int> failed_ranks;
    bool some_wait = false;
    std::uint64_t longest_payload = 0;
  };

  // The sizes of all ranks' payloads.
  using Declared = std::vector<std::uint64_t>;

  // One exchange. Awaiting it gives its frames, or none on a rank that it does not go to.
  struct [[nodiscard]] Trip {
    const Courier& courier;
    Frame mine;
    Exchange exchange;

    static bool await_ready() { return false; }
    template <class Promise>
    void await_suspend(std::coroutine_handle<Promise> task) {
      exchange.await_suspend(task);
    }
    std::vector<Frame> await_resume() const { return courier.read_frames(exchange, mine); }
  };

  Verdict judge(std::span<const Frame> envelopes);
  Task<Inbox> share_whole(const Request& request, Declared declared, std::optional<int> root);
  Task<Inbox> share_in_slices(const Request& request, Declared declared, std::optional<int> root,
                              std::vector<Bytes>& storage);

  Trip exchange_envelopes(const Request& request, std::size_t room);
  Trip exchange_slices(const Request& request, const Declared& declared, std::uint64_t offset,
                       std::optional<int> root);
  Trip exchange(const Frame& mine, std::shared_ptr<const Exchange::Sizes> sizes,
                std::optional<int> root);

  Frame write_outgoing(const Request& request, std::size_t offset, std::size_t size,
                       std::size_t room);
  std::vector<Frame> read_frames(const Exchange& done, const Frame& mine) const;
  std::chrono::milliseconds deadline_of(Operation operation) const;
  std::size_t largest_room() const;
  bool receives(std::optional<int> root) const { return root.value_or(rank_) == rank_; }

  std::unique_ptr<Transport> transport_;
  GroupOptions options_;
  int rank_;
  int size_;
  std::uint64_t sequence_ = 0;
  EnvelopeRoom envelope_room_;
  Bytes outgoing_;
};

}  // namespace rankwise::detail
