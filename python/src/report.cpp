#include "rankwise/metrics/report.hpp"

#include "rankwise/statistics/confusion.hpp"

#include "pickling.hpp"
#include "values.hpp"

namespace rankwise::python {
namespace {

using Name = std::string_view;

Array to_array(const Eigen::VectorXd& vector) {
  return to_dense(View(vector.data(), DType::float64, {vector.size()})).second;
}

void def_score(nb::class_<Confusion>& type, const char* name,
               Eigen::VectorXd (Confusion::*by_class)() const,
               double (Confusion::*averaged)(Average) const) {
  type.def(
      name, [by_class](const Confusion& self) { return to_array((self.*by_class)()); },
      "The score of each class.");
  type.def(
      name,
      [averaged](const Confusion& self, Name average) {
        return (self.*averaged)(average_of(average));
      },
      "average"_a,
      R"(The score averaged over the classes: "micro", "macro", "weighted" or "binary".)");
}

}  // namespace

// Made in Python, it would take a third of the time of a small sync.
ReportDict to_python(Report report) {
  // Not an initialiser: an import may release the GIL, and another thread then wait here with it.
  static nb::handle type;
  if (!type.is_valid()) type = imported("rankwise._recording.report", "Report");
  static const nb::handle core = checked(PyUnicode_InternFromString("_core")).release();
  const auto new_dict = reinterpret_cast<newfunc>(PyType_GetSlot(&PyDict_Type, Py_tp_new));
  nb::object made =
      checked(new_dict(reinterpret_cast<PyTypeObject*>(type.ptr()), nb::tuple().ptr(), nullptr));
  for (const auto& [name, number] : report) {
    if (PyDict_SetItem(made.ptr(), nb::cast(name).ptr(), to_python(number).ptr()) != 0)
      throw nb::python_error();
  }
  nb::setattr(made, core, nb::cast(std::move(report)));
  return nb::steal<ReportDict>(made.release());
}

void bind_report(nb::module_& module) {
  nb::class_<Confusion> confusion(
      module, "Confusion",
      "The confusion matrix and scores of `classify`, from `Report.confusion`.\n\n"
      "Scores follow scikit-learn, and are 0 where they would divide by zero.");
  confusion.def_prop_ro("classes", &Confusion::classes, "The number of classes.")
      .def("accuracy", &Confusion::accuracy,
           "The share of samples whose prediction equals their label.")
      .def(
          "matrix",
          [](const Confusion& self) {
            const Eigen::MatrixXd matrix = self.matrix();
            const std::int64_t side = self.classes();
            return to_dense(View(matrix.data(), DType::float64, {side, side}, {1, side})).second;
          },
          "The confusion matrix.\n\n"
          "Entry [label, prediction] is the number of such samples, or their weight.")
      .def(
          "support", [](const Confusion& self) { return to_array(self.support()); },
          "For each class, the number of samples with that label, or their weight.");
  def_score(confusion, "precision", &Confusion::precision, &Confusion::precision);
  def_score(confusion, "recall", &Confusion::recall, &Confusion::recall);
  def_score(confusion, "f1", &Confusion::f1, &Confusion::f1);
  def_score(confusion, "iou", &Confusion::iou, &Confusion::iou);
  make_picklable(confusion);

  nb::class_<Report> report(module, "Report");
  make_picklable(report);
  report.def("as_dict", [](const Report& self) { return to_python(self); })
      .def(
          "value", [](const Report& self, Name name) { return to_python(self[name]); }, "name"_a)
      .def("count", &Report::count, "name"_a)
      .def("skipped", &Report::skipped, "name"_a)
      .def("warnings", &Report::warnings)
      .def("to_json", &Report::to_json)
      .def("keys", &Report::keys, "name"_a)
      .def("integer_keys", &Report::integer_keys, "name"_a)
      .def(
          "array", [](const Report& self, Name name) { return to_dense(self.array(name)).second; },
          "name"_a)
      .def("array_names", &Report::array_names)
      .def("confusion", &Report::confusion, "name"_a);
}

}  // namespace rankwise::python
