// The usual recipes, as the page shows them.
#include <utility>

#include <mpi.h>

#include "trainer.hpp"

struct Job {
  MPI_Comm comm;
  int rank;
  int world;

  void last_batch(const Loader& loader) const {
    // [last-batch-torch last-batch-accelerate]
    float sum = 0, rows = 0;
    for (const Samples& batch : loader) {
      const Floats mine = score(batch);
      const int n = int(mine.size());
      Floats all(n * world);  // The filler too.
      MPI_Allgather(mine.data(), n, MPI_FLOAT, all.data(), n,
                    MPI_FLOAT, comm);
      sum += all.sum();
      rows += float(all.size());
    }
    log("score", sum / rows);
    // [end]
  }

  void gather_at_end(const Loader& loader) const {
    // [gather-at-end]
    const Floats mine = score_all(loader);
    const int n = int(mine.size());

    // All of rank 0's rows, then all of rank 1's,
    // with any filler among them.
    Floats outputs(n * world);
    MPI_Allgather(mine.data(), n, MPI_FLOAT, outputs.data(), n,
                  MPI_FLOAT, comm);
    // [end]
  }

  void gather_and_cut(const Loader& loader,
                      int dataset_size) const {
    // [gather-and-cut]
    const Floats mine = score_all(loader);
    const int n = int(mine.size());

    // All of rank 0's rows, then all of rank 1's...
    Floats outputs(n * world);
    MPI_Allgather(mine.data(), n, MPI_FLOAT, outputs.data(), n,
                  MPI_FLOAT, comm);
    // ...so the filler is not at the end.
    outputs.conservativeResize(dataset_size);
    // [end]
  }

  void for_metrics(const Loader& loader,
                   std::size_t dataset_size) const {
    // [for-metrics]
    std::vector<float> outputs;
    // The ranks take whole batches in turn...
    for (const Samples& batch : loader) {
      const Floats mine = score(batch);
      const int n = int(mine.size());
      Floats all(n * world);
      MPI_Allgather(mine.data(), n, MPI_FLOAT, all.data(), n,
                    MPI_FLOAT, comm);
      outputs.insert(outputs.end(), all.begin(), all.end());
    }
    // ...so the filler is at the end.
    outputs.resize(dataset_size);
    // [end]
  }

  void for_metrics_once(const Loader& loader, int dataset_size,
                        int batch_size) const {
    // [for-metrics-once]
    const Floats mine = score_all(loader);
    const int n = int(mine.size());
    Floats outputs(n * world);
    MPI_Allgather(mine.data(), n, MPI_FLOAT, outputs.data(), n,
                  MPI_FLOAT, comm);

    // Cut as if it were the last batch alone.
    const int rest = dataset_size % (batch_size * world);
    if (rest > 0) outputs.conservativeResize(rest);
    // [end]
  }

  void rank_0(const Floats& token_loss) const {
    // [rank-0]
    if (rank == 0) {
      log("loss", token_loss.mean());  // It speaks for all.
    }
    // [end]
  }

  void mean_of_means(const Floats& token_loss) const {
    // [mean-of-means]
    float loss = token_loss.mean();

    // Each rank has one vote, however few its tokens.
    MPI_Allreduce(MPI_IN_PLACE, &loss, 1, MPI_FLOAT, MPI_SUM,
                  comm);
    log("loss", loss / float(world));
    // [end]
  }

  void pad_none(const Eigen::ArrayXXi& input_ids,
                int pad_id) const {
    // [pad-none]
    // Each rank has its own n.
    const int n = int(input_ids.size());
    Eigen::ArrayXi all(n * world);
    MPI_Allgather(input_ids.data(), n, MPI_INT, all.data(), n,
                  MPI_INT, comm);
    log("tokens", double((all != pad_id).count()));
    // [end]
  }

  void pad_maximum(const Eigen::ArrayXXi& input_ids, int pad_id,
                   int chosen_length) const {
    // [pad-maximum]
    const Eigen::ArrayXXi padded =
        pad(input_ids, chosen_length, pad_id);
    const int n = int(padded.size());
    Eigen::ArrayXi all(n * world);
    MPI_Allgather(padded.data(), n, MPI_INT, all.data(), n,
                  MPI_INT, comm);
    log("tokens", double((all != pad_id).count()));
    // [end]
  }

