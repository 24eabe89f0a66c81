// A trainer's logging, checkpoint and evaluation in C11, with a formula in place of a model.
//
//     mpiexec -n 3 ./trainer CHECKPOINT
//
// It prints the same digits on any number of ranks. A second run carries on from the checkpoint.
#include <mpi.h>
#include <rankwise.h>
#include <stdio.h>
#include <stdlib.h>

enum { SAMPLES = 50, STEPS = 2, B = 4, T = 8 };

static void check(rankwise_status status) {
  if (status == RANKWISE_OK) return;
  fprintf(stderr, "rankwise: %s\n", rankwise_last_error()->message);
  MPI_Abort(MPI_COMM_WORLD, 1);
}

typedef struct {
  int ids[B];
  float losses[B][T];
  unsigned char is_token[B][T];
  int predictions[B];
} Batch;

static void forward(Batch* batch) {
  for (int b = 0; b < B; b++) {
    const int id = batch->ids[b];
    for (int t = 0; t < T; t++) {
      batch->losses[b][t] = (float)((id * 7 + t * 3) % 11) / 10;
      batch->is_token[b][t] = t <= id % T;
    }
    batch->predictions[b] = id * id % 10;
  }
}

static void load(rankwise_metrics* metrics, const char* path) {
  static char bytes[1 << 16];
  FILE* file = fopen(path, "rb");
  if (file == NULL) return;
  const size_t size = fread(bytes, 1, sizeof bytes, file);
  fclose(file);
  check(rankwise_metrics_load(metrics, bytes, size));
}

static void save(rankwise_metrics* metrics, const char* path, int rank) {
  const void* bytes;
  size_t size;
  check(rankwise_metrics_save(metrics, NULL, &bytes, &size));
  if (rank != 0) return;
  FILE* file = fopen(path, "wb");
  if (file != NULL && fwrite(bytes, 1, size, file) == size && fclose(file) == 0) return;
  perror(path);
  MPI_Abort(MPI_COMM_WORLD, 1);
}

static void train(const rankwise_group* group, const char* checkpoint) {
  const int rank = rankwise_group_rank(group);
  const int world_size = rankwise_group_size(group);
  rankwise_metrics* metrics;
  check(rankwise_metrics_create(group, NULL, &metrics));
  rankwise_recorder* recorder = rankwise_metrics_recorder(metrics);
  load(metrics, checkpoint);

  for (int step = 0; step < STEPS; step++) {
    // The ranks share the step's 5 micro-batches, so some have more than others.
    for (int micro = rank; micro < 5; micro += world_size) {
      Batch batch;
      for (int b = 0; b < B; b++) batch.ids[b] = (step * 5 + micro) * B + b;
      forward(&batch);

      rankwise_array losses = rankwise_matrix(batch.losses, RANKWISE_FLOAT32, B, T);
      rankwise_array mask = rankwise_matrix(batch.is_token, RANKWISE_BOOL, B, T);
      check(rankwise_mean(recorder, "loss", losses, RANKWISE_OPTIONS(verb, .mask = mask)));
      check(rankwise_total(recorder, "tokens", mask, NULL));
    }

    rankwise_report* report;
    double loss;
    int64_t tokens;
    check(rankwise_metrics_sync(metrics, NULL, &report));
    check(rankwise_report_get(report, "loss", &loss));
    check(rankwise_report_integer(report, "tokens", &tokens));
    if (rank == 0) printf("step %d: loss %.17g, tokens %lld\n", step, loss, (long long)tokens);
    rankwise_report_free(report);
  }
  save(metrics, checkpoint, rank);
  rankwise_metrics_free(metrics);
}

static void evaluate(const rankwise_group* group) {
  const int rank = rankwise_group_rank(group);
  const int world_size = rankwise_group_size(group);
  rankwise_evaluation* evaluation;
  check(rankwise_evaluation_create(
      group, RANKWISE_OPTIONS(evaluation, .size = rankwise_some(SAMPLES)), &evaluation));

  for (int first = rank * B; first < SAMPLES; first += world_size * B) {
    Batch batch;
    // The last batch wraps round to the first samples. rankwise drops those copies.
    for (int b = 0; b < B; b++) batch.ids[b] = (first + b) % SAMPLES;
    forward(&batch);

    rankwise_array ids = rankwise_vector(batch.ids, RANKWISE_INT32, B);
    rankwise_array losses = rankwise_matrix(batch.losses, RANKWISE_FLOAT32, B, T);
    rankwise_array mask = rankwise_matrix(batch.is_token, RANKWISE_BOOL, B, T);
    rankwise_recorder* rows;
    check(rankwise_evaluation_batch(evaluation, ids, NULL, &rows));
    check(rankwise_mean(rows, "loss", losses, RANKWISE_OPTIONS(verb, .mask = mask)));
    check(rankwise_collect(rows, "digit", rankwise_vector(batch.predictions, RANKWISE_INT32, B)));
  }

  rankwise_result* result;
  double loss;
  rankwise_array digits;  // One for each sample, in dataset order.
  check(rankwise_evaluation_finish(evaluation, NULL, &result));
  check(rankwise_report_get(rankwise_result_report(result), "loss", &loss));
  check(rankwise_result_elements(result, "digit", &digits));
  if (rank == 0) {
    printf("evaluation: loss %.17g, predictions ", loss);
    for (int i = 0; i < digits.shape[0]; i++) printf("%d", ((const int*)digits.data)[i]);
    printf("\n");
  }
  rankwise_result_free(result);
  rankwise_evaluation_free(evaluation);
}

int main(int argc, char** argv) {
  if (argc != 2) {
    fprintf(stderr, "Usage: %s CHECKPOINT\n", argv[0]);
    return 2;
  }
  MPI_Init(&argc, &argv);
  rankwise_group* group;
  check(rankwise_group_from_mpi(MPI_Comm_c2f(MPI_COMM_WORLD), NULL, &group));

  train(group, argv[1]);
  evaluate(group);

  rankwise_group_free(group);
  MPI_Finalize();
}
