/// @file
/// The C interface of rankwise: metrics and predictions from many ranks, merged exactly.
///
/// The header is C11, and C++ and CUDA files can include it too. Link with `-lrankwise`.
///
/// - A function that can fail returns a rankwise_status. rankwise_last_error() has the message.
/// - A function that makes a handle stores it through its last argument, or stores NULL if it
///   fails. Free handles in any order. Freeing NULL does nothing.
/// - Use a group, and the handles made from it, from one thread at a time.
/// - Every rank must call a function marked "Collective", in the same order.
/// - Names are UTF-8 strings that end in a zero byte.
/// - Every `options` argument may be NULL. See RANKWISE_OPTIONS().
///
/// The ABI is stable: a program built against this header runs with every later library.
#ifndef RANKWISE_H
#define RANKWISE_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/// CUDA's `cudaStream_t` is a pointer to this type.
struct CUstream_st;
/// NCCL's `ncclComm_t` is a pointer to this type.
struct ncclComm;

/// The release of the library that is loaded, as major * 10000 + minor * 100 + patch.
int rankwise_version(void);

/// @name Errors
/// @{

/// RANKWISE_OK, or another member of rankwise_status_code. Later releases may add codes.
typedef int32_t rankwise_status;

/// What went wrong. C++ and Python have the same codes, apart from the last two.
enum rankwise_status_code {
  RANKWISE_OK = 0,                 ///< The call succeeded.
  RANKWISE_INVALID_ARGUMENT = 1,   ///< A null pointer, or a number that is out of range.
  RANKWISE_INVALID_SHAPE = 2,      ///< Shapes that are impossible or do not fit one another.
  RANKWISE_INVALID_DTYPE = 3,      ///< An element type that is unknown or does not suit the call.
  RANKWISE_INVALID_NAME = 4,       ///< A name that is empty or not UTF-8.
  RANKWISE_LIMIT_EXCEEDED = 5,     ///< An input is larger than a stated limit.
  RANKWISE_UNKNOWN_NAME = 6,       ///< The report or result has nothing under this name.
  RANKWISE_DEVICE_TIMEOUT = 7,     ///< A device did not deliver recorded values in time.
  RANKWISE_INVALID_SNAPSHOT = 8,   ///< The bytes are damaged, or were saved by something else.
  RANKWISE_NEWER_SNAPSHOT = 9,     ///< The snapshot needs a later release.
  RANKWISE_KIND_CONFLICT = 20,     ///< One name was recorded with different verbs.
  RANKWISE_TYPE_CONFLICT = 21,     ///< The rows of one field have different types.
  RANKWISE_INVALID_WEIGHT = 22,    ///< A weight is negative or not finite.
  RANKWISE_INTEGER_OVERFLOW = 23,  ///< An integer result does not fit in int64_t.
  RANKWISE_INVALID_ID = 24,        ///< A sample's id is outside the dataset.
  RANKWISE_REPEATED_ID = 25,       ///< A sample was seen twice, and not as a sampler's padding.
  RANKWISE_MISSING_IDS = 26,       ///< No rank saw some samples.
  RANKWISE_INCOMPLETE_FIELD = 27,  ///< A field was collected for only some rows.
  RANKWISE_CALL_MISMATCH = 28,     ///< The ranks made different collective calls.
  RANKWISE_RANK_FAILED = 29,       ///< Another rank reported a failure.
  RANKWISE_INVALID_STEP = 30,      ///< The ranks disagree about a training step.
  RANKWISE_INVALID_LABEL = 31,     ///< A label or prediction is not one of the classes.
  RANKWISE_INCOMPLETE_KEY = 32,    ///< A key or a sample lacks some of its rows.
  RANKWISE_UNCHECKED_GUESS = 33,   ///< A strict evaluation would have had a warning.
  RANKWISE_RANK_ABSENT = 40,       ///< Known ranks did not come before the deadline.
  RANKWISE_TRANSPORT_FAILED = 41,  ///< MPI, NCCL or the callback failed or missed the deadline.
  RANKWISE_CORRUPT_MESSAGE = 42,   ///< Bytes were damaged between the ranks.
  RANKWISE_VERSION_MISMATCH = 43,  ///< The ranks run releases that cannot work together.
  RANKWISE_GROUP_CLOSED = 44,      ///< An earlier transport error closed the group.
  RANKWISE_OUT_OF_MEMORY = 100,    ///< An allocation failed.
  RANKWISE_INTERNAL_ERROR = 101    ///< Any other failure. The message describes it.
};

