"""self.log in validation and test."""

import itertools
import statistics
import warnings

import pytest
import torch
import torch.distributed as dist
from kit import (
    Exact,
    Stock,
    Stream,
    close,
    floats,
    make_trainer,
    mean,
    numbers,
    rank,
    validate,
    warns,
    world,
)
from lightning.pytorch import Callback, LightningDataModule
from lightning.pytorch.strategies import DDPStrategy
from lightning.pytorch.utilities import CombinedLoader
from lightning.pytorch.utilities.exceptions import MisconfigurationException
from standing_ranks import on_ranks
from torch.utils.data import BatchSampler, DataLoader, DistributedSampler
from torchdata.stateful_dataloader import StatefulDataLoader


class Logs:
    def validation_step(self, batch, batch_idx, dataloader_idx=0):
        self.log("mean", batch.double().mean(), sync_dist=True)
        self.log_dict({"count": len(batch), "sum": batch.sum()}, reduce_fx="sum", sync_dist=True)
        self.log("min", batch.min(), reduce_fx=torch.min, sync_dist=True)
        self.log("max", batch.max(), reduce_fx=max, sync_dist=True)

    test_step = validation_step


class Summary(Logs, Exact):
    pass


def summary_of(samples, suffix=""):
    samples = list(samples)
    verbs = {"mean": mean, "count": len, "sum": sum, "min": min, "max": max}
    return pytest.approx({name + suffix: verb(samples) for name, verb in verbs.items()}, rel=1e-15)


@on_ranks(1, 2, 3)
def test_the_mean_of_0_to_6_is_3():
    class Usual(Logs, Stock):
        pass

    assert validate(Usual(), numbers(7))[0]["mean"] == close([3, 2.625, 22 / 9][world() - 1])
    assert validate(Summary(), numbers(7))[0]["mean"] == 3


@on_ranks(2)
def test_a_constant_stays_1_with_batches_of_5_and_4():
    def logged(base):
        class Model(base):
            def validation_step(self, batch):
                self.log("one", 1.0, sync_dist=True)

        return validate(Model(), numbers(5 - rank(), 5), use_distributed_sampler=False)

    assert logged(Stock) == [{"one": 1.125}]
    assert logged(Exact) == [{"one": 1.0}]


@on_ranks(1, 2, 3)
def test_each_reduction_wherever_the_filler_falls():
    trainer = make_trainer()
    for size, batch_size in itertools.product([1, 2, 7, 10], [1, 3]):
        (logs,) = trainer.test(Summary(), numbers(size, batch_size), verbose=False)
        assert logs == summary_of(range(size))
        assert floats(trainer.callback_metrics) == floats(trainer.logged_metrics) == logs
        assert trainer.logger.rows[-1][1] == logs | {"epoch": 0}


class Buckets(BatchSampler):
    """It sorts, and so moves the filler out of the last batch."""

    def __iter__(self):
        indices = sorted(self.sampler)
        return (indices[i : i + self.batch_size] for i in range(0, len(indices), self.batch_size))


def workers():
    return {"num_workers": 1, "persistent_workers": True, "multiprocessing_context": "fork"}


LOADERS = {
    "shuffled": lambda: numbers(7, shuffle=True),
    "own DistributedSampler": lambda: numbers(7, sampler=DistributedSampler(range(7), seed=3)),
    "own sampler": lambda: numbers(7, sampler=[6, 4, 2, 0, 1, 3, 5]),
    "own batch sampler": lambda: numbers(7, 1, batch_sampler=Buckets(range(7), 2, False)),
    "whole batches": lambda: numbers(7, None, sampler=BatchSampler(range(7), 3, False)),
    "collate function": lambda: DataLoader(range(7), 3, collate_fn=lambda s: torch.tensor(s) * 1.0),
    "persistent workers": lambda: numbers(7, collate_fn=torch.stack, **workers()),
    "stateful": lambda: StatefulDataLoader(
        torch.arange(7.0), 2, sampler=DistributedSampler(range(7))
    ),
    "uneven stream": lambda: DataLoader(Stream([range(6), [6]][rank()]), 2),
}


@on_ranks(2, kind=LOADERS)
def test_a_loader_of_each_kind_for_two_epochs(kind):
    trainer = make_trainer(max_epochs=2)
    trainer.fit(Summary(), numbers(2), LOADERS[kind]())
    assert [row.pop("epoch") for _, row in trainer.logger.rows] == [0, 1]
    assert [row for _, row in trainer.logger.rows] == [summary_of(range(7))] * 2
    assert isinstance(trainer.val_dataloaders, DataLoader)


