import pytest
import torch
from torch import nn

from core.inference.rewrites import BaggedDeformableConv, WinogradConv
from core.network.deformable import DeformableConv


@pytest.mark.parametrize("shape", [(1, 5, 4, 4), (2, 5, 8, 20), (3, 5, 12, 4)])
@pytest.mark.parametrize(
    ("layer", "rewrite"),
    [(DeformableConv(5, 7), BaggedDeformableConv), (nn.Conv2d(5, 7, 3, padding=1), WinogradConv)],
)
def test_a_rewritten_layer_gives_the_same_numbers(layer, rewrite, shape):
    torch.manual_seed(0)
    for parameter in layer.requires_grad_(False).parameters():
        parameter.normal_(std=0.4)
    features = torch.randn(shape)
    torch.testing.assert_close(rewrite(layer)(features), layer(features), atol=2e-4, rtol=0)
