// Holds a history to five promises: ranks agree, results are right, nobody hangs, a failed call
// loses nothing, and survivors save just what they had. It reads only the logs, and knows of the
// protocol only when exchanges took place.
#include <algorithm>
#include <set>

#include "rankwise/base/text.hpp"

#include "faults/expected.hpp"
#include "faults/history.hpp"

namespace rankwise::test {
namespace {

using End = Entry::End;

void append_to(Values& all, const Values& more) { all.insert(all.end(), more.begin(), more.end()); }

bool has_code(const Entry& entry, ErrorCode code) {
  return entry.error && entry.error->code() == code;
}

// The last call of a rank that had made an exchange by this time.
const Entry* latest_call(const Log& log, Time time) {
  const Entry* found = nullptr;
  for (const Entry& entry : log) {
    if (entry.began < time && entry.began < entry.ended) found = &entry;
  }
  return found;
}

// The call that took a rank to the exchange that ends at this time.
const Entry* call_at(const Log& log, Time time) {
  const Entry* const entry = latest_call(log, time);
  return entry != nullptr && entry->ended >= time ? entry : nullptr;
}

// The calls of all ranks in an exchange with which some end, whatever each believes them to be.
struct Meeting {
  Time time;
  std::vector<const Entry*> calls;

  // A sink that throws in a closing call makes that call report it.
  bool reports_failure(const Entry& entry) const {
    return entry.step.operation == Operation::fail ||
           (entry.end == End::sink_threw && is_closing(entry.step.operation) &&
            entry.ended == time);
  }

  std::vector<int> failing_ranks() const {
    std::vector<int> ranks;
    for (std::size_t rank = 0; rank < calls.size(); ++rank) {
      if (reports_failure(*calls[rank])) ranks.push_back(static_cast<int>(rank));
    }
    return ranks;
  }

  bool has_flush() const {
    return std::ranges::any_of(
        calls, [](const Entry* call) { return call->step.operation == Operation::flush; });
  }

  bool calls_match() const {
    const Step* first = nullptr;
    for (const Entry* const call : calls) {
      const Step& step = call->step;
      if (step.operation == Operation::flush) continue;
      if (first == nullptr) first = &step;
      const bool numbers_match =
          step.number == first->number || step.operation == Operation::lockstep;
      if (step.operation != first->operation || !numbers_match) return false;
    }
    return first == nullptr || !has_flush() || is_closing(first->operation);
  }

  // Whether a call has the error that these calls deserve, or none if they deserve none.
  bool is_due(const Entry& entry) const {
    const std::vector<int> failing = failing_ranks();
    if (!entry.error) return failing.empty() && calls_match();
    if (failing.empty()) return !calls_match() && entry.error->code() == ErrorCode::call_mismatch;
    return entry.error->code() == ErrorCode::rank_failed && entry.error->ranks() == failing;
  }
};

class Checker {
 public:
  Checker(const Schedule& schedule, const History& history)
      : schedule_(schedule), history_(history.logs), rescues_(history.rescues) {}

  std::vector<std::string> findings() && {
    std::set<Time> times;
    for (const Log& log : history_) {
      for (const Entry& entry : log) {
        if (entry.began < entry.ended && !entry.closed) times.insert(entry.ended);
      }
    }
    for (const Time time : times) check_meeting(time);
    for (std::size_t rank = 0; rank < history_.size(); ++rank) check_rank(rank);
    if (!rescues_.empty()) check_rescue();
    return std::move(findings_);
  }

 private:
  void report(std::size_t rank, const Entry& entry, std::string_view problem,
              std::string_view detail) {
    findings_.push_back(detail::concat("rank ", rank, ", at exchange ", entry.ended, " (",
                                       to_string(entry.step.operation), ") ", problem, ": ",
                                       detail));
  }

  void compare(std::size_t rank, const Entry& entry, std::string_view problem, const Facts& actual,
               const Facts& expected) {
    const std::string found = difference(actual, expected);
    if (!found.empty()) report(rank, entry, problem, found);
  }

  bool receives_rows(std::size_t rank) const {
    return !schedule_.setup.root || std::cmp_equal(*schedule_.setup.root, rank);
  }

  // A base counts once, however many ranks have it.
  Contents contents_of(std::span<const Entry* const> calls) {
    Contents contents;
    for (const Entry* const call : calls) {
      if (const std::optional<Time>& base = call->held.base) contents = left_at_[*base];
    }
    for (const Entry* const call : calls) {
      append_to(contents.values, call->held.values);
      append_to(contents.totals, call->held.values);
    }
    return contents;
  }

