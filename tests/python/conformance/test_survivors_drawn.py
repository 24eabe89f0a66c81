"""Seeded jobs that lose ranks twice, in the setups that the C++ fault simulation does not draw."""

import contextlib
import os
import random

import pytest

import rankwise as rw

SEEDS = range(int(os.environ.get("RANKWISE_SURVIVOR_SEEDS", "60")))
SIZE, WORLD = 11, 4


class Lossy:
    """In one exchange, the unlucky ranks get no reply. The others fail in the next."""

    def __init__(self, group, exchange, unlucky):
        self.group, self.rank, self.size = group, group.rank, group.size
        self.left = exchange + (group.rank not in unlucky)

    def all_gather(self, mine, timeout):
        reply = b"".join(self.group.gather([mine]).rows)
        self.left -= 1
        if self.left < 0:
            raise ConnectionError("a rank is gone")
        return reply


def with_failure(draw, ranks, last_exchange, program):
    """Runs program(group, old rank) on a new group of these ranks."""
    exchange = draw.randint(0, last_exchange)
    unlucky = draw.sample(range(len(ranks)), draw.randint(1, len(ranks)))

    def run(group):
        with contextlib.suppress(rw.TransportError):
            program(rw.Group(Lossy(group, exchange, unlucky)), ranks[group.rank])

    rw.simulate(len(ranks), run)


def saved_at_the_second_try(draw, records):
    """The ranks that are left in the end, and their snapshots."""

    def try_to_save(group, rank):
        with contextlib.suppress(rw.AgreedError):
            records[rank].save(survivors=group)

    first = draw.sample(range(WORLD), 3)
    with_failure(draw, first, 4, try_to_save)
    last = draw.sample(first, 2)
    return last, rw.simulate(2, lambda group: records[last[group.rank]].save(survivors=group))


@pytest.mark.parametrize("seed", SEEDS)
def test_no_total_is_lost_or_counted_twice(seed):
    draw = random.Random(seed)
    has_replicas = draw.random() < 0.5
    metrics, steps, reported = {}, {}, {}

    def shard_of(rank):
        return rank // 2 if has_replicas else rank

    def bit(step, rank):
        return 1 << (WORLD * step + shard_of(rank))

    def train(group, rank):
        metrics[rank], reported[rank] = rw.Metrics(group, shard=shard_of(rank)), 0
        for steps[rank] in range(1, 5):
            metrics[rank].total("total", bit(steps[rank], rank))
            metrics[rank].sum("window", bit(steps[rank], rank))
            metrics[rank].sync()
            reported[rank] = steps[rank]

    with_failure(draw, range(WORLD), 2, train)
    last, snapshots = saved_at_the_second_try(draw, metrics)
    resumed = rw.Metrics(rw.Group.solo())
    resumed.load(snapshots[0])

    def due(synced):
        own = sum({bit(steps[rank], rank) for rank in last if steps[rank] > synced})
        totals = own + sum({bit(s, rank) for s in range(1, synced + 1) for rank in range(WORLD)})
        return {"total": totals} | ({"window": own} if own else {})

    # A rank that got the last report may have passed its totals on before it was lost too.
    assert resumed.sync() in (
        due(max(reported[rank] for rank in last)),
        due(max(reported.values())),
    )


class Pass:
    """Each row's value is a bit of its own."""

    def __init__(self, draw):
        self.by = draw.choice(["ids", "text", "plan", "shards"])
        self.parts = draw.choice([1, 2])
        self.root = draw.choice([None, draw.randrange(WORLD)])
        self.has_sink = draw.random() < 0.5
        self.loaded = draw.sample(range(SIZE), draw.choice([0, 3]))
        self.sunk = []

    def name(self, sample):
        return f"sample {sample:02}" if self.by == "text" else sample

    def new(self, group, **options):
        sink = self.sunk.append if self.has_sink else None
        return rw.Evaluation(group, size=SIZE, parts=self.parts, sink=sink, **options)

    def record(self, evaluation, samples):
        rows = [(sample, part) for sample in samples for part in range(self.parts)]
        bits = [1 << (self.parts * sample + part) for sample, part in rows]
        if rows:
            batch = evaluation.batch([self.name(s) for s, _ in rows], part=[p for _, p in rows])
            batch.sum("bits", bits)
            batch.collect("bit", bits)

    def earlier(self, group):
        evaluation = self.new(group, root=self.root)
        self.record(evaluation, self.loaded[group.rank :: WORLD])
        return evaluation.save()

    def start(self, group, snapshot):
        """The evaluation, and this rank's batches."""
        options, shard, shards = {}, group.rank, WORLD
        if self.by == "shards":
            shard, shards = group.rank // 2, 2
        if self.by in ("plan", "shards"):
            options = {
                "plan": rw.Plan.strided(SIZE, batch_size=2, world_size=shards),
                "shard": shard,
            }
        evaluation = self.new(group, root=self.root, **options)
        if snapshot:
            evaluation.load(snapshot)
        mine = [sample for sample in range(SIZE) if sample not in self.loaded][shard::shards]
        return evaluation, [mine[first : first + 2] for first in range(0, len(mine), 2)]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", SEEDS)
def test_a_resumed_pass_is_whole_and_repeats_only_what_was_lost(seed):
    draw = random.Random(seed)
    job = Pass(draw)
    earlier = rw.simulate(WORLD, job.earlier) if job.loaded else [None] * WORLD
    evaluations, held = {}, {rank: set() for rank in range(WORLD)}

    def evaluate(group, rank):
        evaluations[rank], batches = job.start(group, earlier[rank])
        for samples in batches:
            job.record(evaluations[rank], samples)
            held[rank].update(samples)
            if job.has_sink:
                evaluations[rank].flush()
        evaluations[rank].save()

    with_failure(draw, range(WORLD), 5, evaluate)
    try:
        last, snapshots = saved_at_the_second_try(draw, evaluations)
    except rw.AgreedError as error:
        if job.has_sink and "earlier snapshot" in str(error):
            return
        raise

    resumed = job.new(rw.Group.solo())
    resumed.load(snapshots[last.index(job.root) if job.root in last else 0])
    done = {sample for sample in range(SIZE) if job.name(sample) in resumed.resumed().tolist()}
    keeps_loaded = job.has_sink or job.root in (None, *last)
    had = set(job.loaded if keeps_loaded else []).union(*(held[rank] for rank in last))
    if job.by == "shards" and job.has_sink:
        # Of two replicas, only the lower holds the metrics of what they have flushed.
        assert set(job.loaded) <= done <= had
    else:
        assert done == had

    job.record(resumed, sorted(set(range(SIZE)) - done))
    result = resumed.finish()
    assert result.metrics == {"bits": 2 ** (SIZE * job.parts) - 1}
    if not job.has_sink:
        assert result.rows["bit"] == [1 << row for row in range(SIZE * job.parts)]


@pytest.mark.parametrize("parts", [None, 3])
def test_a_sample_that_has_lost_a_part_does_not_pass_for_whole(parts):
    def evaluate(group):
        evaluation = rw.Evaluation(group, size=1, parts=parts)
        evaluation.batch([0], part=group.rank).sum("x", [1])
        return evaluation

    evaluations = rw.simulate(3, evaluate)
    snapshot, _ = rw.simulate(2, lambda group: evaluations[group.rank].save(survivors=group))
    resumed = rw.Evaluation(rw.Group.solo(), size=1, parts=parts)
    resumed.load(snapshot)
    with (
        pytest.raises(rw.AgreedError, match="all 3 of their parts")
        if parts
        else pytest.warns(rw.GuessWarning, match="parts=")
    ):
        resumed.finish()
