"""From the head's maps to a fixed number of candidate people, all on the network's device."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from core.network.head import Maps, Regressed
from core.network.model import AdaptivePose
from core.network.sampling import clamp_to, window
from core.skeleton import MIRRORED_JOINTS, MIRRORED_PARTS, OKS_SIGMAS

SNAP_RADIUS = 3
"""Cells around a regressed joint in which the heatmap may move it."""
SNAP_REACH = 1.0
"""How far it may move, in the joint's OKS tolerances."""
SNAP_DOUBT = 0.05
"""The heatmap value that counts for as much as the regressed position does."""


class Candidates(NamedTuple):
    """K people a picture, in input pixels (the first pixel's center is 0), by center score."""

    scores: Tensor
    """(B, K)."""
    centers: Tensor
    """(B, K, 2)."""
    parts: Tensor
    """(B, K, 7, 2)."""
    joints: Tensor
    """(B, K, 17, 2)."""
    joint_scores: Tensor
    """(B, K, 17)."""


class Decoder(nn.Module):
    """Pictures (B, 3, H, W), BGR from 0 to 255, to the best peaks of a 5x5 max-pool.

    The flip test averages the center map, as published. A refined head also averages its joints.
    """

    def __init__(self, network: AdaptivePose, max_people: int = 20, flip: bool = False) -> None:
        super().__init__()
        self.network, self.max_people, self.flip = network, max_people, flip
        self.mirrored_joints: Tensor
        self.mirrored_parts: Tensor
        self.sigmas: Tensor
        self.register_buffer("mirrored_joints", torch.tensor(MIRRORED_JOINTS), persistent=False)
        self.register_buffer("mirrored_parts", torch.tensor(MIRRORED_PARTS), persistent=False)
        self.register_buffer("sigmas", torch.tensor(OKS_SIGMAS), persistent=False)

    def forward(self, pictures: Tensor) -> Candidates:
        pictures = self.network.normalise(pictures)
        maps = self.network(pictures)
        heat = maps.center_logits.float().sigmoid()
        if not self.flip:
            return self._people(maps, *self._peaks(heat))
        mirror_maps = self.network(pictures.flip(3))
        scores, cells = self._peaks(
            (heat + mirror_maps.center_logits.float().sigmoid().flip(3)) / 2
        )
        people = self._people(maps, scores, cells)
        if not self.network.head.shape.refined:
            return people
        mirror = self._people(mirror_maps, scores, _mirror(cells, heat.shape[3]))
        return self._average(people, mirror, pictures.shape[3])

    def _peaks(self, heat: Tensor) -> tuple[Tensor, Tensor]:
        width = heat.shape[3]
        peaks = (heat * (functional.max_pool2d(heat, 5, 1, 2) == heat)).flatten(1)
        scores, places = peaks.topk(min(self.max_people, peaks.shape[1]))
        return scores, torch.stack([places % width, places // width], -1).float()

    def _people(self, maps: Maps, scores: Tensor, cells: Tensor) -> Candidates:
        head = self.network.head
        regressed = head.regress(maps, cells)
        joints = regressed.joints
        if head.shape.refined:
            in_view, well_placed = regressed.judgement.sigmoid().unbind(-1)
            joint_scores = in_view * well_placed
            scores = scores * joint_scores.sum(-1) / (in_view.sum(-1) + 1)
            joints = self._snap(maps, regressed)
        elif head.heatmap is not None:
            # The window is kept on the map, where a logit of 0 would pass for a likely joint.
            inner = clamp_to(joints.floor() - 1, maps.features[..., 2:, 2:]) + 1
            joint_scores = head.heatmap.around(maps.features, inner, 1).amax((3, 4)).sigmoid()
        else:
            joint_scores = scores[..., None].expand_as(joints[..., 0])
        stride = head.shape.stride
        centers = (cells + 0.5) * stride
        return Candidates(scores, centers, regressed.parts * stride, joints * stride, joint_scores)

    def _snap(self, maps: Maps, regressed: Regressed) -> Tensor:
        """Blend each joint with the heatmap's nearby votes. A blend, unlike a pick, cannot jump."""
        joints, heatmap = regressed.joints, self.network.head.heatmap
        if heatmap is None:
            return joints
        cells = joints.floor()
        values = heatmap.around(maps.features, cells, SNAP_RADIUS)
        voters = cells[..., None, :] + window(SNAP_RADIUS, cells.device)
        on_map = (clamp_to(voters, maps.features) - voters).abs().sum(-1) < 0.5
        steps = voters + values[..., 1:] - joints[..., None, :]
        size = (joints.amax(2) - joints.amin(2)).square().sum(-1, keepdim=True).sqrt()
        reach = SNAP_REACH * self.sigmas * size + 0.25
        nearness = (steps.square().sum(-1) / (-2 * reach.square()[..., None])).exp()
        weights = (values[..., 0].sigmoid() * nearness * on_map).square()[..., None]
        return joints + (weights * steps).sum(3) / (weights.sum(3) + SNAP_DOUBT**2)

    def _average(self, people: Candidates, mirror: Candidates, width: int) -> Candidates:
        parts = _mirror(mirror.parts, width).index_select(2, self.mirrored_parts)
        joints = _mirror(mirror.joints, width).index_select(2, self.mirrored_joints)
        joint_scores = mirror.joint_scores.index_select(2, self.mirrored_joints)
        share = (joint_scores.square() + 1e-6) / (
            joint_scores.square() + people.joint_scores.square() + 2e-6
        )
        return Candidates(
            (people.scores + mirror.scores) / 2,
            people.centers,
            (people.parts + parts) / 2,
            people.joints + share[..., None] * (joints - people.joints),
            (people.joint_scores + joint_scores) / 2,
        )


def _mirror(points: Tensor, width: int) -> Tensor:
    x, y = points.unbind(-1)
    return torch.stack([width - 1 - x, y], -1)
