"""A LightningModule whose logs and predictions are the same on any number of processes.

python lightning_module.py --devices 3
"""

import argparse
import tempfile
from typing import Any

import torch
from lightning.pytorch import LightningModule, Trainer
from lightning.pytorch.callbacks import EarlyStopping, ModelCheckpoint
from torch.nn.functional import cross_entropy
from torch.utils.data import DataLoader, TensorDataset
from torchmetrics.classification import MulticlassF1Score

from rankwise.lightning import ModuleMixin

CLASSES = 3
TRAINING_SAMPLES = 96


def points(count: int, seed: int) -> TensorDataset:
    """Three clouds that overlap."""
    generator = torch.Generator().manual_seed(seed)
    labels = torch.arange(count) % CLASSES
    return TensorDataset(
        2 * torch.eye(CLASSES)[labels] + torch.randn(count, CLASSES, generator=generator), labels
    )


class Classifier(ModuleMixin, LightningModule):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.layer = torch.nn.Linear(CLASSES, CLASSES)
        self.f1 = MulticlassF1Score(CLASSES)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.SGD(self.parameters(), lr=0.5)

    def training_step(self, batch: Any) -> torch.Tensor:
        inputs, labels = batch
        loss = cross_entropy(self.layer(inputs), labels)
        self.log("train_loss", loss, on_step=False, on_epoch=True)
        return loss

    def validation_step(self, batch: Any) -> None:
        inputs, labels = batch
        logits = self.layer(inputs)
        losses = cross_entropy(logits, labels, reduction="none")
        self.f1.update(logits, labels)
        self.log("val_loss", losses.mean())
        self.log("val_f1", self.f1)

        # Up to here it is ordinary Lightning. The rows add what a batch's mean cannot give.
        rows = self.rank_rows()
        rows.median("val_median_loss", losses)
        rows.collect("loss", losses)

    def on_validation_epoch_end(self) -> None:
        (result,) = self.rank_results
        self.log("hardest_sample", float(result.ids[result.rows["loss"].argmax()]))

    def predict_step(self, batch: Any) -> Any:
        inputs, _ = batch
        return self.layer(inputs).argmax(dim=1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--devices", type=int, default=1, choices=[1, 2, 3, 4, 6])
    devices = parser.parse_args().devices
    torch.manual_seed(0)
    # With one step an epoch, training takes the same course on any number of processes.
    train = DataLoader(points(TRAINING_SAMPLES, seed=1), TRAINING_SAMPLES // devices)
    # A prime number of samples, which Lightning's sampler has to pad.
    held_out = DataLoader(points(37, seed=2), batch_size=4)
    with tempfile.TemporaryDirectory() as folder:
        trainer = Trainer(
            accelerator="cpu",
            devices=devices,
            max_epochs=10,
            callbacks=[EarlyStopping("val_loss"), ModelCheckpoint(folder, monitor="val_loss")],
            logger=False,
            enable_progress_bar=False,
            enable_model_summary=False,
        )
        model = Classifier()
        trainer.fit(model, train, held_out)
        for name, value in sorted(trainer.callback_metrics.items()):
            trainer.print(f"{name:16}{value:.4f}")
        classes = torch.cat(trainer.predict(model, held_out))
        trainer.print("predicted      ", "".join(map(str, classes.tolist())))


if __name__ == "__main__":
    main()
