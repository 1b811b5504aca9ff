"""A backbone of plain convolutions: fast in int8, but it needs a GPU and many pictures to train."""

import torch
from torch import Tensor, nn
from torch.nn import functional
from torchvision.models.resnet import BasicBlock

from core.network.head import HeadShape
from core.network.layers import conv_norm

SLIM_HEAD = HeadShape(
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
PRETRAINED = "timm/resnet34.a1_in1k"
_SHRINK = 0.16
"""Its kernels are so large, about 0.25, that the optimiser's steps would hardly turn them."""


def _stage(inputs: int, outputs: int, blocks: int) -> nn.Sequential:
    stride = outputs // inputs
    shortcut = conv_norm(inputs, outputs, 1, stride) if stride > 1 else None
    rest = (BasicBlock(outputs, outputs) for _ in range(blocks - 1))
    return nn.Sequential(BasicBlock(inputs, outputs, stride, shortcut), *rest)


class _Merge(nn.Module):
    """One step down a feature pyramid."""

    def __init__(self, coarse: int, fine: int, outputs: int) -> None:
        super().__init__()
        self.coarse = conv_norm(coarse, outputs, 1)
        self.fine = conv_norm(fine, outputs, 1)
        self.block = BasicBlock(outputs, outputs)

    def forward(self, coarse: Tensor, fine: Tensor) -> Tensor:
        enlarged = functional.interpolate(self.coarse(coarse), scale_factor=2.0)
        return self.block((self.fine(fine) + enlarged).relu())


class SlimBackbone(nn.Module):
    """Most of a ResNet-34 on the picture at half size, a thin full-size stem, and a pyramid.

    Halving the picture moves ResNet's stages to strides 8, 16 and 32, for a quarter of the cost.
    The thin stem gives back the detail that halving loses.
    """

    def __init__(self) -> None:
        super().__init__()
        self.conv1, self.bn1 = conv_norm(3, 64, 7, 2)
        self.detail = nn.Sequential(
            *(conv_norm(3, 16, stride=2), nn.ReLU()),
            *(conv_norm(16, 32, stride=2), nn.ReLU()),
            *(conv_norm(32, 32), nn.ReLU()),
        )
        self.detail_out = conv_norm(32, 64, stride=2)
        self.layer1 = _stage(64, 64, 3)
        self.layer2 = _stage(64, 128, 4)
        self.layer3 = _stage(128, 256, 5)
        self.merge16 = _Merge(256, 128, 128)
        self.merge8 = _Merge(128, 64, SLIM_HEAD.features)

    def forward(self, pictures: Tensor) -> Tensor:
        stem = self.bn1(self.conv1(functional.avg_pool2d(pictures, 2))).relu()
        stem = functional.max_pool2d(stem, 3, 2, 1)
        stride8 = self.layer1((self.detail_out(self.detail(pictures)) + stem).relu())
        stride16 = self.layer2(stride8)
        return self.merge8(self.merge16(self.layer3(stride16), stride16), stride8)

    def start_from(self, imagenet: dict[str, Tensor]) -> None:
        """Take the weights of ``PRETRAINED``, which reads RGB where this reads BGR."""
        self.load_state_dict({**imagenet, "conv1.weight": imagenet["conv1.weight"].flip(1)}, False)
        with torch.no_grad():
            self.detail_out.get_parameter("1.weight").fill_(0.3)
            for name, values in self.state_dict().items():
                if name.startswith("layer"):
                    # The batch norms undo the shrinking, so each block computes what it did.
                    scaled = values.dim() == 4 or name.endswith("running_mean")
                    values.mul_(_SHRINK if scaled else _SHRINK**2 if name.endswith("var") else 1)
