// Runs a schedule on the simulator, and logs what each rank held and saw.
#include <algorithm>
#include <bit>
#include <map>
#include <set>
#include <stdexcept>

#include "rankwise/base/wire.hpp"
#include "rankwise/metrics/started_sync.hpp"
#include "rankwise/protocol/channel.hpp"

#include "faults/history.hpp"
#include "support/device.hpp"

namespace rankwise::test {
namespace {

using Snapshot = std::vector<std::byte>;

struct SinkError : std::runtime_error {
  SinkError() : std::runtime_error("the disk is full") {}
};

std::string digest(std::span<const std::byte> bytes) {
  return std::to_string(bytes.size()) + " bytes #" + std::to_string(detail::checksum(bytes));
}

std::string digest(const Report& report) {
  std::uint64_t state = 0;
  for (const auto& [name, value] : report)
    state = (state * 31) + std::bit_cast<std::uint64_t>(static_cast<double>(value));
  return std::to_string(report.size()) + " results #" + std::to_string(state);
}

Values values_of(const Rows& rows) {
  return rows.empty() ? Values() : rows.elements().to_vector<std::int64_t>();
}

Facts facts_of(const Report& report) {
  Facts facts;
  for (const auto& [name, value] : report) {
    // The accuracy stands for all the scores of classify.
    if (name.find('_') == std::string::npos) facts[name] = {static_cast<double>(value)};
  }
  for (const std::string& warning : report.warnings()) facts[warning] = {};
  return facts;
}

Facts facts_of(const EvaluationResult& result) {
  Facts facts = facts_of(result.metrics);
  facts["ids"] = as_numbers(result.ids);
  facts["collected"] = as_numbers(result.rows.empty() ? Values() : values_of(result.rows["value"]));
  return facts;
}

// One rank's program. It goes on after errors, as the most careless trainer would.
class Trainer {
 public:
  Trainer(const Group& group, const Schedule& schedule)
      : schedule_(schedule),
        group_(group),
        program_(schedule.programs[static_cast<std::size_t>(group.rank())]),
        metrics_(group),
        evaluation_(new_evaluation()) {}
  // Its sink points to it.
  Trainer(const Trainer&) = delete;
  Trainer& operator=(const Trainer&) = delete;
  ~Trainer() = default;

  Task<Log> run() {
    log_.reserve(program_.steps.size());
    for (const Step& step : program_.steps) {
      Entry& entry = log_.emplace_back(Entry{.step = step});
      // A flush that offers its sink a chunk again could otherwise end after checks alone.
      late_by_ = refused_.empty() ? step.late_by : std::nullopt;
      device_.late_by = device_.waits + late_by_.value_or(0);
      co_await attempt(entry, record_and_call(entry));
      const bool is_started = !unread_.empty() && unread_.back().entry == &entry;
      if (is_started && &step != &program_.steps.back() && !restart_may_be_due()) continue;

      co_await read_started_syncs();
      if (!is_started) conclude(entry, now(), group_.closed());
      // More refusals would show nothing new, and exceptions are slow.
      if (entry.error && entry.error->code() == ErrorCode::group_closed) break;
    }
    co_return std::move(log_);
  }

  int restarts() const { return restarts_; }

  Task<Entry> rescue(Operation operation, Group survivors) {
    const bool of_metrics = operation == Operation::save_metrics;
    Entry entry{.step = {operation, 0, std::nullopt}, .held = of_metrics ? window_ : pass_};
    sink_may_throw_ = false;
    try {
      const CallOptions options;
      const SaveOptions save_options;
      Task<Snapshot> saving = of_metrics ? metrics_.async_save(survivors, options)
                                         : evaluation_.async_save(survivors, save_options);
      const Snapshot snapshot = co_await saving;
      entry.text = digest(snapshot);
      if (loads_rescue())
        entry.facts = of_metrics ? resumed_metrics(snapshot) : resumed_pass(snapshot);
    } catch (const AgreedError& error) {
      note(entry, Entry::End::agreed_error, error);
    }
    entry.sunk = sunk_;
    co_return entry;
  }

