"""The modulated deformable convolution of DLA's aggregation steps."""

import torch
from torch import Tensor, nn

from core.network.sampling import grid, sample, window


class DeformableConv(nn.Conv2d):
    """3x3, with the numbers of torchvision's ``deform_conv2d``.

    It is written with ``grid_sample``, which is faster on a CPU, exists on every device and keeps
    positions in float32 while the weights are in half precision.
    """

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, 3, padding=1)
        self.conv_offset_mask = nn.Conv2d(inputs, 27, 3, padding=1)
        for parameter in self.conv_offset_mask.parameters():
            nn.init.zeros_(parameter)
        self.taps: Tensor
        self.register_buffer("taps", window(1, self.weight.device)[:, None], persistent=False)

    def forward(self, features: Tensor) -> Tensor:
        height, width = features.shape[-2:]
        offset_mask = self.conv_offset_mask(features).float().flatten(2)
        steps = torch.stack([offset_mask[:, 1:18:2], offset_mask[:, 0:18:2]], -1)
        taps = grid(height, width, features.device).flatten(0, 1) + self.taps
        read = sample(features.float(), taps + steps) * offset_mask[:, None, 18:].sigmoid()
        assert self.bias is not None
        weight = self.weight.flatten(1).expand(features.shape[0], -1, -1)
        sums = torch.bmm(weight, read.to(features.dtype).flatten(1, 2)) + self.bias[:, None]
        return sums.unflatten(2, (height, width))
