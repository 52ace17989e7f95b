"""Accuracy against speed, a panel for each treebank."""

from pathlib import Path

from matplotlib.figure import Figure


def draw(results: dict[str, dict], path: Path) -> None:
    figure = Figure(figsize=(11, 3.3), layout="constrained")
    panels = figure.subplots(1, len(results), sharex=True)
    for ax, (treebank, outcomes) in zip(panels, results.items(), strict=True):
        for (name, outcome), marker in zip(outcomes.items(), "*os^", strict=False):
            size = 16 if marker == "*" else 8
            ax.plot(outcome.rate, outcome.accuracy, marker, markersize=size, label=name)
        ax.set(xscale="log", title=treebank)
        ax.margins(0.15)
        ax.grid(alpha=0.3)
    panels[0].set_ylabel("UPOS accuracy, %")
    figure.supxlabel("tokens a second: a first pass over Python lists, one core", fontsize="medium")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=4)
    path.parent.mkdir(exist_ok=True)
    figure.savefig(path, dpi=110)
