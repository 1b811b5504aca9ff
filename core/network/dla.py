"""DLA-34 with deformable aggregation up to stride 4. The names are those of the published files."""

import timm
import torch
from torch import Tensor, nn

from core.network.deformable import DeformableConv


class _Node(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.conv = DeformableConv(inputs, outputs)
        self.actf = nn.Sequential(nn.BatchNorm2d(outputs), nn.ReLU())

    def forward(self, features: Tensor) -> Tensor:
        return self.actf(self.conv(features))


def _enlarger(channels: int, factor: int) -> nn.ConvTranspose2d:
    """A depthwise transposed convolution that starts as bilinear interpolation."""
    up = nn.ConvTranspose2d(
        channels, channels, 2 * factor, factor, factor // 2, groups=channels, bias=False
    )
    tent = 1 - (torch.arange(2 * factor) - factor + 0.5).abs() / factor
    with torch.no_grad():
        up.weight.copy_(tent[:, None] * tent)
    return up


class _Aggregation(nn.ModuleDict):
    """Merges each coarser level in turn into the finest. Levels are (channels, times coarser)."""

    def __init__(self, channels: int, levels: list[tuple[int, int]]) -> None:
        super().__init__()
        for step, (inputs, factor) in enumerate(levels, 1):
            self[f"proj_{step}"] = _Node(inputs, channels)
            self[f"up_{step}"] = _enlarger(channels, factor)
            self[f"node_{step}"] = _Node(channels, channels)

    def forward(self, levels: list[Tensor]) -> list[Tensor]:
        merged = levels[:1]
        for step, coarse in enumerate(levels[1:], 1):
            enlarged = self[f"up_{step}"](self[f"proj_{step}"](coarse))
            merged.append(self[f"node_{step}"](enlarged + merged[-1]))
        return merged


class DlaBackbone(nn.Module):
    """64 channels at stride 4."""

    def __init__(self) -> None:
        super().__init__()
        self.base = timm.create_model("dla34", num_classes=0)
        self.dla_up = nn.ModuleDict(
            {f"ida_{i}": _Aggregation(256 >> i, [(512 >> i, 2)] * (i + 1)) for i in range(3)}
        )
        self.ida_up = _Aggregation(64, [(128, 2), (256, 4)])

    def forward(self, pictures: Tensor) -> Tensor:
        features, levels = pictures, []
        for name in ("base_layer", *(f"level{level}" for level in range(6))):
            features = self.base.get_submodule(name)(features)
            levels.append(features)
        kept: list[Tensor] = []
        for count, block in enumerate(self.dla_up.values(), 2):
            levels[-count:] = block(levels[-count:])
            kept.insert(0, levels[-1])
        return self.ida_up(kept)[-1]

    def start_from(self, imagenet: dict[str, Tensor]) -> None:
        """Take timm's ImageNet weights, which read RGB where this reads BGR."""
        first = "base_layer.0.weight"
        self.base.load_state_dict({**imagenet, first: imagenet[first].flip(1)}, strict=False)