@on_ranks(3)
def test_a_batch_of_filler_still_makes_the_model_s_collectives():
    class Model(Summary):
        fillers = ()

        def validation_step(self, batch, batch_idx):
            dist.all_reduce(torch.zeros(()))
            self.fillers += (self.rank_rows().filler,)
            super().validation_step(batch, batch_idx)

    model = Model()
    assert validate(model, numbers(7)) == [summary_of(range(7))]
    assert model.fillers == (False, rank() > 0)


@on_ranks(2)
def test_ranks_validate_together_whatever_their_clocks_say():
    class Model(Summary):
        def on_train_batch_start(self, batch, batch_idx):
            if rank() == 1 and batch_idx == 1:
                self.trainer._last_val_time -= 7200

    trainer = make_trainer(val_check_interval={"hours": 1})
    trainer.fit(Model(), numbers(16), numbers(7))
    assert trainer.logger.history("mean") == [3]


@on_ranks(2)
def test_a_sampler_may_repeat_samples_on_purpose():
    order = [1, 1, 5, 1, 2]
    assert validate(Summary(), numbers(7, sampler=order)) == [summary_of(order)]


@on_ranks(3)
def test_ranks_without_a_batch():
    samples = [[], range(5), [5, 6]][rank()]
    assert validate(Summary(), DataLoader(Stream(samples), 2)) == [summary_of(range(7))]

    model = Summary()
    model.allow_zero_length_dataloader_with_multiple_devices = True
    loader = numbers(7, sampler=samples)
    assert validate(model, loader, use_distributed_sampler=False) == [summary_of(range(7))]


@on_ranks(1, 2, 3)
def test_several_loaders():
    expected = [
        summary_of(range(7), "/dataloader_idx_0"),
        summary_of(range(4), "/dataloader_idx_1"),
        summary_of(range(3), "/dataloader_idx_2"),
    ]
    trainer = make_trainer()
    only_on_the_last_rank = DataLoader(Stream(range(4) if rank() == world() - 1 else []), 2)
    loaders = [numbers(7), only_on_the_last_rank, numbers(3, 1)]
    found = trainer.validate(Summary(), loaders, verbose=False)
    assert found == expected
    assert floats(trainer.callback_metrics) == found[0] | found[1] | found[2]


@on_ranks(1, 2, 3)
def test_the_sanity_check_and_limits():
    trainer = make_trainer(num_sanity_val_steps=1, limit_val_batches=2)
    trainer.fit(Summary(), numbers(6), numbers(13))
    assert trainer.logger.history("count") == [4 * world()]
    assert floats(trainer.callback_metrics) == summary_of(range(4 * world()))

    trainer = make_trainer(fast_dev_run=True)
    trainer.fit(Summary(), numbers(6), numbers(5))
    assert floats(trainer.callback_metrics) == summary_of(range(min(5, 2 * world())))


@on_ranks(2, 3)
def test_names_that_differ_between_ranks():
    class Model(Exact):
        def validation_step(self, batch):
            for x in batch.tolist():
                self.log(f"class {x % 6:.0f}", x, batch_size=1, sync_dist=True, prog_bar=x == 1)

        def on_validation_epoch_end(self):
            self.log(f"rank {rank()}", rank(), sync_dist=True)

    trainer = make_trainer()
    expected = {f"class {c}": mean(range(c, 7, 6)) for c in range(6)}
    expected |= {f"rank {r}": r for r in range(world())}
    assert trainer.validate(Model(), numbers(7), verbose=False) == [expected]
    assert trainer.progress_bar_metrics == {"class 1": 1}


@on_ranks(1, 2, 3)
def test_values_of_each_step():
    class Model(Exact):
        def validation_step(self, batch):
            self.log("x", batch.double().mean(), on_step=True, on_epoch=True)

    trainer = make_trainer(max_epochs=2)
    trainer.fit(Model(), numbers(6), numbers(7))
    steps = [mean(range(7)[i : i + 2 * world()]) for i in range(0, 7, 2 * world())]
    assert trainer.logger.history("x_step") == steps * 2
    assert trainer.logger.steps("x_step") == list(range(2 * len(steps)))
    assert trainer.logger.history("x_epoch") == [3, 3]
    assert floats(trainer.callback_metrics) == {"x": 3, "x_epoch": 3}


