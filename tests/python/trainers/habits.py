"""What people do with a Trainer besides handing it a dataset: callbacks, streams, own loaders."""

import itertools
import logging
import logging.handlers
from unittest import mock

import datasets
import tasks
import torch
from scenarios import (
    SEQUENCES,
    Echo,
    Stream,
    arguments,
    both,
    exact,
    llama,
    numbers,
    texts,
    tokenizer,
    with_guesses,
)
from torch import distributed
from torch.utils.data import DataLoader, DistributedSampler, default_collate
from transformers import Trainer, TrainerCallback
from transformers.trainer_utils import EvalLoopOutput
from trl import SFTConfig, SFTTrainer

import rankwise as rw

Exact = exact(Trainer)
UNDISPATCHED = {"accelerator_config": {"dispatch_batches": False}}


def error_of(run, *arguments, **options):
    try:
        run(*arguments, **options)
    except rw.Error as error:
        return str(error)
    return None


def calls_on_one_rank():
    peeks = []

    class Peeking(TrainerCallback):
        def on_evaluate(self, args, state, control, eval_dataloader, **_):
            if state.is_world_process_zero:
                peeks.append(next(iter(eval_dataloader))["input_ids"][0, :3].tolist())
                trainer.log({"loss": -1.0})

    options = arguments(
        per_device_train_batch_size=6 // distributed.get_world_size(),
        max_steps=3,
        logging_steps=1,
        eval_strategy="steps",
    )
    trainer = Exact(llama(), options, tasks.padded, texts()[:6], texts(), callbacks=[Peeking()])
    result = trainer.train()
    if trainer.is_world_process_zero():
        trainer.log(result.metrics)
    history = trainer.state.log_history
    tokens = [logs["tokens_seen"] for logs in history if "learning_rate" in logs]
    return peeks, tokens, trainer.evaluate()["eval_loss"]


def clashing_names():
    def recording(name):
        class Recording(Exact):
            def compute_loss(self, *args, **kwargs):
                self.rank_metrics.mean(name, 0)
                return super().compute_loss(*args, **kwargs)

        options = arguments(max_steps=1, logging_steps=1)
        accuracy = lambda rows: {"accuracy": 1}  # noqa: E731
        return Recording(Echo(), options, None, numbers(), numbers(), compute_metrics=accuracy)

    names = "loss", "accuracy", "eval_accuracy", "runtime", "other"
    found = {name: error_of(recording(name).evaluate) for name in names}
    return found | {f"train {name}": error_of(recording(name).train) for name in ("loss", "other")}


def derived_values():
    class Recording(Exact):
        def compute_loss(self, model, inputs, *args, **kwargs):
            self.rank_metrics.mean("x", inputs["x"])
            return super().compute_loss(model, inputs, *args, **kwargs)

    trainer = Recording(Echo(), arguments(max_steps=1, logging_steps=1), None, numbers(), numbers())
    trainer.rank_metrics.derive("twice", lambda report: 2 * report["x"])
    trainer.train()
    return trainer.state.log_history[0], trainer.evaluate(), trainer.evaluate(numbers([5]))


class ShortStream(torch.utils.data.IterableDataset):
    def __iter__(self):
        return iter(numbers([5]))


def streams():
    def predict(kind, stream, **more):
        return kind(Echo(), arguments(**UNDISPATCHED | more)).predict(stream)

    table = datasets.Dataset.from_dict({"x": [float(x) for x in range(7)], "labels": range(7)})
    world = distributed.get_world_size()
    split = {"dispatch_batches": False, "split_batches": True}
    return {name: predict(kind, Stream()) for name, kind in both(Trainer)} | {
        "short": predict(Exact, ShortStream()),
        "shards": predict(Exact, table.to_iterable_dataset(num_shards=4)),
        "worker": predict(Exact, Stream(), dataloader_num_workers=1),
        "split": predict(
            Exact, Stream(), accelerator_config=split, per_device_eval_batch_size=2 * world
        ),
    }


