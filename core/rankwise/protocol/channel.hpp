#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

#include "rankwise/protocol/frame.hpp"
#include "rankwise/protocol/guard.hpp"
#include "rankwise/protocol/request.hpp"
#include "rankwise/protocol/task.hpp"
#include "rankwise/protocol/transport.hpp"

namespace rankwise::detail {

/// The protocol: turns a transport's all-gather of equal sizes into a checked one of any sizes.
///
/// The envelope's size follows only the history that all ranks share, so even ranks that make
/// different calls send equal sizes, read the same envelopes and reach the same verdict.
class Channel {
 public:
  Channel(std::unique_ptr<Transport> transport, const GroupOptions& options);

  const GroupOptions& options() const { return options_; }
  std::uint64_t exchanges() const { return sequence_; }
  int rank() const { return rank_; }
  int size() const { return size_; }
  bool closed() const { return closed_; }

  /// Shares the request, then returns conclude(inbox). Every collective call is made of these.
  template <class Conclude>
  static Task<std::invoke_result_t<Conclude, Inbox&>> run(std::shared_ptr<Channel> channel,
                                                          Request request, Conclude conclude) {
    channel->check_ready(request);
    OpenCall open(*channel);
    try {
      std::vector<Bytes> storage;
      Inbox inbox = co_await channel->share(request, storage);
      auto result = conclude(inbox);
      open.mark_shared();
      co_return result;
    } catch (...) {
      if (channel->note_current_error()) open.mark_shared();
      throw;
    }
  }

  /// Whether all ranks have learnt of this error since the group had made `start` exchanges.
  bool has_shared(const ErrorIdentity& error, std::uint64_t start) const {
    return shared_after_ > start && error == shared_error_;
  }
  void note_shared(ErrorIdentity error) {
    shared_error_ = std::move(error);
    shared_after_ = sequence_;
  }

 private:
  // Closes the group unless the call ends in a way that all ranks share.
  class OpenCall {
   public:
    explicit OpenCall(Channel& channel) : channel_(channel) { channel_.in_call_ = true; }
    OpenCall(const OpenCall&) = delete;
    OpenCall& operator=(const OpenCall&) = delete;
    ~OpenCall();

    void mark_shared() { is_shared_ = true; }

   private:
    Channel& channel_;
    bool is_shared_ = false;
  };

  // What the envelopes say.
  struct Verdict {
    std::vector<int> failed_ranks;
    bool some_wait = false;
    std::uint64_t longest_payload = 0;
  };

  // The part of a request that one frame carries, of `total` bytes that are sent in all.
  struct Slice {
    std::size_t total;
    std::size_t offset;
    std::size_t size;
  };

  void check_ready(const Request& request) const;
  /// Returns whether all ranks have it.
  bool note_current_error();
  std::chrono::milliseconds deadline_of(Operation operation) const;

  Task<Inbox> share(const Request& request, std::vector<Bytes>& storage);
  Task<std::vector<Frame>> exchange(const Request& request, const Slice& slice, std::size_t room);
  Task<Inbox> share_in_slices(const Request& request, std::size_t sent, std::uint64_t longest,
                              std::vector<Bytes>* storage);
  Verdict judge(std::span<const Frame> envelopes);
  std::size_t largest_room() const;

  std::unique_ptr<Transport> transport_;
  GroupOptions options_;
  int rank_;
  int size_;
  std::uint64_t sequence_ = 0;
  std::size_t envelope_room_;
  Bytes outgoing_;
  bool in_call_ = false;
  bool closed_ = false;
  std::string closed_because_ = "a call on it was interrupted";
  // The last error that all ranks learnt of, and after how many exchanges.
  ErrorIdentity shared_error_;
  std::uint64_t shared_after_ = 0;
};

}  // namespace rankwise::detail
