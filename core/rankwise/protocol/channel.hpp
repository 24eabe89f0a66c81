#pragma once

#include <cstdint>
#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>
#include <vector>

#include "rankwise/protocol/courier.hpp"
#include "rankwise/protocol/guard.hpp"
#include "rankwise/protocol/request.hpp"
#include "rankwise/protocol/started_call.hpp"
#include "rankwise/protocol/task.hpp"
#include "rankwise/protocol/transport.hpp"

namespace rankwise::detail {

/// The calls of one group: one at a time, in order, and none after one that the ranks did not all
/// see end.
///
/// One thread uses a channel. Started calls run on a second one, their lane, which shares only the
/// courier. This one leaves the courier alone until they are done.
class Channel {
 public:
  Channel(std::unique_ptr<Transport> transport, const GroupOptions& options)
      : courier_(std::make_shared<Courier>(std::move(transport), options)) {}
  explicit Channel(std::shared_ptr<Courier> courier) : courier_(std::move(courier)) {}

  const GroupOptions& options() const { return courier_->options(); }
  int rank() const { return courier_->rank(); }
  int size() const { return courier_->size(); }
  // These three tell of the calls that this channel has seen end.
  std::uint64_t exchanges() const { return started_.empty() ? courier_->exchanges() : exchanges_; }
  bool closed() const { return closed_because_.has_value(); }
  const std::optional<std::string>& closed_because() const { return closed_because_; }
  /// Raises if the group is closed, or in another call.
  void check_ready() const;

  /// Shares the request, then returns conclude(inbox). Every collective call is made of these. A
  /// caller that needs its Request afterwards passes a std::ref.
  template <class Held, class Conclude>
  static Task<std::invoke_result_t<Conclude, Inbox&>> run(std::shared_ptr<Channel> channel,
                                                          Held held, Conclude conclude) {
    Request& request = held;
    if (channel->has_started_calls()) {
      channel->check_ready();  // A closed group does not wait for a call that it has given up on.
      Task<> catching_up = channel->catch_up(nullptr, request.call().operation == Operation::fail);
      co_await catching_up;
    }
    channel->check_ready();
    check_size(request);
    OpenCall open(*channel);
    try {
      std::vector<Bytes> storage;
      Inbox inbox = co_await channel->courier_->share(request, storage);
      open.set_shared(true);
      co_return conclude(inbox);
    } catch (...) {
      open.set_shared(channel->note_current_error());
      throw;
    }
  }

  /// For a transport whose exchanges may overlap whatever the caller does. Set it before any call.
  void set_scheduler(std::shared_ptr<Scheduler> scheduler) { scheduler_ = std::move(scheduler); }
  /// Gives the call the next place in the order, and returns at once.
  void start(const std::shared_ptr<StartedCall>& call);
  bool has_started_calls() const { return !started_.empty(); }
  /// Finishes the started calls: all, or up to `last`. A rank that `is_failing` waits no longer for
  /// each than it would to report its failure.
  Task<> catch_up(const StartedCall* last = nullptr, bool is_failing = false);

  /// How often this rank has met an error that all ranks have.
  std::uint64_t errors_shared() const { return errors_shared_; }
  /// Whether this is one, and has been met since errors_shared() was `start`.
  bool has_shared(const ErrorIdentity& error, std::uint64_t start) const {
    return errors_shared_ > start && error == shared_error_;
  }
  void note_shared(ErrorIdentity error) {
    shared_error_ = std::move(error);
    ++errors_shared_;
  }

 private:
  // Closes the group unless the call ends in a way that all ranks share.
  class OpenCall {
   public:
    explicit OpenCall(Channel& channel) : channel_(channel) { channel_.in_call_ = true; }
    OpenCall(const OpenCall&) = delete;
    OpenCall& operator=(const OpenCall&) = delete;
    ~OpenCall();

    void set_shared(bool is_shared) { is_shared_ = is_shared; }

   private:
    Channel& channel_;
    bool is_shared_ = false;
  };

  void check_idle() const;
  static void check_size(const Request& request);
  /// Returns whether all ranks have it.
  bool note_current_error();
  void forget_done_calls();

  std::shared_ptr<Courier> courier_;
  bool in_call_ = false;
  std::optional<std::string> closed_because_;
  ErrorIdentity shared_error_;  // The last one.
  std::uint64_t errors_shared_ = 0;

  std::shared_ptr<Channel> lane_;
  std::list<std::shared_ptr<StartedCall>> started_;
  std::uint64_t exchanges_ = 0;  // Before the first of those.
  // Last, since its destructor may wait for calls that use the courier.
  std::shared_ptr<Scheduler> scheduler_;
};

}  // namespace rankwise::detail
