"""Turns the figures of the runs into a Markdown table, JSON and charts."""

import json
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from runner import LEAST_WORK_SHARE, Figures
from table import Row

UNITS = {
    "cpu_ns": "ns CPU", "wall_ns": "ns", "cpu_percent": "% CPU", "bytes_each": "B each", "allocations": "allocations",
    "tick_us_max": "µs worst tick", "tick_us_p999": "µs p99.9", "tick_us_p50": "µs median",
    "round_trip_us_max": "µs worst round trip", "lateness_us_p50": "µs late at p50", "lateness_us_p99": "at p99",
    "lateness_us_p999": "at p99.9", "resident_mib": "MiB",
}
HEADING = "| workload | contender | median (range) | against the first | also |\n|---|---|---|---|---|"


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{round(value, 3):.3g}"


@dataclass
class Result:
    row: Row
    runs: dict[str, list[Figures]]

    def values(self, label: str, metric: str | None = None) -> list[float]:
        return [run[metric or self.row.metrics[0]] for run in self.runs[label]]

    def lines(self) -> list[str]:
        main, *others = self.row.metrics
        lines: list[str] = []
        for label, runs in self.runs.items():
            values = self.values(label)
            ratio = median(values) / median(self.values(next(iter(self.runs))))
            notes = [f"{number(median(self.values(label, metric)))} {UNITS[metric]}" for metric in others]
            if median(run.get("work_share", 1) for run in runs) < LEAST_WORK_SHARE:
                notes.append("fell behind at full load")
            cells = ["" if lines else self.row.title, label,
                     f"{number(median(values))} {UNITS[main]} ({number(min(values))}–{number(max(values))})",
                     f"{ratio:.2f}x" if lines else "", ", ".join(notes)]
            lines.append("| " + " | ".join(cells) + " |")
        return lines


def write_json(results: list[Result], path: Path) -> None:
    rows = [{"workload": each.row.workload, "flags": each.row.flags, "runs": each.runs} for each in results]
    path.write_text(json.dumps(rows, indent=1) + "\n")


def write_charts(results: list[Result], folder: Path) -> None:
    from matplotlib.figure import Figure  # Only charts need it.

    folder.mkdir(parents=True, exist_ok=True)
    for result in (each for each in results if len(each.runs) > 1):
        labels = list(result.runs)
        middles = [median(result.values(label)) for label in labels]
        spread = [[abs(pick(result.values(label)) - middle) for label, middle in zip(labels, middles)]
                  for pick in (min, max)]
        figure = Figure(figsize=(7, 1.2 + 0.35 * len(labels)), layout="constrained")
        axes = figure.subplots()
        colours = ["#1f6feb" if label.startswith("cotick") else "#9aa5b1" for label in labels]
        bars = axes.barh(labels, middles, xerr=spread, color=colours)
        axes.bar_label(bars, [number(middle) for middle in middles], padding=4)
        axes.invert_yaxis()
        axes.margins(x=0.12)
        axes.spines[["top", "right"]].set_visible(False)
        axes.set(title=result.row.title, xlabel=f"{UNITS[result.row.metrics[0]]}, median and range; less is better")
        name = result.row.title.replace(",", "").replace("=", "-").replace(" ", "_")
        figure.savefig(folder / f"{name}.png", dpi=100)
