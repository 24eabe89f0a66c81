"""The mixin for transformers' Trainer, on one process."""

import shutil

import torch
from saved_runs import FOLDER
from tiny_trainer import ExactTrainer, samples, trainer

import rankwise as rw
import rankwise.trainer


def test_its_members(tmp_path):
    exact = trainer(tmp_path, length=3, steps=1)
    assert "TrainerMixin" in rankwise.trainer.__all__
    assert isinstance(exact.rank_metrics, rw.Metrics)
    assert isinstance(exact.rank_group, rw.Group)
    assert exact.loss_weight(inputs={"labels": torch.tensor([[4, -100, 2]])}) == 2
    assert exact.loss_weight({}) is None


def test_an_evaluation(tmp_path):
    exact = trainer(tmp_path, length=3, steps=1)
    logs = exact.evaluate(samples(5))
    assert (logs["eval_loss"], logs["eval_samples"], logs["eval_length"]) == (3, 7, 5)
    output = exact.predict(samples(5))
    assert output.predictions[:, 0].tolist() == output.label_ids.tolist() == list(range(7))


def test_a_loss_weight_of_ones_own(tmp_path):
    class ByBatches(ExactTrainer):
        def loss_weight(self, inputs):
            return torch.tensor(1)

    logs = trainer(tmp_path, length=3, steps=1, kind=ByBatches).evaluate(samples(5))
    assert logs["eval_loss"] == (0.5 + 2.5 + 4.5 + 6) / 4


def test_training_resumes_from_the_released_state(tmp_path):
    # This run only supplies the checkpoint's other files. The released one had a length of 7.
    trainer(tmp_path, length=2, steps=2).train()
    shutil.copy(FOLDER / "trainer_state.json", tmp_path / "checkpoint-2")

    resumed = trainer(tmp_path, length=1, steps=3)
    resumed.train(resume_from_checkpoint=str(tmp_path / "checkpoint-2"))
    logs = resumed.state.log_history[0]
    assert (logs["tokens_seen"], logs["samples"], logs["length"]) == (4 * 7 + 2, 6, 5)
