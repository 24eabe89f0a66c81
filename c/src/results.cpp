#include "handles.hpp"

using namespace rankwise;
using namespace rankwise::c;

namespace {

const EvaluationResult& result_of(const rankwise_result* result) {
  return required(result, "the result").result;
}

const Rows& field_of(const rankwise_result* result, const char* name) {
  return result_of(result).rows[required_text(name, "the name")];
}

}  // namespace

const rankwise_report* rankwise_result_report(const rankwise_result* result) {
  return result != nullptr ? &result->report : nullptr;
}

rankwise_status rankwise_result_coverage(const rankwise_result* result, int64_t* samples,
                                         int64_t* repeats) {
  return status_of([&] {
    const Coverage& coverage = result_of(result).coverage;
    required(samples, "the place for the samples") = coverage.samples;
    required(repeats, "the place for the repeats") = coverage.repeats;
  });
}

rankwise_status rankwise_result_ids(const rankwise_result* result, rankwise_array* ids) {
  return output(ids, [&] {
    const Indices& all = result_of(result).ids;
    return cached(result->ids, all);
  });
}

rankwise_status rankwise_result_parts(const rankwise_result* result, rankwise_array* parts) {
  return output(parts, [&] {
    const Indices& all = result_of(result).parts;
    return cached(result->parts, all);
  });
}

rankwise_status rankwise_result_missing(const rankwise_result* result, rankwise_array* ids) {
  return output(ids, [&] {
    const Indices& all = result_of(result).coverage.missing;
    return cached(result->missing, all);
  });
}

rankwise_status rankwise_result_row(const rankwise_result* result, const char* name, int64_t index,
                                    rankwise_array* row) {
  return output(row, [&] { return array_of(field_of(result, name)[index]); });
}

rankwise_status rankwise_result_elements(const rankwise_result* result, const char* name,
                                         rankwise_array* elements) {
  return output(elements, [&] { return array_of(field_of(result, name).elements()); });
}

void rankwise_result_free(rankwise_result* result) { delete result; }
