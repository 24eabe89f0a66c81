// The kit can fail, and says why.
#include <array>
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

// Its frames cannot be longer than a limit.
class NarrowTransport final : public example::ThreadTransport {
 public:
  NarrowTransport(example::Board& board, int group, int rank, int size, std::size_t limit)
      : ThreadTransport(board, group, rank, size), limit_(limit) {}

  detail::ByteSpan all_gather(detail::ByteSpan mine, std::chrono::milliseconds timeout) override {
    if (mine.size() > limit_) throw std::length_error("the frame is too long");
    return ThreadTransport::all_gather(mine, timeout);
  }

 private:
  std::size_t limit_;
};

using Pieces = std::vector<detail::ByteSpan>;
using PieceFlaw = std::function<void(Pieces& pieces, int rank, std::optional<int> root)>;

// It has a gather_unequal of its own.
class UnequalTransport final : public example::ThreadTransport {
 public:
  UnequalTransport(example::Board& board, int group, int rank, int size, PieceFlaw flaw)
      : ThreadTransport(board, group, rank, size), flaw_(std::move(flaw)) {}

  Pieces gather_unequal(detail::ByteSpan mine, std::span<const std::size_t> sizes,
                        std::optional<int> root, std::chrono::milliseconds timeout) override {
    Pieces pieces = ThreadTransport::gather_unequal(mine, sizes, root, timeout);
    flaw_(pieces, rank(), root);
    return pieces;
  }

 private:
  PieceFlaw flaw_;
};

// Given the ranks that did not come, those that a transport names.
using Blame = std::function<std::vector<int>(std::vector<int> absent)>;

// It raises rank_absent at its deadline.
class NamingTransport final : public example::ThreadTransport {
 public:
  NamingTransport(example::Board& board, int group, int rank, int size, Blame blame)
      : ThreadTransport(board, group, rank, size),
        shared_(board),
        sheet_(group, -1),
        blame_(std::move(blame)) {}

  detail::ByteSpan all_gather(detail::ByteSpan mine, std::chrono::milliseconds timeout) override {
    ++sheet_.second;
    try {
      return ThreadTransport::all_gather(mine, timeout);
    } catch (const std::runtime_error& error) {
      const std::scoped_lock lock(shared_.mutex);
      std::vector<int> absent;
      for (int other = 0; other < size(); ++other) {
        // No frame starts with a zero.
        const std::size_t start = mine.size() * static_cast<std::size_t>(other);
        if (shared_.sheets[sheet_].bytes[start] == std::byte{0}) absent.push_back(other);
      }
      throw TransportError(ErrorCode::rank_absent, error.what(), blame_(absent));
    }
  }

 private:
  example::Board& shared_;
  std::pair<int, int> sheet_;
  Blame blame_;
};

std::vector<Case> cases_named(const std::string& file, std::string_view words) {
  std::vector<Case> cases = load_cases(RANKWISE_CONFORMANCE_CASES "/" + file);
  std::erase_if(cases,
                [words](const Case& one) { return one.name.find(words) == std::string::npos; });
  BOOST_REQUIRE(!cases.empty());
  return cases;
}

// What rank 0 finds. The first group, through which the kit shares its verdicts, is sound, so that
// only the cases themselves can fail.
template <class Tried>
Results run_on(const std::vector<Case>& cases, const auto& trait, bool names_absent_ranks = false) {
  example::Board board;
  const auto run_rank = [&](int rank) {
    int groups = 0;
    const auto connect = [&](int size, const GroupOptions& options) -> std::optional<Group> {
      const int group = groups++;
      if (rank >= size) return std::nullopt;
      if (group == 0)
        return Group(std::make_unique<example::ThreadTransport>(board, group, rank, size), options);
      return Group(std::make_unique<Tried>(board, group, rank, size, trait), options);
    };
    return run({"flawed", rank, most_ranks, connect, names_absent_ranks}, cases);
  };
  std::vector<std::future<Results>> ranks(most_ranks);
  int rank = 0;
  for (auto& results : ranks) results = std::async(std::launch::async, run_rank, rank++);
  return ranks.front().get();
}

Results run_with(const Flaw& flaw) {
  return run_on<FlawedTransport>(load_cases(RANKWISE_CONFORMANCE_CASES "/order.json"), flaw);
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

BOOST_AUTO_TEST_CASE(a_transport_limited_to_8_kib_frames_is_caught) {
  const std::vector<Case> cases = cases_named("transport.json", "largest frames");
  const Results results = run_on<NarrowTransport>(cases, std::size_t{8192});
  BOOST_TEST(std::ranges::none_of(results.cases, &CaseResult::passed));
  check_contains(all_failures(results), {"the frame is too long"});
}

BOOST_AUTO_TEST_CASE(the_largest_frame_is_tried_to_the_byte) {
  const std::vector<Case> cases = cases_named("transport.json", "world size 4");
  const std::size_t largest = ((std::size_t{1} << 24) / 4) + 184;
  BOOST_TEST(run_on<NarrowTransport>(cases, largest).cases.at(0).passed);
  BOOST_TEST(!run_on<NarrowTransport>(cases, largest - 1).cases.at(0).passed);
}

BOOST_AUTO_TEST_CASE(only_the_root_needs_the_pieces) {
  const std::vector<Case> cases = cases_named("transport.json", "unequal frames");
  const PieceFlaw to_the_root = [](Pieces& pieces, int rank, std::optional<int> root) {
    if (root && rank != *root) pieces.clear();
  };
  BOOST_TEST(all_failures(run_on<UnequalTransport>(cases, to_the_root)).empty());
}

BOOST_AUTO_TEST_CASE(a_transport_that_leaves_out_empty_pieces_is_caught) {
  const PieceFlaw flaw = [](Pieces& pieces, int, std::optional<int>) {
    std::erase_if(pieces, [](detail::ByteSpan piece) { return piece.empty(); });
  };
  const std::vector<Case> cases = cases_named("transport.json", "large payload at world size 4");
  check_contains(all_failures(run_on<UnequalTransport>(cases, flaw)), {"pieces, not 4"});
}

BOOST_AUTO_TEST_CASE(a_transport_may_raise_rank_absent_but_must_not_blame_a_rank_that_came) {
  using Ranks = std::vector<int>;
  const Blame all = [](Ranks absent) { return absent; };
  const Blame first = [](const Ranks& absent) { return Ranks{absent.at(0)}; };
  const Blame nobody = [](const Ranks&) { return Ranks(); };
  const Blame too_many = [](const Ranks&) { return Ranks{0, 1, 2}; };
  // Each waits for a deadline, so they run side by side.
  const auto start = [](std::string_view name, const Blame& blame, bool demands_all) {
    return std::async(
        std::launch::async, [cases = cases_named("failure.json", name), blame, demands_all] {
          return run_on<NamingTransport>(cases, blame, demands_all).cases.at(0).passed;
        });
  };
  const std::string_view two_absent = "an evaluation on rank 0 alone";
  std::array passing{start("a rank that never comes", all, false),
                     start("one call too many", all, false), start(two_absent, all, false),
                     start(two_absent, all, true), start(two_absent, first, false)};
  std::array failing{start(two_absent, first, true), start(two_absent, nobody, false),
                     start(two_absent, too_many, false)};
  for (auto& run : passing) BOOST_TEST(run.get(), "run " << &run - passing.data() << " failed");
  for (auto& run : failing) BOOST_TEST(!run.get(), "run " << &run - failing.data() << " passed");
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