  void pad_longest(const Eigen::ArrayXXi& input_ids,
                   int pad_id) const {
    // [pad-longest]
    int longest = int(input_ids.cols());
    MPI_Allreduce(MPI_IN_PLACE, &longest, 1, MPI_INT, MPI_MAX,
                  comm);
    const Eigen::ArrayXXi padded =
        pad(input_ids, longest, pad_id);
    const int n = int(padded.size());
    Eigen::ArrayXi all(n * world);
    MPI_Allgather(padded.data(), n, MPI_INT, all.data(), n,
                  MPI_INT, comm);
    log("tokens", double((all != pad_id).count()));
    // [end]
  }

  void early_stop(int epochs, int chosen_patience) const {
    // [early-stop]
    for (int epoch = 0; epoch < epochs; ++epoch) {
      train();  // All-reduces the gradients.
      if (rank == 0 &&
          epochs_since_best(validate()) >= chosen_patience) {
        break;  // The others train on.
      }
    }
    // [end]
  }

  void names(
      std::vector<std::pair<std::string, float>>& stats) const {
    // [names]
    // Calls pair up by order. No name is sent.
    for (auto& [name, value] : stats) {
      MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_FLOAT, MPI_SUM,
                    comm);
      log(name, value / float(world));
    }
    // [end]
  }

  void uneven(Stream& stream, int n) const {
    // [uneven]
    while (const auto batch = stream.next()) {
      const Floats mine = score(*batch);
      Floats all(n * world);
      // One call a batch, and a rank has more batches.
      MPI_Allgather(mine.data(), n, MPI_FLOAT, all.data(), n,
                    MPI_FLOAT, comm);
    }
    // [end]
  }

  void training(Stream& stream, int n) const {
    // [training]
    while (const auto batch = stream.next()) {
      // It all-reduces the gradients, and hangs
      // once another rank has run out.
      const Floats mine = train(*batch, 1);
      Floats all(n * world);
      MPI_Allgather(mine.data(), n, MPI_FLOAT, all.data(), n,
                    MPI_FLOAT, comm);
    }
    // [end]
  }

  void malformed(const Texts& prompts, const Texts& responses,
                 Eigen::ArrayXXf& table) const {
    // [malformed]
    // A short list means fewer steps on this rank.
    for (std::size_t i = 0; i < responses.size(); ++i) {
      train(prompts[i], responses[i]);
    }

    // In Eigen it is the rows that have a stride.
    auto rewards = table.row(0);
    MPI_Allreduce(MPI_IN_PLACE, rewards.data(),
                  int(rewards.size()), MPI_FLOAT, MPI_SUM,
                  comm);
    // [end]
  }

  void float32(const Floats& my_losses,
               float dataset_size) const {
    // [float32]
    float total = 0;
    for (const float loss : my_losses) {
      total += loss;  // Rounds every time.
    }
    MPI_Allreduce(MPI_IN_PLACE, &total, 1, MPI_FLOAT, MPI_SUM,
                  comm);
    log("loss", total / dataset_size);
    // [end]
  }

  void float64(const Eigen::ArrayXd& my_losses,
               double dataset_size) const {
    // [float64]
    double total = 0;
    for (const double loss : my_losses) {
      total += loss;  // Rounds every time.
    }
    MPI_Allreduce(MPI_IN_PLACE, &total, 1, MPI_DOUBLE, MPI_SUM,
                  comm);
    log("loss", total / dataset_size);
    // [end]
  }

  void all_ranks(const Mask& mask) const {
    // [all-ranks]
    int tokens = int(mask.count());
    // Each tensor-parallel rank adds the same tokens.
    MPI_Allreduce(MPI_IN_PLACE, &tokens, 1, MPI_INT, MPI_SUM,
                  comm);
    // [end]
  }

  static void data_ranks(const Mask& mask, MPI_Comm data_comm) {
    // [data-ranks]
    int tokens = int(mask.count());
    // The other slices of each sequence are left out.
    MPI_Allreduce(MPI_IN_PLACE, &tokens, 1, MPI_INT, MPI_SUM,
                  data_comm);
    // [end]
  }

  void one_copy(const Mask& mask, int tensor_rank) const {
    // [one-copy]
    // The other tensor-parallel ranks have the same.
    int tokens = tensor_rank == 0 ? int(mask.count()) : 0;
    MPI_Allreduce(MPI_IN_PLACE, &tokens, 1, MPI_INT, MPI_SUM,
                  comm);
    // [end]
  }
};
