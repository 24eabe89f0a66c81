#include "rankwise/evaluation/evaluation.hpp"

#include <functional>

#include <nanobind/stl/map.h>
#include <nanobind/stl/shared_ptr.h>

#include "rankwise/base/text.hpp"

#include "derivations.hpp"
#include "objects.hpp"
#include "undo.hpp"
#include "values.hpp"

namespace rankwise::python {
namespace {

using Name = std::string_view;
using PyEvaluation = Guarded<Evaluation>;
using Sink = nb::typed<nb::callable, void(Array, Array, Fields::Map)>;

Array to_array(const Indices& indices) {
  require_memory_for(indices.size());
  if (!indices.is_text()) return to_dense(indices.to_vector()).second;
  nb::list texts;
  for (std::int64_t index = 0; index < indices.size(); ++index)
    texts.append(decode_text(indices.text(index)));
  return nb::borrow<Array>(nb::module_::import_("numpy").attr("array")(texts, "object"));
}

// Nothing if they are numbers.
std::optional<std::vector<std::string>> text_ids_of(nb::handle ids) {
  const nb::object found = nb::module_::import_("rankwise._data.values").attr("id_texts")(ids);
  if (found.is_none()) return std::nullopt;
  std::vector<std::string> texts;
  for (const nb::handle id : found) texts.push_back(encode_text(id));
  return texts;
}

Fields::Map as_map(const Fields& fields) { return {fields.begin(), fields.end()}; }

class PyBatch final : public PyRecorder {
 public:
  PyBatch(std::shared_ptr<PyEvaluation> evaluation, const IdValues& ids, const Values& part)
      : evaluation_(std::move(evaluation)), batch_(evaluation_->local([&](Evaluation& all) {
          const BatchOptions options{maybe_view_of(part, "part")};
          if (ids.is_none()) return all.batch(options);
          const std::optional<std::vector<std::string>> texts = text_ids_of(ids);
          return texts ? all.batch(*texts, options) : all.batch(view_of(ids, "ids"), options);
        })) {}

  Recorder& recorder() override { return batch_; }
  Turns& in_use() override { return evaluation_->in_use(); }
  std::int64_t size() const { return batch_.size(); }

  void discard() {
    const InUse guard(in_use());
    batch_.discard();
  }
  void skip() {
    const InUse guard(in_use());
    batch_.skip();
  }
  void collect(Name name, const Rows& rows) {
    const InUse guard(in_use());
    batch_.collect(name, rows);
  }

