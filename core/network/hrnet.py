"""HRNet, whose last module fuses into the stride-4 branch alone."""

from timm.models.hrnet import HighResolutionNet, cfg_cls
from torch import Tensor


class HrnetBackbone(HighResolutionNet):
    """``width`` channels at stride 4. The names are those of the published files."""

    def __init__(self, width: int) -> None:
        super().__init__(dict(cfg_cls[f"hrnet_w{width}"]), head="none")
        last = self.stage4[-1]
        last.fuse_layers = last.fuse_layers[:1]

    def forward(self, pictures: Tensor) -> Tensor:
        stem = self.bn2(self.conv2(self.bn1(self.conv1(pictures)).relu())).relu()
        return self.stages(stem)[0]

    def start_from(self, imagenet: dict[str, Tensor]) -> None:
        """Take timm's ImageNet weights, which read RGB where this reads BGR."""
        self.load_state_dict({**imagenet, "conv1.weight": imagenet["conv1.weight"].flip(1)}, False)