@on_ranks(2)
def test_hooks_read_what_all_ranks_have_logged_before():
    read = {}

    class Early(Callback):
        def on_validation_epoch_end(self, trainer, module):
            read["callback"] = float(trainer.callback_metrics["mean"])
            self.log("early", rank(), batch_size=1)

        def on_validation_end(self, trainer, module):
            read["monitor"] = float(trainer.callback_metrics["late"])

    class Model(Summary):
        def on_validation_epoch_end(self):
            read["module"] = float(self.trainer.callback_metrics["early"])
            self.log("late", 10 * rank(), reduce_fx="max")

    validate(Model(), numbers(7), callbacks=[Early()])
    assert read == {"callback": 3, "module": 0.5, "monitor": 10}


@on_ranks(2)
def test_a_data_module_may_own_the_batch_hooks():
    class Data(LightningDataModule):
        def val_dataloader(self):
            return numbers(7)

        def on_before_batch_transfer(self, batch, dataloader_idx):
            return batch + 10

    assert validate(Summary(), Data()) == [summary_of(range(10, 17))]


@on_ranks(2)
def test_replicas_count_once():
    assert validate(Summary(), numbers(7), use_distributed_sampler=False) == [summary_of(range(7))]

    unshared = numbers(7, sampler=DistributedSampler(range(7), num_replicas=1, rank=0))
    assert validate(Summary(), unshared) == [summary_of(range(7))]

    class TensorParallel(DDPStrategy):
        @property
        def distributed_sampler_kwargs(self):
            return {"num_replicas": 1, "rank": 0}

    class Model(Summary):
        def training_step(self, batch):
            self.log("trained", len(batch), reduce_fx="sum", on_step=False, on_epoch=True)
            return super().training_step(batch)

    trainer = make_trainer(strategy=TensorParallel())
    trainer.fit(Model(), numbers(5), numbers(7))
    logs = floats(trainer.callback_metrics)
    assert logs.pop("trained") == 5
    assert logs == summary_of(range(7))


@on_ranks(2)
def test_ranks_with_datasets_of_their_own():
    own = DataLoader(torch.arange(8.0)[rank() :: 2], 2)
    assert validate(Summary(), own, use_distributed_sampler=False) == [summary_of(range(8))]


@on_ranks(3)
def test_calls_for_some_ranks_are_left_to_lightning():
    pair, single = dist.new_group([0, 1]), dist.new_group([2])

    class Model(Exact):
        def validation_step(self, batch):
            mine = single if rank() == 2 else pair
            self.log("group", batch.mean(), sync_dist=True, sync_dist_group=mine)
            self.log("all", batch.mean(), sync_dist=True, sync_dist_group=dist.group.WORLD)
            if rank() == 0:
                self.log("first", batch.mean(), rank_zero_only=True)

    expected = {"group": mean([2, 5] if rank() == 2 else [0, 3, 6, 1, 4]), "all": 3}
    assert validate(Model(), numbers(7)) == [close(expected | ({} if rank() else {"first": 3}))]


@on_ranks(1)
def test_lightning_still_refuses_what_it_refused():
    for options, error, message in [
        ({"value": 1.0, "reduce_fx": statistics.median}, MisconfigurationException, "Only"),
        ({"value": torch.ones(2)}, ValueError, "single element"),
        ({"value": 1.0, "on_epoch": False}, MisconfigurationException, "not useful"),
    ]:

        class Model(Exact):
            def validation_step(self, batch, batch_idx, options=options):
                self.log("x", **options)

        with pytest.raises(error, match=message):
            validate(Model(), numbers(2))


@on_ranks(2)
def test_python_numbers_keep_their_bits():
    class Model(Exact):
        def validation_step(self, batch):
            self.log("rate", 0.1)
            self.log("tokens", 2**30 + 1, reduce_fx="sum")

    assert validate(Model(), numbers(6, 3)) == [{"rate": 0.1, "tokens": 2**31 + 2}]


@on_ranks(2)
def test_a_sampler_that_pads_in_its_own_way_draws_one_warning():
    loader = numbers(7, sampler=[[0, 1, 2, 3], [4, 5, 6, 0]][rank()])
    with warnings.catch_warnings(record=True, action="always") as caught:
        make_trainer(use_distributed_sampler=False, max_epochs=2).fit(Summary(), numbers(2), loader)
    assert sum("gives some samples to several ranks" in str(w.message) for w in caught) == 1


