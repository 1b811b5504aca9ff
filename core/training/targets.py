"""What the network should give for a batch of crops, in cells."""

from typing import NamedTuple

import torch
from torch import Tensor

from core.network.sampling import clamp_to
from core.training.crops import People, bounds


class Targets(NamedTuple):
    """Dense heatmaps, and K cells a crop at which the regression is trained."""

    heatmaps: Tensor
    """(B, 18, H, W): the centers, then the joints. Exactly 1 at each one's cell."""
    counted: Tensor
    """(B, 18, H, W) where the heatmap losses apply."""
    cells: Tensor
    """(B, K, 2)."""
    weights: Tensor
    """(B, K); 0 marks padding."""
    joints: Tensor
    """(B, K, 17, 2)."""
    labelled: Tensor
    in_view: Tensor
    unknown: Tensor
    areas: Tensor
    """(B, K)."""


def gaussian_radius(width: Tensor, height: Tensor, overlap: float = 0.7) -> Tensor:
    """CenterNet's radius for a box, in whole cells: the least of its three roots."""
    total = overlap * (width + height)
    return ((total.square() + 4 * overlap * (1 - overlap) * width * height).sqrt() - total).floor()


def make_targets(people: People, size: int, stride: int, near_centers: bool) -> Targets:
    """Targets for square crops. A person's center is the mean of their joints that are in view."""
    joints, side = people.joints / stride, size // stride
    in_view = people.in_view & people.targets[..., None]
    centers = (joints * in_view[..., None]).sum(2) / in_view.sum(2, keepdim=True).clamp(min=1)
    span = bounds(joints, in_view)
    width, height = (span[..., 2:] - span[..., :2]).ceil().unbind(-1)
    radius = gaussian_radius(width, height)
    spread = (2 * radius.clamp(min=1) + 1) / 6

    axis = torch.arange(side, device=joints.device)
    peaks = torch.cat([centers[:, :, None], joints], 2).floor().clamp(0, side - 1)
    present = torch.cat([people.targets[..., None], in_view], 2)
    falloff = (-((axis - peaks[..., None]) / spread[..., None, None, None]).square() / 2).exp()
    across, down = (falloff * present[..., None, None]).unbind(3)
    heatmaps = (down[..., :, None] * across[..., None, :]).amax(1)

    unsure = torch.cat([torch.zeros_like(present[..., :1]), people.unknown], 2) & present[..., :1]
    excused = unsure.transpose(1, 2).float() @ _covered(people.boxes / stride, axis).flatten(2)
    ignored = _covered(people.ignored / stride, axis).amax(1, keepdim=True)
    counted = (excused.view_as(heatmaps) + ignored == 0) | (heatmaps > 0.1)

    # Slots go round the people: the first round at their center cells, later ones near them.
    slots = torch.arange(joints.shape[1], device=joints.device)
    count = people.targets.sum(1, keepdim=True)
    person = (torch.arange(len(joints), device=joints.device)[:, None], slots % count.clamp(min=1))
    first_round = slots < count
    cells, weights = peaks[:, :, 0][person], first_round.float()
    if near_centers:
        step = torch.randn_like(cells) * (0.4 * spread[person] + 0.3)[..., None]
        cells = torch.where(first_round[..., None], cells, (centers[person] + step).floor())
        cells = clamp_to(cells, heatmaps)
        weights = (count / len(slots)).sqrt().expand_as(weights)
    return Targets(
        heatmaps,
        counted,
        cells,
        weights,
        joints[person],
        people.labelled[person],
        in_view[person],
        people.unknown[person],
        people.areas[person] / stride**2,
    )


def _covered(boxes: Tensor, axis: Tensor) -> Tensor:
    """(B, N, H, W): 1 at the cells whose middle lies in each box."""
    inside = (axis + 0.5 > boxes[..., :2, None]) & (axis + 0.5 < boxes[..., 2:, None])
    return (inside[..., 1, :, None] & inside[..., 0, None, :]).float()
