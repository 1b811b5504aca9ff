"""A whole network: a backbone chosen by name, and the head."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor, nn

from core.network.blaze import BLAZE_HEAD, BlazeBackbone
from core.network.dla import DlaBackbone
from core.network.head import Head, HeadShape, Maps, Switches
from core.network.hrnet import HrnetBackbone

MEAN = (0.40789654, 0.44719302, 0.47026115)
SPREAD = (0.28863828, 0.27408164, 0.27809835)


class Architecture(NamedTuple):
    """A backbone, and the head that fits it."""

    backbone: Callable[[], nn.Module]
    head: HeadShape
    pretrained: str | None
    """The model on huggingface.co whose weights the backbone's ``start_from`` takes, if any."""


ARCHITECTURES = {
    "blaze": Architecture(BlazeBackbone, BLAZE_HEAD, None),
    "dla34": Architecture(DlaBackbone, HeadShape(features=64, layers=2), "timm/dla34.in1k"),
    "hrnet-w32": Architecture(partial(HrnetBackbone, 32), HeadShape(32), "timm/hrnet_w32.ms_in1k"),
    "hrnet-w48": Architecture(partial(HrnetBackbone, 48), HeadShape(48), "timm/hrnet_w48.ms_in1k"),
}


class AdaptivePose(nn.Module):
    """Takes normalised pictures whose sides are multiples of 32."""

    def __init__(self, architecture: str, switches: Switches | None = None) -> None:
        super().__init__()
        self.architecture = architecture
        self.backbone = ARCHITECTURES[architecture].backbone()
        self.head = Head(ARCHITECTURES[architecture].head, switches or Switches())
        self.mean: Tensor
        self.spread: Tensor
        for name, values in (("mean", MEAN), ("spread", SPREAD)):
            self.register_buffer(name, 255 * torch.tensor(values)[:, None, None], persistent=False)

    def normalise(self, pictures: Tensor) -> Tensor:
        """From (B, 3, H, W) BGR values of 0 to 255."""
        return (pictures - self.mean) / self.spread

    def forward(self, pictures: Tensor) -> Maps:
        return self.head(self.backbone(pictures))
