#pragma once

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <stdexcept>
#include <tuple>
#include <utility>

#include "rankwise/backends/links.hpp"

namespace rankwise::test {

/// The links of one group, in memory. As in Gloo, a send ends only once its receive is posted, and
/// a rank's links close when one of its waits expires or it lets go of them.
class MemoryNetwork {
 public:
  std::unique_ptr<detail::Links> links_of(int rank) const {
    return std::make_unique<Ends>(state_, rank);
  }

  /// How many ranks this one has a link to.
  std::size_t degree(int rank) const {
    const std::scoped_lock lock(state_->mutex);
    return state_->peers[rank].size();
  }
  /// Since the last call.
  std::size_t take_bytes_received(int rank) const {
    const std::scoped_lock lock(state_->mutex);
    return std::exchange(state_->received[rank], 0);
  }
  bool is_closed(int rank) const {
    const std::scoped_lock lock(state_->mutex);
    return state_->closed.contains(rank);
  }
  /// The rank's links close while the next message that is not empty is half done.
  void close_in_mid_transfer(int rank) const {
    const std::scoped_lock lock(state_->mutex);
    state_->doomed = rank;
  }

 private:
  struct Message {
    std::span<const std::byte> source;
    std::span<std::byte> target;
    bool done = false;
    bool half_done = false;
  };
  // From, to and tag.
  using Route = std::tuple<int, int, int>;
  struct Queue {
    std::deque<std::shared_ptr<Message>> sends;
    std::deque<std::shared_ptr<Message>> receives;
  };
  struct State {
    void close(int rank) {
      closed.insert(rank);
      for (auto& entry : changed) entry.second.notify_all();
    }
    void require_open(int rank, int peer) const {
      if (closed.contains(rank) || closed.contains(peer))
        throw std::runtime_error("Connection closed by peer");
    }

    std::mutex mutex;
    std::map<int, std::condition_variable> changed;
    std::map<Route, Queue> queues;
    std::map<int, std::set<int>> peers;
    std::map<int, std::size_t> received;
    std::set<int> closed;
    std::optional<int> doomed;
  };

  class Pending final : public detail::LinkWork {
   public:
    Pending(std::shared_ptr<State> state, std::shared_ptr<Message> message, int rank, int peer)
        : state_(std::move(state)), message_(std::move(message)), rank_(rank), peer_(peer) {}

    void wait(std::chrono::milliseconds limit) override {
      std::unique_lock lock(state_->mutex);
      const auto is_done = [&] {
        if (!message_->done && !message_->half_done) state_->require_open(rank_, peer_);
        return message_->done;
      };
      if (state_->changed[rank_].wait_for(lock, limit, is_done)) return;
      state_->close(rank_);
      throw std::runtime_error("Timed out waiting");
    }

   private:
    std::shared_ptr<State> state_;
    std::shared_ptr<Message> message_;
    int rank_;
    int peer_;
  };

  class Ends final : public detail::Links {
   public:
    Ends(std::shared_ptr<State> state, int rank) : state_(std::move(state)), rank_(rank) {}
    ~Ends() override {
      const std::scoped_lock lock(state_->mutex);
      state_->close(rank_);
    }

    std::unique_ptr<detail::LinkWork> send(std::span<const std::byte> bytes, int to,
                                           int tag) override {
      return post({bytes, {}}, {rank_, to, tag}, &Queue::sends, to);
    }
    std::unique_ptr<detail::LinkWork> receive(std::span<std::byte> bytes, int from,
                                              int tag) override {
      return post({{}, bytes}, {from, rank_, tag}, &Queue::receives, from);
    }

   private:
    std::unique_ptr<detail::LinkWork> post(Message message, Route route,
                                           std::deque<std::shared_ptr<Message>> Queue::* side,
                                           int peer) {
      const std::scoped_lock lock(state_->mutex);
      state_->require_open(rank_, peer);
      state_->peers[rank_].insert(peer);
      const auto mine = std::make_shared<Message>(message);
      Queue& queue = state_->queues[route];
      (queue.*side).push_back(mine);
      if (!queue.sends.empty() && !queue.receives.empty()) {
        Message& sent = *queue.sends.front();
        Message& asked = *queue.receives.front();
        if (sent.source.size() != asked.target.size()) throw std::logic_error("the sizes differ");
        if (state_->doomed && !sent.source.empty()) {
          sent.half_done = asked.half_done = true;
          state_->close(*state_->doomed);
        } else {
          std::ranges::copy(sent.source, asked.target.begin());
          sent.done = asked.done = true;
        }
        state_->received[std::get<1>(route)] += sent.source.size();
        state_->changed[peer].notify_all();
        queue.sends.pop_front();
        queue.receives.pop_front();
      }
      return std::make_unique<Pending>(state_, mine, rank_, peer);
    }

    std::shared_ptr<State> state_;
    int rank_;
  };

  std::shared_ptr<State> state_ = std::make_shared<State>();
};

}  // namespace rankwise::test