def sft_stream():
    rows = [{"input_ids": tokens} for tokens in SEQUENCES]
    stream = datasets.Dataset.from_list(rows).to_iterable_dataset()
    found = {}
    for name, kind in both(SFTTrainer):
        options = arguments(SFTConfig, max_steps=1, gradient_checkpointing=False)
        trainer = kind(llama(), options, None, stream, stream, tokenizer())
        found[name] = trainer.evaluate()
    return found


def sorting(samples):
    return default_collate(sorted(samples, key=lambda sample: -sample["x"]))


def dropping(samples):
    return default_collate([sample for sample in samples if sample["x"] != 2])


def collating():
    indexed = [sample | {"index": 100 + i} for i, sample in enumerate(numbers())]
    alike = [sample | {"index": 0} for sample in numbers()]

    def predict(collate, samples=indexed, **more):
        return Exact(Echo(), arguments(), collate, **more).predict(samples)

    found = {}
    for collate in (sorting, dropping):
        found[collate.__name__] = predict(collate, id_column="index")
        found[collate.__name__, "without ids"] = with_guesses(predict, collate)[1]
    on_stream = Exact(Echo(), arguments(**UNDISPATCHED), sorting)
    found["stream", "without ids"] = with_guesses(on_stream.predict, Stream())[1]
    trainer = Exact(Echo(), arguments(max_steps=1), sorting, indexed, id_column="index")
    return found | {
        "steps": trainer.train().global_step,
        "absent": error_of(predict, sorting, numbers(), id_column="index"),
        "equal": with_guesses(lambda: error_of(predict, sorting, alike, id_column="index"))[0],
    }


def own_loaders():
    def predict(loader):
        trainer = Exact(Echo(), arguments())
        trainer.get_test_dataloader = lambda samples: loader(samples, trainer.accelerator)
        return with_guesses(trainer.predict, numbers())

    class OwnLoop(Trainer):
        def evaluation_loop(self, dataloader, *args):
            losses = [self.prediction_step(self.model, batch, True)[0] for batch in dataloader]
            return EvalLoopOutput(None, None, {"eval_first": losses[0].item()}, 7)

    return {
        "sampler": predict(lambda data, _: DataLoader(data, 2, sampler=DistributedSampler(data))),
        "subset": predict(lambda data, it: it.prepare(DataLoader(data, 2, sampler=[1, 2, 6]))),
        "unsharded": predict(lambda data, _: DataLoader(data, 2)),
        "any order": predict(
            lambda data, it: it.prepare(DataLoader(data, 2, num_workers=1, in_order=False))
        ),
        "loop": with_guesses(exact(OwnLoop)(Echo(), arguments()).evaluate, numbers()),
    }


def extra_steps():
    """A loss that needs trials, in a step that keeps records and has a collective of its own."""

    class Counting(Exact):
        def compute_loss(self, model, inputs, *args, **kwargs):
            distributed.all_reduce(torch.ones(1))
            steps.append(len(inputs["x"]))
            self.seen["x"] += inputs["x"].tolist()
            model.total += inputs["x"].sum()
            self.rank_metrics.count("samples", inputs["x"])
            torch.rand(1)
            return super().compute_loss(model, inputs, *args, **kwargs)

    def evaluate(**attributes):
        model = Echo()
        model.register_buffer("total", torch.zeros(()))
        trainer = Counting(model, arguments())
        vars(trainer).update(attributes, seen={"x": []})
        steps.clear()
        samples = trainer.evaluate(numbers())["eval_samples"]
        return (samples, trainer.seen, model.total.item(), torch.rand(1).item()), len(steps)

    steps = []
    return evaluate(), evaluate(loss_weight=lambda inputs: None)


def undecided():
    class Texts(torch.utils.data.IterableDataset):
        def __iter__(self):
            return iter(texts())

    options = arguments(**UNDISPATCHED, **tasks.ONE_AT_A_TIME)
    trainer = exact(tasks.with_loss(tasks.over_sequences))(llama(), options, tasks.padded)
    return [with_guesses(trainer.evaluate, Texts())[1] for _ in range(2)]


