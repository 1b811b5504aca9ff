"""The AdaptivePose head, which every model shares.

Only the center map is computed everywhere. The second hop and the joint heatmap are read at the
cells that the caller keeps, and give the same numbers there as dense maps would.
"""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn

from core.errors import UserError
from core.network.sampling import clamp_to, grid, sample, window
from core.skeleton import JOINTS, PART_OF_JOINT, PARTS

RARE = -4.6
"""The logit of 1 in 100, at which the heatmaps start so that empty cells do not swamp the loss."""


@dataclass(frozen=True)
class HeadShape:
    """Channel counts. The defaults are the published ones."""

    features: int
    stride: int = 4
    layers: int = 1
    regression: int = 256
    center: int = 256
    heatmap: int = 256
    part: int = 64
    squeezed: int = 64
    merged: int = 64
    refined: bool = False
    """Also predict where in its cell each heatmap joint lies, and judge each regressed joint."""


@dataclass(frozen=True)
class Switches:
    """The four columns of the paper's Table 2."""

    part_perception: bool = True
    field_adaptation: bool = True
    two_hop: bool = True
    auxiliary_heatmap: bool = True

    def __post_init__(self) -> None:
        if self.part_perception != (self.field_adaptation or self.two_hop):
            raise UserError(
                "Part perception goes with field adaptation, two-hop regression or both: "
                "switch all three off, or keep it and one of the others"
            )


class Maps(NamedTuple):
    """What is computed at every cell."""

    features: Tensor
    regression: Tensor
    part_offsets: Tensor
    """(B, 14, H, W)."""
    center_logits: Tensor
    """(B, 1, H, W)."""


class Regressed(NamedTuple):
    """The people centered at K cells of each picture, in cells."""

    parts: Tensor
    """(B, K, 7, 2)."""
    joints: Tensor
    """(B, K, 17, 2)."""
    judgement: Tensor
    """(B, K, 17, 2) logits that the joint is in view and that it is well placed, if refined."""


def _branch(inputs: int, channels: int, layers: int) -> list[nn.Module]:
    modules: list[nn.Module] = []
    for layer in range(layers):
        modules += [nn.Conv2d(channels if layer else inputs, channels, 3, padding=1), nn.ReLU()]
    return modules


def _output(conv: nn.Conv2d, bias: float = 0.0) -> nn.Conv2d:
    assert conv.bias is not None
    nn.init.normal_(conv.weight, std=1e-3)
    nn.init.constant_(conv.bias, bias)
    return conv


class CenterBranch(nn.Module):
    """The Enhanced Center-aware Branch: judges each cell by what lies at its seven part points."""

    def __init__(self, shape: HeadShape, adaptive: bool) -> None:
        super().__init__()
        self.features = nn.Sequential(*_branch(shape.features, shape.center, shape.layers))
        self.squeeze = nn.Conv2d(shape.center, shape.squeezed, 1) if adaptive else None
        joined = shape.center + adaptive * len(PARTS) * shape.squeezed
        self.merge = nn.Conv2d(joined, shape.merged, 3, padding=1)
        self.predict = _output(nn.Conv2d(shape.merged, 1, 1), RARE)

    def forward(self, features: Tensor, part_offsets: Tensor) -> Tensor:
        features = self.features(features)
        if self.squeeze is not None:
            height, width = features.shape[-2:]
            offsets = part_offsets.float().unflatten(1, (len(PARTS), 2)).permute(0, 1, 3, 4, 2)
            points = (offsets + grid(height, width, features.device)).flatten(2, 3)
            warped = sample(self.squeeze(features).float(), points, outside="border")
            warped = warped.transpose(1, 2).flatten(1, 2).unflatten(2, (height, width))
            features = torch.cat([features, warped.to(features.dtype)], 1)
        return self.predict(self.merge(features).relu())


class SecondHop(nn.Module):
    """From each part point to its joints, through that part's own deformable convolution.

    The seven parts' weights are stacked as the groups of one convolution. ``predict`` has one
    group a joint, in COCO's order.
    """

    def __init__(self, shape: HeadShape) -> None:
        super().__init__()
        parts, stacked = len(PARTS), len(PARTS) * shape.part
        self.reduce = nn.Sequential(
            nn.Conv2d(shape.regression, stacked, 1, bias=False), nn.BatchNorm2d(stacked), nn.ReLU()
        )
        self.offset_mask = _output(nn.Conv2d(stacked, parts * 27, 3, groups=parts))
        self.deform = nn.Conv2d(stacked, stacked, 3, groups=parts)
        joints, values = len(JOINTS), 4 if shape.refined else 2
        self.predict = _output(nn.Conv2d(joints * shape.part, joints * values, 1, groups=joints))
        self.part_of_joint: Tensor
        self.register_buffer("part_of_joint", torch.tensor(PART_OF_JOINT), persistent=False)

    def forward(self, regression: Tensor, points: Tensor) -> Tensor:
        """(B, K, 17, values) for part points (B, K, 7, 2)."""
        maps = self.reduce(regression).float().unflatten(1, (len(PARTS), -1)).flatten(0, 1)
        with torch.autocast(maps.device.type, enabled=False):
            points = clamp_to(points.transpose(1, 2).flatten(0, 1), maps)[:, :, None]
            corners = points.detach().floor() + grid(2, 2, maps.device).flatten(0, 1)
            share_x, share_y = (1 - (points - corners).abs()).unbind(-1)
            taps = self._deformed_taps(maps, corners.flatten(1, 2)).unflatten(2, (-1, 4))
            # The convolution is linear, so the warp may blend its inputs in place of its outputs.
            blended = (taps * (share_x * share_y)[:, None, :, :, None]).sum(3)
            parts = _grouped(self.deform, blended).unflatten(0, (-1, len(PARTS)))
            per_joint = parts.index_select(1, self.part_of_joint).flatten(0, 1).transpose(1, 2)
            values = _grouped(self.predict, per_joint[..., None])
            return values.unflatten(0, (-1, len(JOINTS))).transpose(1, 2)

    def _deformed_taps(self, maps: Tensor, cells: Tensor) -> Tensor:
        """(B * 7, C, N, 9): what the deformable convolution reads at cells (B * 7, N, 2)."""
        taps = cells[:, :, None] + window(1, maps.device)
        offset_mask = _grouped(self.offset_mask, sample(maps, taps, mode="nearest"))
        down, right = offset_mask[..., :18].unflatten(-1, (9, 2)).unbind(-1)
        mask = offset_mask[..., 18:].sigmoid()
        return sample(maps, taps + torch.stack([right, down], -1)) * mask[:, None]


