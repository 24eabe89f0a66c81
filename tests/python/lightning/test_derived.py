"""Values that a module derives once are logged in every stage."""

import copy
import pickle

import pytest
from kit import Exact, floats, make_trainer, numbers, validate
from standing_ranks import on_ranks


class Deriving(Exact):
    def __init__(self):
        super().__init__()
        self.scale = 2
        self.rank_metrics.derive("scaled", self.scaled)

    def scaled(self, report):
        return self.scale * report["x"]

    def training_step(self, batch):
        self.rank_metrics.mean("x", batch + 100)
        return super().training_step(batch)

    def validation_step(self, batch):
        self.rank_metrics.mean("x", batch)

    def test_step(self, batch):
        self.rank_rows().mean("x", batch)


@on_ranks(2)
def test_in_training_validation_and_rows():
    model, trainer = Deriving(), make_trainer(num_sanity_val_steps=0)
    trainer.fit(model, numbers(8))
    logged = trainer.logger.history
    assert logged("scaled") == pytest.approx([2 * x for x in logged("x")])
    assert len(logged("scaled")) == 2
    assert validate(model, numbers(7)) == [{"x": 3, "scaled": 6}]
    assert floats(trainer.test(model, numbers(7), verbose=False)[0]) == {"x": 3, "scaled": 6}


@on_ranks(2)
def test_copies_and_a_rank_that_has_only_filler():
    for twin in (copy.deepcopy(Deriving()), pickle.loads(pickle.dumps(Deriving()))):
        twin.scale = 3
        assert validate(twin, numbers(3)) == [{"x": 1, "scaled": 3}]
        assert validate(twin, numbers(1)) == [{"x": 0, "scaled": 0}]


@on_ranks(2)
def test_a_report_with_nothing_does_not_replace_the_value():
    model = Deriving()
    model.rank_metrics.derive("samples", lambda report: report.count("x"))
    assert validate(model, numbers(7)) == [{"x": 3, "scaled": 6, "samples": 7}]