 private:
  struct Checkpoint {
    Snapshot bytes;
    Time made;
  };

  struct Unread {
    Entry* entry;
    PendingReport pending;
  };

  Time now() const { return detail::channel_of(group_)->exchanges(); }

  Task<> attempt(Entry& entry, Task<> work) {
    try {
      co_await work;
    } catch (const AgreedError& error) {
      note(entry, Entry::End::agreed_error, error);
    } catch (const TransportError& error) {
      note(entry, Entry::End::transport_error, error);
    } catch (const InputError& error) {
      note(entry, Entry::End::local_error, error);
    } catch (const SinkError&) {
      entry.end = Entry::End::sink_threw;
    }
  }

  Task<> record_and_call(Entry& entry) {
    entry.held = record(entry.step);
    entry.sunk = sunk_;
    entry.refused = refused_;
    if (is_of_metrics(entry.step.operation)) {
      for (const Unread& unread : unread_) unread.entry->overtaken = true;
    }
    co_await call(entry);
  }

  // All ranks restart after the same call, so none may have gone on past it.
  bool restart_may_be_due() const {
    const std::size_t last = successes_ + unread_.size() - 1;
    return last < schedule_.restarts.size() && schedule_.restarts[last];
  }

  static Task<> read(const Unread& unread) {
    const Report report = co_await unread.pending.async_result();
    unread.entry->facts = facts_of(report);
  }

  Task<> read_started_syncs() {
    for (const Unread& unread : unread_) co_await attempt(*unread.entry, read(unread));
    for (const auto& [entry, pending] : std::exchange(unread_, {})) {
      // Only the last call can have left the group as it is now.
      const bool closed =
          entry == &log_.back() ? group_.closed() : entry->end == Entry::End::transport_error;
      conclude(*entry, detail::sync_of(pending).ended_at(), closed);
    }
  }

  Values fresh_values(int count) {
    Values values;
    for (; count > 0; --count) values.push_back((++values_made_ * group_.size()) + group_.rank());
    return values;
  }

  // Every array that rankwise gets is made here.
  View array(Values values, std::int64_t (*property)(std::int64_t) = nullptr) {
    if (property != nullptr) std::ranges::transform(values, values.begin(), property);
    return late_by_ ? device_.send(std::move(values)) : View(std::move(values));
  }

  Evaluation new_evaluation() {
    EvaluationOptions options{.size = schedule_.setup.size,
                              .allow_missing = true,
                              .allow_repeats = schedule_.setup.has_copies,
                              .root = schedule_.setup.root};
    if (schedule_.setup.has_sink) options.sink = [this](const Chunk& chunk) { sink(chunk); };
    return Evaluation(group_, std::move(options));
  }

  void sink(const Chunk& chunk) {
    Values rows = chunk.ids.to_vector();
    if (chunk.rows.empty() || values_of(chunk.rows["value"]) != rows) std::ranges::fill(rows, -1);
    if (sink_may_throw_ && std::ranges::count(program_.sink_throws_at, chunks_offered_++) > 0) {
      refused_ = std::move(rows);
      throw SinkError();
    }
    refused_.clear();
    sunk_.insert(sunk_.end(), rows.begin(), rows.end());
  }

  Holding record(const Step& step) {
    // Higher ranks have less, and often nothing. The amount of a broadcast is bytes, and so is
    // that of a failure in its place: as many values would take later ids past the dataset's size.
    const bool single = step.operation == Operation::broadcast || step.operation == Operation::fail;
    Values values = fresh_values(single ? 1 : step.amount - group_.rank());
    if (is_of_metrics(step.operation)) {
      for (const std::int64_t value : values) metrics_.sum(metric_of(value), value);
      if (!values.empty()) metrics_.total("total", array(values));
    }
    if (!is_of_evaluation(step.operation)) return {std::move(values), std::nullopt};

    if (schedule_.setup.has_copies && !pass_.values.empty()) values.push_back(pass_.values.front());
    for (auto first = values.begin(); first != values.end();) {
      const auto last = first + std::min<std::ptrdiff_t>(values.end() - first, 8);
      record_batch(Values(first, last));
      first = last;
    }
    return pass_;
  }

