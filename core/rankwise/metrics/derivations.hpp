#pragma once

#include <cstdint>
#include <exception>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "rankwise/metrics/derivation.hpp"
#include "rankwise/protocol/group.hpp"

namespace rankwise::detail {

/// The derived values of a Metrics or an Evaluation. Their functions run in the order in which they
/// were first set, on the caller's thread, and each sees the values of those before it.
class Derivations {
 public:
  /// Whether a call runs the functions itself, or leaves them to a PendingReport.
  enum class When : std::uint8_t { now, later };

  /// Adds the function, or replaces that of this name. Null removes it.
  void set(std::string_view name, Derivation function);
  bool empty() const { return functions_.empty(); }
  /// For the request whose report will get them, so that all ranks derive or none. Empty if this
  /// is.
  std::string settings(When when) const;

  /// Collective, unless this is empty. The functions are the user's, and may do anything. So ranks
  /// tell one another how they went: all get the values of rank 0, or all raise.
  Task<> add_together(Group group, Report& report) const;
  /// For the report of a started sync, which ranks read at different times, or not at all. It
  /// raises the same errors without communicating.
  void add_alone(const Group& group, Report& report) const;
  /// For a rank's own report. A value that clashes or fails is left out.
  void add_locally(Report& report) const;

 private:
  using Functions = std::vector<std::pair<std::string, Derivation>>;
  struct Failure {
    std::string text{};
    /// Null if no function has failed.
    std::exception_ptr cause{};
  };

  void refuse_clashes(const Group& group, const Report& report) const;
  /// Returns the first failure. The list is a copy of this one's, which a function might change.
  static Failure run(const Functions& functions, Report& report);
  static Report::Entry& put(Report& report, const std::string& name, std::optional<Number> value);

  Functions functions_;
};

}  // namespace rankwise::detail
