"""The module in all the other places where a LightningModule goes."""

import copy
import io
import pickle
import subprocess
import sys

import lightning.pytorch
import pytest
import pytorch_lightning
import torch
from kit import Exact, Stock, floats, make_trainer, numbers, validate
from lightning.pytorch.callbacks import StochasticWeightAveraging
from lightning.pytorch.tuner import Tuner
from standing_ranks import on_ranks

from loopback_torchrun import LOOPBACK, serve_store
from raising import raises
from rankwise.lightning import ModuleMixin, _internals


class Model(Exact):
    def __init__(self, scale=1.0):
        super().__init__()
        self.save_hyperparameters()
        self.lr = 0.1

    def forward(self, x):
        return x * 2

    def training_step(self, batch):
        self.log("train", batch.mean(), on_step=False, on_epoch=True)
        self.rank_metrics.total("seen", len(batch))
        return (self.weight - 1) ** 2

    def validation_step(self, batch):
        self.log("x", batch.double().mean())
        self.rank_rows().median("median", batch)

    def predict_step(self, batch):
        self.rank_rows().collect("y", self(batch))

    def on_predict_epoch_end(self):
        if self.trainer.is_global_zero:
            torch.save(self.rank_results[0].rows["y"], "y.pt")


LOGS = {"train": 3.5, "seen": 8, "x": 3, "median": 3}