def _grouped(conv: nn.Conv2d, taps: Tensor) -> Tensor:
    """Apply a grouped convolution to taps (B * groups, C, N, T), giving (B * groups, N, out)."""
    assert conv.bias is not None
    rows = taps.transpose(1, 2).flatten(2).unflatten(0, (-1, conv.groups))
    weight = conv.weight.flatten(1).unflatten(0, (conv.groups, -1)).transpose(1, 2)
    return (rows @ weight + conv.bias.unflatten(0, (conv.groups, 1, -1))).flatten(0, 1)


class JointHeatmap(nn.Module):
    """The auxiliary branch. For each joint: a logit and, if refined, the step from the cell."""

    def __init__(self, shape: HeadShape) -> None:
        super().__init__()
        self.features = nn.Sequential(*_branch(shape.features, shape.heatmap, shape.layers))
        self.values = 3 if shape.refined else 1
        self.predict = _output(nn.Conv2d(shape.heatmap, len(JOINTS) * self.values, 1))
        assert self.predict.bias is not None
        nn.init.constant_(self.predict.bias[:: self.values], RARE)

    def forward(self, features: Tensor) -> Tensor:
        """(B, 17, values, H, W)."""
        return self.predict(self.features(features)).unflatten(1, (len(JOINTS), self.values))

    def around(self, features: Tensor, cells: Tensor, radius: int) -> Tensor:
        """(B, K, 17, side * side, values) around each joint's cell (B, K, 17, 2); 0 off the map.

        Patches are convolved in place of the whole map whenever they hold fewer cells.
        """
        convs = [layer for layer in self.features if isinstance(layer, nn.Conv2d)]
        batch, people, joints = cells.shape[:3]
        side = 2 * (radius + len(convs)) + 1
        if people * joints * (side - 2) ** 2 >= features.shape[2] * features.shape[3]:
            return read_windows(self(features).float(), cells, radius)
        points = cells.flatten(1, 2)[:, :, None] + window(side // 2, cells.device)
        on_map = (clamp_to(points, features) == points).all(-1).reshape(-1, 1, side, side)
        patches = sample(features.float(), points, mode="nearest").transpose(1, 2)
        patches = patches.reshape(batch * people * joints, -1, side, side).to(features.dtype)
        for conv in convs:
            on_map = on_map[..., 1:-1, 1:-1]
            patches = nn.functional.conv2d(patches, conv.weight, conv.bias).relu() * on_map
        every = (self.predict(patches) * on_map).reshape(batch, people, joints**2, self.values, -1)
        return every[:, :, :: joints + 1].transpose(3, 4).float()


def read_windows(heatmaps: Tensor, cells: Tensor, radius: int) -> Tensor:
    """What ``JointHeatmap.around`` gives, read from the dense maps."""
    points = cells.transpose(1, 2).flatten(0, 1)[:, :, None] + window(radius, cells.device)
    values = sample(heatmaps.flatten(0, 1), points, mode="nearest")
    return values.unflatten(0, (-1, len(JOINTS))).permute(0, 3, 1, 4, 2)


class Head(nn.Module):
    """Part perception, the center branch, two-hop regression and the auxiliary heatmap."""

    def __init__(self, shape: HeadShape, switches: Switches) -> None:
        super().__init__()
        self.shape, self.switches = shape, switches
        self.regression = nn.Sequential(*_branch(shape.features, shape.regression, shape.layers))
        first_hop = _output(nn.Conv2d(shape.regression, 2 * len(PARTS), 3, padding=1))
        self.part_perception = first_hop if switches.part_perception else None
        self.center = CenterBranch(shape, switches.field_adaptation)
        self.second_hop = SecondHop(shape)
        self.heatmap = JointHeatmap(shape) if switches.auxiliary_heatmap else None

    def forward(self, features: Tensor) -> Maps:
        regression = self.regression(features)
        if self.part_perception is None:
            part_offsets = torch.zeros_like(regression[:, : 2 * len(PARTS)])
        else:
            part_offsets = self.part_perception(regression)
        return Maps(features, regression, part_offsets, self.center(features, part_offsets))

    def regress(self, maps: Maps, cells: Tensor) -> Regressed:
        """Take both hops from the center cells (B, K, 2)."""
        centers = cells[:, :, None]
        offsets = sample(maps.part_offsets.float(), centers, mode="nearest")
        parts = centers + offsets[..., 0].transpose(1, 2).unflatten(2, (len(PARTS), 2))
        starts = parts if self.switches.two_hop else centers.expand_as(parts)
        values = self.second_hop(maps.regression, starts)
        joints = starts.index_select(2, self.second_hop.part_of_joint) + values[..., :2]
        return Regressed(parts, joints, values[..., 2:])
