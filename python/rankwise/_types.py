"""The names that signatures use for what users pass and get back."""

from collections.abc import Sequence
from pathlib import PurePath
from typing import Any, Protocol, TypeAlias
from uuid import UUID

import numpy as np


class SupportsArray(Protocol):
    def __array__(self) -> Any: ...


class SupportsDLPack(Protocol):
    def __dlpack__(self) -> Any: ...


Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]
# A number, an array or a tensor, or a list of these.
Values: TypeAlias = float | SupportsArray | SupportsDLPack | Sequence["Values"]
# Integers or strings: one for all, or shaped like the values' leading dimensions.
Keys: TypeAlias = str | Sequence["Keys"] | Values
Shape: TypeAlias = int | Sequence[int]
Ids: TypeAlias = Sequence[str | PurePath | UUID] | Keys
