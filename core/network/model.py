"""A whole network: a backbone chosen by name, and the head."""

import torch
from torch import Tensor, nn

from core.network.head import Head, HeadShape, Maps, Switches
from core.network.lite import LITE_HEAD, LiteBackbone

MEAN = (0.40789654, 0.44719302, 0.47026115)
SPREAD = (0.28863828, 0.27408164, 0.27809835)


class AdaptivePose(nn.Module):
    """Takes normalised pictures whose sides are multiples of 32."""

    def __init__(self, architecture: str, switches: Switches | None = None) -> None:
        super().__init__()
        self.architecture = architecture
        self.backbone, shape = _backbone(architecture)
        self.head = Head(shape, switches or Switches())
        self.mean: Tensor
        self.spread: Tensor
        for name, values in (("mean", MEAN), ("spread", SPREAD)):
            self.register_buffer(name, 255 * torch.tensor(values)[:, None, None], persistent=False)

    def normalise(self, pictures: Tensor) -> Tensor:
        """From (B, 3, H, W) BGR values of 0 to 255."""
        return (pictures - self.mean) / self.spread

    def forward(self, pictures: Tensor) -> Maps:
        return self.head(self.backbone(pictures))


def _backbone(architecture: str) -> tuple[nn.Module, HeadShape]:
    return LiteBackbone(), LITE_HEAD
