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

/// The largest world size of any case. Run the suite on at least this many processes.
inline constexpr int most_ranks = 4;

struct Script;

/// One conformance case: a script of calls, with their expected results.
struct Case {
  /// The case's name.
  std::string name;
  /// The rules of the specification that the case checks, such as "REDUCE-2".
  std::vector<std::string> rules;
  /// The number of ranks that the case needs.
  int world_size;
  /// The calls and their expected results, which only run() reads.
  std::shared_ptr<const Script> script;
};

/// Thrown for a file of cases that cannot be read. The message names the file, and the line or key.
class MalformedCases : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Reads cases from JSON text. `source` names the text in error messages.
std::vector<Case> parse_cases(std::string_view json, const std::string& source);
/// Reads the cases of a JSON file, or of a folder of such files.
std::vector<Case> load_cases(const std::filesystem::path& path);

/// One of the `most_ranks` or more processes that run the suite together.
///
/// Beyond what Transport says, the cases hold a transport to this:
/// - It carries frames of any bytes and any size up to 2^24 / W + 184, for W ranks: 16 MiB in all.
///   The size changes from one exchange to the next.
/// - It throws at its deadline if a rank is alive and connected, but does not come.
/// - It can be destroyed without the other ranks, after a failure too.
struct Backend {
  /// The backend's name, which heads its column in the table of results.
  std::string name;
  /// This process's rank, from 0.
  int rank;
  /// The number of processes.
  int size;
  /// All processes call this together. It makes a new group of the first `world_size` of them, and
  /// gives nothing on the others. The suite calls it once with `size`, and then once or twice for
  /// each case.
  /// - Each call needs a channel of its own. The first group is in use beside all the others, and
  ///   what a failed group left unread must not reach a later one.
  /// - The group must have these options. Some cases allow an exchange only 2 s, so finish any slow
  ///   setting up before returning.
  std::function<std::optional<Group>(int world_size, const GroupOptions& options)> connect;
  /// If true, a missed deadline must throw rank_absent with all the absent ranks. If false,
  /// rank_absent with only some of them passes too, and so does transport_failed. Naming a rank
  /// that did arrive always fails.
  bool names_absent_ranks = false;
};

/// The outcome of one case.
struct CaseResult {
  /// The case's name.
  std::string name;
  /// The rules that the case checks.
  std::vector<std::string> rules;
  /// Whether the case passed on all ranks.
  bool passed;
  /// The failures on this process. Each gives the rank, the call, and the expected and actual
  /// results.
  std::vector<std::string> failures;
};

/// The outcome of a run, as one process saw it.
struct Results {
  /// The backend's name.
  std::string backend;
  /// This process's rank.
  int rank;
  /// The outcome of each case.
  std::vector<CaseResult> cases;
};

/// Runs the cases on a backend. Call it on each of the backend's processes.
Results run(const Backend& backend, const std::vector<Case>& cases);
/// Runs the cases on the simulator, in this process. `name` labels the results.
Results run_on_simulator(const std::string& name, const std::vector<Case>& cases);

/// Returns a table of the results by area of the specification. If the environment variable
/// RANKWISE_CONFORMANCE_RESULTS names a folder, it also saves the results there, and the table has
/// a column for each backend saved in that folder.
std::string publish(const Results& results);

}  // namespace rankwise::conformance
