"""Lends a batch to the ranks that have none of their own."""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from .._data.arrays import is_tensor
from .._data.rows import to_rows
from .._errors import InputError
from .._groups.group import Group


def lend(group: Group, lender: int, batch: Any, ids: Any, device: Any) -> tuple[Any, Any] | None:
    """Collective. The lender's batch and ids, or None on all ranks if they would arrive changed.

    Tensors that the lender has on an accelerator go to `device`, or else to the current one.
    """
    parcel = _wrapped(batch, ids) if group.rank == lender else None
    parcel = group.broadcast(parcel, root=lender, label="loan")
    if parcel is None:
        return None
    kinds = iter(parcel["devices"])

    def placed(tensor: Any) -> Any:
        kind = next(kinds)
        return tensor.to(device if getattr(device, "type", None) == kind else kind)

    batch, ids = _with_tensors((parcel["batch"], parcel["ids"]), placed)
    if parcel["is_encoding"] and "transformers" in sys.modules:
        batch = sys.modules["transformers"].BatchEncoding(batch)
    return batch, ids


def _wrapped(batch: Any, ids: Any) -> dict[str, Any] | None:
    tokenizing = sys.modules.get("transformers.tokenization_utils_base")
    is_encoding = tokenizing is not None and type(batch) is tokenizing.BatchEncoding
    devices = []

    def on_host(tensor: Any) -> Any:
        devices.append(tensor.device.type)
        return tensor.cpu()

    try:
        ids = list(ids) if isinstance(ids, range) else ids
        batch, ids = _with_tensors((dict(batch) if is_encoding else batch, ids), on_host)
        parcel = {"batch": batch, "ids": ids, "devices": devices, "is_encoding": is_encoding}
        to_rows("batch", [parcel])
    except (InputError, TypeError, RecursionError):
        return None
    return parcel


def _with_tensors(value: Any, change: Callable[[Any], Any]) -> Any:
    if is_tensor(value):
        return change(value)
    if type(value) is dict:
        return {key: _with_tensors(part, change) for key, part in value.items()}
    if type(value) in (list, tuple):
        return type(value)(_with_tensors(part, change) for part in value)
    if value is None or isinstance(value, int | float | str | bytes | np.ndarray | np.generic):
        return value
    # It would arrive without its methods, which the loop may call.
    raise TypeError(type(value))
