set(kernels
  rankwise/numeric/block.cpp
  rankwise/numeric/block_products.cpp
  rankwise/numeric/block_range.cpp
  rankwise/numeric/block_ranks.cpp
  rankwise/numeric/block_scores.cpp
  rankwise/numeric/block_sum.cpp
  rankwise/numeric/cross_products.cpp
)
add_library(rankwise_core
  rankwise/base/error.cpp
  rankwise/base/pages.cpp
  rankwise/base/rope.cpp
  rankwise/base/snapshot.cpp
  rankwise/base/text.cpp
  rankwise/base/wire.cpp
  ${kernels}
  rankwise/numeric/exact_sum.cpp
  rankwise/numeric/fixed_point.cpp
  rankwise/numeric/number.cpp
  rankwise/numeric/term.cpp
  rankwise/data/backlog.cpp
  rankwise/data/blocks.cpp
  rankwise/data/dtype.cpp
  rankwise/data/elements.cpp
  rankwise/data/indices.cpp
  rankwise/data/object_wire.cpp
  rankwise/data/padding.cpp
  rankwise/data/row_landing.cpp
  rankwise/data/row_slices.cpp
  rankwise/data/row_store.cpp
  rankwise/data/rows.cpp
  rankwise/data/schema.cpp
  rankwise/data/shape.cpp
  rankwise/data/view.cpp
  rankwise/sharding/plan.cpp
  rankwise/protocol/channel.cpp
  rankwise/protocol/courier.cpp
  rankwise/protocol/device_wait.cpp
  rankwise/protocol/envelope_room.cpp
  rankwise/protocol/frame.cpp
  rankwise/protocol/group.cpp
  rankwise/protocol/guard.cpp
  rankwise/protocol/request.cpp
  rankwise/protocol/started_call.cpp
  rankwise/protocol/transport.cpp
  rankwise/statistics/auroc.cpp
  rankwise/statistics/average_precision.cpp
  rankwise/statistics/best_of_k.cpp
  rankwise/statistics/bootstrap.cpp
  rankwise/statistics/by_sample.cpp
  rankwise/statistics/classification.cpp
  rankwise/statistics/confusion.cpp
  rankwise/statistics/correlation.cpp
  rankwise/statistics/covariance.cpp
  rankwise/statistics/extremes.cpp
  rankwise/statistics/histogram.cpp
  rankwise/statistics/key_sort.cpp
  rankwise/statistics/last.cpp
  rankwise/statistics/margins.cpp
  rankwise/statistics/multilabel.cpp
  rankwise/statistics/quantile.cpp
  rankwise/statistics/scored_samples.cpp
  rankwise/statistics/sorted_run.cpp
  rankwise/statistics/spread.cpp
  rankwise/statistics/statistic.cpp
  rankwise/statistics/sums.cpp
  rankwise/statistics/throughput.cpp
  rankwise/statistics/top_k.cpp
  rankwise/metrics/books.cpp
  rankwise/metrics/counted_keys.cpp
  rankwise/metrics/derivations.cpp
  rankwise/metrics/json.cpp
  rankwise/metrics/key_groups.cpp
  rankwise/metrics/keys.cpp
  rankwise/metrics/label_verbs.cpp
  rankwise/metrics/merge.cpp
  rankwise/metrics/metric.cpp
  rankwise/metrics/metric_state.cpp
  rankwise/metrics/metric_table.cpp
  rankwise/metrics/metrics.cpp
  rankwise/metrics/recorder.cpp
  rankwise/metrics/verb_call.cpp
  rankwise/metrics/replicas.cpp
  rankwise/metrics/report.cpp
  rankwise/metrics/sample_verbs.cpp
  rankwise/metrics/shaped_state.cpp
  rankwise/metrics/started_sync.cpp
  rankwise/metrics/step_order.cpp
  rankwise/metrics/taken_window.cpp
  rankwise/metrics/task_keys.cpp
  rankwise/evaluation/absorbing.cpp
  rankwise/evaluation/assembly.cpp
  rankwise/evaluation/batch.cpp
  rankwise/evaluation/copy_check.cpp
  rankwise/evaluation/coverage.cpp
  rankwise/evaluation/delivery.cpp
  rankwise/evaluation/discards.cpp
  rankwise/evaluation/evaluation.cpp
  rankwise/evaluation/format1/python_fields.cpp
  rankwise/evaluation/format1/python_json.cpp
  rankwise/evaluation/id_ledger.cpp
  rankwise/evaluation/messages.cpp
  rankwise/evaluation/option_checks.cpp
  rankwise/evaluation/plan_ledger.cpp
  rankwise/evaluation/progress.cpp
  rankwise/evaluation/result.cpp
  rankwise/evaluation/roster.cpp
  rankwise/evaluation/round.cpp
  rankwise/evaluation/row_fields.cpp
  rankwise/evaluation/row_metrics.cpp
  rankwise/evaluation/row_set.cpp
  rankwise/evaluation/selection.cpp
  rankwise/evaluation/survivors.cpp
  rankwise/evaluation/taken_pass.cpp
  rankwise/evaluation/text_ids.cpp
  rankwise/training/early_stopping.cpp
  rankwise/training/lockstep.cpp
  rankwise/training/normalize.cpp
  rankwise/training/step_check.cpp
  rankwise/training/whitening.cpp
)
rankwise_library(core)
target_link_libraries(rankwise_core PUBLIC Eigen3::Eigen)

# A unity build goes by folder here, so that a change recompiles little. A compiler mixes the functions of a unit,
# so two more units keep the code of a finish by a plan on few pages. Fetching that code takes most of its time.
set(in_a_finish_by_plan
  "batch|coverage|discards|evaluation|messages|plan_ledger|roster|round|row_metrics|row_set|text_ids")
set_target_properties(rankwise_core PROPERTIES UNITY_BUILD_MODE GROUP)
get_target_property(sources rankwise_core SOURCES)
foreach(source IN LISTS sources)
  cmake_path(GET source PARENT_PATH folder)
  cmake_path(GET folder FILENAME group)
  if(source MATCHES "statistics/(statistic|sums)\\.cpp")
    set(group sums)
  elseif(source MATCHES "evaluation/(${in_a_finish_by_plan})\\.cpp")
    set(group finish)
  endif()
  set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
endforeach()

if(CMAKE_CXX_COMPILER_ID MATCHES "GNU|Clang")
  # Position-independent code otherwise keeps small functions from being inlined.
  target_compile_options(rankwise_core PRIVATE $<$<CXX_COMPILER_ID:GNU>:-fno-semantic-interposition>)
  # The only floating-point arithmetic in the core stays as it is written, whatever flags the project around it sets.
  set_source_files_properties(${kernels} PROPERTIES COMPILE_OPTIONS -fno-fast-math)
endif()

if(EMSCRIPTEN)
  # Errors are exceptions, which Emscripten cannot catch by default.
  target_compile_options(rankwise_core PUBLIC -fwasm-exceptions)
  target_link_options(rankwise_core PUBLIC -fwasm-exceptions)
endif()
