#include "lessons/agreement.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "rankwise/base/text.hpp"

#include "stage/numbers.hpp"

namespace lessons {
namespace {

using rankwise::detail::concat;

constexpr std::array validation_losses{0.9, 0.6, 0.62, 0.65, 0.7, 0.8};
constexpr int epochs = validation_losses.size();

double validation_loss(int epoch) { return validation_losses[static_cast<std::size_t>(epoch)]; }

void report_epochs(Rank& rank, int trained, double& logged) {
  rank.report(concat("after epoch ", trained));
  if (rank.rank() == 0) logged = trained;
}

Task<> stop_on_rank_0(Rank& rank, int patience, double& logged) {
  int best = 0;
  int epoch = 0;
  for (bool stop = false; !stop && epoch < epochs; ++epoch) {
    rank.work(epoch, "epoch");
    co_await rank.all_reduce_gradients();
    if (rank.rank() != 0) continue;
    if (validation_loss(epoch) < validation_loss(best)) best = epoch;
    stop = epoch - best >= patience;
  }
  report_epochs(rank, epoch, logged);
}

Task<> stop_together(Rank& rank, int patience, double& logged) {
  rankwise::Metrics metrics(rank.group());
  rankwise::EarlyStopping stopping("loss", {.patience = patience});
  int epoch = 0;
  for (; !stopping.should_stop() && epoch < epochs; ++epoch) {
    rank.work(epoch, "epoch");
    co_await rank.all_reduce_gradients();
    metrics.mean("loss", validation_loss(epoch));
    stopping.update(co_await rank.call("sync", metrics.async_sync()));
  }
  report_epochs(rank, epoch, logged);
}

struct Entry {
  std::string name;
  double value;
};

std::vector<Entry> log_of(const Rank& rank, Names names) {
  std::vector<Entry> log{{"loss", 2}, {"accuracy", 0.5}};
  if (names == Names::reordered && rank.rank() > 0 && rank.rank() == rank.world_size() - 1)
    std::ranges::reverse(log);
  if (names == Names::extra && rank.rank() == 0) log.insert(log.begin(), {"aux", 100});
  return log;
}

void report_log(Rank& rank, const std::vector<Entry>& log, double& logged) {
  std::string text;
  for (const Entry& entry : log)
    text += concat(text.empty() ? "" : ", ", entry.name, " ", briefly(entry.value));
  rank.report(text);
  if (rank.rank() == 0) logged = std::ranges::find(log, "loss", &Entry::name)->value;
}

Task<> reduce_each_name(Rank& rank, Names names, double& logged) {
  rank.work(0);
  std::vector<Entry> log = log_of(rank, names);
  for (Entry& entry : log) {
    co_await rank.all_reduce(std::span(&entry.value, 1), entry.name);
    entry.value /= rank.world_size();
  }
  report_log(rank, log, logged);
}

Task<> sync_by_name(Rank& rank, Names names, double& logged) {
  rank.work(0);
  rankwise::Metrics metrics(rank.group());
  for (const Entry& entry : log_of(rank, names)) metrics.mean(entry.name, entry.value);
  const rankwise::Report report = co_await rank.call("sync", metrics.async_sync());
  std::vector<Entry> log;
  for (const auto& [name, value] : report) log.push_back({name, value});
  report_log(rank, log, logged);
}

template <class Setting>
using Logging = Task<> (*)(Rank&, Setting, double& logged);

// The truth is what the usual program logs when it is alone.
template <class Setting>
Comparison compare(int world_size, Setting setting, Logging<Setting> usual, Logging<Setting> ours) {
  require_within("ranks", world_size, 1, 4);
  double truth = no_number;
  const auto run = [&](int ranks, Logging<Setting> program) {
    double logged = no_number;
    Performance performance =
        perform({ranks}, [&](Rank& rank) { return program(rank, setting, logged); });
    if (std::isnan(truth)) truth = logged;
    return conclude(std::move(performance), judge(logged, {truth}));
  };
  return {run(1, usual).answer, run(world_size, usual), run(world_size, ours)};
}

}  // namespace

Comparison early_stopping_lesson(int world_size, int patience) {
  require_within("patience", patience, 1, 4);
  return compare<int>(world_size, patience, stop_on_rank_0, stop_together);
}

Comparison names_lesson(int world_size, Names names) {
  return compare<Names>(world_size, names, reduce_each_name, sync_by_name);
}

}  // namespace lessons
