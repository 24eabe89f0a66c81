#include "pickling.hpp"

#include <nanobind/stl/map.h>

#include "rankwise/data/elements.hpp"
#include "rankwise/statistics/confusion_table.hpp"

#include "values.hpp"

namespace rankwise {

struct detail::ReportPickle {
  using Texts = std::vector<std::string>;
  // The name, the size of its metric's, the value, the count, the skipped, the keys, the confusion,
  // the array, and why a derived value is absent.
  using Entry = std::tuple<std::string, std::size_t, std::optional<python::Result>, std::int64_t,
                           std::int64_t, Texts, std::optional<Confusion>,
                           std::optional<python::Array>, std::string>;
  using State = std::pair<std::vector<Entry>, Texts>;  // With the warnings.

  static State save(const Report& report) {
    State state{{}, report.warnings_};
    for (const Report::Entry& entry : report.entries_) {
      state.first.emplace_back(
          entry.name, entry.metric_size,
          entry.value ? std::optional(python::to_python(*entry.value)) : std::nullopt, entry.count,
          entry.skipped, entry.keys,
          entry.confusion ? std::optional(*entry.confusion) : std::nullopt,
          entry.array ? std::optional(python::to_dense(*entry.array).second) : std::nullopt,
          entry.absence);
    }
    return state;
  }

  // A copy, since the unpickled array can be written to.
  static std::shared_ptr<const View> load_array(const View& array) {
    const auto memory = std::make_shared<Bytes>(checked_byte_size(array));
    array.copy_to(memory->data());
    return std::make_shared<const View>(memory->data(), array.dtype(), array.shape(),
                                        row_major_strides(array.shape()), memory);
  }

  static void load(Report* self, const State& state) {
    Report report;
    for (const auto& [name, metric_size, value, count, skipped, keys, confusion, array, absence] :
         state.first) {
      Report::Entry& entry = report.entries_.emplace_back(name, metric_size);
      if (value) entry.value = report.values_.emplace_back(name, python::number_of(*value)).second;
      entry.count = count;
      entry.skipped = skipped;
      entry.keys = keys;
      entry.absence = absence;
      if (confusion) entry.confusion = std::make_shared<const Confusion>(*confusion);
      if (array) entry.array = load_array(python::view_of(*array));
    }
    report.warnings_ = state.second;
    new (self) Report(std::move(report));
  }
};

namespace python {
namespace {

using detail::ConfusionTable;
using ScoresState = std::tuple<double, double, double, double, double>;
// The classes, the cells, the scores by class, and the micro, macro and weighted ones.
using ConfusionState =
    std::tuple<std::int64_t, decltype(ConfusionTable::cells), std::map<std::int64_t, ScoresState>,
               ScoresState, ScoresState, ScoresState>;

ScoresState save_scores(const detail::ClassScores& scores) {
  return {scores.precision, scores.recall, scores.f1, scores.support, scores.iou};
}

detail::ClassScores load_scores(const ScoresState& state) {
  const auto& [precision, recall, f1, support, iou] = state;
  return {precision, recall, f1, support, iou};
}

ConfusionState save_confusion(const Confusion& confusion) {
  const ConfusionTable& table = ConfusionTable::of(confusion);
  std::map<std::int64_t, ScoresState> by_class;
  for (const auto& [number, scores] : table.occurring) by_class[number] = save_scores(scores);
  return {table.classes,
          table.cells,
          by_class,
          save_scores(table.micro),
          save_scores(table.macro),
          save_scores(table.weighted)};
}

void load_confusion(Confusion* self, const ConfusionState& state) {
  const auto& [classes, cells, by_class, micro, macro, weighted] = state;
  ConfusionTable table{
      classes, cells, {}, load_scores(micro), load_scores(macro), load_scores(weighted)};
  const auto require_below = [](std::int64_t number, std::int64_t end) {
    if (number >= 0 && number < end) return;
    throw InputError(ErrorCode::invalid_snapshot,
                     "A pickled Confusion has a class that is out of range, so it was altered.");
  };
  require_below(classes, limits::classes + 1);
  for (const auto& [cell, weight] : cells) {
    require_below(cell.first, classes);
    require_below(cell.second, classes);
  }
  for (const auto& [number, scores] : by_class) {
    require_below(number, classes);
    table.occurring[number] = load_scores(scores);
  }
  new (self) Confusion(std::make_shared<const ConfusionTable>(std::move(table)));
}

// Python's own __reduce__ cannot make these objects under protocols 0 and 1.
nb::object reduce_to_state(nb::handle self) {
  return nb::make_tuple(nb::module_::import_("copyreg").attr("__newobj__"),
                        nb::make_tuple(self.type()), self.attr("__getstate__")());
}

}  // namespace

void make_picklable(nb::class_<Confusion>& type) {
  type.def("__getstate__", &save_confusion)
      .def("__setstate__", &load_confusion)
      .def("__reduce__", &reduce_to_state, nb::sig("def __reduce__(self) -> tuple[object, ...]"));
}

void make_picklable(nb::class_<Report>& type) {
  type.def("__getstate__", &detail::ReportPickle::save)
      .def("__setstate__", &detail::ReportPickle::load)
      .def("__reduce__", &reduce_to_state, nb::sig("def __reduce__(self) -> tuple[object, ...]"));
}

}  // namespace python
}  // namespace rankwise
