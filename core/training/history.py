"""The losses of a run, as a table and a plotted curve."""

import csv
from pathlib import Path

from matplotlib.figure import Figure

COUNTERS = ("step", "crops", "minutes")


def write_history(rows: list[dict[str, float]], folder: Path) -> None:
    """Write losses.csv and losses.png."""
    with (folder / "losses.csv").open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    figure = Figure(figsize=(8, 4.5), layout="constrained")
    axes = figure.subplots()
    for name in rows[0]:
        if name not in COUNTERS:
            axes.plot([row["step"] for row in rows], [row[name] for row in rows], label=name)
    axes.set(xlabel="step", ylabel="weighted loss", yscale="log")
    axes.grid(alpha=0.3, which="both")
    axes.legend(ncols=2)
    figure.savefig(folder / "losses.png", dpi=110)
