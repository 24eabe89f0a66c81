#pragma once

#include <exception>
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
  /// The name or address at which this process reaches the server. Empty if there is no server.
  virtual std::string host() = 0;

  virtual void set(const std::string& key, const std::string& value) = 0;
  /// c10d's compareSet. Returns what the key then holds, or `expected` if there is no such key.
  virtual std::string compare_set(const std::string& key, const std::string& expected,
                                  const std::string& desired) = 0;
  virtual void remove(const std::string& key) = 0;
  virtual bool has_all(const std::vector<std::string>& keys) = 0;
  /// Blocks until all the keys exist.
  virtual std::vector<std::string> get(const std::vector<std::string>& keys) = 0;

  /// What the key holds, or nothing. It does not block if the key is removed meanwhile.
  std::string peek(const std::string& key) {
    const std::string no_value = "?";
    try {
      const std::string value = compare_set(key, no_value, no_value);
      return value == no_value ? "" : value;
    } catch (const std::exception&) {
      // A store of the user's own need not have compareSet.
      return has_all({key}) ? get({key}).at(0) : "";
    }
  }

  /// Sets the key if it holds `expected`, or if there is no such key. Returns what it then holds.
  std::string replace(const std::string& key, const std::string& expected,
                      const std::string& desired) {
    try {
      const std::string held = compare_set(key, expected, desired);
      return held == expected ? compare_set(key, "", desired) : held;
    } catch (const std::exception&) {
      // Without compareSet, several callers may succeed at once.
      if (std::string held = peek(key); !held.empty() && held != expected) return held;
      set(key, desired);
      return desired;
    }
  }

  /// Removes as many as it can. A store of the user's own need not be able to.
  void tidy(const std::vector<std::string>& keys) {
    try {
      for (const std::string& key : keys) remove(key);
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): left keys do no harm.
    }
  }
};

}  // namespace rankwise::detail