  void check_meeting(Time time) {
    Meeting meeting{time, {}};
    for (const Log& log : history_) meeting.calls.push_back(call_at(log, time));
    if (std::ranges::count(meeting.calls, nullptr) > 0) {
      findings_.push_back(detail::concat("a call ended at exchange ", time, " without some rank"));
      return;
    }
    const bool succeeds = meeting.failing_ranks().empty() && meeting.calls_match();
    const Entry* first = nullptr;
    for (std::size_t rank = 0; rank < meeting.calls.size(); ++rank) {
      const Entry& entry = *meeting.calls[rank];
      const bool serves_flush = succeeds && meeting.has_flush() && is_closing(entry.step.operation);
      if (entry.ended == time && entry.closed) continue;
      if (serves_flush != (entry.ended > time))
        report(rank, entry, "ended out of step", entry.text);
      if (entry.ended > time || meeting.reports_failure(entry)) continue;

      if (!meeting.is_due(entry))
        report(rank, entry, "was not judged by what the ranks called", entry.text);
      if (first == nullptr) first = &entry;
      if (entry.text != first->text)
        report(rank, entry, "ended in two ways", detail::concat(first->text, " / ", entry.text));
    }
    if (succeeds) check_results(meeting);
  }

  void check_results(const Meeting& meeting) {
    const Operation operation =
        meeting.has_flush() ? Operation::flush : meeting.calls.front()->step.operation;
    const Contents contents = contents_of(meeting.calls);
    left_at_[meeting.time] =
        operation == Operation::sync ? Contents{{}, contents.totals} : contents;

    std::vector<Values> given;
    given.reserve(meeting.calls.size());
    for (const Entry* const call : meeting.calls) given.push_back(call->held.values);
    Facts expected;
    if (operation == Operation::sync) expected = expected_of_metrics(contents);
    const Values ids =
        is_of_evaluation(operation) ? sorted_without_copies(contents.values) : Values();
    if (operation == Operation::finish) {
      expected = expected_of_rows(schedule_.setup.verb, ids);
      expected["ids"] = as_numbers(ids);
      expected["repeats"] = {static_cast<double>(contents.values.size() - ids.size())};
    }
    for (std::size_t rank = 0; rank < meeting.calls.size(); ++rank) {
      const Entry& entry = *meeting.calls[rank];
      if (entry.ended != meeting.time || entry.end != End::result) continue;
      if (operation == Operation::finish) {
        const bool has_fields = receives_rows(rank) && !schedule_.setup.has_sink;
        expected["collected"] = as_numbers(has_fields ? ids : Values());
      }
      if (is_of_evaluation(operation)) {
        check_sink(rank, entry, given);
      } else if (!is_of_metrics(operation)) {
        expected = expected_of_call(operation, given, rank);
      }
      compare(rank, entry, "reports a wrong result", entry.facts, expected);
    }
  }

  // By now it has had each row once, apart from those that were loaded.
  void check_sink(std::size_t rank, const Entry& entry, const std::vector<Values>& given) {
    Values due;
    if (schedule_.setup.has_sink && receives_rows(rank)) {
      for (const Values& values : given) append_to(due, values);
    }
    Values sunk = entry.sunk;
    std::ranges::sort(sunk);
    compare(rank, entry, "has wrong rows in its sink", {{"ids", as_numbers(sunk)}},
            {{"ids", as_numbers(sorted_without_copies(due))}});
  }

  void check_rank(std::size_t rank) {
    bool closed = false;
    for (const Entry& entry : history_[rank]) {
      // A sink's error hides a transport's.
      const bool in_order = entry.end == End::sink_threw
                                ? entry.closed || !closed
                                : has_code(entry, ErrorCode::group_closed) == closed &&
                                      entry.closed == (entry.end == End::transport_error);
      if (!in_order) report(rank, entry, "leaves its group in the wrong state", entry.text);
      if (entry.end == End::local_error) report(rank, entry, "refuses sound input", entry.text);
      if (entry.error && schedule_.troubles.empty())
        report(rank, entry, "fails without a trouble", entry.text);
      if (entry.closed && !closed) check_closing(rank, entry);
      if (entry.end != End::result && !entry.overtaken) check_records(rank, entry);
      closed = entry.closed;
    }
  }

