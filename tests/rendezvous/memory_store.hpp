#pragma once

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "rankwise/backends/store.hpp"

namespace rankwise::test {

/// A store's server, in memory. It can be stopped or killed, as a host can.
class MemoryServer {
 public:
  enum class Health : std::uint8_t { sound, stopped, dead };

  MemoryServer() = default;
  MemoryServer(const MemoryServer&) = delete;
  MemoryServer& operator=(const MemoryServer&) = delete;
  // Frees the threads that were left in it, and waits for them.
  ~MemoryServer() {
    become(Health::dead);
    std::unique_lock lock(state_->mutex);
    state_->changed.wait(lock, [&] { return state_->clients == 0; });
  }

  std::unique_ptr<detail::Store> client() const { return std::make_unique<Client>(state_); }

  void become(Health health) const {
    const std::scoped_lock lock(state_->mutex);
    state_->health = health;
    state_->changed.notify_all();
  }

  /// Those that have arrived, answered or not. One for several keys counts once for each.
  int requests() const {
    const std::scoped_lock lock(state_->mutex);
    return state_->requests;
  }

  std::size_t keys() const {
    const std::scoped_lock lock(state_->mutex);
    return state_->values.size();
  }

  void wait_for_value(const std::string& value) const {
    std::unique_lock lock(state_->mutex);
    const auto is_held = [&] {
      for (const auto& entry : state_->values)
        if (entry.second == value) return true;
      return false;
    };
    if (!state_->changed.wait_for(lock, std::chrono::minutes(1), is_held))
      throw std::logic_error("no key was set to " + value);
  }

 private:
  struct State {
    std::mutex mutex;
    std::condition_variable changed;
    std::map<std::string, std::string> values;
    Health health = Health::sound;
    int requests = 0;
    int clients = 0;
  };

  class Client final : public detail::Store {
   public:
    explicit Client(std::shared_ptr<State> state) : state_(std::move(state)) {
      const std::scoped_lock lock(state_->mutex);
      ++state_->clients;
    }
    ~Client() override {
      const std::scoped_lock lock(state_->mutex);
      --state_->clients;
      state_->changed.notify_all();
    }

    void use_own_connection() override { const auto lock = answer(); }
    std::string host() override { return "127.0.0.1"; }
    void set(const std::string& key, const std::string& value) override {
      const auto lock = answer();
      state_->values[key] = value;
      state_->changed.notify_all();
    }
    std::string compare_set(const std::string& key, const std::string& expected,
                            const std::string& desired) override {
      const auto lock = answer();
      if (!expected.empty() && !state_->values.contains(key)) return expected;
      std::string& value = state_->values[key];
      if (value == expected) value = desired;
      return value;
    }
    void remove(const std::string& key) override {
      const auto lock = answer();
      state_->values.erase(key);
    }
    bool has_all(const std::vector<std::string>& keys) override {
      const auto lock = answer(keys.size());
      return std::ranges::all_of(keys,
                                 [&](const auto& key) { return state_->values.contains(key); });
    }
    // Where a real store would block, this one fails.
    std::vector<std::string> get(const std::vector<std::string>& keys) override {
      const auto lock = answer(keys.size());
      std::vector<std::string> values;
      values.reserve(keys.size());
      for (const std::string& key : keys) values.push_back(state_->values.at(key));
      return values;
    }

   private:
    std::unique_lock<std::mutex> answer(std::size_t keys = 1) {
      std::unique_lock lock(state_->mutex);
      state_->requests += static_cast<int>(keys);
      state_->changed.wait(lock, [&] { return state_->health != Health::stopped; });
      if (state_->health == Health::dead) throw std::runtime_error("Broken pipe\nframe #0");
      return lock;
    }

    std::shared_ptr<State> state_;
  };

  std::shared_ptr<State> state_ = std::make_shared<State>();
};

}  // namespace rankwise::test
