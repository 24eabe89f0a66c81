"""trainer.predict."""

from dataclasses import dataclass

import numpy as np
import torch
from kit import Exact, Stock, Stream, make_trainer, numbers, rank, warns, world
from lightning.pytorch.callbacks import BasePredictionWriter
from standing_ranks import on_ranks
from torch.utils.data import DataLoader, DistributedSampler, SubsetRandomSampler


def predict(step, loaders, base=Exact, **options):
    def predict_step(self, batch, batch_idx, dataloader_idx=0):
        return step(batch)

    model = type("Model", (base,), {"predict_step": predict_step})()
    return make_trainer(**options).predict(model, loaders)


def lists(batches):
    return [batch.tolist() for batch in batches]


def same(batch):
    return batch


@on_ranks(1, 2, 3)
def test_each_sample_once_and_in_order():
    assert torch.cat(predict(same, numbers(7), Stock)).tolist() == [*range(rank(), 7, world())]
    whole = [[0, 1], [2, 3], [4, 5], [6]]
    assert lists(predict(same, numbers(7))) == whole
    assert (
        lists(predict(same, numbers(7, sampler=DistributedSampler(range(7), shuffle=False))))
        == whole
    )
    torch.manual_seed(0)
    assert lists(predict(same, numbers(7, shuffle=True))) == whole
    assert lists(predict(same, numbers(7, sampler=[6, 1, 1, 4, 0]))) == [[6, 1], [1, 4], [0]]
    assert lists(predict(same, numbers(7), use_distributed_sampler=False)) == whole
    first, second = predict(same, [numbers(7), numbers(4, 3)])
    assert (lists(first), lists(second)) == (whole, [[0, 1, 2], [3]])
    limited = predict(same, numbers(13), limit_predict_batches=2)
    assert torch.cat(limited).tolist() == list(range(4 * world()))


@dataclass
class Answer:
    score: torch.Tensor
    note: None = None


OUTPUTS = {
    "nested": lambda x: {"pair": (x, x.numpy() * 2), "texts": [f"#{i:.0f}" for i in x], "no": None},
    "list of columns": lambda x: [x, x[:, None].expand(-1, 3)],
    "ragged rows": lambda x: [torch.arange(i) for i in x],
    "dataclass": lambda x: Answer(x.bfloat16()),
    "topk": lambda x: torch.stack([x, -x], dim=1).topk(1),
}


def spelled_out(value):
    if isinstance(value, torch.Tensor | np.ndarray):
        return type(value), value.dtype, value.tolist()
    if isinstance(value, dict | Answer):
        parts = value if isinstance(value, dict) else vars(value)
        return type(value), {key: spelled_out(part) for key, part in parts.items()}
    return (type(value), [*map(spelled_out, value)]) if isinstance(value, list | tuple) else value


@on_ranks(2, kind=OUTPUTS)
def test_outputs_are_those_of_one_process(kind):
    for batch_size in (2, 1):
        alone = [OUTPUTS[kind](batch) for batch in numbers(7, batch_size)]
        assert spelled_out(predict(OUTPUTS[kind], numbers(7, batch_size))) == spelled_out(alone)


@on_ranks(2)
def test_single_samples_may_give_single_values():
    assert predict(lambda x: f"#{x.item():.0f}", numbers(3, 1)) == ["#0", "#1", "#2"]
    assert predict(lambda x: None, numbers(4)) == [None]


@on_ranks(2)
def test_batches_of_other_widths_are_not_padded():
    found = predict(lambda x: x[:, None].expand(-1, 1 + rank()), numbers(4))
    assert lists(found) == [[[0]], [[1, 1]], [[2]], [[3, 3]]]


@on_ranks(2)
def test_a_writer_sees_its_own_rank_s_batches():
    class Writer(BasePredictionWriter):
        def write_on_epoch_end(self, trainer, module, predictions, batch_indices):
            self.written = lists(predictions), batch_indices

    writer = Writer("epoch")
    predict(same, numbers(5), callbacks=[writer])
    mine = [[[0, 2], [4]], [[1, 3]]][rank()]
    assert writer.written == (mine, [mine])


@on_ranks(2)
def test_what_cannot_be_put_in_order_is_left_with_a_warning():
    mine = [float(i) for i in range(rank(), 4, 2)]
    backwards = numbers(4, collate_fn=lambda s: torch.stack(sorted(s, reverse=True)))
    for step, loader, options, cause in [
        (lambda x: [*x.tolist()], DataLoader(Stream(mine), 2), {}, "as with a stream"),
        (lambda x: [*x.tolist()], DataLoader(mine, 2), {"use_distributed_sampler": False}, "share"),
        (lambda x: sorted(x.tolist()), backwards, {}, "collate function sorts"),
        (
            lambda x: {"x": x.tolist(), "loss": x.sum()},
            numbers(4),
            {},
            r"\['loss'\] lacks an entry",
        ),
        (lambda x: {"x": x.tolist(), "odd": [object()] * 2}, numbers(4), {}, "object"),
        (lambda x: {"x": x.tolist(), "both": [x, x]}, numbers(4), {}, "rows or columns"),
    ]:
        with warns(match=f"this rank's own outputs.*{cause}"):
            (output,) = predict(step, loader, **options)
        assert (output["x"] if isinstance(output, dict) else output) == mine


@on_ranks(2)
def test_ranks_that_shuffle_apart_draw_a_warning():
    generator = torch.Generator().manual_seed(rank())
    with warns(match="drawn different orders"):
        predict(same, numbers(20, sampler=SubsetRandomSampler(range(20), generator)))
