"""Checks that the ranks' shares of a loader's samples do not overlap.

`self.log` takes a batch's mean, from which a repeated sample cannot be taken out afterwards.
"""

from typing import NamedTuple

import numpy as np

from .._types import Array
from ._feeds import Draw, Feed
from ._ranks import Ranks


class Share(NamedTuple):
    """What one rank has had of one loader."""

    shard: int | None
    steps: int
    # None if they are unknown, or if the sampler is known to deal out each once.
    ids: Array | None
    knows_ids: bool
    # The rank went through a whole dataset, which may be its own or a copy of the others'.
    took_all: bool
    is_shuffled: bool
    repeats_on_purpose: bool
    first_batch_checksum: int | None
    moves_samples: bool


def _share_of(feed: Feed, draws: list[Draw], ranks: Ranks) -> Share:
    knows_ids = feed.is_tapped and all(draw.ids is not None for draw in draws)
    sampling = feed.sampling
    ids, took_all = None, sampling.takes_all
    if knows_ids and not sampling.is_dealt_once and ranks.group.size > 1:
        real = [each for draw in draws if not draw.is_filler for each in draw.ids or ()]
        ids = np.array(real, dtype=np.int64)
        if not sampling.is_dealt and hasattr(feed.loader.dataset, "__len__"):
            took_all |= len(set(real)) == len(feed.loader.dataset)
    return Share(
        ranks.shard,
        len(draws),
        ids,
        knows_ids,
        took_all,
        sampling.is_shuffled,
        ids is not None and sampling.repeats_on_purpose(),
        feed.first_batch_checksum,
        feed.moves_samples,
    )


class Shares:
    """Those of all ranks. All but `is_replica` is the same on each."""

    def __init__(self, feed: Feed, draws: list[Draw], ranks: Ranks) -> None:
        """Collective."""
        mine = _share_of(feed, draws, ranks)
        shares = [Share(*each) for each in ranks.group.gather([tuple(mine)], label="shares").rows]
        firsts: dict[object, int] = {}
        originals = [firsts.setdefault(_identity(s, rank), rank) for rank, s in enumerate(shares)]
        self.original = originals[ranks.group.rank]
        """The first rank that has had the same samples as this one."""
        self.is_replica = self.original != ranks.group.rank
        self.distinct = [shares[rank] for rank in firsts.values()]
        self.most_steps = max(share.steps for share in shares)
        self.knows_ids = all(share.knows_ids for share in shares)
        self.moves_samples = any(share.moves_samples for share in shares)

    @property
    def are_whole_datasets(self) -> bool:
        """Then equal ids on two ranks need not be one sample."""
        return all(share.took_all for share in self.distinct if share.steps)

    def has_repeats(self) -> bool:
        """Whether a sampler has given one sample to several ranks."""
        if self.are_whole_datasets or any(share.repeats_on_purpose for share in self.distinct):
            return False
        each_once = [np.unique(share.ids) for share in self.distinct if share.ids is not None]
        ids = np.concatenate(each_once) if each_once else np.empty(0)
        return len(np.unique(ids)) < len(ids)

    def may_be_replicas(self) -> bool:
        """Whether ranks look alike in a way that does not prove it."""
        looks: list[object] = []
        for share in self.distinct:
            if share.ids is None and share.first_batch_checksum is not None:
                looks.append((share.first_batch_checksum, share.steps))
            elif share.ids is not None and share.took_all and share.is_shuffled:
                looks.append(len(share.ids))
        return len(set(looks)) < len(looks)


def _identity(share: Share, rank: int) -> object:
    if share.shard is not None:
        return "shard", share.shard
    if share.ids is not None and share.first_batch_checksum is not None:
        return share.ids.tobytes(), share.first_batch_checksum
    return rank
