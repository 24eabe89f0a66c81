// The ABI of librankwise.so.1, on 64-bit platforms. This file fails to compile if rankwise.h
// changes a number, a layout or a signature. Add to it; a line that is changed breaks built
// programs. Only the size of an options struct or of rankwise_error may grow.
#include "rankwise.h"

#define CONSTANT(name, value) _Static_assert(name == value, #name)
#define SIZE(name, bytes) _Static_assert(sizeof(rankwise_##name) == bytes, #name)
#define FIELD(name, field, type, offset)                                          \
  _Static_assert(offsetof(rankwise_##name, field) == offset &&                    \
                     _Generic(((rankwise_##name*)0)->field, type: 1, default: 0), \
                 #field)

CONSTANT(RANKWISE_MAX_DIMS, 16);
CONSTANT(RANKWISE_OK, 0);
CONSTANT(RANKWISE_INVALID_ARGUMENT, 1);
CONSTANT(RANKWISE_INVALID_SHAPE, 2);
CONSTANT(RANKWISE_INVALID_DTYPE, 3);
CONSTANT(RANKWISE_INVALID_NAME, 4);
CONSTANT(RANKWISE_LIMIT_EXCEEDED, 5);
CONSTANT(RANKWISE_UNKNOWN_NAME, 6);
CONSTANT(RANKWISE_DEVICE_TIMEOUT, 7);
CONSTANT(RANKWISE_INVALID_SNAPSHOT, 8);
CONSTANT(RANKWISE_NEWER_SNAPSHOT, 9);
CONSTANT(RANKWISE_KIND_CONFLICT, 20);
CONSTANT(RANKWISE_TYPE_CONFLICT, 21);
CONSTANT(RANKWISE_INVALID_WEIGHT, 22);
CONSTANT(RANKWISE_INTEGER_OVERFLOW, 23);
CONSTANT(RANKWISE_INVALID_ID, 24);
CONSTANT(RANKWISE_REPEATED_ID, 25);
CONSTANT(RANKWISE_MISSING_IDS, 26);
CONSTANT(RANKWISE_INCOMPLETE_FIELD, 27);
CONSTANT(RANKWISE_CALL_MISMATCH, 28);
CONSTANT(RANKWISE_RANK_FAILED, 29);
CONSTANT(RANKWISE_INVALID_STEP, 30);
CONSTANT(RANKWISE_INVALID_LABEL, 31);
CONSTANT(RANKWISE_INCOMPLETE_KEY, 32);
CONSTANT(RANKWISE_UNCHECKED_GUESS, 33);
CONSTANT(RANKWISE_RANK_ABSENT, 40);
CONSTANT(RANKWISE_TRANSPORT_FAILED, 41);
CONSTANT(RANKWISE_CORRUPT_MESSAGE, 42);
CONSTANT(RANKWISE_VERSION_MISMATCH, 43);
CONSTANT(RANKWISE_GROUP_CLOSED, 44);
CONSTANT(RANKWISE_OUT_OF_MEMORY, 100);
CONSTANT(RANKWISE_INTERNAL_ERROR, 101);
CONSTANT(RANKWISE_LOCAL_ERROR, 1);
CONSTANT(RANKWISE_AGREED_ERROR, 2);
CONSTANT(RANKWISE_TRANSPORT_ERROR, 3);
CONSTANT(RANKWISE_BOOL, 1);
CONSTANT(RANKWISE_INT8, 2);
CONSTANT(RANKWISE_INT16, 3);
CONSTANT(RANKWISE_INT32, 4);
CONSTANT(RANKWISE_INT64, 5);
CONSTANT(RANKWISE_UINT8, 6);
CONSTANT(RANKWISE_UINT16, 7);
CONSTANT(RANKWISE_UINT32, 8);
CONSTANT(RANKWISE_UINT64, 9);
CONSTANT(RANKWISE_FLOAT16, 10);
CONSTANT(RANKWISE_BFLOAT16, 11);
CONSTANT(RANKWISE_FLOAT32, 12);
CONSTANT(RANKWISE_FLOAT64, 13);
CONSTANT(RANKWISE_TEXT, 64);
CONSTANT(RANKWISE_MICRO, 1);
CONSTANT(RANKWISE_MACRO, 2);
CONSTANT(RANKWISE_WEIGHTED, 3);
CONSTANT(RANKWISE_BINARY, 4);

FIELD(error, status, rankwise_status, 0);
FIELD(error, kind, int32_t, 4);
FIELD(error, name, const char*, 8);
FIELD(error, message, const char*, 16);
FIELD(error, ranks, const int*, 24);
FIELD(error, rank_count, int64_t, 32);
SIZE(error, 40);

FIELD(array, data, const void*, 0);
FIELD(array, dtype, int32_t, 8);
FIELD(array, ndim, int32_t, 12);
FIELD(array, shape, int64_t*, 16);
FIELD(array, on_device, int64_t, 144);
FIELD(array, stream, struct CUstream_st*, 152);
SIZE(array, 160);

FIELD(optional, value, int64_t, 0);
FIELD(optional, is_set, int64_t, 8);
SIZE(optional, 16);

FIELD(group_options, struct_size, uint64_t, 0);
FIELD(group_options, timeout_ms, int64_t, 8);
FIELD(group_options, fail_timeout_ms, int64_t, 16);
FIELD(group_options, backlog_bytes, uint64_t, 24);
SIZE(group_options, 32);

FIELD(call_options, struct_size, uint64_t, 0);
FIELD(call_options, label, const char*, 8);
FIELD(call_options, step, rankwise_optional, 16);
FIELD(call_options, keep_window, int64_t, 32);
FIELD(call_options, allow_missing, int64_t, 40);
FIELD(call_options, allow_repeats, int64_t, 48);
FIELD(call_options, survivors, const rankwise_group*, 56);
SIZE(call_options, 64);

FIELD(verb_options, struct_size, uint64_t, 0);
FIELD(verb_options, mask, rankwise_array, 8);
FIELD(verb_options, weight, rankwise_array, 168);
FIELD(verb_options, by, rankwise_array, 328);
FIELD(verb_options, shape, int64_t*, 488);
FIELD(verb_options, skip_nan, int64_t, 616);
FIELD(verb_options, shard, rankwise_optional, 624);
FIELD(verb_options, correction, rankwise_optional, 640);
FIELD(verb_options, ignore, rankwise_optional, 656);
FIELD(verb_options, average, int64_t, 672);
FIELD(verb_options, multilabel, int64_t, 680);
FIELD(verb_options, interval, double, 688);
FIELD(verb_options, seed, int64_t, 696);
FIELD(verb_options, resamples, int64_t, 704);
SIZE(verb_options, 712);

FIELD(metrics_options, struct_size, uint64_t, 0);
FIELD(metrics_options, shard, rankwise_optional, 8);
SIZE(metrics_options, 24);

FIELD(evaluation_options, struct_size, uint64_t, 0);
FIELD(evaluation_options, size, rankwise_optional, 8);
FIELD(evaluation_options, parts, rankwise_optional, 24);
FIELD(evaluation_options, root, rankwise_optional, 40);
FIELD(evaluation_options, name, const char*, 56);
FIELD(evaluation_options, allow_missing, int64_t, 64);
FIELD(evaluation_options, allow_repeats, int64_t, 72);
FIELD(evaluation_options, strict, int64_t, 80);
SIZE(evaluation_options, 88);

FIELD(batch_options, struct_size, uint64_t, 0);
FIELD(batch_options, part, rankwise_array, 8);
SIZE(batch_options, 168);

typedef int32_t rankwise_status;
typedef int (*rankwise_all_gather)(void*, const void*, size_t, void*, int64_t);

int rankwise_version(void);
const rankwise_error* rankwise_last_error(void);
rankwise_array rankwise_scalar(const void*, int32_t);
rankwise_array rankwise_vector(const void*, int32_t, int64_t);
rankwise_array rankwise_matrix(const void*, int32_t, int64_t, int64_t);
rankwise_array rankwise_on_device(rankwise_array, struct CUstream_st*);
rankwise_optional rankwise_some(int64_t);
rankwise_status rankwise_group_solo(rankwise_group**);
rankwise_status rankwise_group_from_mpi(int, const rankwise_group_options*, rankwise_group**);
rankwise_status rankwise_group_from_nccl(struct ncclComm*, struct CUstream_st*,
                                         const rankwise_group_options*, rankwise_group**);
rankwise_status rankwise_group_from_callback(int, int, rankwise_all_gather, void*,
                                             const rankwise_group_options*, rankwise_group**);
int rankwise_group_rank(const rankwise_group*);
int rankwise_group_size(const rankwise_group*);
rankwise_status rankwise_group_fail(rankwise_group*, const char*);
void rankwise_group_free(rankwise_group*);
rankwise_status rankwise_sum(rankwise_recorder*, const char*, rankwise_array,
                             const rankwise_verb_options*);
rankwise_status rankwise_total(rankwise_recorder*, const char*, rankwise_array,
                               const rankwise_verb_options*);
rankwise_status rankwise_mean(rankwise_recorder*, const char*, rankwise_array,
                              const rankwise_verb_options*);
rankwise_status rankwise_min(rankwise_recorder*, const char*, rankwise_array,
                             const rankwise_verb_options*);
rankwise_status rankwise_max(rankwise_recorder*, const char*, rankwise_array,
                             const rankwise_verb_options*);
rankwise_status rankwise_count(rankwise_recorder*, const char*, rankwise_array,
                               const rankwise_verb_options*);
rankwise_status rankwise_var(rankwise_recorder*, const char*, rankwise_array,
                             const rankwise_verb_options*);
rankwise_status rankwise_std(rankwise_recorder*, const char*, rankwise_array,
                             const rankwise_verb_options*);
rankwise_status rankwise_sem(rankwise_recorder*, const char*, rankwise_array,
                             const rankwise_verb_options*);
rankwise_status rankwise_median(rankwise_recorder*, const char*, rankwise_array,
                                const rankwise_verb_options*);
rankwise_status rankwise_quantile(rankwise_recorder*, const char*, rankwise_array, double,
                                  const rankwise_verb_options*);
rankwise_status rankwise_histogram(rankwise_recorder*, const char*, rankwise_array, rankwise_array,
                                   const rankwise_verb_options*);
rankwise_status rankwise_ratio(rankwise_recorder*, const char*, rankwise_array, rankwise_array,
                               const rankwise_verb_options*);
rankwise_status rankwise_correlation(rankwise_recorder*, const char*, rankwise_array,
                                     rankwise_array, const rankwise_verb_options*);
rankwise_status rankwise_covariance(rankwise_recorder*, const char*, rankwise_array,
                                    const rankwise_verb_options*);
rankwise_status rankwise_classify(rankwise_recorder*, const char*, rankwise_array, rankwise_array,
                                  int64_t, const rankwise_verb_options*);
rankwise_status rankwise_auroc(rankwise_recorder*, const char*, rankwise_array, rankwise_array,
                               const rankwise_verb_options*);
rankwise_status rankwise_average_precision(rankwise_recorder*, const char*, rankwise_array,
                                           rankwise_array, const rankwise_verb_options*);
rankwise_status rankwise_top_k(rankwise_recorder*, const char*, rankwise_array, rankwise_array,
                               int64_t, const rankwise_verb_options*);
rankwise_status rankwise_last(rankwise_recorder*, const char*, rankwise_array, int64_t,
                              const rankwise_verb_options*);
rankwise_status rankwise_throughput(rankwise_recorder*, const char*, rankwise_array, double,
                                    int64_t, const rankwise_verb_options*);
rankwise_status rankwise_pass_at_k(rankwise_recorder*, const char*, rankwise_array, int64_t,
                                   const rankwise_verb_options*);
rankwise_status rankwise_best_of_k(rankwise_recorder*, const char*, rankwise_array, int64_t,
                                   const rankwise_verb_options*);
rankwise_status rankwise_report_get(const rankwise_report*, const char*, double*);
rankwise_status rankwise_report_integer(const rankwise_report*, const char*, int64_t*);
rankwise_status rankwise_report_count(const rankwise_report*, const char*, int64_t*);
rankwise_status rankwise_report_array(const rankwise_report*, const char*, rankwise_array*);
rankwise_status rankwise_report_names(const rankwise_report*, rankwise_array*);
rankwise_status rankwise_report_warnings(const rankwise_report*, rankwise_array*);
rankwise_status rankwise_report_json(const rankwise_report*, const char**);
void rankwise_report_free(rankwise_report*);
rankwise_status rankwise_metrics_create(const rankwise_group*, const rankwise_metrics_options*,
                                        rankwise_metrics**);
rankwise_recorder* rankwise_metrics_recorder(rankwise_metrics*);
rankwise_status rankwise_metrics_sync(rankwise_metrics*, const rankwise_call_options*,
                                      rankwise_report**);
rankwise_status rankwise_metrics_local(rankwise_metrics*, rankwise_report**);
rankwise_status rankwise_metrics_discard(rankwise_metrics*, const char*);
rankwise_status rankwise_metrics_save(rankwise_metrics*, const rankwise_call_options*, const void**,
                                      size_t*);
rankwise_status rankwise_metrics_load(rankwise_metrics*, const void*, size_t);
void rankwise_metrics_free(rankwise_metrics*);
rankwise_status rankwise_evaluation_create(const rankwise_group*,
                                           const rankwise_evaluation_options*,
                                           rankwise_evaluation**);
rankwise_status rankwise_evaluation_batch(rankwise_evaluation*, rankwise_array,
                                          const rankwise_batch_options*, rankwise_recorder**);
rankwise_status rankwise_collect(rankwise_recorder*, const char*, rankwise_array);
rankwise_status rankwise_collect_ragged(rankwise_recorder*, const char*, const rankwise_array*,
                                        int64_t);
rankwise_status rankwise_skip(rankwise_recorder*);
rankwise_status rankwise_evaluation_finish(rankwise_evaluation*, const rankwise_call_options*,
                                           rankwise_result**);
rankwise_status rankwise_evaluation_local(rankwise_evaluation*, rankwise_result**);
rankwise_status rankwise_evaluation_discard(rankwise_evaluation*, const char*);
rankwise_status rankwise_evaluation_save(rankwise_evaluation*, const rankwise_call_options*,
                                         const void**, size_t*);
rankwise_status rankwise_evaluation_load(rankwise_evaluation*, const void*, size_t);
rankwise_status rankwise_evaluation_resumed(rankwise_evaluation*, rankwise_array*);
rankwise_status rankwise_evaluation_remaining(rankwise_evaluation*, rankwise_array*);
void rankwise_evaluation_free(rankwise_evaluation*);
const rankwise_report* rankwise_result_report(const rankwise_result*);
rankwise_status rankwise_result_coverage(const rankwise_result*, int64_t*, int64_t*);
rankwise_status rankwise_result_ids(const rankwise_result*, rankwise_array*);
rankwise_status rankwise_result_parts(const rankwise_result*, rankwise_array*);
rankwise_status rankwise_result_missing(const rankwise_result*, rankwise_array*);
rankwise_status rankwise_result_row(const rankwise_result*, const char*, int64_t, rankwise_array*);
rankwise_status rankwise_result_elements(const rankwise_result*, const char*, rankwise_array*);
void rankwise_result_free(rankwise_result*);