  void record_batch(const Values& values) {
    const View x = array(values);
    Batch rows = evaluation_.batch(x);
    rows.collect("value", x);
    rows.sum("sum", x);
    switch (schedule_.setup.verb) {
      case Verb::mean:
        rows.mean("x", x, {.mask = array(values, mask_of), .weight = array(values, weight_of)});
        break;
      case Verb::mean_by_key: rows.mean("x", x, {.by = array(values, key_of)}); break;
      case Verb::min: rows.min("x", x); break;
      case Verb::max: rows.max("x", x); break;
      case Verb::count: rows.count("x", x, {.mask = array(values, mask_of)}); break;
      case Verb::ratio: rows.ratio("x", x, array(values, weight_of)); break;
      case Verb::var: rows.var("x", x); break;
      case Verb::std: rows.std("x", x); break;
      case Verb::median: rows.median("x", x); break;
      case Verb::auroc: rows.auroc("x", array(values, score_of), array(values, label_of)); break;
      case Verb::classify:
        rows.classify("x", array(values, prediction_of), array(values, label_of), 2);
        break;
    }
    pass_.values.insert(pass_.values.end(), values.begin(), values.end());
  }

  Task<> call(Entry& entry) {
    const Operation operation = entry.step.operation;
    if (is_of_metrics(operation)) return call_metrics(entry);
    if (is_of_evaluation(operation)) return call_evaluation(entry);
    const bool reduces = operation >= Operation::moments && operation <= Operation::count_tokens;
    return reduces ? call_reduction(entry) : call_group(entry);
  }

  Task<> call_metrics(Entry& entry) {
    if (entry.step.is_started) {
      unread_.push_back({&entry, metrics_.start_sync({.step = entry.step.number})});
    } else if (entry.step.operation == Operation::sync) {
      const SyncOptions options{.step = entry.step.number};
      const Report report = co_await metrics_.async_sync(options);
      entry.facts = facts_of(report);
    } else {
      const CallOptions options{.step = entry.step.number};
      const Snapshot snapshot = co_await metrics_.async_save(options);
      entry.text = digest(snapshot);
      just_saved_ = snapshot;
    }
  }

  Task<> call_evaluation(Entry& entry) {
    if (entry.step.operation == Operation::finish) {
      const FinishOptions options{.step = entry.step.number};
      const EvaluationResult result = co_await evaluation_.async_finish(options);
      entry.text = digest(result.metrics);
      entry.facts = facts_of(result);
      entry.facts["repeats"] = {static_cast<double>(result.coverage.repeats)};
    } else if (entry.step.operation == Operation::save_evaluation) {
      const SaveOptions options{.step = entry.step.number};
      const Snapshot snapshot = co_await evaluation_.async_save(options);
      // Otherwise the root's snapshot has rows that the others' lack.
      if (schedule_.setup.has_sink || !schedule_.setup.root) entry.text = digest(snapshot);
      saved_pass_ = {snapshot, now()};
    } else {
      const FlushOptions options;
      co_await evaluation_.async_flush(options);
    }
  }

