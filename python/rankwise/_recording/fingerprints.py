"""Evidence of whether ranks read one dataset, or each number a part of their own from 0."""

import hashlib
import sys
from collections.abc import Iterator
from contextlib import suppress

from .columns import content_of
from .outlines import length_of, outline_of
from .steps import Step, listed

# The keys of a batch's fingerprint are odd, and those of a length are even and positive.
_DATASET_KEY = 0


class Fingerprints:
    """Make it before the loader starts, since that may change the samples."""

    def __init__(self, loader: object, *, ids_are_indices: bool) -> None:
        dataset, self._is_sharded = None, False
        if "torch" in sys.modules:
            from . import loaders

            dataset, self._is_sharded = loaders.dataset_of(loader), loaders.is_sharded(loader)
        self._of_dataset: list[tuple[int, int]] = []
        if ids_are_indices:
            self._of_dataset.append((_DATASET_KEY, _checksum(outline_of(dataset))))
        elif self._is_sharded:
            self._of_dataset.append((2 + 2 * length_of(dataset), 0))

    def with_first(self, step: Step, rank: int) -> Iterator[tuple[int, int]]:
        """The keys and digests for the core's `fingerprint`."""
        yield from self._of_dataset
        if self._is_sharded:
            return  # No other rank has these samples, except as filler.
        ids, batch = checksum_of(listed(step.ids)), checksum_of(step.batch)
        if ids is None or batch is None:
            yield -1 - rank, 0  # Unlike any other rank's, so that the ranks compare their values.
        else:
            yield ids | 1, batch


def checksum_of(batch: object) -> int | None:
    """None if its content cannot be read."""
    with suppress(TypeError, RuntimeError):  # NumPy has no dtype for one of its tensors.
        if (content := content_of(batch)) is not None:
            return _checksum(content)
    return None


def _checksum(content: bytes) -> int:
    return int.from_bytes(hashlib.blake2b(content, digest_size=7).digest())
