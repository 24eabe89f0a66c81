#pragma once

#include <optional>
#include <string>

#include "rankwise/backends/endpoint.hpp"
#include "rankwise/backends/store.hpp"

namespace rankwise::detail {

/// How ranks agree on a prefix that no other group has had, at a store that may hold the keys of
/// any number of attempts that failed.
///
/// Each rank asks with a fresh nonce. Rank 0 answers that nonce with the prefix, which is fresh
/// too, and the rank repeats it. So each has proof that the other is there now, and nothing depends
/// on how many attempts a rank has made.
class Handshake {
 public:
  struct Progress {
    /// Empty until rank 0 has answered. It changes if rank 0 starts again.
    std::string prefix;
    /// Set once all ranks have come.
    std::optional<Endpoint> endpoint;
    /// Whether another process has come to the same place as the same rank.
    bool displaced = false;
  };

  /// `place` starts the keys of all attempts by these ranks.
  Handshake(std::string place, int rank, int size, bool has_lazy_gloo = true);

  /// Does what can be done without waiting for another rank.
  Progress step(Store& store);
  /// Removes this rank's question and its answer.
  void withdraw(Store& store) const;

  /// The key in which rank 0 says that all have come.
  static std::string survey_key(const std::string& prefix) { return prefix + "/all joined"; }

 private:
  std::string question_key(int rank) const;
  std::string answer_key(int rank) const;
  std::string offered_prefix(Store& store) const;
  void answer_all(Store& store) const;

  std::string place_;
  int rank_;
  int size_;
  bool has_lazy_gloo_;
  std::string nonce_;
  std::string host_;
  std::string prefix_;
};

}  // namespace rankwise::detail
