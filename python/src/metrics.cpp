#include "rankwise/metrics/metrics.hpp"

#include <functional>

#include "rankwise/statistics/confusion.hpp"

#include "pickling.hpp"
#include "undo.hpp"
#include "values.hpp"

namespace rankwise::python {
namespace {

using Name = std::string_view;
using RecorderClass = nb::class_<PyRecorder>;

class PyMetrics final : public PyRecorder, public Guarded<Metrics> {
 public:
  PyMetrics(const PyGroup& group, MaybeInt shard)
      : Guarded(group, MetricsOptions{shard}), shard_(shard) {}
  void copy_into(PyMetrics* memory) {
    Metrics copy = local(detail::copy_of);
    (new (memory) PyMetrics(group(), shard_))->value() = std::move(copy);
  }

  Recorder& recorder() override { return value(); }
  Turns& in_use() override { return Guarded::in_use(); }
  bool lacks_shard() const override { return !shard_; }

 private:
  MaybeInt shard_;
};

// The arguments are read before the turn is taken, since that may run Python and switch threads.
void in_turn(PyRecorder& self, auto verb, const auto&... arguments) {
  const InUse in_use(self.in_use());
  (self.recorder().*verb)(arguments...);
}

// For the verbs whose result would change with the number of replicas.
void count_once(const PyRecorder& self, auto& options, const Values& values) {
  if (!options.shard && self.lacks_shard()) options.shard = implied_shard(values);
}

template <class Options>
Options options_of(const Values& mask, Name nan, const KeyValues& by, MaybeInt shard) {
  Options options;
  if (!mask.is_none()) options.mask = view_of(mask, "mask");
  options.nan = nan_of(nan);
  if (!by.is_none()) options.by = keys_of(by, "by");
  options.shard = shard;
  return options;
}

// Binds a verb with the keywords that all have. `record` takes the recorder, the options and then
// the Own arguments, whose names follow `doc`.
template <class Options, class... Own>
void def_verb(RecorderClass& type, const char* verb, auto record, const char* doc,
              const auto&... own_names) {
  type.def(
      verb,
      [record](PyRecorder& self, Name name, Own... own, const Values& mask, Name nan,
               const KeyValues& by, MaybeInt shard) {
        auto options = options_of<Options>(mask, nan, by, shard);
        record(self, name, options, own...);
      },
      "name"_a, own_names..., "mask"_a = nb::none(), "nan"_a = "propagate", "by"_a = nb::none(),
      "shard"_a = nb::none(), doc);
}

void def_plain(RecorderClass& type, const char* name,
               void (Recorder::*verb)(Name, const View&, const RecordOptions&), const char* doc) {
  def_verb<RecordOptions, const Values&>(
      type, name,
      [verb](PyRecorder& self, Name metric, RecordOptions& options, const Values& values) {
        const View view = view_of(values, "values");
        if (verb != &Recorder::min && verb != &Recorder::max) count_once(self, options, values);
        in_turn(self, verb, metric, view, options);
      },
      doc, "values"_a, nb::kw_only());
}

void def_spread(RecorderClass& type, const char* name,
                void (Recorder::*verb)(Name, const View&, const SpreadOptions&), const char* doc) {
  def_verb<SpreadOptions, const Values&, std::int64_t, const Values&>(
      type, name,
      [verb](PyRecorder& self, Name metric, SpreadOptions& options, const Values& values,
             std::int64_t correction, const Values& weight) {
        options.correction = correction;
        options.weight = maybe_view_of(weight, "weight");
        const View view = view_of(values, "values");
        count_once(self, options, values);
        in_turn(self, verb, metric, view, options);
      },
      doc, "values"_a, nb::kw_only(), "correction"_a = 1, "weight"_a = nb::none());
}

void bind_verbs(nb::module_& module) {
  RecorderClass type(
      module, "Recorder",
      "The verbs that Metrics and an evaluation's batches share. They never communicate.\n\n"
      "A `mask` or `weight` is a scalar, or is shaped like the values' leading dimensions.\n"
      "`nan=\"skip\"` leaves NaN out. `by` has a key for each entry of the first dimension, or\n"
      "one for all, and reports \"name/key\" as well. `shard` overrides that of the Metrics.");
  def_plain(type, "sum", &Recorder::sum, "The exact sum.");
  def_plain(type, "total", &Recorder::total, "A sum that carries on from one sync to the next.");
  def_plain(type, "min", &Recorder::min, "The least element.");
  def_plain(type, "max", &Recorder::max, "The greatest element.");
  def_plain(type, "count", &Recorder::count, "How many elements are neither masked nor skipped.");
  def_plain(type, "median", &Recorder::median, "The exact median.");
  def_spread(type, "var", &Recorder::var, "The variance. `correction=0` gives a population's.");
  def_spread(type, "std", &Recorder::std, "The standard deviation, with `correction` as in var.");

  def_verb<MeanOptions, const Values&, const Values&>(
      type, "mean",
      [](PyRecorder& self, Name name, MeanOptions& options, const Values& values,
         const Values& weight) {
        if (!weight.is_none()) options.weight = view_of(weight, "weight");
        in_turn(self, &Recorder::mean, name, view_of(values, "values"), options);
      },
      "The exact mean over elements, not over calls or ranks.", "values"_a, nb::kw_only(),
      "weight"_a = nb::none());
  def_verb<RecordOptions, const Values&, const Values&>(
      type, "ratio",
      [](PyRecorder& self, Name name, RecordOptions& options, const Values& numerators,
         const Values& denominators) {
        in_turn(self, &Recorder::ratio, name, view_of(numerators, "numerators"),
                view_of(denominators, "denominators"), options);
      },
      "The sum of the numerators over that of the denominators, which have the same shape.",
      "numerators"_a, "denominators"_a, nb::kw_only());
  def_verb<RecordOptions, const Values&, double>(
      type, "quantile",
      [](PyRecorder& self, Name name, RecordOptions& options, const Values& values, double q) {
        const View view = view_of(values, "values");
        count_once(self, options, values);
        in_turn(self, &Recorder::quantile, name, view, q, options);
      },
      "For q from 0 to 1, as numpy.quantile does by default.", "values"_a, "q"_a, nb::kw_only());
  def_verb<LabelOptions, const Values&, const Values&, MaybeInt, const Values&>(
      type, "auroc",
      [](PyRecorder& self, Name name, LabelOptions& options, const Values& scores,
         const Values& labels, MaybeInt ignore, const Values& weight) {
        options.ignore = ignore;
        options.weight = maybe_view_of(weight, "weight");
        in_turn(self, &Recorder::auroc, name, view_of(scores, "scores"), view_of(labels, "labels"),
                options);
      },
      "The area under the ROC curve. `scores` is shaped like `labels`, which are then 0 or 1, or\n"
      "has a score for each class: then it is the mean over classes, each against the rest.",
      "scores"_a, "labels"_a, nb::kw_only(), "ignore"_a = nb::none(), "weight"_a = nb::none());
  def_verb<LabelOptions, const Values&, const Values&, std::int64_t, MaybeInt, const Values&>(
      type, "classify",
      [](PyRecorder& self, Name name, LabelOptions& options, const Values& predictions,
         const Values& labels, std::int64_t classes, MaybeInt ignore, const Values& weight) {
        options.ignore = ignore;
        options.weight = maybe_view_of(weight, "weight");
        const View view = view_of(predictions, "predictions");
        count_once(self, options, predictions);
        in_turn(self, &Recorder::classify, name, view, view_of(labels, "labels"), classes, options);
      },
      "Reports \"name/accuracy\" and the like; Report.confusion has the rest.", "predictions"_a,
      "labels"_a, "classes"_a, nb::kw_only(), "ignore"_a = nb::none(), "weight"_a = nb::none());
}

Array to_array(const Eigen::VectorXd& vector) {
  return to_dense(View(vector.data(), DType::float64, {vector.size()})).second;
}

void def_score(nb::class_<Confusion>& type, const char* name,
               Eigen::VectorXd (Confusion::*by_class)() const,
               double (Confusion::*averaged)(Average) const) {
  type.def(
      name, [by_class](const Confusion& self) { return to_array((self.*by_class)()); },
      "For each class.");
  type.def(
      name,
      [averaged](const Confusion& self, Name average) {
        const std::size_t choice = choose("average", average, {"micro", "macro", "weighted"});
        return (self.*averaged)(static_cast<Average>(choice));
      },
      "average"_a, R"(Averaged: "micro", "macro" or "weighted".)");
}

void bind_results(nb::module_& module) {
  nb::class_<Confusion> confusion(
      module, "Confusion",
      "The result of classify. It follows scikit-learn, with 0 where that would divide by zero.");
  confusion.def_prop_ro("classes", &Confusion::classes)
      .def("accuracy", &Confusion::accuracy)
      .def(
          "matrix",
          [](const Confusion& self) {
            const Eigen::MatrixXd matrix = self.matrix();
            const std::int64_t side = self.classes();
            return to_dense(View(matrix.data(), DType::float64, {side, side}, {1, side})).second;
          },
          "Entry [label, prediction] is the number, or the weight, of such samples.")
      .def(
          "support", [](const Confusion& self) { return to_array(self.support()); },
          "The number, or the weight, of each label's samples.");
  def_score(confusion, "precision", &Confusion::precision, &Confusion::precision);
  def_score(confusion, "recall", &Confusion::recall, &Confusion::recall);
  def_score(confusion, "f1", &Confusion::f1, &Confusion::f1);
  make_picklable(confusion);

  nb::class_<Report> report(module, "Report");
  make_picklable(report);
  report
      .def("values",
           [](const Report& self) {
             nb::typed<nb::dict, nb::str, Result> values;
             for (const auto& [name, number] : self) values[nb::cast(name)] = to_python(number);
             return values;
           })
      .def(
          "value", [](const Report& self, Name name) { return to_python(self[name]); }, "name"_a)
      .def("count", &Report::count, "name"_a)
      .def("skipped", &Report::skipped, "name"_a)
      .def("warnings", &Report::warnings)
      .def("keys", &Report::keys, "name"_a)
      .def("integer_keys", &Report::integer_keys, "name"_a)
      .def("confusion", &Report::confusion, "name"_a);
}

}  // namespace

void bind_metrics(nb::module_& module) {
  bind_verbs(module);
  bind_results(module);

  nb::class_<PyMetrics, PyRecorder>(module, "Metrics")
      .def(nb::init<const PyGroup&, MaybeInt>(), "group"_a, "shard"_a.none())
      .def(
          "__init__", [](PyMetrics* self, PyMetrics& original) { original.copy_into(self); },
          "original"_a)
      .def(
          "discard",
          [](PyMetrics& self, std::optional<Name> name, bool totals) {
            const DiscardOptions options{totals};
            self.local(
                [&](Metrics& all) { name ? all.discard(*name, options) : all.discard(options); });
          },
          "name"_a = nb::none(), nb::kw_only(), "totals"_a = false,
          "Drops this rank's window, or one metric of it. Totals go back to the last reset.\n\n"
          "With `totals`, on every rank, they are dropped altogether, as when one has become NaN.")
      .def(
          "save",
          [](PyMetrics& self, Name label, MaybeInt step, const PyGroup* survivors) {
            const PyGroup& group = survivors != nullptr ? *survivors : self.group();
            const auto save = [&](Metrics& all) { return all.save(group.core(), {label, step}); };
            return to_bytes(self.collective_on(group, save, Use::collective));
          },
          nb::kw_only(), "label"_a = "", "step"_a = nb::none(), "survivors"_a = nb::none(),
          "Collective. The window and totals of all ranks, as bytes that load at any world "
          "size.\n\n"
          "After a TransportError, give as `survivors` a new group of the ranks that are left.")
      .def(
          "snapshot",
          [](PyMetrics& self) { return to_bytes(self.local(std::mem_fn(&Metrics::snapshot))); },
          "What the last sync, save or load left, as save gives it. It does not communicate.")
      .def(
          "load",
          [](PyMetrics& self, const nb::bytes& snapshot) {
            self.local([&](Metrics& all) { all.load(span_of(snapshot)); });
          },
          "snapshot"_a,
          "Replaces all that this rank has. A snapshot counts once, however many ranks load it.");

  module.def(
      "sync",
      [](PyMetrics& metrics, Name label, MaybeInt step, bool reset, Undo& undo) {
        const SyncOptions options{label, step, reset};
        auto& undoing = undo.step_for(metrics.in_use());
        return metrics.collective([&](Metrics& all) { return detail::sync(all, options, undoing); },
                                  Use::collective);
      },
      "metrics"_a, "label"_a, "step"_a.none(), "reset"_a, "undo"_a);
  module.def(
      "local", [](PyMetrics& metrics) { return metrics.local(std::mem_fn(&Metrics::local)); },
      "metrics"_a);
}

}  // namespace rankwise::python
