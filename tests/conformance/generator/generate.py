"""Writes ../cases/*.json. It knows the specification, and never runs rankwise."""

import json
import math
from pathlib import Path

import agreement
import arrays
import deduplication
import derived
import devices
import failure
import guesses
import labels
import moments
import order
import padding
import records
import reduction
import replicas
import samples
import saving
import sharding
import states
import statistic
import streams
import survivors
import text_ids
import training
import transport
import windows
import wire

AREAS = (
    sharding,
    padding,
    order,
    records,
    deduplication,
    text_ids,
    guesses,
    reduction,
    windows,
    statistic,
    labels,
    moments,
    samples,
    arrays,
    replicas,
    derived,
    streams,
    saving,
    states,
    training,
    agreement,
    failure,
    devices,
    survivors,
    wire,
    transport,
)
CASES = Path(__file__).parents[1] / "cases"


def spelled(value):
    """JSON has no NaN or infinity, so those are strings."""
    if isinstance(value, dict):
        return {key: spelled(item) for key, item in value.items()}
    if isinstance(value, list):
        return [spelled(item) for item in value]
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


def one_line(value):
    return json.dumps(spelled(value), ensure_ascii=False, allow_nan=False)


def render_calls(calls):
    lines = ",\n".join(f"    {one_line(call)}" for call in calls)
    return f"[\n{lines}\n  ]"


def render_case(case):
    members = (
        f'"{key}": {render_calls(value) if key in ("calls", "then") else one_line(value)}'
        for key, value in case.items()
    )
    return f"  {{{', '.join(members)}}}"


def render(cases):
    body = ",\n\n".join(map(render_case, cases))
    return f'{{"$schema": "../schema.json", "cases": [\n{body}\n]}}\n'


def files():
    return {CASES / f"{area.__name__}.json": render(area.cases()) for area in AREAS}


if __name__ == "__main__":
    for path, content in files().items():
        path.write_text(content, encoding="utf-8")
