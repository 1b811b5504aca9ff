import pytest
import torch

from core.inference.catalogue import MODELS
from core.network.checkpoints import load_network
from core.network.folding import fold_batch_norms
from recipes.rounding import LEVELS, compensated_rounding, level_channels


def test_levelling_changes_the_stages_but_not_what_the_backbone_gives():
    torch.manual_seed(0)
    network, picture = load_network(MODELS["lite"].path), torch.randn(1, 3, 128, 128)
    fold_batch_norms(network)
    backbone, stem = network.backbone, network.backbone.encoder.stages[0]
    before = backbone(picture)
    level_channels(backbone, [picture])
    peaks = stem(picture).abs().amax((0, 2, 3))
    assert peaks.max() < 1.001 * peaks.median()
    assert (backbone(picture) - before).norm() < 1e-3 * before.norm()


@pytest.mark.parametrize("seed", range(5))
def test_rounding_lands_on_the_grid_and_beats_the_nearest_step(seed):
    torch.manual_seed(seed)
    weights = torch.randn(3, 8, 20)
    inputs = torch.randn(3, 20, 4) @ torch.randn(3, 4, 500) + 0.1 * torch.randn(3, 20, 500)
    step = weights.abs().amax(2, keepdim=True) / LEVELS
    rounded = compensated_rounding(weights, inputs @ inputs.mT)
    assert torch.equal(rounded.abs().amax(2), weights.abs().amax(2))
    off_grid = (rounded / step - (rounded / step).round()).abs() > 1e-3
    assert (off_grid.sum(2) == 1).all()
    nearest = (weights / step).round() * step
    assert ((rounded - weights) @ inputs).norm() < 0.7 * ((nearest - weights) @ inputs).norm()
