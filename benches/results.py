"""The peers' figures, as a table and as a plot."""

from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

import matplotlib
from matplotlib.figure import Figure


@dataclass
class Result:
    """One round of one peer."""

    rate: float
    tokens_per_review: float
    padding: float
    megabytes: float
    f1: float | None


@dataclass
class Row:
    name: str
    rounds: list[Result] = field(default_factory=list)
    latencies: list[tuple[float, float]] = field(default_factory=list)
    idle: float | None = None

    @property
    def rate(self) -> float:
        return median(result.rate for result in self.rounds)

    def cells(self) -> list[str]:
        last, rates = self.rounds[-1], [result.rate for result in self.rounds]
        spread = f" ({min(rates):.0f} to {max(rates):.0f})" if len(rates) > 1 else ""
        return [
            self.name,
            f"{self.rate:.{int(self.rate < 10)}f}{spread}",
            f"{self.rate * last.tokens_per_review:,.0f}",
            f"{last.padding:.1%}",
            f"{max(result.megabytes for result in self.rounds):,.0f}",
            "" if last.f1 is None else f"{last.f1:.1f}",
        ]


def print_table(rows: list[Row], limit: float, tokens_per_review: float) -> None:
    """A limit of 0 is one that is not known."""
    lines = [["", "Reviews/s", "Tokens/s", "Padding", "Peak MB", "F1"], ["---"] * 6]
    lines += [row.cells() for row in rows]
    if limit:
        lines.append(["The limit", f"{limit:.0f}", f"{limit * tokens_per_review:,.0f}", "", "", ""])
    lines += [[], ["", "p50 at 10%", "p99 at 10%", "p50 at 70%", "p99 at 70%", "Idle"], ["---"] * 6]
    for row in (row for row in rows if row.latencies):
        times = [f"{time:.0f} ms" for pair in row.latencies for time in pair]
        lines.append([row.name, *times, f"{row.idle:.1%} of a core"])
    for cells in lines:
        print(f"| {' | '.join(cells)} |" if cells else "")


def plot(rows: list[Row], limit: float, file: Path) -> None:
    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "aspectd"})
    rows = sorted(rows, key=lambda row: row.rate)
    figure = Figure((8, 3.4), layout="constrained")
    axes = figure.subplots()
    colours = ["#1f6fb2" if row.name.startswith("aspectd") else "#9aa3ab" for row in rows]
    bars = axes.barh([row.name for row in rows], [row.rate for row in rows], color=colours)
    axes.bar_label(bars, fmt="%.0f", padding=3)
    if limit:
        axes.axvline(limit, color="#444444", linestyle="--", label="The limit of int8 products")
        axes.legend(loc="lower right", framealpha=1)
    axes.set_xlabel("Reviews a second")
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(file, metadata={"Date": None, "Creator": None})
