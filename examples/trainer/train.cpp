#include "train.hpp"

#include <algorithm>
#include <cmath>
#include <csignal>
#include <iostream>
#include <numeric>
#include <random>
#include <sstream>

#include <ATen/TensorOperators.h>
#include <ATen/core/grad_mode.h>

#include "rankwise/torch.hpp"

#include "model.hpp"
#include "replicas.hpp"

namespace trainer {
namespace {

using Ids = std::vector<std::int64_t>;
using Dataset = std::vector<Ids>;

constexpr std::size_t longest_line = 512;

at::Tensor labels_of(const Dataset& dataset, const Ids& ids) {
  rankwise::Rows lines;
  for (const std::int64_t id : ids) lines.push_back(dataset[static_cast<std::size_t>(id)]);
  return rankwise::to_tensor(rankwise::pad(lines, {.fill = no_label}).values);
}

// In one piece, so that the lines of several ranks do not mix.
void print(const auto&... parts) {
  std::ostringstream line;
  (line << ... << parts) << '\n';
  std::cout << line.str() << std::flush;
}

class Trainer {
 public:
  Trainer(const rankwise::Group& group, const Replicas& replicas,
          const std::vector<std::string>& lines, const Settings& settings)
      : group_(group), replicas_(replicas), settings_(settings) {
    for (std::size_t i = 0; i < lines.size(); ++i) {
      Ids& bytes = (i % 5 == 4 ? held_out_ : training_).emplace_back();
      for (const char byte : lines[i].substr(0, longest_line))
        bytes.push_back(static_cast<unsigned char>(byte));
    }
  }

  void run() {
    log("device=", replicas_.device(), " ranks=", group_.size());
    rankwise::EarlyStopping stopping("loss", {.patience = settings_.patience, .min_change = 0.01});
    for (std::int64_t epoch = 1; epoch <= settings_.most_epochs; ++epoch) {
      train_epoch(epoch);
      const rankwise::Report held_out = evaluate();
      const bool best = stopping.update(held_out);  // The moment to save a checkpoint.
      log("epoch ", epoch, ": ", held_out, best ? " (best)" : "");
      if (stopping.should_stop()) break;
    }
    print("rank ", group_.rank(), " stopped at step ", loop_.steps(),
          ": best=", stopping.best().value_or(rankwise::Number(std::nan(""))),
          " checksum=", checksum());
  }

 private:
  void train_epoch(std::int64_t epoch) {
    Ids order(training_.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::shuffle(order, std::mt19937_64(static_cast<std::uint64_t>(epoch)));
    // It does not pad, so some ranks may have a batch fewer.
    const auto loader = rankwise::Plan::strided(
        std::ssize(order),
        {.batch_size = settings_.batch_size, .world_size = group_.size(), .order = order});

    const std::int64_t batches = loader.steps(group_.rank());
    for (std::int64_t index = 0; loop_.next(index < batches); ++index) {
      // A filler step runs the model on any line, and none of its tokens count.
      const Ids ids = loop_.filler() ? Ids{0} : loader.batch(group_.rank(), index);
      at::Tensor labels = labels_of(training_, ids);
      if (loop_.filler()) labels.fill_(no_label);
      train_step(labels, std::ssize(ids));
    }
  }

  void train_step(at::Tensor labels, std::int64_t batch_size) {
    const std::int64_t step = loop_.steps();
    if (settings_.bad_batch == std::pair(group_.rank(), step)) labels = labels.slice(0, 1);
    rankwise::TensorCheck(group_, batch_size, replicas_.device())
        .field("labels", labels)
        .run({.step = step});

    const at::Tensor token_loss = model_.token_loss(labels);
    const at::Tensor real = labels != no_label;
    token_loss.sum().backward();
    replicas_.average_gradients(model_.parameters(), real.sum());
    model_.update();

    metrics_.mean("loss", token_loss, {.mask = real});
    metrics_.total("tokens_seen", real);
    if (settings_.kill.second == step) {
      // A rank's device can finish before its gradients have reached the others, so all wait.
      metrics_.local();
      group_.all(true);
      if (settings_.kill.first == group_.rank()) std::raise(SIGKILL);
    }
    if (step % settings_.log_every == 0) log("step ", step, ": ", metrics_.sync({.step = step}));
  }

  rankwise::Report evaluate() const {
    const at::NoGradGuard no_gradients;
    // This loader pads, as torch's does. The evaluation drops the filler again.
    const auto loader = rankwise::Plan::distributed_sampler(
        std::ssize(held_out_), {.batch_size = settings_.batch_size, .world_size = group_.size()});
    rankwise::Evaluation evaluation(group_, {.plan = loader});
    for (const Ids& ids : loader.batches(group_.rank())) {
      const at::Tensor labels = labels_of(held_out_, ids).to(replicas_.device());
      rankwise::Batch rows = evaluation.batch();
      rows.mean("loss", model_.token_loss(labels), {.mask = labels != no_label});
      rows.sum("tokens", labels != no_label);
    }
    return evaluation.finish({.step = loop_.steps()}).metrics;
  }

  // The exact sum of this rank's weights, which shows that the replicas have stayed alike.
  rankwise::Number checksum() const {
    rankwise::Metrics weights(group_);
    for (const at::Tensor& parameter : model_.parameters()) weights.sum("weights", parameter);
    return weights.local()["weights"];
  }

  // Every rank has the results. Only printing belongs to one.
  void log(const auto&... parts) const {
    if (group_.rank() == 0) print(parts...);
  }

  const rankwise::Group& group_;
  const Replicas& replicas_;
  const Settings& settings_;
  Dataset training_;
  Dataset held_out_;
  Model model_{replicas_.device()};
  rankwise::Metrics metrics_{group_};
  rankwise::Lockstep loop_{group_};
};

}  // namespace

void train(const example::Place& place, const std::vector<std::string>& lines,
           const Settings& settings) {
  const rankwise::GroupOptions options{.timeout = std::chrono::seconds(settings.timeout_seconds)};
  const rankwise::Group group = rankwise::from_store(place.store, place.rank, place.size, options);
  try {
    const Replicas replicas(place, options.timeout);
    const rankwise::Group used =
        settings.borrow ? rankwise::borrow_torch(replicas.backend(), replicas.device(), options)
                        : group;
    Trainer(used, replicas, lines, settings).run();
  } catch (const rankwise::AgreedError&) {
    throw;
  } catch (const std::exception& error) {
    // This tells the other ranks. If the all-reduce failed because one has died, it names that one.
    if (!group.closed()) group.fail(error);
    throw;
  }
}

}  // namespace trainer
