"""Recording 65,536 values with each verb and syncing, beside the plain call in torch.

python_order.py has the verbs that hold every value.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import torch

import rankwise as rw
from turns import take_turns

SIZE = 2**16
KEYS = 16


class Work(NamedTuple):
    name: str
    ours: Callable[[], Any]
    floor: Callable[[], Any]
    # Reads the floor's answer out of ours. It is not timed.
    read: Callable[[Any], Any] = lambda report: report["x"]


def synced(verb: str, *arguments: Any, **options: Any) -> Callable[[], rw.Report]:
    metrics = rw.Metrics(rw.Group.solo())
    record = getattr(metrics, verb)

    def step() -> rw.Report:
        record("x", *arguments, **options)
        return metrics.sync()

    return step


def summaries(x: torch.Tensor, weight: torch.Tensor, mask: torch.Tensor) -> Iterator[Work]:
    wide, holed = x.double().sqrt(), x.where(mask, torch.nan)
    yield Work("count, masked", synced("count", x, mask=mask), lambda: mask.sum().item())
    yield Work("sum", synced("sum", x), lambda: x.sum().item())
    yield Work("total", synced("total", x), lambda: x.sum().item())
    yield Work("mean", synced("mean", x), lambda: x.mean().item())
    yield Work(
        "mean that skips NaN", synced("mean", holed, nan="skip"), lambda: holed.nanmean().item()
    )
    yield Work(
        "weighted mean",
        synced("mean", x, weight=weight),
        lambda: (x * weight).sum().item() / weight.sum().item(),
    )
    yield Work("ratio", synced("ratio", x, weight), lambda: x.sum().item() / weight.sum().item())
    yield Work("min", synced("min", x), lambda: x.min().item())
    yield Work("max", synced("max", x), lambda: x.max().item())
    yield Work("var", synced("var", x), lambda: x.var().item())
    yield Work("std", synced("std", x), lambda: x.std().item())
    yield Work("var of float64", synced("var", wide), lambda: wide.var().item())
    yield Work(
        "weighted var", synced("var", x, weight=weight), lambda: x.cov(aweights=weight).item()
    )


def by_key(x: torch.Tensor) -> Iterator[Work]:
    keys, group = torch.randint(KEYS, (SIZE,)), rw.Group.solo()

    def means() -> torch.Tensor:
        return keys.bincount(x) / keys.bincount()

    def moments() -> torch.Tensor:
        counts = keys.bincount()
        mean = (keys.bincount(x) / counts)[keys]
        std = (keys.bincount((x - mean) ** 2) / (counts - 1)).sqrt()
        return torch.stack([mean, std[keys], counts[keys]])

    yield Work(
        f"mean by {KEYS} keys",
        synced("mean", x, by=keys),
        means,
        lambda report: [report[f"x/{key}"] for key in range(KEYS)],
    )
    yield Work("moments_by_key", lambda: rw.moments_by_key(group, x, keys), moments, torch.stack)


def arrays(x: torch.Tensor) -> Iterator[Work]:
    gates, edges = x.view(-1, 64).softmax(1), torch.linspace(0, 8, 65)

    def read(report: rw.Report) -> Any:
        return report.array("x")

    yield Work(
        "mean of shape [64]", synced("mean", gates, shape=(64,)), lambda: gates.mean(0), read
    )
    yield Work(
        "histogram, 64 bins", synced("histogram", x, edges), lambda: x.histogram(edges).hist, read
    )


def paired(x: torch.Tensor, y: torch.Tensor) -> Iterator[Work]:
    pair, features = torch.stack([x, y]), x.view(-1, 64)
    yield Work("correlation", synced("correlation", x, y), lambda: pair.corrcoef()[0, 1].item())
    yield Work(
        "covariance of 64 features",
        synced("covariance", features),
        lambda: features.T.cov(),
        lambda report: report.array("x"),
    )


def top_five(x: torch.Tensor) -> Work:
    scores, labels = x.view(-1, 1024), x.view(-1, 1024)[:, :256].argmax(1)
    return Work(
        "top_k, 5 of 1,024 classes",
        synced("top_k", scores, labels, 5),
        lambda: (scores.topk(5).indices == labels[:, None]).any(1).double().mean().item(),
    )


def classification(classes: int) -> Work:
    predictions, labels = torch.randint(classes, (2, SIZE))
    pairs = labels * classes + predictions
    return Work(
        f"classify, {classes:,} classes",
        synced("classify", predictions, labels, classes),
        lambda: pairs.bincount(minlength=classes**2),
        lambda report: report.confusion("x").matrix().ravel(),
    )


def works() -> Iterator[Work]:
    x, weight, mask = torch.randn(SIZE).exp(), torch.rand(SIZE), torch.rand(SIZE) < 0.7
    group = rw.Group.solo()
    yield from summaries(x, weight, mask)
    yield from by_key(x)
    yield from arrays(x)
    yield from paired(x, weight)
    yield top_five(x)
    yield classification(10)
    yield classification(1000)
    yield Work(
        "whiten",
        lambda: rw.whiten(group, x),
        lambda: (x - x.mean()) / (x.var() + 1e-8).sqrt(),
        np.asarray,
    )
    yield Work("count_tokens", lambda: rw.count_tokens(group, mask), lambda: mask.sum().item(), int)


if __name__ == "__main__":
    torch.set_num_threads(1)
    torch.manual_seed(0)
    for name, ours, floor, read in works():
        np.testing.assert_allclose(read(ours()), floor(), rtol=1e-4, atol=1e-5, err_msg=name)
        calls = 1 if name == "classify, 1,000 classes" else 20
        take_turns(f"65,536 values: {name}", {"torch": floor, "rankwise": ours}, calls)