def test_rankwise_imports_without_torch_and_the_mixin_without_lightning():
    code = (
        "import sys, rankwise; assert 'torch' not in sys.modules; import rankwise.lightning; "
        "assert not {'lightning', 'pytorch_lightning'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_mixin_must_come_first():
    with pytest.raises(TypeError, match="Put it first"):
        type("Wrong", (Stock, ModuleMixin), {})


def test_a_missing_private_hook_is_named(monkeypatch):
    results = lightning.pytorch.trainer.connectors.logger_connector.result._ResultCollection
    monkeypatch.delattr(results, "metrics")
    _internals.check_internals.cache_clear()
    with pytest.raises(ImportError, match=r"needs metrics of .*_ResultCollection.*Install"):
        type("Late", (ModuleMixin, Stock), {})


def test_outside_a_trainer():
    model = Model(scale=2.0)
    with pytest.warns(UserWarning, match="reference is not registered"):
        assert model.training_step(torch.ones(2)) == 1
    with raises("invalid_argument", "only while a Trainer runs"):
        model.rank_rows()
    assert model.rank_results == []
    assert dict(model.hparams) == {"scale": 2.0}
    assert vars(Exact()).keys() == vars(Stock()).keys()
    with pytest.raises(RuntimeError, match="not attached"):
        _ = model.trainer


@pytest.mark.filterwarnings("ignore:.*(torch.jit|torchscript)")
def test_torchscript(monkeypatch):
    # Lightning still calls it by the name that PyTorch 2.16 has made private.
    script = getattr(torch.jit, "script", None) or torch.jit._script.script
    monkeypatch.setattr(torch.jit, "script", script, raising=False)
    assert Model().to_torchscript()(torch.ones(1)) == 2


@on_ranks(2)
def test_the_other_import_name():
    class Old(ModuleMixin, pytorch_lightning.LightningModule):
        def validation_step(self, batch):
            self.log("x", batch.mean())

        def predict_step(self, batch):
            return batch

    trainer = make_trainer(pytorch_lightning.Trainer, logger=False)
    assert trainer.validate(Old(), numbers(7), verbose=False) == [{"x": 3}]
    assert torch.cat(trainer.predict(Old(), numbers(7))).tolist() == list(range(7))
    assert all(isinstance(each, pytorch_lightning.Callback) for each in trainer.callbacks)


@on_ranks(2)
def test_pickles_and_copies_in_mid_run_and_after():
    copies = []

    class Copier(lightning.pytorch.Callback):
        def copy(self, trainer, module, *_):
            file = io.BytesIO()
            torch.save(module, file)
            file.seek(0)
            copies.extend([copy.deepcopy(module), torch.load(file, weights_only=False)])
            # As when a collate function is a data module's method, and its workers are spawned.
            pickle.dumps([each for each in trainer.callbacks if each is not self])

        on_validation_batch_end = on_validation_epoch_end = on_train_epoch_end = copy

    model, trainer = Model(), make_trainer(callbacks=[Copier()])
    trainer.fit(model, numbers(8), numbers(7))
    assert floats(trainer.callback_metrics) == LOGS
    for twin in [*copies[-4:], pickle.loads(pickle.dumps(model))]:
        assert twin.weight == model.weight != 0
        assert validate(twin, numbers(7)) == [{"x": 3, "median": 3}]


class PicklesTheTrainer(lightning.pytorch.Callback):
    def on_validation_batch_end(self, trainer, *_):
        pickle.loads(pickle.dumps(trainer))


@on_ranks(1)
def test_a_trainer_pickles_as_a_stock_one_does():
    trainer = make_trainer(callbacks=[PicklesTheTrainer()])
    trainer.fit(Model(), numbers(8), numbers(7))
    twin = pickle.loads(pickle.dumps(trainer))
    assert twin.validate(Model(), numbers(7), verbose=False) == [{"x": 3, "median": 3}]


@on_ranks(2)
def test_a_trainer_goes_on_to_a_module_without_the_mixin():
    class Usual(Stock):
        def validation_step(self, batch):
            self.log("x", batch.mean(), sync_dist=True)

    trainer = make_trainer()
    assert trainer.validate(Model(), numbers(7), verbose=False)[0]["x"] == 3
    assert trainer.validate(Usual(), numbers(7), verbose=False)[0]["x"] == 2.625


@on_ranks(2)
def test_callbacks_of_the_module_s_own():
    class Averaged(Model):
        def configure_callbacks(self):
            return StochasticWeightAveraging(0.1, swa_epoch_start=1, device="cpu")

    trainer = make_trainer(max_epochs=2)
    trainer.fit(Averaged(), numbers(8), numbers(7))
    assert floats(trainer.callback_metrics) == LOGS | {"seen": 16}


@on_ranks(1)
def test_the_tuner_s_trials_leave_no_trace():
    model, trainer = Model(), make_trainer()
    Tuner(trainer).lr_find(model, numbers(8), numbers(7), num_training=5, update_attr=False)
    trainer.fit(model, numbers(8), numbers(7))
    assert floats(trainer.callback_metrics) == LOGS


@on_ranks(1)
def test_a_compiled_module():
    trainer = make_trainer()
    trainer.fit(torch.compile(Model(), backend="eager"), numbers(8), numbers(7))
    assert floats(trainer.callback_metrics) == LOGS


@on_ranks(1)
def test_a_barebones_trainer():
    model = Model()
    make_trainer(barebones=True, logger=False, log_every_n_steps=0).fit(
        model, numbers(8), numbers(7)
    )
    assert model.weight.item() == pytest.approx(1 - 0.8**4)


def test_ddp_spawn(monkeypatch, tmp_path):
    # The ranks meet at this store on loopback, instead of at one that rank 0 would open to all.
    store = serve_store()
    monkeypatch.setenv("TORCHELASTIC_USE_AGENT_STORE", "True")
    monkeypatch.setenv("MASTER_ADDR", LOOPBACK)
    monkeypatch.setenv("MASTER_PORT", str(store.port))
    trainer = lightning.pytorch.Trainer(
        accelerator="cpu",
        devices=2,
        strategy="ddp_spawn",
        max_epochs=1,
        logger=False,
        enable_progress_bar=False,
        default_root_dir=tmp_path,
    )
    trainer.fit(Model(scale=2.0), numbers(8), numbers(7))
    assert floats(trainer.callback_metrics) == LOGS
    loaded = Model.load_from_checkpoint(trainer.checkpoint_callback.best_model_path)
    assert (loaded.hparams.scale, loaded.weight) == (2, trainer.lightning_module.weight)


@on_ranks(2)
def test_predictions_without_a_return_value_as_under_ddp_spawn():
    trainer = make_trainer()
    assert trainer.predict(Model(), numbers(7), return_predictions=False) is None
    trainer.strategy.barrier()
    assert torch.load("y.pt").tolist() == [2 * i for i in range(7)]
