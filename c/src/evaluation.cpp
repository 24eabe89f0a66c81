#include <utility>

#include "rankwise/base/text.hpp"

#include "handles.hpp"

using namespace rankwise;
using namespace rankwise::c;

namespace {

Evaluation& evaluation_of(rankwise_evaluation* evaluation) {
  return required(evaluation, "the evaluation").evaluation;
}

std::optional<int> root_of(std::optional<std::int64_t> root) {
  if (!root) return std::nullopt;
  if (std::in_range<int>(*root)) return static_cast<int>(*root);
  refuse(ErrorCode::invalid_argument,
         detail::concat("The root is ", *root, ". Give a rank of the group."));
}

}  // namespace

rankwise_status rankwise_evaluation_create(const rankwise_group* group,
                                           const rankwise_evaluation_options* options,
                                           rankwise_evaluation** evaluation) {
  return create(evaluation, [&] {
    rankwise_evaluation_options given = read_options(options);
    return Evaluation(required(group, "the group").group,
                      {.size = take_optional(given.size),
                       .allow_missing = take_flag(given.allow_missing),
                       .allow_repeats = take_flag(given.allow_repeats),
                       .root = root_of(take_optional(given.root)),
                       .name = std::string(take_text(given.name)),
                       .strict = take_flag(given.strict),
                       .parts = take_optional(given.parts)});
  });
}

rankwise_status rankwise_evaluation_batch(rankwise_evaluation* evaluation, rankwise_array ids,
                                          const rankwise_batch_options* options,
                                          rankwise_recorder** rows) {
  return status_of([&] {
    required(rows, "the place for the recorder") = nullptr;
    Evaluation& pass = evaluation_of(evaluation);
    // If this batch is refused, its values must not land in the one before.
    std::optional<Batch>& batch = evaluation->recorder.batch;
    batch.reset();
    const BatchOptions given{.part = optional_view_of(read_options(options).part)};
    batch = ids.dtype == RANKWISE_TEXT ? pass.batch(texts_of(ids), given)
                                       : pass.batch(view_of(ids), given);
    *rows = &evaluation->recorder;
  });
}

rankwise_status rankwise_collect(rankwise_recorder* rows, const char* name,
                                 rankwise_array entries) {
  return status_of([&] {
    Batch& batch = batch_of(rows);
    const std::string_view field = required_text(name, "the name");
    if (entries.dtype == RANKWISE_TEXT) {
      batch.collect(field, Rows(texts_of(entries)));
    } else {
      batch.collect(field, view_of(entries));
    }
  });
}

rankwise_status rankwise_collect_ragged(rankwise_recorder* rows, const char* name,
                                        const rankwise_array* entries, int64_t count) {
  return status_of([&] {
    Batch& batch = batch_of(rows);
    if (count < 0) {
      refuse(ErrorCode::invalid_shape,
             detail::concat("The count is ", count, ". Give an entry for each row."));
    }
    Rows all;
    for (std::int64_t i = 0; i < count; ++i)
      all.push_back(view_of((&required(entries, "the entries"))[i]));
    batch.collect(required_text(name, "the name"), all);
  });
}

rankwise_status rankwise_skip(rankwise_recorder* rows) {
  return status_of([&] { batch_of(rows).skip(); });
}

rankwise_status rankwise_evaluation_finish(rankwise_evaluation* evaluation,
                                           const rankwise_call_options* options,
                                           rankwise_result** result) {
  return create(result, [&] {
    return evaluation_of(evaluation).finish(call_options<FinishOptions>(read_options(options)));
  });
}

rankwise_status rankwise_evaluation_local(rankwise_evaluation* evaluation,
                                          rankwise_result** result) {
  return create(result, [&] { return evaluation_of(evaluation).local(); });
}

rankwise_status rankwise_evaluation_discard(rankwise_evaluation* evaluation, const char* name) {
  return status_of([&] {
    Evaluation& pass = evaluation_of(evaluation);
    name != nullptr ? pass.discard(name) : pass.discard();
  });
}

rankwise_status rankwise_evaluation_save(rankwise_evaluation* evaluation,
                                         const rankwise_call_options* options, const void** bytes,
                                         size_t* size) {
  return status_of([&] {
    Evaluation& pass = evaluation_of(evaluation);
    save_into<SaveOptions>(evaluation->snapshot, pass, options, bytes, size);
  });
}

rankwise_status rankwise_evaluation_load(rankwise_evaluation* evaluation, const void* bytes,
                                         size_t size) {
  return status_of([&] { evaluation_of(evaluation).load(snapshot_at(bytes, size)); });
}

rankwise_status rankwise_evaluation_resumed(rankwise_evaluation* evaluation, rankwise_array* ids) {
  return output(ids, [&] {
    const Indices resumed = evaluation_of(evaluation).resumed();
    return evaluation->resumed.emplace(resumed).array();
  });
}

rankwise_status rankwise_evaluation_remaining(rankwise_evaluation* evaluation,
                                              rankwise_array* ids) {
  return output(ids, [&] {
    const Indices remaining = evaluation_of(evaluation).remaining();
    return evaluation->remaining.emplace(remaining).array();
  });
}

void rankwise_evaluation_free(rankwise_evaluation* evaluation) { delete evaluation; }
