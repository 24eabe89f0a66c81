// An object that was moved from raises, or stays usable. It never crashes or gives a wrong number.
#include <utility>

#include "support/checks.hpp"

namespace rankwise::test {
namespace {

template <class T>
T& moved_from(T& object) {
  const T taken = std::move(object);  // NOLINT(performance-move-const-arg): some types copy.
  return object;                      // NOLINT(bugprone-use-after-move)
}

void check_refused(const auto& use, std::string_view type) {
  check_throws(use, ErrorCode::invalid_argument, {type, "moved from"});
}

}  // namespace

BOOST_AUTO_TEST_SUITE(moves)

BOOST_AUTO_TEST_CASE(a_metrics) {
  Metrics metrics(Group::solo());
  moved_from(metrics);
  check_refused([&] { metrics.sum("x", 1); }, "Metrics");
  check_refused([&] { metrics.sync(); }, "Metrics");
  check_refused([&] { metrics.start_sync(); }, "Metrics");
  check_refused([&] { metrics.local(); }, "Metrics");
  check_refused([&] { metrics.save(); }, "Metrics");
  check_refused([&] { metrics.snapshot(); }, "Metrics");
  check_refused([&] { metrics.load({}); }, "Metrics");
  check_refused([&] { metrics.discard(); }, "Metrics");
  check_refused([&] { metrics.discard("x"); }, "Metrics");
  metrics = Metrics(Group::solo());
  metrics.sum("x", 1);
  BOOST_TEST(metrics.sync()["x"] == 1.0);
}

BOOST_AUTO_TEST_CASE(a_pending_report) {
  PendingReport pending = Metrics(Group::solo()).start_sync();
  moved_from(pending);
  check_refused([&] { return pending.done(); }, "PendingReport");
  check_refused([&] { pending.result(); }, "PendingReport");
}

BOOST_AUTO_TEST_CASE(an_evaluation_and_a_batch) {
  Evaluation evaluation(Group::solo());
  Batch rows = evaluation.batch({0});
  const auto snapshot = evaluation.save();
  moved_from(rows);
  check_refused([&] { rows.sum("x", {1}); }, "Batch");
  check_refused([&] { rows.collect("x", {"a"}); }, "Batch");
  moved_from(evaluation);
  check_refused([&] { evaluation.batch({0}); }, "Evaluation");
  check_refused([&] { evaluation.flush(); }, "Evaluation");
  check_refused([&] { evaluation.finish(); }, "Evaluation");
  check_refused([&] { evaluation.save(); }, "Evaluation");
  check_refused([&] { evaluation.load(snapshot); }, "Evaluation");
  check_refused([&] { evaluation.local(); }, "Evaluation");
  check_refused([&] { evaluation.discard(); }, "Evaluation");
  check_refused([&] { evaluation.discard("x"); }, "Evaluation");
  check_refused([&] { evaluation.resumed(); }, "Evaluation");
  check_refused([&] { evaluation.remaining(); }, "Evaluation");
  check_refused([&] { evaluation.plan(); }, "Evaluation");
}

BOOST_AUTO_TEST_CASE(a_group_and_what_holds_one) {
  Group group = Group::solo();
  Lockstep lockstep(group);
  StepCheck check(group, 1);
  moved_from(group);
  check_refused([&] { return group.rank(); }, "Group");
  check_refused([&] { group.any(true); }, "Group");
  check_refused([&] { group.gather(1); }, "Group");
  check_refused([&] { group.broadcast(1); }, "Group");
  check_refused([&] { group.fail(std::runtime_error("why")); }, "Group");
  check_refused([&] { group.guard([] {}); }, "Group");
  check_refused([&] { return Metrics(group); }, "Group");
  check_refused([&] { return Evaluation(group); }, "Group");
  check_refused([&] { return count_tokens(group, View(1)); }, "Group");
  check_refused([&] { moved_from(lockstep).next(true); }, "Group");
  check_refused([&] { moved_from(check).run(); }, "Group");
}

BOOST_AUTO_TEST_CASE(a_view_whose_elements_have_gone_records_nothing) {
  View view = Doubles{1, 2};
  moved_from(view);
  const View copy = view;
  Metrics metrics(Group::solo());
  check_refused([&] { metrics.mean("x", view); }, "View");
  check_refused([&] { metrics.mean("x", copy); }, "View");
  check_refused([&] { metrics.count("x", {1, 2}, {.mask = view}); }, "View");
  check_refused([&] { metrics.ratio("x", {1, 2}, view); }, "View");
  check_refused([&] { return Rows(view); }, "View");
  check_refused([&] { return view.to_vector<double>(); }, "View");
  check_refused([&] { return view[0]; }, "View");
  BOOST_TEST(metrics.sync().empty());
  view = Doubles{3};
  BOOST_TEST(view.item<double>() == 3);
}

BOOST_AUTO_TEST_CASE(what_owns_nothing_or_shares_it_stays_as_it_was) {
  const Doubles values{1, 2};
  View borrowed = values;
  Keys key = "task";
  Metrics metrics(Group::solo());
  metrics.mean("x", moved_from(borrowed), {.by = moved_from(key)});
  metrics.classify("c", {1}, {1}, 2);
  const Report report = metrics.sync();
  BOOST_TEST(report["x/task"] == 1.5);
  Confusion confusion = report.confusion("c");
  BOOST_TEST(moved_from(confusion).matrix()(1, 1) == 1);
  Plan plan = Plan::strided(3, {});
  BOOST_TEST(moved_from(plan).steps(0) == 3);
}

BOOST_AUTO_TEST_CASE(lists_become_empty) {
  Rows rows{"a"};
  BOOST_TEST(moved_from(rows).empty());
  Indices ids = Evaluation(Group::solo(), {.size = 3}).remaining();
  BOOST_TEST(moved_from(ids).to_vector().empty());
  ids.push_back(7);
  CHECK_SAME(ids.to_vector(), Ids{7});
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace rankwise::test
