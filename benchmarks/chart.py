"""The chart of every row's ratio, by group."""

from pathlib import Path

from matplotlib import pyplot


def draw(path: Path, ratios: dict[str, list[float]], means: dict[str, float]) -> None:
    pyplot.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "xtensor"})
    figure, axes = pyplot.subplots(figsize=(8, 0.6 + 0.4 * len(means)), layout="constrained")
    for height, (group, mean) in enumerate(means.items()):
        heights = [height] * len(ratios[group])
        axes.plot(ratios[group], heights, "o", color="tab:blue", alpha=0.3, markeredgewidth=0)
        axes.plot(mean, height, "|", color="black", markersize=16, markeredgewidth=2)
        axes.annotate(f"{mean:.1f}×", (mean, height), (3, 6), textcoords="offset points")
    axes.axvline(1, color="grey", linewidth=1)
    axes.set(xscale="log", ylim=(len(means) - 0.5, -0.7))
    axes.set_xticks([0.25, 0.5, 1, 2, 4, 8], ["0.25×", "0.5×", "1×", "2×", "4×", "8×"])
    axes.set_yticks(range(len(means)), list(means))
    axes.set_xlabel("speed over the fastest peer: each row, and the geometric mean")
    axes.minorticks_off()
    figure.savefig(path, metadata={"Date": None})