  void check_records(std::size_t rank, const Entry& entry) {
    if (is_of_metrics(entry.step.operation)) {
      const Entry* const alone = &entry;
      compare(rank, entry, "lost records", entry.facts,
              expected_of_metrics(contents_of({&alone, 1})));
    } else if (is_of_evaluation(entry.step.operation)) {
      Facts expected = expected_of_rows(schedule_.setup.verb, entry.held.values);
      expected["ids"] = expected["collected"] = rows_to_keep(rank, entry);
      compare(rank, entry, "lost records", entry.facts, expected);
    }
  }

  // Those of its rows that no sink has been offered.
  std::vector<double> rows_to_keep(std::size_t rank, const Entry& entry) const {
    Values rows = sorted_without_copies(entry.held.values);
    if (!schedule_.setup.has_sink) return as_numbers(rows);
    const auto root = static_cast<std::size_t>(schedule_.setup.root.value_or(0));
    const Entry* const taker =
        receives_rows(rank) ? &entry : latest_call(history_[root], entry.ended);
    if (taker == nullptr) return as_numbers(rows);

    Values offered = taker->sunk;
    append_to(offered, taker->refused);
    std::ranges::sort(offered);
    // In the exchange that closes a group, a flush may complete for the root and not for this rank,
    // or the other way round. And a root that is still in its call has flushed more since.
    const bool may_keep_more = taker != &entry && (entry.closed || taker->ended > entry.ended);
    const bool may_keep_less = taker != &entry && taker->closed;
    const auto kept = entry.facts.find("ids");
    std::erase_if(rows, [&](std::int64_t row) {
      const bool is_kept = kept != entry.facts.end() &&
                           std::ranges::binary_search(kept->second, static_cast<double>(row));
      return std::ranges::binary_search(offered, row) ? !(may_keep_more && is_kept)
                                                      : may_keep_less && !is_kept;
    });
    return as_numbers(rows);
  }

  bool is_struck(std::size_t rank, Time time) const {
    return std::ranges::any_of(schedule_.faults, [&](const sim::Fault& fault) {
      return fault.kind != sim::Fault::Kind::damage && std::cmp_equal(fault.rank, rank) &&
             std::cmp_equal(fault.exchange + 1, time);
    });
  }

  // The simulator turns an endless wait into an error. One that no trouble explains is a hang.
  void check_closing(std::size_t rank, const Entry& entry) {
    // With a sink, a call that takes another's place changes how many calls pair up.
    const auto is_harmless = [this](Trouble trouble) {
      return !schedule_.setup.has_sink &&
             (trouble == Trouble::other_operation || trouble == Trouble::report_failure);
    };
    if (std::ranges::all_of(schedule_.troubles, is_harmless))
      report(rank, entry, "waited in vain", entry.text);
    if (!entry.error) return;

    std::vector<int> absent;
    for (std::size_t other = 0; other < history_.size(); ++other) {
      if (call_at(history_[other], entry.ended) == nullptr || is_struck(other, entry.ended))
        absent.push_back(static_cast<int>(other));
    }
    if (has_code(entry, ErrorCode::rank_absent)) {
      if (absent.empty() || entry.error->ranks() != absent)
        report(rank, entry, "does not know whom it waited for", entry.text);
      return;
    }
    const auto damages = [&entry](const sim::Fault& fault) {
      return fault.kind == sim::Fault::Kind::damage &&
             std::cmp_equal(fault.exchange + 1, entry.ended);
    };
    const bool explained = has_code(entry, ErrorCode::transport_failed)
                               ? is_struck(rank, entry.ended)
                               : std::ranges::any_of(schedule_.faults, damages);
    if (!explained) report(rank, entry, "closes its group for no reason", entry.text);
  }

  const Log& log_of_survivor(std::size_t survivor) const {
    return history_[static_cast<std::size_t>(schedule_.survivors[survivor])];
  }

  // The call of a survivor that failed in an exchange which another survivor completed.
  struct Split {
    const Entry* failed = nullptr;
    const Entry* completed = nullptr;

    bool gave_result_of(Operation operation) const {
      return completed != nullptr && completed->step.operation == operation &&
             completed->ended == failed->ended && completed->end == End::result;
    }
  };

  Split split_of(std::size_t survivor) const {
    const Log& log = log_of_survivor(survivor);
    const auto failed = std::ranges::find_if(log, &Entry::closed);
    for (std::size_t other = 0; failed != log.end() && other < rescues_.size(); ++other) {
      const Entry* const call = call_at(log_of_survivor(other), failed->ended);
      if (call != nullptr && (call->ended > failed->ended || !call->closed))
        return {&*failed, call};
    }
    return {};
  }

