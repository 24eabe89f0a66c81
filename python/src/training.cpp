#include "rankwise/training/early_stopping.hpp"
#include "rankwise/training/lockstep.hpp"
#include "rankwise/training/normalize.hpp"
#include "rankwise/training/step_check.hpp"

#include "values.hpp"

namespace rankwise::python {
namespace {

using Name = std::string_view;
using Extents = std::vector<std::int64_t>;

template <class T>
struct OnGroup {
  template <class... Arguments>
  explicit OnGroup(const PyGroup& on, Arguments... arguments)
      : group(on), value(on.core(), arguments...) {}

  PyGroup group;
  T value;
};

void bind_lockstep(nb::module_& module) {
  using Self = OnGroup<Lockstep>;
  nb::class_<Self>(module, "Lockstep",
                   "Keeps a loop in step where ranks have unequal or unknown numbers of batches,\n"
                   "as a model with collectives of its own needs. It costs one exchange a step.")
      .def(nb::init<const PyGroup&>(), "group"_a)
      .def(
          "next",
          [](Self& self, bool has_batch) {
            return self.group.collective([&] { return self.value.next(has_batch); });
          },
          "has_batch"_a,
          "Collective. Whether to take another step: true while any rank has a batch.")
      .def_prop_ro(
          "filler", [](const Self& self) { return self.value.filler(); },
          "Whether this rank has run out of batches while others have not.\n\n"
          "It must still make the step's collective calls, on any input, and keep that input\n"
          "out of its gradients and metrics.")
      .def_prop_ro(
          "steps", [](const Self& self) { return self.value.steps(); },
          "How many steps have begun, which is the same on every rank.");

  module.def(
      "take_turn",
      [](const PyGroup& group, Name wish, std::int64_t steps) {
        const auto mine = static_cast<detail::Wish>(
            choose("wish", wish, {"batch", "filler", "loan", "flush", "close"}));
        const detail::Turn turn = group.collective([&] {
          return detail::run_blocking(detail::async_take_turn(group.core(), mine, steps));
        });
        return std::tuple(turn.flush, turn.step, turn.lender);
      },
      "group"_a, "wish"_a, "steps"_a,
      "Collective. Whether all flush, whether all take a step, and which rank lends its batch.");
}

void bind_step_check(nb::module_& module) {
  using Self = OnGroup<StepCheck>;
  nb::class_<Self>(module, "StepCheck")
      .def(nb::init<const PyGroup&, std::int64_t>(), "group"_a, "batch_size"_a)
      .def(
          "length", [](Self& self, Name name, std::int64_t n) { self.value.length(name, n); },
          "name"_a, "length"_a)
      .def(
          "array",
          [](Self& self, Name name, const Extents& shape) { self.value.array(name, Shape(shape)); },
          "name"_a, "shape"_a)
      .def(
          "score",
          [](Self& self, Name name, std::int64_t index, const Extents& shape) {
            self.value.score(name, index, Shape(shape));
          },
          "name"_a, "index"_a, "shape"_a)
      .def(
          "scores",
          [](Self& self, Name name, const Extents& shape) {
            self.value.scores(name, Shape(shape));
          },
          "name"_a, "shape"_a)
      .def(
          "refuse",
          [](Self& self, Name what, Name expected, Name actual) {
            self.value.refuse(what, expected, actual);
          },
          "what"_a, "expected"_a, "actual"_a)
      .def(
          "run",
          [](const Self& self, Name label, MaybeInt step) {
            self.group.collective([&] { self.value.run({label, step}); });
          },
          "label"_a, "step"_a.none());
  module.attr("most_dimensions") = limits::dimensions;
}

void bind_early_stopping(nb::module_& module) {
  nb::class_<EarlyStopping>(module, "EarlyStopping")
      .def(
          "__init__",
          [](EarlyStopping* self, std::string metric, Name goal, MaybeInt patience,
             double min_change, bool stop_on_nan, bool allow_absent) {
            const auto aim = static_cast<Goal>(choose("goal", goal, {"minimize", "maximize"}));
            new (self) EarlyStopping(std::move(metric),
                                     {aim, patience, min_change, stop_on_nan, allow_absent});
          },
          "metric"_a, "goal"_a, "patience"_a.none(), "min_change"_a, "stop_on_nan"_a,
          "allow_absent"_a)
      .def(
          "update", [](EarlyStopping& self, const Report& report) { return self.update(report); },
          "report"_a)
      .def(
          "update_with",
          [](EarlyStopping& self, const nb::typed<nb::dict, nb::str, Result>& values) {
            std::map<std::string, Number> numbers;
            for (const auto& [name, value] : values)
              numbers.emplace(nb::cast<std::string>(name), number_of(value));
            return self.update(numbers);
          },
          "values"_a)
      .def("snapshot", [](const EarlyStopping& self) { return to_bytes(self.snapshot()); })
      .def(
          "load",
          [](EarlyStopping& self, const nb::bytes& snapshot) { self.load(span_of(snapshot)); },
          "snapshot"_a)
      .def("should_stop", &EarlyStopping::should_stop)
      .def("best", [](const EarlyStopping& self) -> std::optional<Result> {
        const std::optional<Number>& best = self.best();
        return best ? std::optional(to_python(*best)) : std::nullopt;
      });
}

}  // namespace

void bind_training(nb::module_& module) {
  bind_early_stopping(module);
  bind_lockstep(module);
  bind_step_check(module);

  module.def(
      "moments_by_key",
      [](const PyGroup& group, const Values& values, const KeyValues& keys, const Values& mask,
         Name nan, MaybeInt shard, std::int64_t correction, MaybeInt rows_per_key, Name label,
         MaybeInt step) {
        const View view = view_of(values, "values");
        if (!shard) shard = implied_shard(values);
        const Keys by = keys_of(keys, "keys");
        const MomentsOptions options{
            maybe_view_of(mask, "mask"), nan_of(nan), shard, correction, rows_per_key, label, step};
        const Moments moments =
            group.collective([&] { return moments_by_key(group.core(), view, by, options); });
        return std::tuple(to_dense(moments.mean), to_dense(moments.std), to_dense(moments.count));
      },
      "group"_a, "values"_a, "keys"_a, "mask"_a.none(), "nan"_a, "shard"_a.none(), "correction"_a,
      "rows_per_key"_a.none(), "label"_a, "step"_a.none());
  module.def(
      "whiten",
      [](const PyGroup& group, const Values& values, const Values& mask, Name nan, MaybeInt shard,
         std::int64_t correction, double epsilon, Name label, MaybeInt step) {
        const View view = view_of(values, "values");
        if (!shard) shard = implied_shard(values);
        const WhitenOptions options{
            maybe_view_of(mask, "mask"), nan_of(nan), shard, correction, epsilon, label, step};
        return to_dense(group.collective([&] { return whiten(group.core(), view, options); }));
      },
      "group"_a, "values"_a, "mask"_a.none(), "nan"_a, "shard"_a.none(), "correction"_a,
      "epsilon"_a, "label"_a, "step"_a.none());
  module.def(
      "count_tokens",
      [](const PyGroup& group, const nb::typed<nb::list, Values>& masks, MaybeInt shard, Name label,
         MaybeInt step) {
        const std::vector<View> views = views_of(masks, "masks");
        if (!shard) shard = implied_shard(masks);
        return group.collective([&] {
          return count_tokens(group.core(), std::span<const View>(views), {shard, label, step});
        });
      },
      "group"_a, "masks"_a, "shard"_a.none(), "label"_a, "step"_a.none());
}

}  // namespace rankwise::python
