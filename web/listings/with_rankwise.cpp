// The same jobs with rankwise, as the page shows them.
#include <rankwise/rankwise.hpp>

#include "trainer.hpp"

void last_batch(const rankwise::Group& group,
                const Loader& loader, int size) {
  // [last-batch]
  rankwise::Evaluation evaluation(group, {.size = size});
  for (const Samples& batch : loader) {
    rankwise::Batch rows = evaluation.batch(batch.ids);
    rows.mean("score", score(batch));
  }
  log("score", evaluation.finish().metrics["score"]);
  // [end]
}

rankwise::Rows order(const rankwise::Group& group,
                     const Loader& loader, int size) {
  // [order]
  rankwise::Evaluation evaluation(group, {.size = size});
  for (const Samples& batch : loader) {
    rankwise::Batch rows = evaluation.batch(batch.ids);
    rows.collect("output", score(batch));
  }

  // In dataset order, or an error that lists the gaps.
  return evaluation.finish().rows["output"];
  // [end]
}

void means(const rankwise::Group& group,
           const Floats& token_loss) {
  // [means]
  rankwise::Metrics metrics(group);
  metrics.mean("loss", token_loss);

  // Sums and counts travel. It divides once.
  log("loss", metrics.sync()["loss"]);
  // [end]
}

void shapes(rankwise::Metrics& metrics,
            const Eigen::ArrayXXi& input_ids, int pad_id) {
  // [shapes]
  // Each rank counts its own. No token travels.
  metrics.sum("tokens", input_ids != pad_id);
  log("tokens", metrics.sync()["tokens"]);
  // [end]
}

void early_stop(rankwise::Metrics& metrics, int epochs,
                int chosen_patience) {
  // [early-stop]
  rankwise::EarlyStopping stopping(
      "loss", {.patience = chosen_patience});
  for (int epoch = 0; epoch < epochs; ++epoch) {
    train();
    metrics.mean("loss", validation_losses());
    stopping.update(metrics.sync());
    if (stopping.should_stop()) {
      break;  // On every rank at once.
    }
  }
  // [end]
}

void names(rankwise::Metrics& metrics, const Stats& stats) {
  // [names]
  for (const auto& [name, value] : stats) {
    metrics.mean(name, value);
  }
  // One exchange, matched by name.
  for (const auto& [name, value] : metrics.sync()) {
    log(name, value);
  }
  // [end]
}

void uneven(const rankwise::Group& group, Stream& stream) {
  // [uneven]
  rankwise::Evaluation evaluation(group);
  while (const auto batch = stream.next()) {
    rankwise::Batch rows = evaluation.batch(batch->ids);
    rows.mean("score", score(*batch));
  }
  // The only call that communicates.
  log("score", evaluation.finish().metrics["score"]);
  // [end]
}

void training(const rankwise::Group& group, Stream& stream,
              const Samples& any_batch) {
  // [training]
  rankwise::Evaluation evaluation(group);
  rankwise::Lockstep lockstep(group);
  auto batch = stream.next();
  while (lockstep.next(batch.has_value())) {
    if (batch) {
      rankwise::Batch rows = evaluation.batch(batch->ids);
      rows.mean("score", train(*batch, 1));
    } else {
      train(any_batch, 0);  // With a weight of 0.
    }
    batch = stream.next();
  }
  log("score", evaluation.finish().metrics["score"]);
  // [end]
}

void malformed(const rankwise::Group& group,
               rankwise::Metrics& metrics, const Texts& prompts,
               const Texts& responses,
               const Eigen::ArrayXXf& table,
               const Floats& weights) {
  // [malformed]
  const rankwise::View rewards = table.row(0);
  rankwise::StepCheck(group, std::ssize(prompts))
      .list("responses", responses)
      .scores("rewards", rewards.shape())
      .run();  // Throws on every rank, or on none.

  // Any stride will do.
  metrics.mean("reward", rewards, {.weight = weights});
  // [end]
}

void rounding(rankwise::Metrics& metrics,
              const Eigen::ArrayXd& my_losses) {
  // [rounding]
  for (const double loss : my_losses) {
    metrics.mean("loss", loss);  // Never rounds.
  }
  log("loss", metrics.sync()["loss"]);  // Rounds once.
  // [end]
}

void replicas(const rankwise::Group& group, const Mask& mask,
              int data_rank, int context_rank,
              int context_size) {
  // [replicas]
  // Tokens differ along these two dimensions.
  const int shard = data_rank * context_size + context_rank;
  rankwise::Metrics metrics(group, {.shard = shard});
  metrics.sum("tokens", mask);
  log("tokens", metrics.sync()["tokens"]);
  // [end]
}
