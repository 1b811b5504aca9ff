"""Cutting random crops from a bank. Every shape is fixed, so the work can be replayed as a graph.

A crop is four tiles around a random point. With that point in the far corner it is one picture.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from core.network.sampling import grid
from core.skeleton import AREA_PER_BOX, MIRRORED_JOINTS
from core.training.annotations import LABELLED, UNKNOWN
from core.training.bank import Bank
from core.training.chance import happens, log_uniform, uniform
from core.training.recipe import Augmentation

SMALLEST_PERSON = 14
"""The square root of an area, in crop pixels, below which a person is ignored."""


class Views(NamedTuple):
    """How pictures are placed: ``placed = matrix @ original + shift``."""

    pictures: Tensor
    matrices: Tensor
    shifts: Tensor
    mirrored: Tensor

    def place(self, points: Tensor) -> Tensor:
        """Map points (..., N, 2) from the pictures."""
        turned = (self.matrices[..., None, :, :] * points[..., None, :]).sum(-1)
        return turned + self.shifts[..., None, :]

    def inverse(self) -> Tensor:
        """(..., 6) the rows of the map back to the pictures."""
        a, b, c, d = self.matrices.flatten(-2).unbind(-1)
        x, y = self.shifts.unbind(-1)
        rows = torch.stack([d, -b, b * y - d * x, -c, a, c * x - a * y], -1)
        return rows / (a * d - b * c)[..., None]


class People(NamedTuple):
    """P people a crop, in crop pixels, with those who are ``targets`` first."""

    joints: Tensor
    """(B, P, 17, 2)."""
    labelled: Tensor
    """(B, P, 17)."""
    in_view: Tensor
    """(B, P, 17) labelled, and inside the person's tile."""
    unknown: Tensor
    """(B, P, 17)."""
    areas: Tensor
    """(B, P)."""
    boxes: Tensor
    """(B, P, 4), cut to the tile."""
    targets: Tensor
    """(B, P) who is to be found."""
    ignored: Tensor
    """(B, Q, 4) boxes in which finding somebody is no fault."""


def view(
    pictures: Tensor, focus: Tensor, place: Tensor, zoom: Tensor, angle: Tensor, mirrored: Tensor
) -> Views:
    """Views that turn, zoom and mirror about ``focus``, and put it at ``place``."""
    cos, sin, sign = zoom * angle.cos(), zoom * angle.sin(), 1 - 2 * mirrored.float()
    matrices = torch.stack([cos * sign, -sin, sin * sign, cos], -1).unflatten(-1, (2, 2))
    return Views(pictures, matrices, place - (matrices * focus[..., None, :]).sum(-1), mirrored)


def render(bank: Bank, pictures: Tensor, inverse: Tensor, cells: Tensor) -> Tensor:
    """(B, 3, H, W) pixels at ``cells`` (H, W, 2), given each one's picture and inverse map."""
    x, y = cells.unbind(-1)
    a, b, c, d, e, f = inverse.unbind(-1)
    return bank.read(pictures, a * x + b * y + c, d * x + e * y + f).permute(0, 3, 1, 2)