/// Which ranks know of an error, and so what the program can do next.
enum rankwise_error_kind {
  /// Only this rank knows. Correct the call, or tell the other ranks with rankwise_group_fail().
  RANKWISE_LOCAL_ERROR = 1,
  /// Every rank got this same error. Nothing changed, and the group still works.
  RANKWISE_AGREED_ERROR = 2,
  /// An exchange failed and the group is closed. This rank still has its records.
  RANKWISE_TRANSPORT_ERROR = 3
};

/// The details of a failed call. The library owns it, and later releases may add fields.
typedef struct rankwise_error {
  rankwise_status status;  ///< What the call returned.
  int32_t kind;            ///< A rankwise_error_kind.
  const char* name;        ///< The status in words, such as "missing_ids".
  const char* message;     ///< The cause and the fix, worded as in C++ and Python.
  const int* ranks;        ///< The ranks concerned, ascending, if they are known.
  int64_t rank_count;      ///< The length of `ranks`.
} rankwise_error;

/// This thread's latest error, which is valid until its next failed call. It is never NULL: before
/// any failure, the status is RANKWISE_OK and the message is empty.
const rankwise_error* rankwise_last_error(void);

/// @}
/// @name Arrays
/// @{

/// The type of an array's elements.
enum rankwise_dtype {
  RANKWISE_BOOL = 1,       ///< One byte, 0 or 1.
  RANKWISE_INT8 = 2,       ///< `int8_t`
  RANKWISE_INT16 = 3,      ///< `int16_t`
  RANKWISE_INT32 = 4,      ///< `int32_t`
  RANKWISE_INT64 = 5,      ///< `int64_t`
  RANKWISE_UINT8 = 6,      ///< `uint8_t`
  RANKWISE_UINT16 = 7,     ///< `uint16_t`
  RANKWISE_UINT32 = 8,     ///< `uint32_t`
  RANKWISE_UINT64 = 9,     ///< `uint64_t`
  RANKWISE_FLOAT16 = 10,   ///< IEEE half precision, as CUDA's `half`.
  RANKWISE_BFLOAT16 = 11,  ///< As CUDA's `nv_bfloat16`.
  RANKWISE_FLOAT32 = 12,   ///< `float`
  RANKWISE_FLOAT64 = 13,   ///< `double`
  /// `const char*`, each pointing to a string. For ids, keys and collected rows, in host memory and
  /// with one dimension at most.
  RANKWISE_TEXT = 64
};

/// The most dimensions that an array may have.
#define RANKWISE_MAX_DIMS 16

/// Describes contiguous elements in row-major order, and does not own them. Once a call has
/// returned, the caller may reuse host memory, and queue work on `stream` that overwrites device
/// memory. The functions below make the common cases.
typedef struct rankwise_array {
  const void* data;                  ///< The first element. It may be NULL if there are none.
  int32_t dtype;                     ///< A rankwise_dtype.
  int32_t ndim;                      ///< The number of dimensions: 0 for a single element.
  int64_t shape[RANKWISE_MAX_DIMS];  ///< The extents of the first `ndim` dimensions.
  int64_t on_device;                 ///< 1 if `data` is on the current CUDA device, or else 0.
  struct CUstream_st* stream;        ///< The stream that computes the data, if it is on a device.
} rankwise_array;

