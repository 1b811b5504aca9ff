import pytest
import torch

from core.network.checkpoints import load_network
from core.network.model import AdaptivePose
from core.network.weights import save_weights
from recipes.average import average


def test_weights_and_batch_norm_statistics_are_averaged(tmp_path):
    network = AdaptivePose("blaze")
    paths = [tmp_path / f"{value}.safetensors" for value in (1, 2, 6)]
    for path in paths:
        for tensor in network.state_dict().values():
            tensor.fill_(int(path.stem))
        save_weights(network, path)
    average(paths, tmp_path / "mean.safetensors")
    mean = load_network(tmp_path / "mean.safetensors").state_dict().values()
    values = torch.cat([tensor.flatten() for tensor in mean if tensor.is_floating_point()])
    assert values.unique().tolist() == pytest.approx([3])