class Cropper:
    """Draws batches of crops, with their people."""

    def __init__(self, bank: Bank, augmentation: Augmentation, batch: int, people: int) -> None:
        self.bank, self.settings, self.people = bank, augmentation, people
        self.crops = torch.arange(batch, device=bank.device)
        self.mirrored_joints = torch.tensor(MIRRORED_JOINTS, device=bank.device)
        self.cells = grid(augmentation.size, augmentation.size, bank.device)

    def __call__(self) -> tuple[Tensor, People]:
        size = self.settings.size
        mosaic = happens(self.crops, self.settings.mosaic)[:, None]
        split = torch.where(mosaic, uniform(mosaic.expand(-1, 2), 0.3, 0.7) * size, size).round()
        far = grid(2, 2, split.device).flatten(0, 1) > 0
        low = torch.where(far, split[:, None], 0) - 0.5
        high = torch.where(far, size, split[:, None]) - 0.5
        views = self._views(low, high, mosaic)
        beyond = self.cells >= split[:, None, None]
        tile = (self.crops[:, None, None], beyond[..., 0] + 2 * beyond[..., 1].long())
        pixels = render(self.bank, views.pictures[tile], views.inverse()[tile], self.cells)
        return pixels, self._people(views, low[:, :, None], high[:, :, None])

    def _views(self, low: Tensor, high: Tensor, mosaic: Tensor) -> Views:
        bank, settings = self.bank, self.settings
        extent = (high - low).clamp(min=1)
        side = extent.amax(-1)
        pictures = bank.draws[torch.randint(len(bank.draws), side.shape, device=side.device)]
        sizes = bank.sizes[pictures].float()
        zoom = side / sizes.amax(-1) / uniform(side, 0.6, 1.3)
        focus = sizes * uniform(sizes, 0.25, 0.75)
        if settings.by_person:
            zoom, focus = self._frame_somebody(pictures, extent, mosaic)
        angle = uniform(side, -1, 1) * torch.where(
            happens(side, settings.tumbled), math.pi, happens(side, settings.tilted) * math.pi / 6
        )
        return view(pictures, focus, (low + high) / 2, zoom, angle, happens(side, 0.5))

    def _frame_somebody(
        self, pictures: Tensor, extent: Tensor, mosaic: Tensor
    ) -> tuple[Tensor, Tensor]:
        """A zoom and focus that show one labelled person, wasting little of the tile on padding."""
        bank, side = self.bank, extent.amax(-1)
        sizes, counts = bank.sizes[pictures].float(), bank.counts[pictures]
        person = (pictures, (uniform(side, 0, 0.999) * counts).long())
        box = torch.where(
            counts[..., None] > 0, bank.boxes[person], torch.cat([0 * sizes, sizes], -1)
        )
        height = (box[..., 2:] - box[..., :2]).amax(-1).clamp(min=1)
        zoom = log_uniform(side, 0.1 * side + 42, 0.75 * side + 50) / height
        zoom = zoom.maximum(0.7 * (extent / sizes).amin(-1)).clamp(min=0.3)
        zoom = zoom.minimum(uniform(side, 1.5, 2.8))
        focus = (box[..., :2] + box[..., 2:]) / 2

        upper, known = bank.joints[person][..., :7, :], bank.states[person][..., :7] == LABELLED
        span = bounds(upper, known)
        width = (span[..., 2:] - span[..., :2]).amax(-1).clamp(min=1)
        close = happens(side, self.settings.close_up) & ~mosaic & (known.sum(-1) >= 4)
        zoom = torch.where(close, (log_uniform(side, 0.2, 0.9) * side / width).clamp(0.3, 5), zoom)
        focus = torch.where(close[..., None], (span[..., :2] + span[..., 2:]) / 2, focus)

        seen = extent / zoom[..., None]
        margin = (0.42 * seen).minimum(sizes / 2)
        focus = focus + seen * uniform(seen, -0.3, 0.3)
        return zoom, focus.clamp(margin, sizes - margin) + seen * uniform(seen, -0.05, 0.05)

    def _people(self, views: Views, low: Tensor, high: Tensor) -> People:
        bank, pictures = self.bank, views.pictures
        joints, states = bank.joints[pictures], bank.states[pictures]
        mirrored = views.mirrored[..., None, None]
        joints = torch.where(mirrored[..., None], joints[..., self.mirrored_joints, :], joints)
        states = torch.where(mirrored, states[..., self.mirrored_joints], states)
        joints = views.place(joints.flatten(2, 3)).view_as(joints)
        labelled = states == LABELLED
        in_view = labelled & ((joints > low[..., None, :]) & (joints < high[..., None, :])).all(-1)

        boxes = bank.boxes[pictures]
        middle = views.place((boxes[..., :2] + boxes[..., 2:]) / 2)
        half = (boxes[..., None, 2:] - boxes[..., None, :2]) / 2 * views.matrices[:, :, None].abs()
        corners = (middle - half.sum(-1)).clamp(low, high), (middle + half.sum(-1)).clamp(low, high)
        boxes, extent = torch.cat(corners, -1), corners[1] - corners[0]
        areas = bank.areas[pictures] * views.matrices.square().sum((-1, -2))[..., None] / 2
        areas = areas.minimum(1.5 * AREA_PER_BOX * extent[..., 0] * extent[..., 1])

        enough = (in_view.sum(-1) >= labelled.sum(-1).clamp(1, 2)) & (areas > SMALLEST_PERSON**2)
        rank = (enough * (1 + areas)).flatten(1)
        order = rank.topk(self.people).indices
        kept = torch.zeros_like(rank).scatter(1, order, 1.0).view_as(enough).bool() & enough
        tiles = torch.cat([low, high], -1) * ~bank.exhaustive[pictures][..., None, None]
        ignored = torch.cat([boxes * ~kept[..., None], tiles], 2).flatten(1, 2)
        columns = (joints, labelled, in_view, states == UNKNOWN, areas.clamp(min=1), boxes, kept)
        chosen = [column.flatten(1, 2)[self.crops[:, None], order] for column in columns]
        return People._make([*chosen, ignored])


def bounds(points: Tensor, valid: Tensor) -> Tensor:
    """(..., 4) the box around the valid points (..., N, 2); zeros where there are none."""
    low = torch.where(valid[..., None], points, 1e6).amin(-2)
    high = torch.where(valid[..., None], points, -1e6).amax(-2)
    return torch.cat([low, high], -1) * valid.any(-1, keepdim=True)
