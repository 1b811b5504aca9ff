"""The training objective."""

from dataclasses import asdict

import torch
from torch import Tensor, nn
from torch.nn import functional

from core.network.head import Regressed, read_windows
from core.network.model import AdaptivePose
from core.network.sampling import clamp_to, window
from core.skeleton import OKS_SIGMAS, PART_OF_JOINT
from core.training.recipe import LossWeights
from core.training.targets import Targets

OUT_OF_VIEW = 0.1
"""The weight of a labelled joint that the crop cut off. It teaches where such joints went."""


class Objective(nn.Module):
    """Runs the network and gives each weighted loss, in the order of ``names``."""

    def __init__(self, network: AdaptivePose, weights: LossWeights) -> None:
        super().__init__()
        self.network = network
        head = network.head
        lacking = set() if head.shape.refined else {"judgement", "subcell"}
        lacking |= set() if head.heatmap is not None else {"heatmap", "subcell"}
        self.weights = {k: w for k, w in asdict(weights).items() if w and k not in lacking}
        self.names = list(self.weights)
        self.tolerances: Tensor
        self.members: Tensor
        self.register_buffer("tolerances", 8 * torch.tensor(OKS_SIGMAS).square())
        self.register_buffer("members", functional.one_hot(torch.tensor(PART_OF_JOINT)).float())

    def forward(self, pictures: Tensor, targets: Targets) -> Tensor:
        head = self.network.head
        maps = self.network(self.network.normalise(pictures))
        losses = self._regression(head.regress(maps, targets.cells), targets)
        losses["center"] = focal(
            maps.center_logits, targets.heatmaps[:, :1], targets.counted[:, :1]
        )
        if head.heatmap is not None:
            heatmaps = head.heatmap(maps.features).float()
            losses["heatmap"] = focal(
                heatmaps[:, :, 0], targets.heatmaps[:, 1:], targets.counted[:, 1:]
            )
            if "subcell" in self.weights:
                losses["subcell"] = _subcell(heatmaps, targets)
        return torch.stack([losses[name] * weight for name, weight in self.weights.items()])

    def _regression(self, regressed: Regressed, targets: Targets) -> dict[str, Tensor]:
        each = targets.weights[..., None]
        in_view, scale = each * targets.in_view, targets.areas.sqrt()[..., None]
        errors = regressed.joints - targets.joints
        similarity = (-errors.square().sum(-1) / (self.tolerances * scale.square())).exp()
        guided = in_view + OUT_OF_VIEW * each * (targets.labelled & ~targets.in_view)
        members = targets.in_view[..., None] * self.members
        counts = members.sum(2)
        middles = (members[..., None] * targets.joints[:, :, :, None]).sum(2)
        strays = regressed.parts - middles / counts.clamp(min=1)[..., None]
        losses = {
            "offsets": _mean(errors.abs().mean(-1), in_view),
            "oks": _mean(1 - similarity, in_view),
            "distance": _mean(_length(errors) / scale, guided),
            "parts": _mean(_length(strays) / scale, each * (counts > 0)),
        }
        if "judgement" in self.weights:
            truth = torch.stack([targets.in_view.float(), similarity.detach()], -1)
            wrong = functional.binary_cross_entropy_with_logits(
                regressed.judgement, truth, reduction="none"
            )
            known = each * ~targets.unknown
            losses["judgement"] = _mean(wrong[..., 0], known) + _mean(wrong[..., 1], in_view)
        return losses


def focal(logits: Tensor, heatmaps: Tensor, counted: Tensor) -> Tensor:
    """The penalty-reduced focal loss, with alpha 2 and beta 4, for each peak."""
    logits, peaks = logits.float(), heatmaps == 1
    chance = logits.sigmoid()
    missed = (1 - chance).square() * functional.logsigmoid(logits)
    imagined = (1 - heatmaps) ** 4 * chance.square() * functional.logsigmoid(-logits)
    return -(torch.where(peaks, missed, imagined) * counted).sum() / peaks.sum().clamp(min=1)


def _subcell(heatmaps: Tensor, targets: Targets) -> Tensor:
    cells = targets.joints.floor()
    voters = cells[..., None, :] + window(1, cells.device)
    votes = voters + read_windows(heatmaps, cells, 1)[..., 1:]
    on_map = (clamp_to(voters, heatmaps) == voters).all(-1)
    weights = (targets.weights[..., None] * targets.in_view)[..., None] * on_map
    return _mean(_length(votes - targets.joints[..., None, :]), weights)


def _length(vectors: Tensor) -> Tensor:
    return (vectors.square().sum(-1) + 1e-4).sqrt()


def _mean(values: Tensor, weights: Tensor) -> Tensor:
    return (values * weights).sum() / weights.sum().clamp(min=1e-3)
