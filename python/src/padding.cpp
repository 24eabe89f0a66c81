#include "rankwise/data/padding.hpp"

#include "values.hpp"

namespace rankwise::python {
namespace {

Side side_of(std::string_view word) {
  return static_cast<Side>(choose("side", word, {"right", "left"}));
}

}  // namespace

void bind_padding(nb::module_& module) {
  module.def("stack", [](const Rows& rows) { return to_dense(stack(rows)); }, "rows"_a);
  module.def(
      "pad",
      [](const Rows& rows, std::string_view side, const Values& fill, MaybeInt length,
         std::int64_t multiple, std::size_t dimensions) {
        const Padded padded =
            pad(rows, {side_of(side), view_of(fill, "fill"), length, multiple, dimensions});
        return std::tuple(to_dense(padded.values), to_dense(padded.mask), to_dense(padded.lengths));
      },
      "rows"_a, "side"_a, "fill"_a, "length"_a.none(), "multiple"_a, "dimensions"_a);
  module.def(
      "unpad",
      [](const Values& values, const Values& lengths, std::string_view side, const Values& mask) {
        return unpad(view_of(values, "values"), {maybe_view_of(lengths, "lengths"), side_of(side),
                                                 maybe_view_of(mask, "mask")});
      },
      "values"_a, "lengths"_a.none(), "side"_a, "mask"_a.none());
}

}  // namespace rankwise::python
