"""The authors' way of running AdaptivePose, and seeded weights for when theirs are not at hand."""

import copy
from functools import partial

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torchvision.ops import deform_conv2d

from core.network.deformable import DeformableConv
from core.network.head import Head, Maps
from core.network.model import AdaptivePose
from core.network.sampling import grid
from core.poses import Floats
from core.skeleton import JOINTS, PART_JOINTS, PARTS
from core.video.frame import Picture


class AuthorsWay:
    """Eager float32, a dense head and torchvision's deformable convolution.

    As in the paper, the auxiliary heatmap is left out.
    """

    def __init__(self, network: AdaptivePose, device: str) -> None:
        self._network, self._device = copy.deepcopy(network).to(device), device
        for module in self._network.modules():
            if isinstance(module, DeformableConv):
                module.forward = partial(_deformable_layer, module)  # type: ignore[method-assign]

    @torch.inference_mode()
    def run(self, picture: Picture) -> tuple[Floats, Floats]:
        """The 20 best centers (20, 2) and their joints (20, 17, 2), in pixels."""
        pictures = torch.from_numpy(picture).to(self._device).permute(2, 0, 1)[None].contiguous()
        maps = self._network(self._network.normalise(pictures))
        offsets = dense_joint_offsets(self._network.head, maps)[0].flatten(0, 1)
        heat = maps.center_logits.sigmoid()
        places = (heat * (functional.max_pool2d(heat, 5, 1, 2) == heat)).flatten().topk(20).indices
        cells = grid(heat.shape[2], heat.shape[3], heat.device).flatten(0, 1)[places]
        stride = self._network.head.shape.stride
        joints = (cells[:, None] + offsets[places]) * stride
        return ((cells + 0.5) * stride).cpu().numpy(), joints.cpu().numpy()


def dense_joint_offsets(head: Head, maps: Maps) -> Tensor:
    """(B, H, W, 17, 2): both hops from every cell, a part at a time."""
    hop, count = head.second_hop, len(PARTS)
    height, width = maps.regression.shape[2:]
    cells = grid(height, width, maps.regression.device)
    half_span = cells[-1, -1] / 2
    offsets: dict[int, Tensor] = {}
    for part, features in enumerate(hop.reduce(maps.regression).chunk(count, 1)):
        offset_mask = functional.conv2d(features, *_group(hop.offset_mask, part, count), padding=1)
        features = _deform(features, offset_mask, *_group(hop.deform, part, count))
        first = maps.part_offsets[:, 2 * part : 2 * part + 2].permute(0, 2, 3, 1)
        places = (cells + first) / half_span - 1
        warped = functional.grid_sample(features, places, "bilinear", "border", align_corners=True)
        layers = [_group(hop.predict, joint, len(JOINTS)) for joint in PART_JOINTS[part]]
        weight, bias = (
            torch.cat([t[:2] for t in tensors]) for tensors in zip(*layers, strict=True)
        )
        second = functional.conv2d(warped, weight, bias).permute(0, 2, 3, 1).unflatten(3, (-1, 2))
        joints = (first[:, :, :, None] + second).unbind(3)
        offsets.update(zip(PART_JOINTS[part], joints, strict=True))
    return torch.stack([offsets[joint] for joint in range(len(JOINTS))], 3)


def _group(conv: nn.Conv2d, index: int, count: int) -> tuple[Tensor, Tensor]:
    assert conv.bias is not None
    return conv.weight.chunk(count)[index], conv.bias.chunk(count)[index]


def _deform(features: Tensor, offset_mask: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    mask = offset_mask[:, 18:].sigmoid()
    return deform_conv2d(features, offset_mask[:, :18], weight, bias, padding=1, mask=mask)


def _deformable_layer(layer: DeformableConv, features: Tensor) -> Tensor:
    return _deform(features, layer.conv_offset_mask(features), layer.weight, layer.bias)


@torch.no_grad()
def seeded_network(architecture: str) -> AdaptivePose:
    """Random weights, scaled so that scores and offsets spread about as a trained network's do."""
    torch.manual_seed(0)
    network = AdaptivePose(architecture).eval().requires_grad_(False)
    for name, module in network.named_modules():
        if isinstance(module, nn.Conv2d):
            nn.init.kaiming_uniform_(module.weight).mul_(0.1 if "offset_mask" in name else 1)
        elif isinstance(module, nn.BatchNorm2d) and module.affine:
            module.weight.fill_(0.9 if architecture == "dla34" else 0.6)
    pictures = network.normalise(torch.from_numpy(seeded_picture(128, 128)).permute(2, 0, 1)[None])
    features = network.backbone(pictures)
    for branch in (network.head.regression, network.head.center.features):
        branch.get_parameter("0.weight").div_(features.std())
    network.head.get_parameter("heatmap.features.0.weight").div_(features.std())
    spread = network.head(features).part_offsets.std()
    network.head.get_parameter("part_perception.weight").mul_(3 / spread)
    return network


def seeded_picture(width: int, height: int, seed: int = 0) -> Picture:
    """Smooth blotches of colour."""
    small = np.random.default_rng(seed).integers(0, 256, (height // 8, width // 8, 3), np.uint8)
    return np.asarray(cv2.resize(small, (width, height)), np.uint8)


def joint_distances(rows: Floats, centers: Floats, joints: Floats) -> Floats:
    """(N, 17) pixels from a runtime's joints to those given, for the N centers that both found."""
    ours, theirs = np.nonzero((rows[:, None, 1:3] == centers[None]).all(2))
    our_joints = rows[ours, -3 * len(JOINTS) : -len(JOINTS)].reshape(-1, len(JOINTS), 2)
    return np.linalg.norm(our_joints - joints[theirs], axis=2)
