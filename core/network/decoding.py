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
"""How far it may move, in cells, on top of the joint's OKS tolerance."""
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

    def rows(self) -> Tensor:
        """(B, K, 68): all the fields side by side, so that one copy takes them off the device."""
        return torch.cat([self.scores[..., None], *(values.flatten(2) for values in self[1:])], 2)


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
        views = torch.stack([pictures, pictures.flip(3)]) if self.flip else pictures[None]
        cells = pictures.shape[2] * pictures.shape[3] // self.network.head.shape.stride**2
        return self.decode(views, min(self.max_people, cells))

    def decode(self, views: Tensor, people: int) -> Candidates:
        """For views (V, B, 3, H, W): the pictures alone, or they and then their mirror images.

        No branch depends on V, so one traced graph serves with the flip test and without.
        """
        count, width = views.shape[0], views.shape[4]
        pictures = self.network.normalise(views.flatten(0, 1))
        maps = self.network(pictures.to(self.network.head.center.predict.weight.dtype))
        mirrored = (torch.arange(count, device=views.device) > 0)[:, None, None, None]
        heat = maps.center_logits.float().sigmoid()[:, 0].unflatten(0, (count, -1))
        scores, cells = _peaks(torch.where(mirrored, heat.flip(3), heat).mean(0), people)
        cells = torch.where(mirrored, _mirror(cells, heat.shape[3]), cells)
        found = self._people(maps, scores.repeat(count, 1), cells.flatten(0, 1))
        by_view = Candidates(*(values.unflatten(0, (count, -1)) for values in found))
        if not self.network.head.shape.refined:
            return Candidates(*(values[0] for values in by_view))
        return self._average(by_view, mirrored, width)

    def _people(self, maps: Maps, scores: Tensor, cells: Tensor) -> Candidates:
        head = self.network.head
        regressed = head.regress(maps, cells)
        joints = regressed.joints
        if head.shape.refined:
            in_view, well_placed = regressed.judgement.sigmoid().unbind(-1)
            joints, support = self._snap(maps, regressed)
            joint_scores = in_view * (well_placed * support).sqrt()
            scores = scores.sqrt() * joint_scores.sum(-1) / (in_view.sum(-1) + 1)
        elif head.heatmap is not None:
            # The window is kept on the map, where a logit of 0 would pass for a likely joint.
            inner = clamp_to(joints.floor() - 1, maps.features[..., 2:, 2:]) + 1
            joint_scores = head.heatmap.around(maps.features, inner, 1).amax((3, 4)).sigmoid()
        else:
            joint_scores = scores[..., None].expand_as(joints[..., 0])
        stride = head.shape.stride
        centers = (cells + 0.5) * stride
        return Candidates(scores, centers, regressed.parts * stride, joints * stride, joint_scores)

    def _snap(self, maps: Maps, regressed: Regressed) -> tuple[Tensor, Tensor]:
        """Each joint blended with the heatmap's nearby votes, and the strongest of those votes.

        A blend, unlike a pick, cannot jump from one frame to the next.
        """
        joints, heatmap = regressed.joints, self.network.head.heatmap
        if heatmap is None:
            return joints, torch.ones_like(joints[..., 0])
        cells = joints.floor()
        values = heatmap.around(maps.features, cells, SNAP_RADIUS)
        voters = cells[..., None, :] + window(SNAP_RADIUS, cells.device)
        on_map = (clamp_to(voters, maps.features) - voters).abs().sum(-1) < 0.5
        steps = voters + values[..., 1:] - joints[..., None, :]
        size = (joints.amax(2) - joints.amin(2)).square().sum(-1, keepdim=True).sqrt()
        reach = self.sigmas * size + SNAP_REACH
        nearness = (steps.square().sum(-1) / (-2 * reach.square()[..., None])).exp()
        votes = values[..., 0].sigmoid() * nearness * on_map
        weights = (votes / SNAP_DOUBT).square().square()[..., None]
        return joints + (weights * steps).sum(3) / (weights.sum(3) + 1), votes.amax(-1)

    def _average(self, views: Candidates, mirrored: Tensor, width: int) -> Candidates:
        def upright(points: Tensor, order: Tensor) -> Tensor:
            turned = _mirror(points, width).index_select(3, order)
            return torch.where(mirrored[..., None], turned, points)

        swapped = views.joint_scores.index_select(3, self.mirrored_joints)
        joint_scores = torch.where(mirrored, swapped, views.joint_scores)
        weights = joint_scores.square()[..., None] + 1e-6
        return Candidates(
            views.scores.mean(0),
            views.centers[0],
            upright(views.parts, self.mirrored_parts).mean(0),
            (upright(views.joints, self.mirrored_joints) * weights).sum(0) / weights.sum(0),
            joint_scores.mean(0),
        )


def _peaks(heat: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """The scores (B, K) and cells (B, K, 2) of the best peaks of maps (B, H, W)."""
    peaks = heat * (functional.max_pool2d(heat[:, None], 5, 1, 2)[:, 0] == heat)
    scores, places = peaks.flatten(1).topk(count)
    rows = places // heat.shape[2]
    return scores, torch.stack([places - rows * heat.shape[2], rows], -1).float()


def _mirror(points: Tensor, width: int) -> Tensor:
    x, y = points.unbind(-1)
    return torch.stack([width - 1 - x, y], -1)
