#include "lessons/means.hpp"

#include <numeric>

#include "stage/numbers.hpp"

namespace lessons {
namespace {

using MeanProgram = Task<> (*)(Rank&, const MeansSettings&, double& logged);

std::vector<double> token_losses(const MeansSettings& settings, int rank) {
  const auto index = static_cast<std::size_t>(rank);
  std::vector<double> losses(static_cast<std::size_t>(settings.tokens[index]),
                             settings.losses[index]);
  return losses;
}

Task<> usual_mean(Rank& rank, const MeansSettings& settings, double& logged) {
  const std::vector<double> losses = token_losses(settings, rank.rank());
  double mean = std::reduce(losses.begin(), losses.end()) / static_cast<double>(losses.size());
  if (settings.average_ranks) {
    co_await rank.all_reduce(std::span(&mean, 1));
    mean /= rank.world_size();
  }
  if (rank.rank() == 0) logged = mean;
}

Task<> rankwise_mean(Rank& rank, const MeansSettings& settings, double& logged) {
  rankwise::Metrics metrics(rank.group());
  metrics.mean("loss", token_losses(settings, rank.rank()));
  const rankwise::Report report = co_await rank.call("sync", metrics.async_sync());
  logged = report["loss"];
}

double logged_by(MeanProgram program, const MeansSettings& settings) {
  double logged = no_number;
  perform({.world_size = 2, .timed = false},
          [&](Rank& rank) { return program(rank, settings, logged); });
  return logged;
}

// A rank's say is what the program logs when that rank's loss is 1 and the other's is 0.
Weighing weigh(MeanProgram program, const MeansSettings& settings) {
  Weighing weighing{{}, logged_by(program, settings)};
  for (std::size_t rank = 0; rank < settings.losses.size(); ++rank) {
    MeansSettings probe = settings;
    probe.losses = {};
    probe.losses[rank] = 1;
    const double share = logged_by(program, probe);
    weighing.ranks.push_back({settings.losses[rank], share, with_digits(100 * share, 3) + "%"});
  }
  return weighing;
}

Run run_of(const Weighing& weighing, const Truth& truth) {
  return {judge(weighing.result, truth, "Rank 0 has " + weighing.ranks[0].percent + " of the say"),
          {}};
}

}  // namespace

MeansLesson means_lesson(const MeansSettings& settings) {
  for (const int tokens : settings.tokens) require_within("tokens", tokens, 1, 2000);
  for (const double loss : settings.losses) require_within("loss", loss, 0, 5);
  std::vector<double> all = token_losses(settings, 0);
  all.insert(all.end(), static_cast<std::size_t>(settings.tokens[1]), settings.losses[1]);
  const Truth truth = exact_mean(all);

  const Weighing theirs = weigh(usual_mean, settings);
  const Weighing ours = weigh(rankwise_mean, settings);
  return {{judge(truth.value, truth, counted(std::ssize(all), "token")), run_of(theirs, truth),
           run_of(ours, truth)},
          theirs,
          ours};
}

}  // namespace lessons
