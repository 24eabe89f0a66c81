// Checks for the tests of the C interface, which are in C because its users are.
#ifndef RANKWISE_TESTS_CHECKS_H
#define RANKWISE_TESTS_CHECKS_H

#include <stdbool.h>

#include "rankwise.h"

void check_at(const char* file, int line, const char* code, bool holds);
bool failed_with(rankwise_status status, rankwise_status expected, int kind, const char* words);

#define CHECK(condition) check_at(__FILE__, __LINE__, #condition, condition)
#define OK(call) CHECK((call) == RANKWISE_OK)
/// The call must fail with this status and kind, and with these words in its message.
#define FAILS(call, status, kind, words) \
  CHECK(failed_with(call, RANKWISE_##status, RANKWISE_##kind##_ERROR, words))
#define REFUSED(call, status, words) FAILS(call, status, LOCAL, words)

#define VECTOR(type, dtype, ...)                \
  rankwise_vector((type[]){__VA_ARGS__}, dtype, \
                  (int64_t)(sizeof((type[]){__VA_ARGS__}) / sizeof(type)))
#define DOUBLES(...) VECTOR(double, RANKWISE_FLOAT64, __VA_ARGS__)
#define INTS(...) VECTOR(int64_t, RANKWISE_INT64, __VA_ARGS__)
#define TEXTS(...) VECTOR(const char*, RANKWISE_TEXT, __VA_ARGS__)
#define WITH(...) RANKWISE_OPTIONS(verb, __VA_ARGS__)

/// The elements of a vector, as a matrix with this many columns.
rankwise_array in_columns(int64_t columns, rankwise_array vector);
/// For the dtypes of the three macros above, and RANKWISE_UINT8.
bool same(rankwise_array left, rankwise_array right);
/// NaN if the report lacks it.
double number(const rankwise_report* report, const char* name);

/// On a group of their own, whose handle has been freed.
rankwise_metrics* solo_metrics(void);
rankwise_evaluation* solo_evaluation(const rankwise_evaluation_options* options);
/// Runs `program` as each of up to four ranks, which are threads with a callback for a transport.
void on_ranks(int count, void (*program)(rankwise_group* group));

void test_verbs(void);
void test_metrics(void);
void test_evaluations(void);
void test_bad_input(void);

#endif
