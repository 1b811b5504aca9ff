"""The embedded model's backbone: the encoder and pyramid of Google's BlazePose, and a neck.

BlazePose finds the joints of one upright, centered person. Its features know limbs already, so a
few hours on a CPU can teach them the rest.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from core.network.head import HeadShape

BLAZE_HEAD = HeadShape(
    features=96,
    stride=8,
    regression=96,
    center=32,
    heatmap=64,
    part=32,
    squeezed=8,
    merged=32,
    refined=True,
)

Stage = tuple[int, int, int, tuple[int, ...]]

STAGES: Sequence[Stage] = (
    (32, 3, 2, (96, 112, 176, 176)),
    (56, 5, 2, (176, 304, 304, 304)),
    (112, 3, 2, (240, 256, 256, 256, 256, 256)),
    (160, 5, 1, (608, 608, 608, 608, 640, 672)),
    (272, 5, 2, (320, 736, 704, 704, 736, 768, 864, 928)),
)
"""Channels, kernel, stride, and each block's inner width, without BlazePose's idle channels."""
TOP = 160
_PYRAMID, _NECK = 48, 192


def _conv_norm(
    inputs: int, outputs: int, kernel: int = 3, stride: int = 1, dilation: int = 1
) -> nn.Sequential:
    conv = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2 * dilation, dilation, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs))


def _depthwise(channels: int, kernel: int = 3, stride: int = 1) -> list[nn.Module]:
    conv = nn.Conv2d(channels, channels, kernel, stride, kernel // 2, groups=channels, bias=False)
    return [conv, nn.BatchNorm2d(channels), nn.ReLU6()]


def _pointwise(inputs: int, outputs: int) -> list[nn.Module]:
    return [*_conv_norm(inputs, outputs, 1), nn.ReLU6()]


def _unit(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(*_conv_norm(inputs, outputs, kernel, stride), nn.ReLU())


class Block(nn.Sequential):
    """An inverted residual."""

    def __init__(self, inputs: int, outputs: int, kernel: int, stride: int, wide: int) -> None:
        super().__init__(
            *_pointwise(inputs, wide),
            *_depthwise(wide, kernel, stride),
            *_conv_norm(wide, outputs, 1),
        )
        self.residual = inputs == outputs

    def forward(self, features: Tensor) -> Tensor:
        change: Tensor = super().forward(features)
        return features + change if self.residual else change


class Encoder(nn.Module):
    """All that comes from BlazePose. Gives features at strides 4, 8, 16 and 32."""

    def __init__(self, stages: Sequence[Stage] = STAGES, top_width: int = TOP) -> None:
        super().__init__()
        stem = [*_conv_norm(3, 24, stride=2), nn.ReLU6(), *_depthwise(24), *_conv_norm(24, 24, 1)]
        self.stages, inputs = nn.ModuleList([nn.Sequential(*stem)]), 24
        for channels, kernel, stride, (first, *rest) in stages:
            blocks = (Block(channels, channels, kernel, 1, wide) for wide in rest)
            self.stages.append(
                nn.Sequential(Block(inputs, channels, kernel, stride, first), *blocks)
            )
            inputs = channels
        top = [*_pointwise(inputs, top_width), *_depthwise(top_width), *_depthwise(top_width)]
        self.top = nn.Sequential(*top, *_pointwise(top_width, _PYRAMID))
        self.sides = nn.ModuleList(
            nn.Sequential(*_depthwise(channels), *_pointwise(channels, _PYRAMID))
            for channels in (160, 56, 32)
        )

    def forward(self, pictures: Tensor) -> list[Tensor]:
        outputs = [pictures]
        for stage in self.stages:
            outputs.append(stage(outputs[-1]))
        stride4, stride8, early16, stride16, stride32 = outputs[2:]
        pyramid, levels = self.top(stride32), []
        for side, level in zip(self.sides, (stride16, stride8, stride4), strict=True):
            pyramid = side(level) + functional.interpolate(pyramid, None, 2.0, "bilinear")
            levels.append([level, pyramid])
        levels[0].insert(0, early16)
        return [*(torch.cat(level, 1) for level in levels[::-1]), stride32]

    def freeze(self, stages: int) -> None:
        """Keep the first stages as they are, and with them every 5x5 kernel.

        On a CPU, those kernels' gradients would take as long as the rest of a step.
        """
        self.stages[:stages].requires_grad_(False).eval()
        for layer in self.modules():
            if stages and isinstance(layer, nn.Conv2d) and layer.kernel_size == (5, 5):
                layer.requires_grad_(False)


class BlazeBackbone(nn.Module):
    """Stride 16 gains context from stride 32, and detail from strides 8 and 4."""

    def __init__(self) -> None:
        super().__init__()
        self.encoder = Encoder()
        widths = (32 + _PYRAMID, 56 + _PYRAMID, 112 + 160 + _PYRAMID, 272)
        self.norms = nn.ModuleList(nn.BatchNorm2d(width, affine=False) for width in widths)
        self.fine = _unit(widths[0], 64, stride=2)
        self.detail = _conv_norm(64 + widths[1], BLAZE_HEAD.features)
        self.reduce = _unit(widths[2], _NECK, 1)
        self.down = _unit(_NECK, _NECK, stride=2)
        self.coarse = _unit(widths[3], _NECK, 1)
        self.context = nn.Sequential(
            *_conv_norm(_NECK, _NECK, dilation=2), nn.ReLU(), _unit(_NECK, _NECK)
        )
        self.enlarge = nn.Sequential(_conv_norm(_NECK, 4 * BLAZE_HEAD.features), nn.PixelShuffle(2))

    def forward(self, pictures: Tensor) -> Tensor:
        levels = zip(self.norms, self.encoder(pictures), strict=True)
        stride4, stride8, stride16, stride32 = (norm(level) for norm, level in levels)
        middle = self.reduce(stride16)
        context = self.context(self.down(middle) + self.coarse(stride32))
        middle = middle + functional.interpolate(context, scale_factor=2.0)
        detail = self.detail(torch.cat([self.fine(stride4), stride8], 1))
        return (self.enlarge(middle) + detail).relu()

    def start_from(self, encoder: dict[str, Tensor]) -> None:
        """Take the weights that ``recipes.blazepose`` writes."""
        self.encoder.load_state_dict(encoder)
