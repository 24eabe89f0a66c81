"""Calls that wait for a device."""

from encoding import count, listed, sent, summed, text
from language import batch, call, case, error, finish, new, record, result, rows, sync, whole

WAIT, SYNC = 13, 6
NEVER = 1000


def cases():
    def frames(rank, checks):
        payload = text("") + count(0) + listed(summed("x", [rank + 1]))
        return [
            sent(WAIT, text(""), sender=rank, sequence=sequence)
            if sequence < checks
            else sent(SYNC, payload, sender=rank, sequence=sequence, wanted=len(payload) + 24)
            for sequence in range(3)
        ]

    yield case(
        "late ranks check on the others, which send their envelopes again",
        "FAIL-6 WIRE-4",
        3,
        (record("sum", [rank + 1], rank, late=rank or None) for rank in range(3)),
        (sync(rank, expect={"x": whole(6, 3)}, sends=frames(rank, rank)) for rank in range(3)),
    )
    yield case(
        "an evaluation waits for its device before it sends its ids",
        "FAIL-6",
        2,
        new(size=2),
        (batch(rank, [rank]) for rank in range(2)),
        [rows("sum", [3], 0), rows("sum", [4], 1, late=2)],
        finish(expect=result([0, 1], {"x": whole(7, 2)}), exchanges=4),
    )
    yield case(
        "a check hides no mismatch",
        "FAIL-6 AGREE-2",
        2,
        record("sum", [1], 0, late=1),
        sync(0, error=error("call_mismatch", 0, 1), exchanges=2),
        call("group.any", 1, value=True, error=error("call_mismatch", 0, 1), exchanges=2),
    )
    yield case(
        "a failure reaches a rank that waits for its device",
        "FAIL-6 AGREE-4",
        3,
        record("sum", [5], 0, late=2),
        call("group.fail", 1, cause="out of memory", exchanges=1),
        sync([0, 2], error=error("rank_failed", 1), exchanges=1),
        sync(expect={"x": whole(5, 1)}, exchanges=2),
    )
    yield case(
        "a device that never delivers",
        "FAIL-6",
        2,
        record("sum", [1], late=NEVER),
        sync(error=error("device_timeout")),
        call("metrics.discard"),
        sync(expect={}, exchanges=1),
    )
    yield case(
        "a rank that is alone has nobody to check on",
        "FAIL-6",
        1,
        record("sum", [1], late=1),
        sync(error=error("device_timeout"), exchanges=0),
    )