  Task<> call_reduction(Entry& entry) {
    const View values = array(entry.held.values);
    const View mask = array(entry.held.values, mask_of);
    if (entry.step.operation == Operation::moments) {
      const Keys keys = array(entry.held.values, key_of);
      const MomentsOptions options{.mask = mask, .step = entry.step.number};
      const Moments moments = co_await async_moments_by_key(group_, values, keys, options);
      entry.facts = {
          {"mean", moments.mean}, {"std", moments.std}, {"count", as_numbers(moments.count)}};
    } else if (entry.step.operation == Operation::whiten) {
      const WhitenOptions options{.mask = mask, .step = entry.step.number};
      const View whitened = co_await async_whiten(group_, values, options);
      entry.facts["whitened"] = whitened.to_vector<double>();
    } else {
      const CountOptions options{.step = entry.step.number};
      const std::span<const View> masks(&mask, 1);
      const std::int64_t tokens = co_await async_count_tokens(group_, masks, options);
      entry.facts["tokens"] = {static_cast<double>(tokens)};
    }
  }

  Task<> call_group(Entry& entry) {
    const Step step = entry.step;
    const Values& values = entry.held.values;
    const CallOptions options{.step = step.number};
    if (step.operation == Operation::gather) {
      const Rows mine = array(values);
      const Gathered all = co_await group_.async_gather(mine, options);
      entry.facts = {{"rows", as_numbers(values_of(all.rows))}, {"counts", as_numbers(all.counts)}};
    } else if (step.operation == Operation::broadcast) {
      const Rows mine =
          std::to_string(values.front()) +
          std::string(static_cast<std::size_t>(group_.rank() == 0 ? step.amount : 0), 'x');
      const BroadcastOptions broadcast_options{.step = step.number};
      const Rows root = co_await group_.async_broadcast(mine, broadcast_options);
      entry.text = digest(root.bytes(0));
      entry.facts["rows"] = {std::stod(std::string(root.text(0).substr(0, 20)))};
    } else if (step.operation == Operation::lockstep) {
      Lockstep lockstep(group_);
      const bool goes_on = co_await lockstep.async_next(!values.empty());
      entry.facts = {{"vote", {goes_on ? 1.0 : 0.0}}, {"filler", {lockstep.filler() ? 1.0 : 0.0}}};
    } else if (step.operation == Operation::fail) {
      const std::runtime_error cause(
          std::string(static_cast<std::size_t>(step.amount % 61) * 10, '!'));
      co_await group_.async_fail(cause);
    } else {
      Task<bool> voting = step.operation == Operation::any
                              ? group_.async_any(!values.empty(), options)
                              : group_.async_all(!values.empty(), options);
      const bool vote = co_await voting;
      entry.facts["vote"] = {vote ? 1.0 : 0.0};
    }
  }

  static void note(Entry& entry, Entry::End end, const Error& error) {
    entry.end = end;
    entry.text = error.what();
    entry.error = error;
  }

  // What a call held is known only once the calls before it have ended, and so is its checkpoint.
  void keep_books_of_metrics(Entry& entry) {
    window_.values.insert(window_.values.end(), entry.held.values.begin(), entry.held.values.end());
    entry.held = window_;
    if (entry.end != Entry::End::result) return;
    if (entry.step.operation == Operation::save_metrics) {
      saved_metrics_ = {std::move(just_saved_), entry.ended};
      return;
    }
    window_ = {{}, entry.ended};
    if (schedule_.setup.snapshots_after_sync) saved_metrics_ = {metrics_.snapshot(), entry.ended};
  }

  // For each call, in order.
  void conclude(Entry& entry, Time ended, bool closed) {
    const Operation operation = entry.step.operation;
    device_.catch_up();
    entry.began = std::exchange(last_ended_, ended);
    entry.ended = ended;
    entry.closed = closed;
    if (&entry == &log_.back()) {
      entry.sunk = sunk_;
      entry.refused = refused_;
    }
    if (is_of_metrics(operation)) keep_books_of_metrics(entry);
    if (entry.end != Entry::End::result) {
      if (is_of_metrics(operation)) entry.facts = facts_of(metrics_.local());
      if (is_of_evaluation(operation)) entry.facts = facts_of(evaluation_.local());
      return;
    }
    if (operation == Operation::finish) begin_pass(std::nullopt);
    if (operation == Operation::flush || operation == Operation::fail) return;
    if (const std::optional<Restart>& next = schedule_.restarts.at(successes_++)) restart(*next);
  }

