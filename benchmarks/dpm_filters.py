"""Draw the shipped part model: ``python -m benchmarks.dpm_filters docs/dpm-filters.png``."""

import sys

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from core.dpm.geometry import PART_SIDE, ROOT_SHAPE
from core.dpm.model import SHIPPED, PartModel
from core.poses import Floats


def draw_filter(axes: Axes, weights: Floats, corner: tuple[int, int], cell: int) -> None:
    """A stroke along each edge that the filter rewards, as bright as its weight."""
    rewards = weights[:9].clip(0) / weights[:9].max()
    order = np.argsort(rewards, axis=None)
    orientation, row, column = np.unravel_index(order, rewards.shape)
    centers = (np.stack([column, row], axis=1) + 0.5) * cell + corner
    angles = orientation * np.pi / 9
    reach = 0.45 * cell * np.stack([-np.sin(angles), np.cos(angles)], axis=1)
    strokes = np.stack([centers - reach, centers + reach], axis=1)
    greys = np.repeat(rewards.ravel()[order, None], 3, axis=1)
    axes.add_collection(LineCollection(list(strokes), colors=greys, linewidths=1.2 * cell))


def draw_model(model: PartModel) -> Figure:
    """The root, the parts at their anchors, and what it costs to move each."""
    figure = Figure((7.2, 5.8), layout="constrained")
    panels = root, parts, springs = figure.subplots(1, 3)
    draw_filter(root, model.root, (0, 0), 2)
    shifts = np.linspace(-PART_SIDE / 2, PART_SIDE / 2, 60)
    costs = model.springs @ np.stack([shifts, shifts**2])
    for index, (top, left) in enumerate(model.anchors.tolist()):
        draw_filter(parts, model.parts[index], (left, top), 1)
        extent = (left, left + PART_SIDE, top + PART_SIDE, top)
        springs.imshow(np.add.outer(*costs[index]), "gray", vmin=0, vmax=0.8, extent=extent)
        for axes in (parts, springs):
            frame = Rectangle((left, top), PART_SIDE, PART_SIDE, fill=False, color="gold", zorder=3)
            axes.add_patch(frame)
        springs.text(left + 3, top + 3, index + 1, color="gold", ha="center", va="center")
    for axes, title in zip(panels, ("Root", "Parts", "Cost of moving"), strict=True):
        axes.set(xlim=(0, 2 * ROOT_SHAPE[1]), ylim=(2 * ROOT_SHAPE[0], 0), xticks=[], yticks=[])
        axes.set(title=title, facecolor="black", aspect="equal")
    return figure


if __name__ == "__main__":
    draw_model(PartModel.load(SHIPPED)).savefig(sys.argv[1], dpi=100)
