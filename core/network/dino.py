"""A backbone of frozen DINOv2 and a small neck: slow to run, but a CPU can train it."""

from torch import Tensor, nn
from torch.nn import functional

from core.network.head import HeadShape
from core.network.layers import conv_norm
from core.network.transformer import TAPS, WIDTH, Dino

DINO_HEAD = HeadShape(
    features=64,
    stride=8,
    regression=64,
    center=32,
    heatmap=48,
    part=24,
    squeezed=4,
    merged=24,
    refined=True,
)
PRETRAINED = "facebook/dinov2-small"
_NECK = 160


def _unit(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(*conv_norm(inputs, outputs, kernel, stride), nn.ReLU())


class DinoBackbone(nn.Module):
    """Tokens at stride 16 gain context from stride 32, and detail from a thin stem at stride 8."""

    def __init__(self) -> None:
        super().__init__()
        self.dino = Dino()
        self.reduce = _unit(len(TAPS) * WIDTH, _NECK, 1)
        self.context = nn.Sequential(
            _unit(_NECK, _NECK, stride=2),
            *conv_norm(_NECK, _NECK, dilation=2),
            nn.ReLU(),
            _unit(_NECK, _NECK),
        )
        self.enlarge = nn.Sequential(conv_norm(_NECK, 4 * DINO_HEAD.features), nn.PixelShuffle(2))
        self.detail = nn.Sequential(
            _unit(3, 16, 5, 4), _unit(16, 32), conv_norm(32, DINO_HEAD.features, stride=2)
        )

    def forward(self, pictures: Tensor) -> Tensor:
        coarse = self.reduce(self.dino(pictures).permute(0, 3, 1, 2))
        coarse = coarse + functional.interpolate(self.context(coarse), scale_factor=2.0)
        return (self.enlarge(coarse) + self.detail(pictures)).relu()

    def start_from(self, pretrained: dict[str, Tensor]) -> None:
        """Take the weights of ``PRETRAINED``."""
        self.dino.start_from(pretrained)
