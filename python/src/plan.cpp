#include "rankwise/sharding/plan.hpp"

#include "values.hpp"

namespace rankwise::python {

void bind_plan(nb::module_& module) {
  using Size = std::int64_t;
  nb::class_<Plan>(
      module, "Plan",
      "Describes which samples a sampler gives to each rank and batch.\n\n"
      "An evaluation with a plan needs no ids. Make a plan with one of the static\n"
      "methods. `size` is the number of samples in the dataset. `order` is the shuffle: a\n"
      "permutation of the ids, the same on every rank.")
      .def_static(
          "distributed_sampler",
          [](Size size, Size batch_size, int world_size, bool sampler_drop_last,
             bool loader_drop_last, const Values& order) {
            return Plan::distributed_sampler(
                size, {batch_size, world_size, sampler_drop_last, loader_drop_last,
                       maybe_view_of(order, "order")});
          },
          "size"_a, nb::kw_only(), "batch_size"_a = 1, "world_size"_a = 1,
          "sampler_drop_last"_a = false, "loader_drop_last"_a = false, "order"_a = nb::none(),
          "The plan of PyTorch's `DistributedSampler` under a `DataLoader`.")
      .def_static(
          "batch_shard",
          [](Size size, Size batch_size, int world_size, bool drop_last, bool even_batches,
             bool split_batches, const Values& order) {
            return Plan::batch_shard(size, {batch_size, world_size, drop_last, even_batches,
                                            split_batches, maybe_view_of(order, "order")});
          },
          "size"_a, nb::kw_only(), "batch_size"_a = 1, "world_size"_a = 1, "drop_last"_a = false,
          "even_batches"_a = true, "split_batches"_a = false, "order"_a = nb::none(),
          "The plan of Accelerate's `BatchSamplerShard`.")
      .def_static(
          "strided",
          [](Size size, Size batch_size, int world_size, bool drop_last, const Values& order) {
            return Plan::strided(
                size, {batch_size, world_size, drop_last, maybe_view_of(order, "order")});
          },
          "size"_a, nb::kw_only(), "batch_size"_a = 1, "world_size"_a = 1, "drop_last"_a = false,
          "order"_a = nb::none(), "Each rank takes `ids[rank::world_size]`, with no padding.")
      .def_static(
          "contiguous",
          [](Size size, Size batch_size, int world_size, bool drop_last, bool balanced,
             const Values& order) {
            return Plan::contiguous(
                size, {batch_size, world_size, drop_last, balanced, maybe_view_of(order, "order")});
          },
          "size"_a, nb::kw_only(), "batch_size"_a = 1, "world_size"_a = 1, "drop_last"_a = false,
          "balanced"_a = true, "order"_a = nb::none(),
          "Each rank takes one contiguous range of the samples, with no padding.\n\n"
          "The ranges are those of `torch.tensor_split`, or of `torch.chunk` with\n"
          "`balanced=False`.")
      .def_prop_ro("size", &Plan::size, "The number of samples.")
      .def_prop_ro("world_size", &Plan::world_size, "The number of data-parallel ranks.")
      .def("steps", &Plan::steps, "rank"_a, "How many batches the rank has.")
      .def("batch_size", &Plan::batch_size, "rank"_a, "step"_a,
           "How many slots a batch has, filler included.")
      .def(
          "slot",
          [](const Plan& self, int rank, Size step, Size index) {
            const Slot slot = self.slot(rank, step, index);
            return std::pair(slot.id, slot.filler);
          },
          "rank"_a, "step"_a, "index"_a,
          "The id at position `index` of a batch, and whether that sample is filler.")
      .def("batch", &Plan::batch, "rank"_a, "step"_a, "The ids of one batch, filler included.")
      .def(
          "batches",
          [](const Plan& self, int rank) {
            require_memory_for(self.size() / self.world_size());
            return self.batches(rank);
          },
          "rank"_a, "The ids of each of a rank's batches, for a DataLoader's `batch_sampler`.")
      .def("__repr__", [](const Plan& self) { return to_string(self); });
}

}  // namespace rankwise::python
