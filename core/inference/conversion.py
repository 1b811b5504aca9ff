"""Turning a network and its decoder into an OpenVINO graph."""

import warnings

import torch
from torch import Tensor, nn
from torch.export import Dim

from core.inference.openvino_quietly import ov
from core.inference.rewrites import rewrite_for_cpu
from core.network.decoding import Decoder
from core.network.folding import fold_batch_norms
from core.network.model import AdaptivePose


class _Whole(nn.Module):
    def __init__(self, network: AdaptivePose) -> None:
        super().__init__()
        self.decoder = Decoder(network)

    def forward(self, views: Tensor, people: Tensor) -> Tensor:
        pictures = views.float().permute(0, 3, 1, 2)[:, None]
        return self.decoder.decode(pictures, people.shape[0]).rows()[0]


def convert(network: AdaptivePose) -> ov.Model:
    """A float32 graph in which every setting is a shape. Changes the network.

    It takes ``views`` (1 or 2, H, W, 3) and ``people`` (K,), whose values are not read, and gives
    K rows.
    """
    fold_batch_norms(network)
    rewrite_for_cpu(network)
    # The heatmap is read as suits this example, in patches or whole. Both ways hold at any size.
    example = (torch.zeros(2, 256, 512, 3, dtype=torch.uint8), torch.zeros(10))
    sides = {1: 32 * Dim("rows", min=4), 2: 32 * Dim("columns", min=4)}
    with torch.no_grad(), warnings.catch_warnings(action="ignore"):
        program = torch.export.export(
            _Whole(network).eval(),
            example,
            dynamic_shapes=({0: Dim.DYNAMIC, **sides}, {0: Dim.DYNAMIC}),
            prefer_deferred_runtime_asserts_over_guards=True,
        )
        graph = ov.convert_model(program)
    graph.reshape({"views": [-1, -1, -1, 3]})
    graph.set_rt_info(network.architecture, "architecture")
    return graph