 private:
  std::shared_ptr<PyEvaluation> evaluation_;
  Batch batch_;
};

void make_evaluation(PyEvaluation* self, const PyGroup& group, MaybeInt size,
                     std::optional<Plan> plan, bool allow_missing, bool allow_repeats,
                     std::optional<int> shard, std::optional<int> root,
                     const std::optional<Sink>& sink, std::string name, bool strict,
                     MaybeInt parts) {
  EvaluationOptions options{size, std::move(plan), allow_missing, allow_repeats, shard, root};
  options.name = std::move(name);
  options.strict = strict;
  options.parts = parts;
  if (sink) {
    options.sink = [deliver = share(*sink)](const Chunk& chunk) {
      const nb::gil_scoped_acquire gil;
      (*deliver)(to_array(chunk.ids), to_array(chunk.parts), as_map(chunk.rows));
    };
  }
  new (self) PyEvaluation(group, std::move(options));
}

void bind_result(nb::module_& module) {
  using Result = EvaluationResult;
  nb::class_<Indices>(module, "Indices").def("array", &to_array);
  nb::class_<Coverage>(module, "Coverage")
      .def_ro("samples", &Coverage::samples)
      .def_ro("repeats", &Coverage::repeats)
      .def_ro("complete", &Coverage::complete)
      .def("unrecorded", [](const Coverage& self) { return self.unrecorded; })
      .def("missing", [](const Coverage& self) { return self.missing; });
  // Each gives a copy, so that the result need not stay.
  nb::class_<Result>(module, "EvaluationResult")
      .def("metrics", [](const Result& self) { return to_python(self.metrics); })
      .def("ids", [](const Result& self) { return self.ids; })
      .def("parts", [](const Result& self) { return self.parts; })
      .def("rows", [](const Result& self) { return as_map(self.rows); })
      .def("coverage", [](const Result& self) { return self.coverage; });
}

}  // namespace

void bind_evaluation(nb::module_& module) {
  bind_result(module);

  nb::class_<PyEvaluation>(module, "Evaluation")
      .def("__init__", &make_evaluation, "group"_a, "size"_a.none(), "plan"_a.none(),
           "allow_missing"_a, "allow_repeats"_a, "shard"_a.none(), "root"_a.none(), "sink"_a.none(),
           "name"_a, "strict"_a, "parts"_a.none())
      .def(
          "doubt",
          [](PyEvaluation& self, Name warning) {
            self.local([&](Evaluation& all) { all.doubt(warning); });
          },
          "warning"_a)
      .def(
          "fingerprint",
          [](PyEvaluation& self, std::int64_t key, std::int64_t digest) {
            self.local([&](Evaluation& all) { all.fingerprint(key, digest); });
          },
          "key"_a, "digest"_a)
      .def(
          "flush",
          [](PyEvaluation& self, bool allow_repeats) {
            self.collective([&](Evaluation& all) { all.flush({allow_repeats}); });
          },
          "allow_repeats"_a)
      .def(
          "finish",
          [](PyEvaluation& self, Name label, MaybeInt step, bool allow_missing, bool allow_repeats,
             Undo& undo, const Functions& functions) {
            const NamedDerivations derived = derivations_of(functions);
            const FinishOptions options{label, step, allow_missing, allow_repeats};
            auto& undoing = undo.step_for(self.in_use());
            return self.collective([&](Evaluation& all) {
              const Lent lent(all, derived);
              return detail::finish(all, options, undoing);
            });
          },
          "label"_a, "step"_a.none(), "allow_missing"_a, "allow_repeats"_a, "undo"_a, "functions"_a)
      .def(
          "save",
          [](PyEvaluation& self, Name label, MaybeInt step, bool allow_repeats,
             const PyGroup* survivors) {
            const SaveOptions options{label, step, allow_repeats};
            const PyGroup& group = survivors != nullptr ? *survivors : self.group();
            return to_bytes(self.collective_on(
                group, [&](Evaluation& all) { return all.save(group.core(), options); }));
          },
          "label"_a, "step"_a.none(), "allow_repeats"_a, "survivors"_a.none())
      .def(
          "load",
          [](PyEvaluation& self, const nb::bytes& snapshot) {
            self.local([&](Evaluation& all) { all.load_from_python(span_of(snapshot)); });
          },
          "snapshot"_a)
      .def(
          "take",
          [](PyEvaluation& self, bool allow_repeats) {
            return to_bytes(self.local([&](Evaluation& all) { return all.take({allow_repeats}); }));
          },
          "allow_repeats"_a)
      .def(
          "absorb",
          [](PyEvaluation& self, const nb::bytes& state, std::optional<Name> key) {
            return self.local([&](Evaluation& all) { return all.absorb(span_of(state), {key}); });
          },
          "state"_a, "key"_a.none())
      .def(
          "discard",
          [](PyEvaluation& self, std::optional<Name> name) {
            self.local([&](Evaluation& all) { name ? all.discard(*name) : all.discard(); });
          },
          "name"_a.none())
      .def(
          "local",
          [](PyEvaluation& self, const Functions& functions) {
            const NamedDerivations derived = derivations_of(functions);
            return self.local([&](Evaluation& all) {
              const Lent lent(all, derived);
              return all.local();
            });
          },
          "functions"_a)
      .def("plan", [](PyEvaluation& self) { return self.local(std::mem_fn(&Evaluation::plan)); })
      .def("resumed",
           [](PyEvaluation& self) { return self.local(std::mem_fn(&Evaluation::resumed)); })
      .def("remaining",
           [](PyEvaluation& self) { return self.local(std::mem_fn(&Evaluation::remaining)); });

  nb::class_<PyBatch, PyRecorder>(module, "Batch")
      .def(nb::init<std::shared_ptr<PyEvaluation>, const IdValues&, const Values&>(),
           "evaluation"_a, "ids"_a.none(), "part"_a.none())
      .def("discard", &PyBatch::discard,
           "Rolls back all that this batch has recorded, so that you can retry it.\n\n"
           "Without a retry, its samples are listed in `coverage.unrecorded`. Under a plan,\n"
           "retry before a later batch records.")
      .def("skip", &PyBatch::skip,
           "Marks this batch as left empty on purpose. Its samples then count as seen.")
      .def("__len__", &PyBatch::size, "The number of rows, filler included.");
  module.def("collect", &PyBatch::collect, "batch"_a, "name"_a, "rows"_a);
}

}  // namespace rankwise::python
