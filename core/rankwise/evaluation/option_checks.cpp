#include "rankwise/evaluation/option_checks.hpp"

#include "rankwise/base/error.hpp"
#include "rankwise/base/limits.hpp"
#include "rankwise/base/text.hpp"
#include "rankwise/evaluation/coverage.hpp"
#include "rankwise/evaluation/plan_ledger.hpp"

namespace rankwise::detail {

void refuse_argument(const std::string& message) {
  throw InputError(ErrorCode::invalid_argument, message);
}

void check_options(const EvaluationOptions& options, const Group& group) {
  if (options.size && (*options.size < 0 || *options.size > limits::elements)) {
    throw InputError(*options.size < 0 ? ErrorCode::invalid_argument : ErrorCode::limit_exceeded,
                     concat("An evaluation's size is ", *options.size, ". Give one from 0 to ",
                            limits::elements, "."));
  }
  if (options.parts && *options.parts < 1)
    refuse_argument(
        concat("parts is ", *options.parts, ". Give the number of rows of each sample, from 1."));
  if (!options.name.empty()) check_name(options.name, "evaluation");
  if (options.root && (*options.root < 0 || *options.root >= group.size())) {
    refuse_argument(concat("An evaluation's root is ", *options.root, ". Give a rank from 0 to ",
                           group.size() - 1, "."));
  }
  if (options.shard && !options.plan)
    refuse_argument(
        "A shard is a rank in a plan. With your own ids, replicas need only allow_repeats, and "
        "ranks with different pieces of a sample need different part=.");
  if (!options.plan) return;
  const Plan& plan = *options.plan;
  if (PlanLedger::is_resumed(plan))
    refuse_argument("That plan is of a resumed pass. Give the whole one, and load() the snapshot.");
  if (!options.shard && plan.world_size() != group.size()) {
    refuse_argument(
        concat("The plan has world_size ", plan.world_size(), ", but the group has ",
               counted(group.size(), "rank"),
               ". Make the plan with the group's size, or give the data-parallel rank as shard."));
  }
  if (options.shard && (*options.shard < 0 || *options.shard >= plan.world_size())) {
    refuse_argument(concat("The shard is ", *options.shard, ", but the plan has world_size ",
                           plan.world_size(), ". Give this rank's data-parallel rank."));
  }
  if (options.size && *options.size != plan.size()) {
    refuse_argument(concat("The size is ", *options.size, ", but the plan's is ", plan.size(),
                           ". Make the plan for the whole dataset, and give it alone."));
  }
  check_repeats(options);
}

void check_fit(const Progress& progress, const EvaluationOptions& options) {
  if (progress.size != size_in(options)) {
    refuse_argument(concat("The snapshot is of an evaluation with ", text_of_size(progress.size),
                           ", and this one has ", text_of_size(size_in(options)),
                           ". Resume on the same dataset."));
  }
  if (progress.sorted.texts && options.plan)
    refuse_argument(
        "The snapshot has text ids, and a plan has integers. Resume it without a plan.");
  if (progress.name != options.name) {
    refuse_argument(concat("The snapshot is of the evaluation named ", quote(progress.name),
                           ", and this one is named ", quote(options.name), ". Load its own."));
  }
  if (progress.streamed != static_cast<bool>(options.sink)) {
    refuse_argument(progress.streamed
                        ? "The snapshot's rows have gone to a sink. Give this evaluation one too."
                        : "The snapshot was saved without a sink. Resume it without one.");
  }
}

}  // namespace rankwise::detail