def by_batch():
    steps = []

    def compute_metrics(rows, compute_result):
        steps.append((rows.predictions.shape[:2], rows.label_ids.tolist(), sorted(rows.inputs)))
        return {}

    options = arguments(batch_eval_metrics=True, include_for_metrics=["inputs"])
    trainer = Exact(llama(), options, tasks.padded, compute_metrics=compute_metrics)
    log = logging.handlers.BufferingHandler(8)
    logging.getLogger("rankwise").addHandler(log)
    with mock.patch("rankwise.trainer._loop.LARGE_STEP_BYTES", 100):
        trainer.evaluate(texts())
        found = steps.copy(), len(log.buffer)
        trainer.predict(texts())
    return *found, [record.getMessage() for record in log.buffer]


def compiled():
    if distributed.get_world_size() > 1:
        return None
    graphs = []

    def backend(graph, _):
        graphs.append(graph)
        return graph

    class Model(Echo):
        def forward(self, x, labels):
            logits = torch.stack([x, -x], dim=1)
            return {"loss": torch.nn.functional.cross_entropy(logits, labels % 2)}

    model = Model()
    model.compile(backend=backend, dynamic=False, fullgraph=True)
    trainer = Exact(model, arguments())
    return [(trainer.evaluate(numbers())["eval_loss"], len(graphs)) for _ in range(2)]


def groups():
    group = rw.Group.from_torch(timeout=60)
    trainer = Exact(Echo(), arguments(), rank_group=group)
    with mock.patch.object(Trainer, "get_tp_size", return_value=2):
        tensor_parallel = error_of(Exact, Echo(), arguments())
    return {
        "given": (trainer.rank_group is group, trainer.evaluate(numbers())["eval_loss"]),
        "solo": error_of(Exact, Echo(), arguments(), rank_group=rw.Group.solo()),
        "torch's": error_of(Exact, Echo(), arguments(), rank_group=distributed.group.WORLD),
        "tensor parallel": tensor_parallel,
    }


class OnTwoDevices(torch.nn.DataParallel):
    """Without GPUs, DataParallel only calls its module. This splits and joins as it would."""

    def forward(self, **inputs):
        chunks = zip(*(value.chunk(2) for value in inputs.values()), strict=False)
        outputs = [self.module(**dict(zip(inputs, chunk, strict=True))) for chunk in chunks]
        return {"loss": torch.stack([output["loss"].reshape(()) for output in outputs])}


def data_parallel():
    if distributed.get_world_size() > 1:
        return None
    found = {}
    names = "causal language model", "tagging", "classification", "multi-label"
    for name, size in itertools.product(names, (2, 3)):
        task = tasks.TASKS[name]
        torch.manual_seed(0)
        # A last batch of 1 leaves a device idle, and one of 3 is dealt out unevenly.
        options = arguments(per_device_eval_batch_size=size)
        options._n_gpu = 2
        trainer = Exact(task.model(), options, task.collate)
        trainer._wrap_model = lambda model, **_: OnTwoDevices(model)
        found[name, size] = trainer.evaluate(task.samples)["eval_loss"], task.truth()
    return found


def own_gathers():
    task, seen, sizes = tasks.TASKS["classification"], [], []

    class Gathering(Exact):
        def compute_loss(self, model, inputs, *args, **kwargs):
            seen.extend(self.accelerator.gather_for_metrics(inputs["labels"]).tolist())
            sizes.append(len(self.accelerator.gather({"a": inputs["labels"]})["a"]))
            return super().compute_loss(model, inputs, *args, **kwargs)

    Gathering(task.model(), arguments(), task.collate).evaluate(task.samples)
    return seen, sizes


SCENARIOS = (
    own_gathers,
    calls_on_one_rank,
    clashing_names,
    derived_values,
    streams,
    sft_stream,
    collating,
    own_loaders,
    extra_steps,
    undecided,
    by_batch,
    compiled,
    groups,
    data_parallel,
)