/// One element, as in `rankwise_scalar(&loss, RANKWISE_FLOAT32)`.
rankwise_array rankwise_scalar(const void* data, int32_t dtype);
/// `size` elements in one dimension.
rankwise_array rankwise_vector(const void* data, int32_t dtype, int64_t size);
/// `rows` times `columns` elements, such as a loss for each of B by T tokens.
rankwise_array rankwise_matrix(const void* data, int32_t dtype, int64_t rows, int64_t columns);
/// Marks an array as being on the current CUDA device. Recording it queues a copy on `stream`,
/// after the work that is already there, and does not wait for the copy. It needs a library built
/// with NCCL, but works with any group.
rankwise_array rankwise_on_device(rankwise_array array, struct CUstream_st* stream);

/// @}
/// @name Options
/// Each options struct starts with its own size, so that later releases can add fields. A field
/// that is zero has its default. A call refuses a field that is set and that it does not take.
/// @{

/// A pointer to a temporary `rankwise_KIND_options`, with `struct_size` and the given fields set:
///
///     rankwise_mean(recorder, "loss", losses, RANKWISE_OPTIONS(verb, .mask = mask));
///
/// In C++, name the fields in the order of their declaration, and use the pointer within the same
/// statement.
#ifdef __cplusplus
#define RANKWISE_OPTIONS(kind, ...)                \
  (&static_cast<const rankwise_##kind##_options&>( \
      rankwise_##kind##_options{.struct_size = sizeof(rankwise_##kind##_options), __VA_ARGS__}))
#else
#define RANKWISE_OPTIONS(kind, ...) \
  (&(rankwise_##kind##_options){.struct_size = sizeof(rankwise_##kind##_options), __VA_ARGS__})
#endif

/// An integer option for which 0 is a real value. Set one with rankwise_some(). C also compiles a
/// bare `.ignore = -100`, which the call refuses, and a bare `.correction = 0`, which sets nothing.
typedef struct rankwise_optional {
  int64_t value;   ///< The number. It is first, so that a bare number lands here.
  int64_t is_set;  ///< Nonzero if `value` is given.
} rankwise_optional;

/// A rankwise_optional that is set, as in `.step = rankwise_some(step)`.
rankwise_optional rankwise_some(int64_t value);

/// @}
/// @name Groups
/// @{

/// The ranks that work together.
typedef struct rankwise_group rankwise_group;

/// The options of a new group.
typedef struct rankwise_group_options {
  uint64_t struct_size;     ///< `sizeof(rankwise_group_options)`
  int64_t timeout_ms;       ///< The deadline of each exchange. The default is 10 minutes.
  int64_t fail_timeout_ms;  ///< How long rankwise_group_fail() waits. The default is 30 seconds.
  /// How many bytes may be on their way from a device before recording waits. The default is 64
  /// MiB.
  uint64_t backlog_bytes;
} rankwise_group_options;

/// Makes a group of this process alone.
rankwise_status rankwise_group_solo(rankwise_group** group);

/// Collective. Makes a group of the ranks of an MPI communicator, which rankwise duplicates. Pass
/// the communicator as `MPI_Comm_c2f(MPI_COMM_WORLD)`, which is an integer in every MPI library.
/// After a missed deadline, end the job with `MPI_Abort`, since `MPI_Finalize` would wait.
rankwise_status rankwise_group_from_mpi(int communicator, const rankwise_group_options* options,
                                        rankwise_group** group);

/// Collective. Makes a group of the ranks of an NCCL communicator, which rankwise splits to get one
/// of its own. `stream` is the stream of the trainer's collectives, and must outlive the group.
/// Call rankwise with the communicator's device current, and free the group at the same point on
/// every rank.
rankwise_status rankwise_group_from_nccl(struct ncclComm* communicator, struct CUstream_st* stream,
                                         const rankwise_group_options* options,
                                         rankwise_group** group);

/// An all-gather that the program provides. It sends the `size` bytes at `mine`, and fills `all`
/// with every rank's bytes in rank order. All ranks pass the same `size`, which is never 0.
///
/// It must return within about `timeout_ms`, and must not touch either buffer afterwards. It
/// returns 0 on success. Any other number closes the group, and appears in the error's message.
typedef int (*rankwise_all_gather)(void* context, const void* mine, size_t size, void* all,
                                   int64_t timeout_ms);

/// Makes a group of `size` ranks that communicate through `all_gather`. rankwise calls it on the
/// caller's thread, during collective calls only, and passes it `context`.
rankwise_status rankwise_group_from_callback(int rank, int size, rankwise_all_gather all_gather,
                                             void* context, const rankwise_group_options* options,
                                             rankwise_group** group);

/// This process's rank, from 0. It is -1 if `group` is NULL.
int rankwise_group_rank(const rankwise_group* group);
/// The number of ranks. It is -1 if `group` is NULL.
int rankwise_group_size(const rankwise_group* group);

/// Tells the other ranks that this one has failed, so that they do not wait for it. Call it in
/// place of this rank's next collective call. On the other ranks, that call returns
/// RANKWISE_RANK_FAILED with `cause` in its message.
rankwise_status rankwise_group_fail(rankwise_group* group, const char* cause);

/// Frees the handle. Metrics and evaluations keep their group alive until they too are freed.
void rankwise_group_free(rankwise_group* group);

/// The options of a collective call: a sync, a finish or a save.
typedef struct rankwise_call_options {
  uint64_t struct_size;    ///< `sizeof(rankwise_call_options)`
  const char* label;       ///< If ranks give different labels, the call fails on all of them.
  rankwise_optional step;  ///< The same for a step number. It catches a rank that skipped a call.
  int64_t keep_window;     ///< For a sync. If nonzero, the next report covers these values too.
  int64_t allow_missing;   ///< For a finish. As in rankwise_evaluation_options, for this call.
  int64_t allow_repeats;   ///< The same, for an evaluation's finish or save.
  /// For a save after a transport error: a new group of the ranks that are left.
  const rankwise_group* survivors;
} rankwise_call_options;

/// @}
/// @name Verbs
/// A verb adds values to the metric called `name`. It never communicates. The result is over all
/// elements on all ranks, so a mean of losses for each token is a mean over tokens.
/// @{

/// What the verbs record into. It comes from rankwise_metrics_recorder() or
/// rankwise_evaluation_batch(), and is not freed by the caller.
typedef struct rankwise_recorder rankwise_recorder;

/// How the scores of several classes become one number.
enum rankwise_average {
  RANKWISE_MICRO = 1,     ///< Over all elements at once.
  RANKWISE_MACRO = 2,     ///< The plain mean over classes.
  RANKWISE_WEIGHTED = 3,  ///< The mean over classes, each weighted by its number of samples.
  RANKWISE_BINARY = 4     ///< The score of class 1, of two.
};

/// The options of the verbs. Each verb takes the same ones as in C++ and Python.
typedef struct rankwise_verb_options {
  uint64_t struct_size;  ///< `sizeof(rankwise_verb_options)`
  /// Elements are ignored where the mask is 0. It is shaped like the values' leading dimensions.
  rankwise_array mask;
  /// Weights, shaped as a mask is, for means, spreads, histograms and verbs that take labels.
  rankwise_array weight;
  /// An integer or text key for each row. The report then has "name/key" for each key too.
  rankwise_array by;
  /// The values' last dimensions, ended by a 0, for a sum, mean, spread or extreme. With
  /// `.shape = {8}`, values of shape [B, 8] give 8 results, which rankwise_report_array() reads.
  int64_t shape[RANKWISE_MAX_DIMS];
  int64_t skip_nan;         ///< If nonzero, NaN is left out. Otherwise it makes the result NaN.
  rankwise_optional shard;  ///< As in rankwise_metrics_options, for this metric.
  rankwise_optional correction;  ///< A variance divides by the count less this. The default is 1.
  rankwise_optional ignore;      ///< A label that masks its sample, such as -100.
  int64_t average;               ///< A rankwise_average, for verbs that take labels.
  /// If nonzero, the labels' last dimension has a 0 or 1 for each class.
  int64_t multilabel;
  /// A confidence level, such as 0.95, for an evaluation's mean, pass@k or best of k. The report
  /// then has a bootstrap interval, as "name/low" and "name/high".
  double interval;
  int64_t seed;       ///< The seed of the bootstrap.
  int64_t resamples;  ///< The number of bootstrap resamples. The default is 1,000.
} rankwise_verb_options;

/// The sum.
rankwise_status rankwise_sum(rankwise_recorder* recorder, const char* name, rankwise_array values,
                             const rankwise_verb_options* options);
/// A sum that carries on from one sync to the next, such as the tokens of the whole run.
rankwise_status rankwise_total(rankwise_recorder* recorder, const char* name, rankwise_array values,
                               const rankwise_verb_options* options);
/// The mean.
rankwise_status rankwise_mean(rankwise_recorder* recorder, const char* name, rankwise_array values,
                              const rankwise_verb_options* options);
/// The smallest element.
rankwise_status rankwise_min(rankwise_recorder* recorder, const char* name, rankwise_array values,
                             const rankwise_verb_options* options);
/// The largest element.
rankwise_status rankwise_max(rankwise_recorder* recorder, const char* name, rankwise_array values,
                             const rankwise_verb_options* options);
/// The number of elements that are neither masked nor skipped.
rankwise_status rankwise_count(rankwise_recorder* recorder, const char* name, rankwise_array values,
                               const rankwise_verb_options* options);
/// The variance.
rankwise_status rankwise_var(rankwise_recorder* recorder, const char* name, rankwise_array values,
                             const rankwise_verb_options* options);
/// The standard deviation.
rankwise_status rankwise_std(rankwise_recorder* recorder, const char* name, rankwise_array values,
                             const rankwise_verb_options* options);
/// The standard error of the mean.
rankwise_status rankwise_sem(rankwise_recorder* recorder, const char* name, rankwise_array values,
                             const rankwise_verb_options* options);
/// The exact median.
rankwise_status rankwise_median(rankwise_recorder* recorder, const char* name,
                                rankwise_array values, const rankwise_verb_options* options);
/// The exact quantile `q`, from 0 to 1, with linear interpolation as in `numpy.quantile`.
rankwise_status rankwise_quantile(rankwise_recorder* recorder, const char* name,
                                  rankwise_array values, double q,
                                  const rankwise_verb_options* options);
/// Counts between ascending `edges`, as in `numpy.histogram`. rankwise_report_array() reads them.
rankwise_status rankwise_histogram(rankwise_recorder* recorder, const char* name,
                                   rankwise_array values, rankwise_array edges,
                                   const rankwise_verb_options* options);
/// The sum of the numerators over the sum of the denominators. The two have the same shape.
rankwise_status rankwise_ratio(rankwise_recorder* recorder, const char* name,
                               rankwise_array numerators, rankwise_array denominators,
                               const rankwise_verb_options* options);
/// Pearson's correlation of two arrays of the same shape.
rankwise_status rankwise_correlation(rankwise_recorder* recorder, const char* name,
                                     rankwise_array x, rankwise_array y,
                                     const rankwise_verb_options* options);
/// The covariance matrix of the features in the last dimension. rankwise_report_array() reads it.
rankwise_status rankwise_covariance(rankwise_recorder* recorder, const char* name,
                                    rankwise_array values, const rankwise_verb_options* options);
/// Reports "name/accuracy" and other scores, for predictions and labels from 0 to `classes` - 1.
/// With an `average`, it reports "name/precision", "name/recall", "name/f1" and "name/iou".
rankwise_status rankwise_classify(rankwise_recorder* recorder, const char* name,
                                  rankwise_array predictions, rankwise_array labels,
                                  int64_t classes, const rankwise_verb_options* options);
/// The area under the ROC curve. `scores` has a score for each label of 0 or 1, or one more
/// dimension with a score for each class.
rankwise_status rankwise_auroc(rankwise_recorder* recorder, const char* name, rankwise_array scores,
                               rankwise_array labels, const rankwise_verb_options* options);
/// The average precision, as in scikit-learn, for the same arrays as rankwise_auroc().
rankwise_status rankwise_average_precision(rankwise_recorder* recorder, const char* name,
                                           rankwise_array scores, rankwise_array labels,
                                           const rankwise_verb_options* options);
/// The share of samples whose label is among their `k` highest scores. `scores` has one more
/// dimension than `labels`, with a score for each class.
rankwise_status rankwise_top_k(rankwise_recorder* recorder, const char* name, rankwise_array scores,
                               rankwise_array labels, int64_t k,
                               const rankwise_verb_options* options);
/// The value at the greatest `step`, such as a learning rate. It is not for evaluations.
rankwise_status rankwise_last(rankwise_recorder* recorder, const char* name, rankwise_array value,
                              int64_t step, const rankwise_verb_options* options);
/// The amount of all ranks per second, such as tokens per second. A step lasts as long as on its
/// slowest rank. Record it once in each step. It is not for evaluations.
rankwise_status rankwise_throughput(rankwise_recorder* recorder, const char* name,
                                    rankwise_array amount, double seconds, int64_t step,
                                    const rankwise_verb_options* options);
/// The chance that any of `k` generations of a sample is correct, averaged over samples. `correct`
/// has a 0 or 1 for each generation. It is for evaluations only.
rankwise_status rankwise_pass_at_k(rankwise_recorder* recorder, const char* name,
                                   rankwise_array correct, int64_t k,
                                   const rankwise_verb_options* options);
/// The expected best score of `k` generations of a sample, averaged over samples. It is for
/// evaluations only.
rankwise_status rankwise_best_of_k(rankwise_recorder* recorder, const char* name,
                                   rankwise_array scores, int64_t k,
                                   const rankwise_verb_options* options);

/// @}
/// @name Reports
/// Arrays and strings that are read from a report are valid until it is freed.
/// @{

/// The merged metrics, by name. It is the same on every rank.
typedef struct rankwise_report rankwise_report;

/// Reads a metric. It returns RANKWISE_UNKNOWN_NAME if the report has no such number, as for a mean
/// of no elements.
rankwise_status rankwise_report_get(const rankwise_report* report, const char* name, double* value);
/// Reads a count, or a sum or extreme of integers, without rounding it to a double.
rankwise_status rankwise_report_integer(const rankwise_report* report, const char* name,
                                        int64_t* value);
/// Reads how many elements went into a metric: 0 if the report lacks it.
rankwise_status rankwise_report_count(const rankwise_report* report, const char* name,
                                      int64_t* count);
/// Reads a result that is an array, such as a histogram, as RANKWISE_FLOAT64 or RANKWISE_INT64.
rankwise_status rankwise_report_array(const rankwise_report* report, const char* name,
                                      rankwise_array* array);
/// Lists the names that rankwise_report_get() takes, sorted, as a vector of RANKWISE_TEXT.
rankwise_status rankwise_report_names(const rankwise_report* report, rankwise_array* names);
/// Lists the guesses that rankwise could not check, as a vector of RANKWISE_TEXT. Print them.
rankwise_status rankwise_report_warnings(const rankwise_report* report, rankwise_array* warnings);
/// Gives all numbers and arrays as one line of JSON.
rankwise_status rankwise_report_json(const rankwise_report* report, const char** json);
/// Frees a report from rankwise_metrics_sync() or rankwise_metrics_local().
void rankwise_report_free(rankwise_report* report);

/// @}
/// @name Metrics
/// @{

/// The numbers that a training loop logs. Each rank records what it has, under any names and in any
/// order. The window is all that has been recorded since the last sync.
typedef struct rankwise_metrics rankwise_metrics;

/// The options of new metrics.
typedef struct rankwise_metrics_options {
  uint64_t struct_size;  ///< `sizeof(rankwise_metrics_options)`
  /// This rank's data-parallel rank. Ranks that give the same number are replicas, such as
  /// tensor-parallel ranks, and only one of them counts.
  rankwise_optional shard;
} rankwise_metrics_options;

/// Makes empty metrics. It does not communicate.
rankwise_status rankwise_metrics_create(const rankwise_group* group,
                                        const rankwise_metrics_options* options,
                                        rankwise_metrics** metrics);
/// The recorder to pass to the verbs, which lives as long as `metrics`. It is NULL if `metrics` is.
rankwise_recorder* rankwise_metrics_recorder(rankwise_metrics* metrics);
/// Collective. Merges the windows of all ranks into a report, and starts a new window.
rankwise_status rankwise_metrics_sync(rankwise_metrics* metrics,
                                      const rankwise_call_options* options,
                                      rankwise_report** report);
/// Reports this rank's own window. It does not communicate, so it works on a closed group too.
rankwise_status rankwise_metrics_local(rankwise_metrics* metrics, rankwise_report** report);
/// Drops one metric from this rank's window, or the whole window if `name` is NULL.
rankwise_status rankwise_metrics_discard(rankwise_metrics* metrics, const char* name);
/// Collective. Gives the merged window and totals as `size` bytes to put in a checkpoint. The bytes
/// are valid until `metrics` is saved again or freed. The window goes on.
rankwise_status rankwise_metrics_save(rankwise_metrics* metrics,
                                      const rankwise_call_options* options, const void** bytes,
                                      size_t* size);
/// Replaces this rank's state with saved bytes, from a run of any world size. Load them on every
/// rank: they count once. It does not communicate, and damaged bytes change nothing.
rankwise_status rankwise_metrics_load(rankwise_metrics* metrics, const void* bytes, size_t size);
/// Frees the metrics and their recorder.
void rankwise_metrics_free(rankwise_metrics* metrics);

/// @}
/// @name Evaluations
/// @{

/// One pass over a dataset. Each sample counts once, even if the loader repeats some as padding,
/// and collected rows come back in dataset order. Ranks may have any number of batches, or none.
typedef struct rankwise_evaluation rankwise_evaluation;
/// The metrics and the rows of a pass. What is read from a result is valid until it is freed.
typedef struct rankwise_result rankwise_result;

/// The options of a new evaluation. All ranks must give the same.
typedef struct rankwise_evaluation_options {
  uint64_t struct_size;  ///< `sizeof(rankwise_evaluation_options)`
  /// The number of samples, with ids from 0. Without it, a missing sample goes unnoticed.
  rankwise_optional size;
  rankwise_optional parts;  ///< The number of rows that every sample must have.
  rankwise_optional root;   ///< The one rank that gets the collected rows. By default all do.
  const char* name;         ///< Tells this evaluation, and its snapshots, from others of its size.
  int64_t allow_missing;    ///< If nonzero, missing samples are listed and are not an error.
  int64_t allow_repeats;    ///< If nonzero, copies of a row are dropped anywhere, as replicas need.
  int64_t strict;           ///< If nonzero, what would be a warning is an error.
} rankwise_evaluation_options;

/// The options of one batch.
typedef struct rankwise_batch_options {
  uint64_t struct_size;  ///< `sizeof(rankwise_batch_options)`
  /// Numbers the rows of a sample that has several, such as the generations for one prompt. It is
  /// one integer for the batch, or one for each row.
  rankwise_array part;
} rankwise_batch_options;

/// Makes an empty evaluation. It does not communicate.
rankwise_status rankwise_evaluation_create(const rankwise_group* group,
                                           const rankwise_evaluation_options* options,
                                           rankwise_evaluation** evaluation);
/// Starts a batch. `ids` has each row's index in the dataset, or its text id. Pass `rows` to the
/// verbs and to rankwise_collect(), with arrays whose first dimension has an entry for each row.
/// `rows` belongs to the evaluation, and records into whichever batch was started last.
rankwise_status rankwise_evaluation_batch(rankwise_evaluation* evaluation, rankwise_array ids,
                                          const rankwise_batch_options* options,
                                          rankwise_recorder** rows);
/// Keeps an entry for each row of a batch, such as its prediction, in the field called `name`.
/// `entries` is split along its first dimension, and may be text.
rankwise_status rankwise_collect(rankwise_recorder* rows, const char* name, rankwise_array entries);
/// The same for entries of different lengths: `count` arrays of numbers, one for each row.
rankwise_status rankwise_collect_ragged(rankwise_recorder* rows, const char* name,
                                        const rankwise_array* entries, int64_t count);
/// Says that a batch is meant to record nothing. Its samples then count as seen.
rankwise_status rankwise_skip(rankwise_recorder* rows);
/// Collective. Merges the pass of all ranks. The evaluation is then empty, ready for another pass.
rankwise_status rankwise_evaluation_finish(rankwise_evaluation* evaluation,
                                           const rankwise_call_options* options,
                                           rankwise_result** result);
/// Gives this rank's own rows. It does not communicate, so it works on a closed group too.
rankwise_status rankwise_evaluation_local(rankwise_evaluation* evaluation,
                                          rankwise_result** result);
/// Drops the metric and the field called `name` from this rank, or everything if `name` is NULL.
rankwise_status rankwise_evaluation_discard(rankwise_evaluation* evaluation, const char* name);
/// Collective. Gives the merged pass so far as `size` bytes to put in a checkpoint. The bytes are
/// valid until `evaluation` is saved again or freed. With a `root`, store the root's bytes.
rankwise_status rankwise_evaluation_save(rankwise_evaluation* evaluation,
                                         const rankwise_call_options* options, const void** bytes,
                                         size_t* size);
/// Replaces this rank's state with saved bytes, from a run of any world size. Load them on every
/// rank: they count once. It does not communicate, and damaged bytes change nothing.
rankwise_status rankwise_evaluation_load(rankwise_evaluation* evaluation, const void* bytes,
                                         size_t size);
/// Lists the ids that the loaded bytes have, as a vector of RANKWISE_INT64 or RANKWISE_TEXT. The
/// list is valid until the next call of this function, or until `evaluation` is freed.
rankwise_status rankwise_evaluation_resumed(rankwise_evaluation* evaluation, rankwise_array* ids);
/// The same for the ids that are still to be evaluated. It needs the option `size`.
rankwise_status rankwise_evaluation_remaining(rankwise_evaluation* evaluation, rankwise_array* ids);
/// Frees the evaluation and its recorder.
void rankwise_evaluation_free(rankwise_evaluation* evaluation);

/// The metrics of the pass. The result owns the report. It is NULL if `result` is.
const rankwise_report* rankwise_result_report(const rankwise_result* result);
/// Reads how many different samples were seen, and how many rows were dropped as padding or copies.
rankwise_status rankwise_result_coverage(const rankwise_result* result, int64_t* samples,
                                         int64_t* repeats);
/// Lists the id of each row, ascending, as a vector of RANKWISE_INT64 or RANKWISE_TEXT.
rankwise_status rankwise_result_ids(const rankwise_result* result, rankwise_array* ids);
/// Lists the part of each row, as a vector of RANKWISE_INT64.
rankwise_status rankwise_result_parts(const rankwise_result* result, rankwise_array* parts);
/// Lists the ids that no rank saw, which `allow_missing` permits.
rankwise_status rankwise_result_missing(const rankwise_result* result, rankwise_array* ids);
/// Reads row number `index` of a collected field. Text is a vector of RANKWISE_UINT8 with no zero
/// byte at its end, so print it with `%.*s`.
rankwise_status rankwise_result_row(const rankwise_result* result, const char* name, int64_t index,
                                    rankwise_array* row);
/// Reads the elements of all rows of a collected field, one row after another, as one vector.
rankwise_status rankwise_result_elements(const rankwise_result* result, const char* name,
                                         rankwise_array* elements);
/// Frees the result and its report.
void rankwise_result_free(rankwise_result* result);

/// @}

#ifdef __cplusplus
}
#endif

#endif
