// The kit can fail, and says why.
#include <functional>
#include <future>

#include "rankwise/base/wire.hpp"
#include "rankwise/conformance.hpp"

#include "own_backend/thread_transport.hpp"
#include "support/checks.hpp"

namespace rankwise::conformance {
namespace {

using detail::Bytes;
using Flaw = std::function<void(Bytes& reply, const Bytes& previous, std::size_t frame_size)>;

class FlawedTransport final : public example::ThreadTransport {
 public:
  FlawedTransport(example::Board& board, int group, int rank, int size, Flaw flaw)
      : ThreadTransport(board, group, rank, size), flaw_(std::move(flaw)) {}

  detail::ByteSpan all_gather(detail::ByteSpan mine, std::chrono::milliseconds timeout) override {
    const detail::ByteSpan sound = ThreadTransport::all_gather(mine, timeout);
    reply_.assign(sound.begin(), sound.end());
    flaw_(reply_, std::exchange(previous_, reply_), mine.size());
    return reply_;
  }

 private:
  Flaw flaw_;
  Bytes reply_;
  Bytes previous_;
};

// What rank 0 finds. The first group, through which the kit shares its verdicts, is sound, so that
// only the cases themselves can fail.
Results run_with(const Flaw& flaw) {
  std::vector<Case> cases = load_cases(RANKWISE_CONFORMANCE_CASES "/order.json");
  example::Board board;
  const auto run_rank = [&](int rank) {
    int groups = 0;
    const auto connect = [&](int size, const GroupOptions& options) -> std::optional<Group> {
      const int group = groups++;
      if (rank >= size) return std::nullopt;
      if (group == 0)
        return Group(std::make_unique<example::ThreadTransport>(board, group, rank, size), options);
      return Group(std::make_unique<FlawedTransport>(board, group, rank, size, flaw), options);
    };
    return run({"flawed", rank, most_ranks, connect}, cases);
  };
  std::vector<std::future<Results>> ranks(most_ranks);
  int rank = 0;
  for (auto& results : ranks) results = std::async(std::launch::async, run_rank, rank++);
  return ranks.front().get();
}

std::string all_failures(const Results& results) {
  std::string text;
  for (const CaseResult& result : results.cases) {
    BOOST_TEST((result.failures.empty() || !result.passed));
    for (const std::string& failure : result.failures) text += failure + '\n';
  }
  return text;
}

void check_contains(const std::string& text, test::Words words) {
  for (const std::string_view word : words)
    BOOST_TEST(text.find(word) != std::string::npos, word << " is not in: " << text.substr(0, 500));
}

std::string one_case(const std::string& calls) {
  return R"({"cases": [{"name": "n", "rules": ["REDUCE-1"], "world": 2, "calls": [)" + calls +
         "]}]}";
}

void check_malformed(const std::string& json, test::Words words) {
  try {
    parse_cases(json, "file.json");
    BOOST_ERROR("it was accepted: " << json);
  } catch (const MalformedCases& error) {
    check_contains(error.what(), words);
  }
}

}  // namespace

BOOST_AUTO_TEST_SUITE(conformance_kit)

BOOST_AUTO_TEST_CASE(a_transport_without_a_flaw_passes) {
  BOOST_TEST(all_failures(run_with([](Bytes&, const Bytes&, std::size_t) {})).empty());
}

BOOST_AUTO_TEST_CASE(swapped_ranks_are_caught) {
  const Results results = run_with([](Bytes& reply, const Bytes&, std::size_t size) {
    if (reply.size() > size)
      std::swap_ranges(reply.data(), reply.data() + size, reply.data() + size);
  });
  check_contains(all_failures(results), {"rank 0, call 0 (group.gather)", "comes from rank 1"});
  check_contains(publish(results), {"ORDER", "flawed", "FAIL "});
}

BOOST_AUTO_TEST_CASE(a_dropped_byte_is_caught_even_if_the_length_is_made_up) {
  check_contains(
      all_failures(run_with([](Bytes& reply, const Bytes&, std::size_t) { reply.pop_back(); })),
      {"The transport returned"});
  const Results results = run_with([](Bytes& reply, const Bytes&, std::size_t size) {
    std::shift_left(reply.data() + 58, reply.data() + size, 1);
  });
  check_contains(all_failures(results), {"checksum"});
}

BOOST_AUTO_TEST_CASE(a_stale_reply_is_caught) {
  const Results results = run_with([](Bytes& reply, const Bytes& previous, std::size_t) {
    if (previous.size() == reply.size()) reply = previous;
  });
  check_contains(all_failures(results), {"another exchange"});
}

BOOST_AUTO_TEST_CASE(a_failure_shows_the_rank_and_expected_beside_actual) {
  const auto failures = [](const std::string& values, const std::string& expected) {
    return all_failures(run_on_simulator(
        "", parse_cases(one_case(R"({"on": [0], "call": "metrics.sum", "name": "x", "values": )" +
                                 values + R"(},
           {"call": "metrics.sync", "expect": {"x": {"count": 1, )" +
                                 expected + "}}}"),
                        "")));
  };
  BOOST_TEST(failures("0.1", R"("float64": 0.1)").empty());
  check_contains(failures("0.1", R"("float64": 0.10000000000000002)"),
                 {"rank 1, call 1 (metrics.sync)",
                  R"(expected {"expect":{"x":{"count":1,"float64":0.10000000000000002}}})",
                  R"(actual   {"expect":{"x":{"count":1,"float64":0.1}}})"});
  BOOST_TEST(!failures("0.0", R"("float64": -0.0)").empty());
  BOOST_TEST(!failures("1", R"("float64": 1.0)").empty());
}

BOOST_AUTO_TEST_CASE(a_result_or_error_that_the_case_does_not_expect_fails_it) {
  for (const char* call :
       {R"({"call": "metrics.sync"})", R"({"call": "metrics.sum", "name": "", "values": 1})",
        R"({"call": "metrics.sync", "error": {"code": "call_mismatch", "ranks": [0, 1]}})",
        R"({"call": "metrics.sync", "expect": {}, "exchanges": 2})",
        R"({"call": "evaluation.finish"})"}) {
    BOOST_TEST(!run_on_simulator("", parse_cases(one_case(call), "")).cases.at(0).passed, call);
  }
}

BOOST_AUTO_TEST_CASE(a_malformed_file_names_its_line_or_key) {
  check_malformed("{\n\"cases\": [\n}", {"file.json", "line 3"});
  check_malformed(R"({"cases": [{"name": "n"}]})", {"file.json#/cases/0", "\"world\" is missing"});
  check_malformed(one_case(R"({"call": "metrics.sync", "expct": {}})"),
                  {"/cases/0/calls/0", "\"expct\""});
  check_malformed(one_case(R"({"call": "metrics.sync", "step": 1, "step": 2})"),
                  {"\"step\" is given twice"});
  check_malformed(one_case(R"({"call": "metrics.sink"})"), {"/calls/0/call", "metrics.sink"});
  check_malformed(one_case(R"({"call": "metrics.sync", "on": [2]})"),
                  {"/calls/0/on/0", "from 0 to 1"});
  check_malformed(one_case(R"({"call": "pad", "values": [[1], [2, 3]]})"), {"/values/1", "length"});
  check_malformed(one_case(R"({"call": "pad", "values": {"dtype": "float32", "data": [0.1]}})"),
                  {"/values/data/0", "not exact"});
  check_malformed(
      one_case(
          R"({"call": "pad", "values": {"dtype": "int8", "data": [1], "shape": [2], "strides": [1]}})"),
      {"outside its data"});
  BOOST_CHECK_THROW(load_cases("no such file"), MalformedCases);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace rankwise::conformance
