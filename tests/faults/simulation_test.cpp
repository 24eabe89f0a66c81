#include <iostream>
#include <map>
#include <set>

#include "faults/expected.hpp"
#include "faults/history.hpp"
#include "support/checks.hpp"

namespace rankwise::test {
namespace {

// A count and a first seed can follow "--" on the command line.
std::uint64_t argument(int index, std::uint64_t fallback) {
  const auto& suite = boost::unit_test::framework::master_test_suite();
  return index < suite.argc ? std::stoull(suite.argv[index]) : fallback;
}

std::set<ErrorCode> codes_in(const History& history) {
  std::set<ErrorCode> codes;
  for (const Log& log : history.logs) {
    for (const Entry& entry : log) {
      if (entry.error) codes.insert(entry.error->code());
    }
  }
  return codes;
}

// How often the draws came to anything, since most schedules are cut short by their troubles.
void count_successes(const Schedule& schedule, const History& history,
                     std::map<std::string, int>& counts) {
  if (!history.rescues.empty()) {
    const Entry& entry = history.rescues.front();
    const std::string call = "survivors' " + std::string(to_string(entry.step.operation));
    if (!entry.error) ++counts[call];
  }
  bool window_came_back = false;
  for (const Entry& entry : history.logs.front()) {
    const bool follows_failure = std::exchange(window_came_back, entry.overtaken && entry.error);
    if (entry.end != Entry::End::result) continue;
    if (follows_failure) ++counts["any call behind a started sync that failed"];
    ++counts[std::string(to_string(entry.step.operation))];
    if (entry.step.late_by > 0) ++counts["any call with a late device"];
    if (entry.step.is_started) ++counts["start_sync"];
    if (entry.step.operation != Operation::finish || !entry.held.base) continue;
    ++counts[schedule.setup.has_sink ? "finish of a loaded stream" : "finish of a loaded pass"];
  }
}

// Spoils the first entry that `spoil` takes, in the first schedule that has one. It is one of rank
// 0, unless the finding is about a survivor.
void check_is_noticed(std::string_view finding, bool (*spoil)(Entry&, const Schedule&)) {
  for (std::uint64_t seed = 0; seed < 1000; ++seed) {
    const Schedule schedule(seed);
    History history = play(schedule);
    for (Entry& entry : finding.ends_with("survivor") ? history.rescues : history.logs.front()) {
      if (!spoil(entry, schedule)) continue;
      const auto mentions = [finding](const std::string& text) {
        return text.find(finding) != std::string::npos;
      };
      BOOST_TEST(std::ranges::any_of(broken_promises(schedule, history), mentions), finding);
      return;
    }
  }
  BOOST_ERROR("nothing could be spoilt for: " << finding);
}

}  // namespace

BOOST_AUTO_TEST_SUITE(fault_simulation)

BOOST_AUTO_TEST_CASE(no_schedule_breaks_a_promise) {
  const std::uint64_t count = argument(1, RANKWISE_SAMPLED ? 1000 : 3000);
  const std::uint64_t first_seed = argument(2, 0);
  std::map<Trouble, int> troubles;
  std::map<ErrorCode, int> codes;
  std::map<std::string, int> successes;
  for (std::uint64_t seed = first_seed; seed - first_seed < count; ++seed) {
    BOOST_TEST_INFO_SCOPE("replay it with: ./dev faults 1 " << seed);
    const Schedule schedule(seed);
    const History history = play(schedule);
    const std::vector<std::string> findings = broken_promises(schedule, history);
    BOOST_TEST(findings.empty(), (findings.empty() ? "" : findings.front()));
    for (const Trouble trouble : schedule.troubles) ++troubles[trouble];
    for (const ErrorCode code : codes_in(history)) ++codes[code];
    count_successes(schedule, history, successes);
  }

  std::cout << count << " schedules from seed " << first_seed << '\n';
  for (const auto& [trouble, times] : troubles)
    std::cout << "  a rank " << to_string(trouble) << ": " << times << '\n';
  for (const auto& [code, times] : codes)
    std::cout << "  schedules with " << to_string(code) << ": " << times << '\n';
  for (const auto& [call, times] : successes)
    std::cout << "  successes of " << call << " on rank 0: " << times << '\n';
  if (count < 1000) return;
  BOOST_TEST(std::ssize(successes) == operation_kinds + 7);
  BOOST_TEST(std::ssize(troubles) == trouble_kinds);
  for (const ErrorCode code :
       {ErrorCode::call_mismatch, ErrorCode::rank_failed, ErrorCode::rank_absent,
        ErrorCode::corrupt_message, ErrorCode::version_mismatch, ErrorCode::group_closed}) {
    BOOST_TEST(codes[code] > 0, "no schedule led to " << to_string(code));
  }
}

BOOST_AUTO_TEST_CASE(the_expected_spread_of_large_values_is_exact) {
  for (const std::int64_t first : {0LL, 27'000'001LL, 1LL << 52}) {
    Values rows;
    for (std::int64_t row = 0; row < 38; ++row) rows.push_back(first + (3 * row));
    // For n values that are d apart, the variance is d * d * n * (n + 1) / 12.
    BOOST_TEST(expected_of_rows(Verb::var, rows).at("x").front() == 1111.5);
  }
}

BOOST_AUTO_TEST_CASE(a_failure_in_place_of_a_huge_broadcast_leaves_later_ids_in_range) {
  Schedule schedule(0);
  schedule.setup = {.verb = Verb::var, .size = 1'000'000, .root = std::nullopt};
  const Step finish{Operation::finish, 38, std::nullopt};
  schedule.programs = {{{{Operation::fail, 9'000'000, std::nullopt}, finish}},
                       {{{Operation::broadcast, 1, std::nullopt}, finish}}};
  schedule.restarts.assign(2, std::nullopt);
  schedule.faults.clear();
  schedule.troubles = {Trouble::report_failure};
  schedule.survivors = std::vector{0};
  const History history = play(schedule);
  BOOST_TEST(broken_promises(schedule, history).empty());
  BOOST_TEST((history.logs.front().back().end == Entry::End::result));
}

BOOST_AUTO_TEST_CASE(a_seed_replays_exactly) {
  const auto texts = [](std::uint64_t seed) {
    std::string all;
    for (const Log& log : play(Schedule(seed)).logs) {
      for (const Entry& entry : log) {
        all += entry.text;
        for (const auto& [name, numbers] : entry.facts) {
          for (const double number : numbers) all += std::to_string(number);
        }
      }
    }
    return all;
  };
  BOOST_TEST(texts(11) == texts(11));
  BOOST_TEST(texts(11) != texts(12));
}

BOOST_AUTO_TEST_CASE(the_checker_notices_each_broken_promise) {
  check_is_noticed("two ways", [](Entry& entry, const Schedule& schedule) {
    if (schedule.troubles.empty()) entry.text += '?';
    return schedule.troubles.empty();
  });
  check_is_noticed("wrong result", [](Entry& entry, const Schedule&) {
    return entry.end == Entry::End::result && entry.facts.erase("whitened") > 0;
  });
  check_is_noticed("wrong result", [](Entry& entry, const Schedule&) {
    if (entry.end != Entry::End::result || !entry.facts.contains("x")) return false;
    entry.facts["x"].front() += 1e-6;
    return true;
  });
  check_is_noticed("lost records", [](Entry& entry, const Schedule&) {
    return entry.error && entry.facts.erase("total") > 0;
  });
  check_is_noticed("lost records", [](Entry& entry, const Schedule& schedule) {
    if (!schedule.setup.has_sink || schedule.setup.root || !entry.error ||
        !entry.facts.contains("ids") || entry.facts["ids"].empty())
      return false;
    entry.facts["ids"].pop_back();
    entry.facts["collected"].pop_back();
    return true;
  });
  check_is_noticed("wrong rows in its sink", [](Entry& entry, const Schedule&) {
    if (entry.end != Entry::End::result || entry.step.operation != Operation::flush ||
        entry.sunk.empty())
      return false;
    entry.sunk.push_back(entry.sunk.front());
    return true;
  });
  check_is_noticed("not judged", [](Entry& entry, const Schedule&) {
    if (entry.end != Entry::End::agreed_error) return false;
    entry.error.reset();
    return true;
  });
  check_is_noticed("whom it waited for", [](Entry& entry, const Schedule&) {
    if (!entry.error || entry.error->code() != ErrorCode::rank_absent) return false;
    entry.error = Error(ErrorCode::rank_absent, "", {0});
    return true;
  });
  check_is_noticed("wrong state", [](Entry& entry, const Schedule&) {
    return std::exchange(entry.closed, false);
  });
  check_is_noticed("waited in vain", [](Entry& entry, const Schedule& schedule) {
    entry.closed = entry.closed || schedule.troubles.empty();
    return schedule.troubles.empty();
  });
}

BOOST_AUTO_TEST_CASE(the_checker_notices_each_wrong_save_of_survivors) {
  check_is_noticed("saves wrongly as a survivor",
                   [](Entry& entry, const Schedule&) { return entry.facts.erase("total") > 0; });
  check_is_noticed("saves wrongly as a survivor", [](Entry& entry, const Schedule& schedule) {
    if (!schedule.setup.size || !entry.facts.contains("remaining")) return false;
    entry.facts["remaining"].front() -= 1;
    return true;
  });
  check_is_noticed("wrongly refused or accepted as a survivor",
                   [](Entry& entry, const Schedule& schedule) {
                     if (!schedule.setup.has_sink)
                       entry.error = Error(ErrorCode::call_mismatch, "", {0});
                     return !schedule.setup.has_sink;
                   });
  check_is_noticed("in its sink as a survivor", [](Entry& entry, const Schedule&) {
    if (entry.error || entry.step.operation != Operation::save_evaluation || entry.sunk.empty())
      return false;
    entry.sunk.push_back(entry.sunk.front());
    return true;
  });
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace rankwise::test
