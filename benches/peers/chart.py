"""The chart of a comparison: each runtime's time for each row, as a multiple of ours."""
import matplotlib
from matplotlib.figure import Figure

from runs import Rounds

MARKERS = {"oshmem": "o", "openmpi": "s", "mpich": "^"}


def draw(path: str, title: str, rounds: Rounds, rows: list[str]) -> None:
    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "pgas"})
    figure = Figure(figsize=(7.5, 1.2 + 0.25 * len(rows)), layout="constrained")
    axes = figure.subplots()
    axes.axvline(1, color="black", label="pgas")
    for name, marker in MARKERS.items():
        axes.scatter([rounds.ratio(name, "pgas", row) for row in rows], rows, marker=marker, label=name, zorder=3)
    axes.set(title=title, xscale="log", xlabel="time, as a multiple of pgas's (further right is slower)")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.invert_yaxis()
    axes.grid(color="0.9")
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
    figure.savefig(path, format="svg", metadata={"Date": None, "Creator": None})
