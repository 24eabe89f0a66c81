#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace rankwise::detail {

/// The part of a c10d store that the rendezvous and the roll call need. Calls come from any thread,
/// one at a time. Each may block without limit, and fails by throwing a std::exception.
class Store {
 public:
  Store() = default;
  Store(const Store&) = delete;
  Store& operator=(const Store&) = delete;
  virtual ~Store() = default;

  /// Makes later calls use a new connection, so that they and the trainer's never block each other.
  virtual void use_own_connection() = 0;

  virtual void set(const std::string& key, const std::string& value) = 0;
  /// Adds to a counter that starts at 0, and returns the sum.
  virtual std::int64_t add(const std::string& key, std::int64_t amount) = 0;
  virtual bool has_all(const std::vector<std::string>& keys) = 0;
  /// Blocks until all the keys exist.
  virtual std::vector<std::string> get(const std::vector<std::string>& keys) = 0;
};

}  // namespace rankwise::detail
