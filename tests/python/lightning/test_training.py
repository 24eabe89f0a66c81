"""self.log in training, those who read it, and checkpoints."""

import copy
import warnings

import pytest
import torch
from kit import Exact, Stock, close, floats, make_trainer, mean, numbers, rank, world
from lightning.pytorch import Callback
from lightning.pytorch.callbacks import EarlyStopping, ModelCheckpoint, TQDMProgressBar
from standing_ranks import on_ranks
from torch.nn.functional import mse_loss
from torch.utils.data import DataLoader, DistributedSampler, TensorDataset

import rankwise as rw


def in_order(count, batch_size=2):
    return numbers(count, batch_size, sampler=DistributedSampler(range(count), shuffle=False))


def pairs(count, seed):
    generator = torch.Generator().manual_seed(seed)
    return TensorDataset(*(torch.randn(count, n, generator=generator) for n in (3, 1)))


def regressor(base, *, dropout=0.0, manual=False):
    class Regressor(base):
        def __init__(self):
            super().__init__()
            torch.manual_seed(0)
            self.net = torch.nn.Sequential(torch.nn.Dropout(dropout), torch.nn.Linear(3, 1))
            self.automatic_optimization = not manual

        def training_step(self, batch):
            loss = mse_loss(self.net(batch[0]) + self.weight, batch[1])
            self.log("loss", loss, on_step=True, on_epoch=True, prog_bar=True)
            if not manual:
                return loss
            self.optimizers().zero_grad()
            self.manual_backward(loss)
            self.optimizers().step()
            return None

        def validation_step(self, batch):
            self.log("val_loss", mse_loss(self.net(batch[0]) + self.weight, batch[1]))

    return Regressor()


