"""Turns measurements into medians, ratios and a plot."""

from pathlib import Path
from statistics import median, quantiles

# By work and then by contender.
Samples = dict[str, dict[str, list[float]]]

# A work's ratios are to each of these that took part in it.
FLOORS = (
    "all-gather",
    "broadcast",
    "sum().item()",
    "torch",
    "ordered loop",
    "Eigen",
    "xsum",
    "memcpy",
    "sort",
    "1 million",
    "given ids",
    "no logging",
)
PLOTTED = "log step from Python", "record from Python", "gather from Python"


def spelled(work: str, figure: float) -> str:
    if work.startswith(("exchanges", "hops", "sockets")):
        return f"{figure:g}"
    in_bytes = [(2**20, "MiB"), (1, "B")]
    in_seconds = [(1, "s"), (1e-3, "ms"), (1e-6, "µs"), (1e-9, "ns")]
    units = in_bytes if work.startswith("bytes") else in_seconds
    size, unit = next(((size, unit) for size, unit in units if figure >= size), units[-1])
    return f"{figure / size:,.{0 if figure >= 100 * size else 1}f} {unit}"


def spread(figures: list[float]) -> str:
    """Half the distance between the quartiles, as a share of the median."""
    if len(figures) < 2 or median(figures) == 0:
        return ""
    lower, middle, upper = quantiles(figures, method="inclusive")
    return f"±{(upper - lower) / middle / 2:.0%}"


def table(samples: Samples) -> str:
    rows = [("Work", "Contender", "Median", "Spread", "Ratio")]
    for work, contenders in sorted(samples.items()):
        medians = {name: median(figures) for name, figures in contenders.items()}
        for place, name in enumerate(sorted(medians, key=medians.__getitem__)):
            floors = [] if name in FLOORS else [floor for floor in FLOORS if medians.get(floor)]
            ratios = ", ".join(
                f"{medians[name] / medians[floor]:.2f} x {floor}" for floor in floors
            )
            figure = spelled(work, medians[name])
            rows.append(("" if place else work, name, figure, spread(contenders[name]), ratios))
    widths = [max(map(len, column)) + 2 for column in zip(*rows, strict=True)]
    return "\n".join("".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def plot(samples: Samples, path: Path) -> None:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    works = [work for work in PLOTTED if work in samples]
    if not works:
        raise SystemExit("The plot shows the Python benchmarks: run steps and record.")
    bars = [len(samples[work]) - 1 for work in works]
    figure = Figure(figsize=(7.5, 1 + 0.3 * sum(bars) + 0.5 * len(works)), layout="constrained")
    panels = figure.subplots(len(works), sharex=True, height_ratios=bars, squeeze=False)[:, 0]
    for work, panel in zip(works, panels, strict=True):
        medians = {name: median(figures) for name, figures in samples[work].items()}
        floor = next(name for name in FLOORS if name in medians)
        names = sorted(medians.keys() - {floor}, key=medians.__getitem__, reverse=True)
        ratios = [medians[name] / medians[floor] for name in names]
        colours = ["#0b6bcb" if name == "rankwise" else "#a8b0b9" for name in names]
        panel.bar_label(panel.barh(names, ratios, color=colours), fmt="%.3g", padding=3)
        panel.set_title(f"{work[0].upper()}{work[1:]}, against {floor}", loc="left", fontsize=10)
        panel.axvline(1, color="#444", linewidth=0.8, linestyle=":")
        panel.spines[["top", "right"]].set_visible(False)
    panels[-1].set(xscale="log", xlabel="Time as a multiple of the floor, on CPUs (less is better)")
    panels[-1].set_xlim(left=0.1, right=2 * panels[-1].get_xlim()[1])
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "rankwise"}):
        figure.savefig(path, metadata={"Date": None})