  void begin_pass(std::optional<Time> base) {
    pass_ = {{}, base};
    sunk_.clear();
    refused_.clear();
  }

  // Each rank reads its own checkpoint. What has none yet goes on as it is.
  void restart(const Restart& how) {
    ++restarts_;
    const bool loads = std::ranges::count(how.loaders, group_.rank()) > 0;
    const bool renews = !loads || !how.in_place;
    if (saved_metrics_) {
      if (renews) metrics_ = Metrics(group_);
      if (loads) metrics_.load(saved_metrics_->bytes);
      window_ = {{}, loads ? std::optional(saved_metrics_->made) : std::nullopt};
    }
    if (saved_pass_) {
      const Checkpoint& saved = *saved_pass_;
      if (renews) evaluation_ = new_evaluation();
      if (loads) evaluation_.load(saved.bytes);
      begin_pass(loads ? std::optional(saved.made) : std::nullopt);
    }
  }

  bool loads_rescue() const { return group_.rank() == schedule_.loader_of_rescue(); }

  static Facts resumed_metrics(const Snapshot& snapshot) {
    Metrics metrics(Group::solo());
    metrics.load(snapshot);
    return facts_of(metrics.local());
  }

  Facts resumed_pass(const Snapshot& snapshot) const {
    const Setup& setup = schedule_.setup;
    EvaluationOptions options{.size = setup.size, .allow_missing = true};
    if (setup.has_sink) options.sink = [](const Chunk& /*chunk*/) {};
    Evaluation evaluation(Group::solo(), std::move(options));
    evaluation.load(snapshot);
    const std::vector<double> resumed = as_numbers(evaluation.resumed());
    const std::int64_t remaining = setup.size ? evaluation.remaining().size() : 0;
    Facts facts = facts_of(evaluation.finish());
    facts["resumed"] = resumed;
    facts["remaining"] = {static_cast<double>(remaining)};
    return facts;
  }

  const Schedule& schedule_;
  Group group_;
  const Program& program_;
  Device device_;  // Before all that holds its copies.
  std::optional<int> late_by_;
  Metrics metrics_;
  Evaluation evaluation_;
  std::optional<Checkpoint> saved_metrics_;
  std::optional<Checkpoint> saved_pass_;
  Snapshot just_saved_;
  Log log_;
  std::vector<Unread> unread_;
  Time last_ended_ = 0;

  // The program's own books, which owe nothing to what rankwise returns.
  Holding window_;
  Holding pass_;
  std::int64_t values_made_ = 0;
  std::size_t successes_ = 0;
  int restarts_ = 0;

  bool sink_may_throw_ = true;
  int chunks_offered_ = 0;
  Values sunk_;
  Values refused_;
};

}  // namespace

History play(const Schedule& schedule) {
  std::map<int, Trainer> trainers;
  const auto program = [&](const Group& group) {
    return trainers.try_emplace(group.rank(), group, schedule).first->second.run();
  };
  const auto world_size = static_cast<int>(schedule.programs.size());
  History history{sim::run(world_size, program, {.faults = schedule.faults}).results()};

  // Ranks of which only some have gone back to a checkpoint have no books in common.
  std::set<int> restarts;
  for (const int rank : schedule.survivors) restarts.insert(trainers.at(rank).restarts());
  const bool failed =
      std::ranges::any_of(history.logs, [](const Log& log) { return log.back().closed; });
  if (!failed || !schedule.rescue || restarts.size() > 1) return history;
  const auto rescue = [&, operation = *schedule.rescue](const Group& group) {
    const int rank = schedule.survivors[static_cast<std::size_t>(group.rank())];
    return trainers.at(rank).rescue(operation, group);
  };
  history.rescues = sim::run(static_cast<int>(schedule.survivors.size()), rescue).results();
  return history;
}

}  // namespace rankwise::test