  // By their own books, less a window that one of them has reported.
  Contents contents_of_survivors() {
    std::vector<Entry> books = rescues_;
    std::vector<const Entry*> calls;
    for (Entry& entry : books) {
      const Split split = split_of(calls.size());
      calls.push_back(&entry);
      Holding& held = entry.held;
      if (entry.step.operation == Operation::save_evaluation) {
        // The entries of loaded rows are on the root alone.
        const Setup& setup = schedule_.setup;
        if (setup.root && !setup.has_sink && !schedule_.root_survives()) held.base.reset();
      } else if (split.gave_result_of(Operation::sync)) {
        held.values.erase(held.values.begin(),
                          held.values.begin() + std::ssize(split.failed->held.values));
        held.base = split.failed->ended;
      }
    }
    return contents_of(calls);
  }

  bool allows_outcome_of_rescue(const Entry& entry) const {
    if (schedule_.rescue == Operation::save_metrics) return !entry.error;
    const Setup& setup = schedule_.setup;
    bool must_refuse = setup.has_sink && setup.root && !schedule_.root_survives();
    bool may_refuse = false;
    for (std::size_t survivor = 0; survivor < rescues_.size(); ++survivor) {
      const Split split = split_of(survivor);
      must_refuse = must_refuse || split.gave_result_of(Operation::finish);
      // The logs do not say which exchange of a call ends a flush.
      may_refuse = may_refuse || (setup.has_sink && split.completed != nullptr &&
                                  is_of_evaluation(split.completed->step.operation));
    }
    if (!entry.error) return !must_refuse;
    return has_code(entry, ErrorCode::call_mismatch) && (must_refuse || may_refuse);
  }

  void check_rescue() {
    const Setup& setup = schedule_.setup;
    const bool of_pass = schedule_.rescue == Operation::save_evaluation;
    const bool snapshots_differ = of_pass && !setup.has_sink && schedule_.root_survives();
    for (std::size_t survivor = 0; survivor < rescues_.size(); ++survivor) {
      const auto rank = static_cast<std::size_t>(schedule_.survivors[survivor]);
      const Entry& entry = rescues_[survivor];
      if (!allows_outcome_of_rescue(entry))
        report(rank, entry, "is wrongly refused or accepted as a survivor", entry.text);
      if (entry.text != rescues_.front().text && (entry.error || !snapshots_differ))
        report(rank, entry, "ended in two ways as a survivor", entry.text);
      if (entry.error) continue;
      if (of_pass && setup.has_sink && receives_rows(rank)) check_sink_of_survivor(rank, entry);
      if (std::cmp_equal(rank, schedule_.loader_of_rescue()))
        compare(rank, entry, "saves wrongly as a survivor", entry.facts,
                expected_of_rescue(of_pass));
    }
  }

  Facts expected_of_rescue(bool of_pass) {
    const Setup& setup = schedule_.setup;
    const Contents contents = contents_of_survivors();
    if (!of_pass) return expected_of_metrics(contents);
    const Values ids = sorted_without_copies(contents.values);
    Facts expected = expected_of_rows(setup.verb, ids);
    expected["ids"] = expected["resumed"] = as_numbers(ids);
    expected["collected"] = as_numbers(setup.has_sink ? Values() : ids);
    expected["remaining"] = {static_cast<double>(setup.size ? *setup.size - std::ssize(ids) : 0)};
    return expected;
  }

  // It has each survivor's rows once, and may have had some of the others'.
  void check_sink_of_survivor(std::size_t rank, const Entry& entry) {
    Values due = entry.sunk;
    std::erase(due, -1);
    for (const Entry& survivor : rescues_) append_to(due, survivor.held.values);
    Values sunk = entry.sunk;
    std::ranges::sort(sunk);
    compare(rank, entry, "has wrong rows in its sink as a survivor", {{"ids", as_numbers(sunk)}},
            {{"ids", as_numbers(sorted_without_copies(due))}});
  }

  const Schedule& schedule_;
  const std::vector<Log>& history_;
  const std::vector<Entry>& rescues_;
  // What the calls that succeeded left for a rank to carry or to load.
  std::map<Time, Contents> left_at_;
  std::vector<std::string> findings_;
};

}  // namespace

std::vector<std::string> broken_promises(const Schedule& schedule, const History& history) {
  return Checker(schedule, history).findings();
}

}  // namespace rankwise::test