@on_ranks(1, 2, 3)
def test_losses_equal_those_of_one_sample_at_a_time():
    train, held_out = pairs(18, seed=1), pairs(7, seed=2)
    states = []

    class Snapshots(Callback):
        def on_train_batch_start(self, trainer, module, *_):
            states.append(copy.deepcopy(module.state_dict()))

    def loss_of(state, sample):
        x, y = (part.double() for part in sample)
        guess = state["net.1.weight"].double() @ x + state["net.1.bias"] + state["weight"]
        return float((guess - y) ** 2)

    def fit(base):
        states.clear()
        model, trainer = regressor(base), make_trainer(callbacks=[Snapshots()])
        loader = DataLoader(train, 2, sampler=DistributedSampler(train, shuffle=False))
        trainer.fit(model, loader, DataLoader(held_out, 2))
        return model, trainer.logger

    model, logger = fit(Exact)
    size = 2 * world()
    losses = [loss_of(states[i // size], train[i]) for i in range(18)]
    truth = {
        "loss_step": close([mean(losses[i : i + size]) for i in range(0, 18, size)]),
        "loss_epoch": close([mean(losses)]),
        "val_loss": close([mean(loss_of(model.state_dict(), sample) for sample in held_out)]),
    }
    assert {name: logger.history(name) for name in truth} == truth
    _, stock = fit(Stock)
    assert [stock.history(name) == truth[name] for name in truth] == [world() == 1] * 3
    assert [(s, sorted(row)) for s, row in logger.rows] == [(s, sorted(r)) for s, r in stock.rows]


@on_ranks(1, 2, 3, how=["plain", "accumulated", "manual"])
def test_the_weights_have_the_same_bits_without_the_mixin(how):
    def trained(base):
        model = regressor(base, dropout=0.3, manual=how == "manual")
        accumulated = 2 if how == "accumulated" else 1
        trainer = make_trainer(
            max_epochs=2, val_check_interval=2, accumulate_grad_batches=accumulated
        )
        held_out = DataLoader(pairs(7, seed=2), 2, collate_fn=noisy_collate)
        trainer.fit(model, DataLoader(pairs(17, seed=1), 2, shuffle=True), held_out)
        bits = [weights.detach().view(torch.int32).tolist() for weights in model.parameters()]
        return bits, trainer.logger.steps("loss_step")

    assert trained(Exact) == trained(Stock)


def noisy_collate(samples):
    inputs, targets = torch.utils.data.default_collate(samples)
    return inputs + torch.rand(()), targets


class Numbers(Exact):
    def training_step(self, batch):
        self.log("x", batch.double().mean(), on_step=True, on_epoch=True, prog_bar=True)
        self.rank_metrics.total("seen", len(batch))
        return super().training_step(batch)


@on_ranks(2)
def test_callbacks_and_the_bar_have_each_step_s_value_between_logs():
    read = []

    class Reader(Callback):
        def on_train_batch_end(self, trainer, *_):
            read.append(
                (float(trainer.callback_metrics["x"]), trainer.progress_bar_metrics["x_step"])
            )

    trainer = make_trainer(
        log_every_n_steps=2, callbacks=[Reader(), TQDMProgressBar()], enable_progress_bar=True
    )
    trainer.fit(Numbers(), in_order(16))
    assert read == [(x, x) for x in (1.5, 5.5, 9.5, 13.5)]
    assert trainer.logger.history("x_step") == [5.5, 13.5]
    assert trainer.logger.history("seen") == [8, 16]
    assert floats(trainer.callback_metrics) == {
        "x": 7.5,
        "x_epoch": 7.5,
        "x_step": 13.5,
        "seen": 16,
    }


@on_ranks(2)
def test_names_that_differ_between_ranks_and_steps():
    class Model(Exact):
        def training_step(self, batch, batch_idx):
            if rank() == 1:
                self.log(f"step {batch_idx}", batch.sum(), sync_dist=True, on_epoch=True)
            return super().training_step(batch)

    trainer = make_trainer()
    trainer.fit(Model(), in_order(8))
    assert trainer.logger.history("step 0_epoch") == [1 + 3]
    assert trainer.logger.history("step 1_step") == [5 + 7]
    assert float(trainer.callback_metrics["step 1"]) == 12


TRAINING_HOOKS = [
    *("on_train_start", "on_train_epoch_start", "on_train_batch_start", "on_before_zero_grad"),
    *("on_before_backward", "on_after_backward", "on_before_optimizer_step"),
    *("on_train_batch_end", "on_train_epoch_end"),
]
EVALUATION_HOOKS = ["start", "epoch_start", "batch_start", "batch_end", "epoch_end"]
HOOKS = TRAINING_HOOKS + [
    f"on_{stage}_{hook}" for stage in ("validation", "test") for hook in EVALUATION_HOOKS
]


@on_ranks(2)
def test_every_hook_of_the_module_and_of_a_callback():
    def logging_hooks(owner):
        def hook_for(name):
            return lambda self, *_, **__: self.log(f"{owner} {name}", float(rank()), sync_dist=True)

        return {name: hook_for(name) for name in HOOKS}

    def rows_of(base):
        steps = dict.fromkeys(["validation_step", "test_step"], lambda self, batch: None)
        model = type("Model", (base,), logging_hooks("module") | steps)()
        callback = type("Logs", (Callback,), logging_hooks("callback"))()
        trainer = make_trainer(callbacks=[callback], max_epochs=2)
        trainer.fit(model, numbers(8), numbers(8))
        trainer.test(model, numbers(8), verbose=False)
        return trainer.logger.rows

    rows = rows_of(Exact)
    logged = {(name, value) for _, row in rows for name, value in row.items() if name != "epoch"}
    assert logged == {(f"{who} {hook}", 0.5) for who in ("module", "callback") for hook in HOOKS}
    # With equal batches and the same names everywhere, stock Lightning is right.
    assert rows == rows_of(Stock)


@on_ranks(2, logged_in=["validation_step", "on_train_epoch_end"])
def test_monitors_and_schedulers_follow_the_true_value(logged_in):
    """Rank 0's value, and that with the filler, fall for ever. The true one is least in epoch 1."""

    def score(sample, epoch):
        return -30.0 * epoch if sample == 0 else 15.0 * epoch + 1.5 * abs(epoch - 1)

    class Model(Exact):
        def configure_optimizers(self):
            optimizer = super().configure_optimizers()
            scheduler = torch.optim.lr_scheduler.ReduceLROnPlateau(
                optimizer, factor=0.5, patience=0
            )
            return {"optimizer": optimizer, "lr_scheduler": scheduler, "monitor": "score"}

        def validation_step(self, batch):
            if logged_in == "validation_step":
                self.log("score", mean(score(x, self.current_epoch) for x in batch))

        def on_train_epoch_end(self):
            if logged_in == "on_train_epoch_end":
                mine = [score(x, self.current_epoch) for x in range(rank(), 3, 2)]
                self.log("score", mean(mine), batch_size=len(mine))

    best = ModelCheckpoint(".", "{epoch}", monitor="score")
    stopping = EarlyStopping("score", patience=2)
    trainer = make_trainer(max_epochs=9, callbacks=[stopping, best], enable_checkpointing=True)
    trainer.fit(Model(), numbers(4), numbers(3))
    assert trainer.logger.history("score") == [1, 0, 1, 2]
    assert best.best_model_path.endswith("epoch=1.ckpt")
    assert (best.best_model_score, stopping.stopped_epoch) == (0, 3)
    assert trainer.optimizers[0].param_groups[0]["lr"] == 0.1 / 4
    assert (trainer.callbacks[0], trainer.callbacks[-1]) == (stopping, best)


def fit_and_save(model, **when):
    saver = ModelCheckpoint(".", "{step}", save_top_k=-1, **when)
    trainer = make_trainer(max_epochs=2, callbacks=[saver], enable_checkpointing=True)
    trainer.fit(model, in_order(12))
    return trainer


@on_ranks(2)
def test_resuming_in_the_middle_of_an_epoch_and_at_its_end():
    fit_and_save(Numbers(), every_n_train_steps=1)
    # Lightning starts the loader again, for as many batches as were left.
    after_one_step = [*range(4), *range(8)]
    for step, epochs in [(1, [mean(after_one_step), 5.5]), (3, [5.5])]:
        trainer = make_trainer(max_epochs=2)
        trainer.fit(Numbers(), in_order(12), ckpt_path=f"step={step}.ckpt", weights_only=True)
        assert trainer.logger.history("x_epoch") == epochs
        assert trainer.logger.history("seen") == list(range(4 * step + 4, 25, 4))


@on_ranks(2)
def test_resuming_from_the_end_of_an_epoch_and_of_a_fit():
    fit_and_save(Numbers()).save_checkpoint("after.ckpt")
    for path, epochs in [("step=3.ckpt", 2), ("after.ckpt", 1)]:
        trainer = make_trainer(max_epochs=3)
        trainer.fit(Numbers(), in_order(12), ckpt_path=path)
        assert trainer.logger.history("x_epoch") == [5.5] * epochs
        assert trainer.logger.history("seen")[-1] == 36


@on_ranks(2)
def test_resuming_in_the_middle_of_a_validation():
    def resumed(base):
        class Model(base):
            saves = True

            def validation_step(self, batch, batch_idx):
                if batch_idx == 2 and self.saves:
                    self.trainer.save_checkpoint("inside.ckpt")
                self.log("x", batch.mean(), sync_dist=True)

        make_trainer(num_sanity_val_steps=0).fit(Model(), numbers(4), numbers(12))
        Model.saves = False
        trainer = make_trainer()
        trainer.fit(Model(), numbers(4), numbers(12), ckpt_path="inside.ckpt")
        return trainer.logger.history("x")

    assert resumed(Stock) == [1.5]
    assert resumed(Exact) == [5.5]


@on_ranks(2, saved_with=["mixin", "stock"])
def test_checkpoints_open_with_and_without_the_mixin(saved_with):
    saver, opener = (Numbers, Stock) if saved_with == "mixin" else (Stock, Numbers)
    whole = fit_and_save(saver()).lightning_module
    model = opener()
    with warnings.catch_warnings(record=True, action="always") as caught:
        saving = [ModelCheckpoint(".", "again", save_top_k=-1)]
        trainer = make_trainer(max_epochs=2, callbacks=saving, enable_checkpointing=True)
        trainer.fit(model, in_order(12), ckpt_path="step=3.ckpt", weights_only=True)
    assert not [w for w in caught if "callbacks used to create" in str(w.message)]
    assert model.weight == whole.weight == opener.load_from_checkpoint("step=6.ckpt").weight != 0


@on_ranks(3, hook=["validation_step", "on_train_batch_end", "on_train_epoch_end"])
def test_an_exception_on_one_rank_reaches_all(hook):
    def fails(self, *_):
        if rank() == 1:
            raise ZeroDivisionError("the cause")

    model = type("Model", (Exact,), {hook: fails})()
    trainer = make_trainer(num_sanity_val_steps=0)
    loaders = [numbers(6)] * (2 if hook == "validation_step" else 1)
    with pytest.raises(ZeroDivisionError if rank() == 1 else rw.AgreedError, match="the cause"):
        trainer.fit(model, *loaders)
    assert hook not in vars(model)
