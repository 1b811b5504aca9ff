"""Forms of DLA's costliest layers that give the same numbers and take OpenVINO half the time."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from core.network.deformable import DeformableConv
from core.network.model import AdaptivePose

_WINOGRAD_CHANNELS = 256
"""With fewer channels in or out, the transforms cost about what they save."""

# The matrices of F(4, 3), from Lavin and Gray, "Fast Algorithms for Convolutional Neural Networks".
_TO_TILES = (
    (4, 0, -5, 0, 1, 0),
    (0, -4, -4, 1, 1, 0),
    (0, 4, -4, -1, 1, 0),
    (0, -2, -1, 2, 1, 0),
    (0, 2, -1, -2, 1, 0),
    (0, 4, 0, -5, 0, 1),
)
_TO_KERNELS_24THS = ((6, 0, 0), (-4, -4, -4), (-4, 4, -4), (1, 2, 4), (1, -2, 4), (0, 0, 24))
_FROM_TILES = ((1, 1, 1, 1, 1, 0), (0, 1, -1, 2, -2, 0), (0, 1, 1, 4, 4, 0), (0, 1, -1, 8, -8, 1))


def rewrite_for_cpu(network: AdaptivePose) -> None:
    """Change a network in place, once its batch norms are folded."""
    for name, module in list(network.named_modules()):
        if isinstance(module, DeformableConv):
            network.set_submodule(name, BaggedDeformableConv(module))
    for branch in (network.head.regression, network.head.center.features):
        for place, layer in enumerate(branch):
            if isinstance(layer, nn.Conv2d) and min(layer.weight.shape[:2]) >= _WINOGRAD_CHANNELS:
                branch[place] = WinogradConv(layer)


class BaggedDeformableConv(nn.Module):
    """Reads each tap as a weighted sum of four cells, all channels at once. Sides are 2 or more."""

    def __init__(self, conv: DeformableConv) -> None:
        super().__init__()
        self.conv_offset_mask, self.bias = conv.conv_offset_mask, conv.bias
        self.weight = nn.Parameter(conv.weight.permute(0, 2, 3, 1).flatten(1), False)

    def forward(self, features: Tensor) -> Tensor:
        batch, channels, height, width = features.shape
        offset_mask, taps = self.conv_offset_mask(features), torch.arange(9)[:, None, None]
        y = offset_mask[:, 0:18:2] + (torch.arange(height)[:, None] + taps // 3 - 1).float()
        x = offset_mask[:, 1:18:2] + (torch.arange(width) + taps % 3 - 1).float()
        top, left = y.floor().clamp(0, height - 2), x.floor().clamp(0, width - 2)
        mask = offset_mask[:, 18:].sigmoid()
        shares = [
            _tent(y - top - down) * _tent(x - left - right) * mask
            for down in (0, 1)
            for right in (0, 1)
        ]
        first = (top + (torch.arange(batch) * height).float()[:, None, None, None]) * width + left
        cells = [first, first + 1, first + width, first + width + 1]
        rows = features.permute(0, 2, 3, 1).reshape(-1, channels)
        read = functional.embedding_bag(
            _bags(cells).int(), rows, mode="sum", per_sample_weights=_bags(shares)
        )
        sums = functional.linear(read.reshape(-1, 9 * channels), self.weight, self.bias)
        return sums.reshape(batch, height, width, -1).permute(0, 3, 1, 2)


def _tent(distances: Tensor) -> Tensor:
    return (1 - distances.abs()).relu()


def _bags(corners: list[Tensor]) -> Tensor:
    """Four (B, 9, H, W) as (B * H * W * 9, 4)."""
    return torch.stack(corners, 2).flatten(1, 2).permute(0, 2, 3, 1).reshape(-1, 4)


class WinogradConv(nn.Module):
    """A padded 3x3 convolution in a quarter of the products. Sides are multiples of 4."""

    def __init__(self, conv: nn.Conv2d) -> None:
        super().__init__()
        kernels = (
            _both_axes(_TO_KERNELS_24THS)
            / 24**2
            @ conv.weight.flatten(2).permute(2, 1, 0).flatten(1)
        )
        self.kernels = nn.Parameter(kernels.unflatten(1, (conv.in_channels, -1)), False)
        self.to_tiles = nn.Parameter(_both_axes(_TO_TILES), False)
        self.from_tiles = nn.Parameter(_both_axes(_FROM_TILES), False)
        assert conv.bias is not None
        self.bias = conv.bias

    def forward(self, features: Tensor) -> Tensor:
        batch, channels, height, width = features.shape
        padded = functional.pad(features.permute(0, 2, 3, 1), (0, 0, 1, 1, 1, 1))
        ys, xs = (
            torch.arange(6)[:, None] + 4 * torch.arange(side // 4) for side in (height, width)
        )
        ys = ys[:, None] + (torch.arange(batch) * (height + 2))[:, None]
        cells = ys[:, None, :, :, None] * (width + 2) + xs[:, None, None]
        tiles = padded.reshape(-1, channels).index_select(0, cells.flatten()).reshape(36, -1)
        products = (self.to_tiles @ tiles).reshape(36, -1, channels) @ self.kernels
        sums = (self.from_tiles @ products.flatten(1)).reshape(
            4, 4, -1, width // 4, self.kernels.shape[2]
        )
        sums = sums.permute(2, 0, 3, 1, 4).reshape(batch, height, width, -1) + self.bias
        return sums.permute(0, 3, 1, 2)


def _both_axes(matrix: tuple[tuple[int, ...], ...]) -> Tensor:
    one_axis = torch.tensor(matrix).float()
    return torch.kron(one_axis, one_axis)
