"""Takes what a step returns apart by samples, and puts it together as the stock loop would.

Not every tensor has a row for each sample: router logits have one for each token, and generate may
return several. So each sample gets a block of rows, and the blocks are joined in dataset order.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch

from .._errors import InputError

# The two kinds of column, as they travel between ranks.
_BLOCKS, _ITEMS = "rankwise:blocks", "rankwise:items"


class Items(list[Any]):
    """One item for each sample, such as the boxes of an image. They are never joined."""


class Layout:
    """Makes trees of dicts and tuples, in which a list of samples is a leaf."""

    def __init__(self, label_names: Sequence[str]) -> None:
        # In segmentation, a list has a tensor for each image.
        self._by_default = "mask_labels" in label_names
        self._holds_samples: dict[tuple[Any, ...], bool] = {}

    def tree(self, value: Any, rows: int, path: tuple[Any, ...]) -> Any:
        if isinstance(value, list) and self._is_by_samples(value, rows, path):
            return Items(value)
        if isinstance(value, Mapping) and value:
            return {key: self.tree(inner, rows, (*path, key)) for key, inner in value.items()}
        if isinstance(value, list | tuple) and value:
            return tuple(self.tree(inner, rows, (*path, at)) for at, inner in enumerate(value))
        if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
            value = torch.tensor(value)
        if isinstance(value, torch.Tensor) and value.ndim == 0:
            return value.expand(rows)  # One number for the batch, such as an auxiliary loss.
        return value

    def _is_by_samples(self, items: list[Any], rows: int, path: tuple[Any, ...]) -> bool:
        """A list may also have an item for each layer or task, and be as long by chance."""
        from_model = path[0] == "predictions"
        if len(items) != rows or (from_model and isinstance(items[0], torch.Tensor | tuple)):
            self._holds_samples[path] = False
        elif any(getattr(leaf, "shape", ())[:1] != (rows,) for leaf in _leaves(tuple(items))):
            self._holds_samples[path] = True
        likely = not from_model and (self._by_default or isinstance(items and items[0], Mapping))
        return self._holds_samples.get(path, likely)


def columns_of(tree: Any, rows: int) -> Any:
    """What Batch.collect takes."""

    def column(leaf: Any) -> dict[str, Any]:
        if not isinstance(leaf, torch.Tensor):
            return {_ITEMS: _on_host(leaf) if isinstance(leaf, Items) else [leaf] * rows}
        # Not through pinned memory, which torch would keep, rounded up to a power of two.
        leaf = leaf.cpu()
        if len(leaf) % rows == 0:
            return {_BLOCKS: leaf.unflatten(0, (rows, len(leaf) // rows))}
        return {_BLOCKS: [leaf, *[leaf[:0]] * (rows - 1)]}

    return _each_leaf(tree, column)


def arrays_of(columns: Any, rows: slice) -> Any:
    """The inverse, for some of the rows of all batches."""
    if isinstance(columns, tuple):
        return tuple(arrays_of(inner, rows) for inner in columns)
    if _BLOCKS in columns:
        return _to_numpy(_joined(columns[_BLOCKS][rows]))
    if _ITEMS in columns:
        items = [_each_tensor(item, _to_numpy) for item in columns[_ITEMS][rows]]
        is_void = all(item is None or (type(item) is tuple and not item) for item in items)
        return items[0] if is_void else items
    return {key: arrays_of(inner, rows) for key, inner in columns.items()}


def bytes_in(tree: Any) -> int:
    return sum(leaf.nbytes for leaf in _leaves(tree) if isinstance(leaf, torch.Tensor))


def from_all_ranks(trainer: Any, tree: Any, *, is_filler: bool) -> Any:
    """Collective. One step's trees, joined. Tensors stay on the trainer's devices and backend."""
    if trainer.rank_group.size == 1:
        return tree
    device = trainer.args.device

    def outline(leaf: Any) -> Any:
        if isinstance(leaf, torch.Tensor):
            return str(leaf.dtype), [0 if is_filler else len(leaf), *leaf.shape[1:]]
        if isinstance(leaf, Items):
            return _ITEMS, [] if is_filler else _on_host(leaf)
        return "", None

    outlines = trainer.rank_group.gather([list(map(outline, _leaves(tree)))], label="step").rows
    if len({tuple(kind for kind, _ in each) for each in outlines}) > 1:
        raise InputError(
            "type_conflict",
            "The ranks' steps returned outputs of different kinds, which batch_eval_metrics cannot "
            "join. Return the same tensors, with the same dtypes, for every batch.",
        )
    by_leaf = zip(*outlines, strict=True)

    def gathered(leaf: Any) -> Any:
        theirs = [content for _, content in next(by_leaf)]
        if isinstance(leaf, Items):
            return [_each_tensor(item, lambda t: t.to(device)) for each in theirs for item in each]
        if not isinstance(leaf, torch.Tensor):
            return leaf
        shape = [max(sizes) for sizes in zip(*(s for s in theirs if s[0]), strict=True)]
        if not shape:
            return leaf[:0]
        mine = _padded([] if is_filler else [leaf], shape, leaf).to(device)
        blocks = trainer.accelerator.gather(mine).split(shape[0])
        return torch.cat([block[:rows] for block, (rows, *_) in zip(blocks, theirs, strict=True)])

    return _each_leaf(tree, gathered)


def _joined(blocks: list[torch.Tensor]) -> torch.Tensor:
    shapes = {block.shape[1:] for block in blocks}
    if len(shapes) == 1:
        return torch.cat(blocks)
    shape = [sum(map(len, blocks)), *map(max, zip(*shapes, strict=True))]
    return _padded(blocks, shape, blocks[0])


def _padded(blocks: list[torch.Tensor], shape: list[int], like: torch.Tensor) -> torch.Tensor:
    whole = like.new_full(shape, -100 if like.dtype.is_signed else 0)
    start = 0
    for block in blocks:
        whole[(slice(start, start + len(block)), *map(slice, block.shape[1:]))] = block
        start += len(block)
    return whole


def _each_leaf(tree: Any, change: Callable[[Any], Any]) -> Any:
    if isinstance(tree, Mapping) and tree:
        return {key: _each_leaf(inner, change) for key, inner in tree.items()}
    if isinstance(tree, tuple) and tree:
        return tuple(_each_leaf(inner, change) for inner in tree)
    return change(tree)


def _leaves(tree: Any) -> list[Any]:
    leaves: list[Any] = []
    _each_leaf(tree, leaves.append)
    return leaves


def _each_tensor(item: Any, change: Callable[[torch.Tensor], Any]) -> Any:
    def changed(leaf: Any) -> Any:
        if isinstance(leaf, list):
            return [_each_tensor(inner, change) for inner in leaf]
        return change(leaf) if isinstance(leaf, torch.Tensor) else leaf

    return _each_leaf(item, changed)


def _on_host(items: Items) -> Any:
    return _each_tensor(items, torch.Tensor.cpu)


def _to_numpy(tensor: torch.Tensor) -> Any:
    return (tensor.float() if tensor.dtype == torch.bfloat16 else tensor).numpy()