@on_ranks(2)
def test_filler_that_cannot_be_left_out_draws_a_warning():
    class OwnWay(DataLoader):
        def __iter__(self):
            yield from super().__iter__()

    class Fetches(Exact):
        def validation_step(self, dataloader_iter):
            batch, *_ = next(dataloader_iter)
            self.log("mean", batch.mean(), batch_size=len(batch))

    class Combined(Exact):
        def validation_step(self, batch):
            self.log("mean", batch[0].mean())

    for model, loader_of in [
        (Summary(), lambda size: OwnWay(torch.arange(float(size)), 2)),
        (Fetches(), numbers),
        (Combined(), lambda size: CombinedLoader([numbers(size), numbers(size)], "min_size")),
    ]:
        assert validate(model, loader_of(8))[0]["mean"] == 3.5
        with warns(match="sampler repeats samples"):
            assert validate(model, loader_of(7))[0]["mean"] == 2.625


@on_ranks(2)
def test_a_sum_over_a_stream_that_all_ranks_read_draws_a_warning():
    with warns(match="seem to evaluate the same samples"):
        validate(Summary(), DataLoader(Stream(range(7)), 2))


@on_ranks(1, 2)
def test_a_batch_size_that_is_not_the_batch_s_draws_a_warning():
    class Model(Exact):
        def validation_step(self, batch):
            self.log("mean", batch.mean(), batch_size=2)

    assert validate(Model(), numbers(8)) == [{"mean": 3.5}]
    with warns(match="'mean' is logged with the batch size 2 in every step"):
        validate(Model(), numbers(7))


@on_ranks(2)
def test_a_mean_of_the_ranks_means_draws_a_warning():
    class Model(Exact):
        def __init__(self, *, weighs):
            super().__init__()
            self.seen, self.weighs = [], weighs

        def validation_step(self, batch):
            self.seen += batch.square().tolist()

        def on_validation_epoch_end(self):
            self.log("mean", mean(self.seen), batch_size=len(self.seen) if self.weighs else None)

    assert validate(Model(weighs=False), numbers(8)) == [{"mean": 140 / 8}]
    assert validate(Model(weighs=True), numbers(9, 3)) == [close({"mean": 204 / 9})]
    with warns(match="different values for 'mean'"):
        validate(Model(weighs=False), numbers(9, 3))


@on_ranks(2)
def test_all_gather_still_has_equal_shapes():
    class Model(Exact):
        def validation_step(self, batch):
            self.gathered = self.all_gather({"tensor": batch, "list": batch.tolist()})

        def on_validation_epoch_end(self):
            self.late = self.trainer.strategy.all_gather(torch.ones(2 - rank()))

    model = Model()
    with warns(match="all_gather needs equal shapes"):
        validate(model, numbers(3))
    assert model.gathered["tensor"].tolist() == [[0, 2], [1, 1]]
    assert torch.stack(model.gathered["list"], dim=1).tolist() == [[0, 2], [1, 1]]
    assert model.late.shape == (2, 2)


@on_ranks(2)
def test_gathering_what_a_batch_of_filler_has_left():
    class Model(Exact):
        def on_validation_epoch_start(self):
            self.batches = []

        def validation_step(self, batch):
            self.batches.append(batch)

        def on_validation_epoch_end(self):
            self.log("x", self.all_gather(torch.cat(self.batches).sum()).sum())

    assert validate(Model(), numbers(6)) == [{"x": 15}]
    with warns(match="may count those twice"):
        validate(Model(), numbers(5))


@on_ranks(2)
def test_drop_last_keeps_every_batch_whole():
    class Model(Exact):
        def validation_step(self, batch):
            self.log("x", batch.view(2, 1).mean())

    # Sample 5 shares its batch with the filler.
    assert validate(Model(), numbers(7, drop_last=True)) == [close({"x": mean([0, 1, 2, 3, 4, 6])})]


@on_ranks(2)
def test_a_sum_that_may_be_of_all_ranks_already():
    class Model(Exact):
        def validation_step(self, batch):
            pass

        def on_validation_epoch_end(self):
            self.log("x", 28.0, reduce_fx=self.reduce_fx, sync_dist=self.sync_dist)

    def logged(reduce_fx, sync_dist):
        model = Model()
        model.reduce_fx, model.sync_dist = reduce_fx, sync_dist
        return validate(model, numbers(8))[0]["x"]

    with warns(match="leave out reduce_fx.*sync_dist=True"):
        logged("sum", False)
    assert (logged("mean", False), logged("sum", True)) == (28, 56)
