#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "rankwise/protocol/group.hpp"

namespace rankwise::conformance {

/// No case has more ranks.
inline constexpr int most_ranks = 4;

struct Script;

struct Case {
  std::string name;
  /// As in "REDUCE-2".
  std::vector<std::string> rules;
  int world_size;
  std::shared_ptr<const Script> script;
};

/// Its message names the file, and the line or the key.
class MalformedCases : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

std::vector<Case> parse_cases(std::string_view json, const std::string& source);
/// A JSON file, or a folder of them.
std::vector<Case> load_cases(const std::filesystem::path& path);

/// One of the `most_ranks` or more processes that run the suite together.
///
/// Beyond what Transport says, the cases hold a transport to this:
/// - It carries frames of any bytes and any size up to 2^24 / W + 184, for W ranks: 16 MiB in all.
///   The size changes from one exchange to the next.
/// - It throws at its deadline if a rank is alive and connected, but does not come.
/// - It can be destroyed without the other ranks, after a failure too.
struct Backend {
  std::string name;
  int rank;
  int size;
  /// All processes call this together. It makes a new group of the first `world_size` of them, and
  /// gives nothing on the others. The suite calls it once with `size`, and then once or twice for
  /// each case.
  /// - Each call needs a channel of its own. The first group is in use beside all the others, and
  ///   what a failed group left unread must not reach a later one.
  /// - The group must have these options. Some cases allow an exchange only 2 s, so finish any slow
  ///   setting up before returning.
  std::function<std::optional<Group>(int world_size, const GroupOptions& options)> connect;
  /// Demand rank_absent with all the absent ranks. Otherwise rank_absent with some of them passes
  /// too, and so does transport_failed. Naming a rank that came always fails.
  bool names_absent_ranks = false;
};

struct CaseResult {
  std::string name;
  std::vector<std::string> rules;
  /// On all ranks.
  bool passed;
  /// What this process saw: the rank, the call, and expected beside actual.
  std::vector<std::string> failures;
};

struct Results {
  std::string backend;
  int rank;
  std::vector<CaseResult> cases;
};

Results run(const Backend& backend, const std::vector<Case>& cases);
Results run_on_simulator(const std::string& name, const std::vector<Case>& cases);

/// The table of rule areas. If RANKWISE_CONFORMANCE_RESULTS names a folder, these results are saved
/// there, and the table has a column for each backend that has saved its own.
std::string publish(const Results& results);

}  // namespace rankwise::conformance
