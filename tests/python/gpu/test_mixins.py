"""The Trainer and Lightning mixins on a device. It runs as each of two ranks."""

import os

import pytest
import torch
import torchmetrics
import transformers
from lightning import pytorch as lightning
from torch.utils.data import DataLoader

import rankwise as rw
from devices import DEVICE
from rankwise.lightning import ModuleMixin
from rankwise.trainer import TrainerMixin

pytestmark = [
    pytest.mark.usefixtures("rank"),
    pytest.mark.filterwarnings("error::rankwise.GuessWarning"),
]

# With seven samples on two ranks, the last step of an evaluation has filler.
LENGTHS = [3, 14, 4, 2, 11, 5, 9]
SEQUENCES = [torch.arange(length) * (i + 1) % 23 for i, length in enumerate(LENGTHS)]


class ExactTrainer(TrainerMixin, transformers.Trainer):
    def compute_loss(self, model, inputs, *args, **kwargs):
        assert inputs["input_ids"].device.type == DEVICE.kind
        with DEVICE.never_waited_for():
            self.rank_metrics.max("longest", inputs["attention_mask"].sum(dim=1))
        return super().compute_loss(model, inputs, *args, **kwargs)


def collate(sequences):
    labels = torch.nn.utils.rnn.pad_sequence(sequences, batch_first=True, padding_value=-100)
    return {"input_ids": labels.clamp(0), "attention_mask": (labels >= 0).long(), "labels": labels}


def make_trainer(folder, rank_group=None, **options):
    torch.manual_seed(0)
    sizes = {"vocab_size": 23, "n_embd": 8, "n_layer": 1, "n_head": 2, "initializer_range": 0.5}
    model = transformers.GPT2LMHeadModel(transformers.GPT2Config(**sizes))
    arguments = transformers.TrainingArguments(
        str(folder),
        use_cpu=DEVICE.kind == "cpu",
        ddp_backend=DEVICE.backend,
        ddp_timeout=60,
        per_device_train_batch_size=1,
        per_device_eval_batch_size=2,
        num_train_epochs=1,
        logging_steps=1,
        report_to=[],
        save_strategy="no",
        disable_tqdm=True,
        **options,
    )
    return ExactTrainer(model, arguments, collate, SEQUENCES[:6], SEQUENCES, rank_group=rank_group)


def loss_over_tokens(model):
    batch = {name: tensor.to(model.device) for name, tensor in collate(SEQUENCES).items()}
    return model.eval()(**batch).loss.item()


@pytest.mark.parametrize("borrows", [False, True], ids=["private", "borrowed"])
def test_the_trainer_counts_each_token_once(borrows, tmp_path):
    trainer = make_trainer(tmp_path, rw.Group.borrow_torch(timeout=60) if borrows else None)
    trainer.train()
    *_, last_step = (log for log in trainer.state.log_history if "loss" in log)
    assert last_step["tokens_seen"] == sum(LENGTHS[:6])

    logs = trainer.evaluate()
    assert logs["eval_loss"] == pytest.approx(loss_over_tokens(trainer.model), rel=1e-4)
    assert logs["eval_longest"] == max(LENGTHS)
    assert trainer.predict(SEQUENCES).label_ids.tolist() == collate(SEQUENCES)["labels"].tolist()


def test_the_trainer_in_bfloat16_with_metrics_for_each_batch(tmp_path):
    trainer = make_trainer(tmp_path, bf16=True, batch_eval_metrics=True)
    seen = []

    def count_labels(prediction, compute_result):
        assert prediction.label_ids.device.type == DEVICE.kind
        seen.extend((prediction.label_ids >= 0).sum(dim=1).tolist())
        return {}

    trainer.compute_metrics = count_labels
    loss = trainer.evaluate()["eval_loss"]
    assert loss == pytest.approx(loss_over_tokens(trainer.model), rel=0.02)
    assert seen == LENGTHS


class Module(ModuleMixin, lightning.LightningModule):
    def __init__(self):
        super().__init__()
        # For a scalar, DDP broadcasts an empty shape, whose null pointer NCCL's checks refuse.
        self.weight = torch.nn.Parameter(torch.zeros(1))
        self.average = torchmetrics.MeanMetric()

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.1)

    def training_step(self, batch):
        self.log("trained", batch.mean(), on_step=True, on_epoch=True)
        return self.weight.sum()

    def validation_step(self, batch):
        assert batch.device.type == DEVICE.kind
        self.log("x", batch.mean())
        self.average.update(batch)
        self.log("average", self.average)
        with DEVICE.never_waited_for():
            self.rank_rows().median("median", batch)

    def predict_step(self, batch):
        return 10 * batch


def numbers(count):
    return DataLoader(torch.arange(float(count)), batch_size=2)


def test_lightning_counts_each_sample_once(tmp_path):
    on_this_node = int(os.environ["LOCAL_WORLD_SIZE"])
    trainer = lightning.Trainer(
        accelerator=DEVICE.kind,
        devices=on_this_node,
        num_nodes=2 // on_this_node,
        strategy="ddp",
        max_epochs=1,
        default_root_dir=tmp_path,
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
    )
    trainer.fit(Module(), numbers(8), numbers(7))
    logged = {name: float(value) for name, value in trainer.callback_metrics.items()}
    assert [logged[name] for name in ("trained_epoch", "x", "average", "median")] == [3.5, 3, 3, 3]
    assert torch.cat(trainer.predict(Module(), numbers(7))).tolist() == list(range(0, 70, 10))
