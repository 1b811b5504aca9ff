"""Folding batch norms into the convolutions before them, for inference."""

import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_weights

from core.network.model import AdaptivePose


@torch.no_grad()
def fold_batch_norms(network: AdaptivePose) -> None:
    """Change a network on the CPU in place. The pairs are found by watching it run."""
    makers: dict[Tensor, nn.Conv2d] = {}
    pairs: dict[nn.Module, nn.Conv2d] = {}

    def watch(module: nn.Module, inputs: tuple[Tensor], output: Tensor) -> None:
        if isinstance(module, nn.Conv2d):
            makers[output] = module
        elif isinstance(module, nn.BatchNorm2d) and inputs[0] in makers:
            pairs[module] = makers[inputs[0]]

    hooks = [module.register_forward_hook(watch) for module in network.modules()]
    network.head.regress(network.eval()(torch.zeros(1, 3, 32, 32)), torch.zeros(1, 1, 2))
    for hook in hooks:
        hook.remove()
    for name, norm in list(network.named_modules()):
        if isinstance(norm, nn.BatchNorm2d) and norm in pairs:
            assert norm.running_mean is not None and norm.running_var is not None
            conv = pairs[norm]
            statistics = (norm.running_mean, norm.running_var, norm.eps, norm.weight, norm.bias)
            conv.weight, conv.bias = fuse_conv_bn_weights(conv.weight, conv.bias, *statistics)
            network.set_submodule(name, nn.Identity())
