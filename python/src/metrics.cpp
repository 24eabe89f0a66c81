#include "rankwise/metrics/metrics.hpp"

#include <functional>

#include "derivations.hpp"
#include "undo.hpp"
#include "values.hpp"

namespace rankwise::python {
namespace {

using Name = std::string_view;

class PyMetrics final : public PyRecorder, public Guarded<Metrics> {
 public:
  PyMetrics(const PyGroup& group, MaybeInt shard)
      : Guarded(group, MetricsOptions{shard}), shard_(shard) {}

  /// As local(), for a call that first finishes the started syncs, which takes the group's turn.
  template <class Call>
  std::invoke_result_t<Call, Metrics&> settled(Call call) {
    return local([&](Metrics& all) {
      if (detail::has_started_syncs(all))
        group().collective([&] { detail::finish_started_syncs(all); });
      return call(all);
    });
  }

  void copy_into(PyMetrics* memory) {
    Metrics copy = settled(detail::copy_of);
    (new (memory) PyMetrics(group(), shard_))->value() = std::move(copy);
  }

  Recorder& recorder() override { return value(); }
  Metrics* metrics() override { return &value(); }
  Turns& in_use() override { return Guarded::in_use(); }
  bool lacks_shard() const override { return !shard_; }

 private:
  MaybeInt shard_;
};

struct PyPendingReport {
  PyGroup group;
  PendingReport pending;

  ReportDict result(const Functions& functions) const {
    const NamedDerivations derived = derivations_of(functions);
    const auto read = [&] { return derived_result(pending, derived); };
    return to_python(pending.done() ? group.at_once(read) : group.collective(read));
  }
};

ReportDict sync(PyMetrics& metrics, Name label, MaybeInt step, bool reset, Undo& undo,
                const Functions& functions) {
  const NamedDerivations derived = derivations_of(functions);
  auto& undoing = undo.step_for(metrics.in_use());
  Report report = metrics.collective(
      [&](Metrics& all) {
        const Lent lent(all, derived);
        return detail::sync(all, {label, step, reset}, undoing);
      },
      Use::collective);
  // Asking for them from Python would slow every sync, and hardly any has one.
  if (!report.warnings().empty())
    nb::module_::import_("rankwise._errors").attr("warn_of")(report.warnings());
  return to_python(std::move(report));
}

PyPendingReport start_sync(PyMetrics& metrics, Name label, MaybeInt step, bool reset,
                           const Functions& functions) {
  const NamedDerivations derived = derivations_of(functions);
  const InUse in_use(metrics.in_use(), Use::collective);
  const Lent lent(metrics.value(), derived);
  const PyGroup& group = metrics.group();
  return {group, group.at_once([&] { return metrics.value().start_sync({label, step, reset}); })};
}

}  // namespace

void bind_metrics(nb::module_& module) {
  bind_verbs(module);
  bind_report(module);
  bind_derivations(module);

  nb::class_<PyMetrics, PyRecorder>(module, "Metrics")
      .def(nb::init<const PyGroup&, MaybeInt>(), "group"_a, "shard"_a.none())
      .def(
          "__init__", [](PyMetrics* self, PyMetrics& original) { original.copy_into(self); },
          "original"_a)
      .def(
          "discard",
          [](PyMetrics& self, std::optional<Name> name, bool totals) {
            const DiscardOptions options{totals};
            self.settled(
                [&](Metrics& all) { name ? all.discard(*name, options) : all.discard(options); });
          },
          "name"_a = nb::none(), nb::kw_only(), "totals"_a = false,
          "Drops this rank's window, or only the metric `name`.\n\n"
          "Running totals go back to their values at the last reset. `totals=True` drops them\n"
          "entirely, for example after one has become NaN. Pass that on every rank.")
      .def(
          "save",
          [](PyMetrics& self, Name label, MaybeInt step, const PyGroup* survivors) {
            const PyGroup& group = survivors != nullptr ? *survivors : self.group();
            const auto save = [&](Metrics& all) { return all.save(group.core(), {label, step}); };
            return to_bytes(self.collective_on(group, save, Use::collective));
          },
          nb::kw_only(), "label"_a = "", "step"_a = nb::none(), "survivors"_a = nb::none(),
          "Collective. Returns a snapshot of all ranks' windows and running totals.\n\n"
          "The snapshot loads at any world size, and the window is not reset. After a\n"
          "TransportError, pass a new group of the remaining ranks as `survivors`.")
      .def(
          "snapshot",
          [](PyMetrics& self) { return to_bytes(self.settled(std::mem_fn(&Metrics::snapshot))); },
          "A snapshot of the merged state as of the last `sync`, `save` or `load`.\n\n"
          "It does not communicate, so one rank may call it alone.")
      .def(
          "load",
          [](PyMetrics& self, const nb::bytes& snapshot) {
            self.settled([&](Metrics& all) { all.load(span_of(snapshot)); });
          },
          "snapshot"_a,
          "Replaces this rank's records with a snapshot. It does not communicate.\n\n"
          "The snapshot counts once, however many ranks load it.");

  module.def("sync", &sync, "metrics"_a, "label"_a, "step"_a.none(), "reset"_a, "undo"_a,
             "functions"_a);
  module.def(
      "take",
      [](PyMetrics& metrics) { return to_bytes(metrics.settled(std::mem_fn(&Metrics::take))); },
      "metrics"_a);
  module.def(
      "absorb",
      [](PyMetrics& metrics, const nb::bytes& state, std::optional<Name> key) {
        return metrics.settled([&](Metrics& all) { return all.absorb(span_of(state), {key}); });
      },
      "metrics"_a, "state"_a, "key"_a.none());
  nb::class_<PyPendingReport>(module, "PendingReport")
      .def("done", [](const PyPendingReport& self) { return self.pending.done(); })
      .def("result", &PyPendingReport::result, "functions"_a);
  module.def("start_sync", &start_sync, "metrics"_a, "label"_a, "step"_a.none(), "reset"_a,
             "functions"_a);
  module.def(
      "local",
      [](PyMetrics& metrics, const Functions& functions) {
        const NamedDerivations derived = derivations_of(functions);
        return to_python(metrics.settled([&](Metrics& all) {
          const Lent lent(all, derived);
          return all.local();
        }));
      },
      "metrics"_a, "functions"_a);
}

}  // namespace rankwise::python
