"""Readying a network for int8, so that it loses little there. Its batch norms must be folded.

Plain rounding costs ``blaze`` several points of AP: a few loud channels set each tensor's range,
and the errors of weights that read alike inputs add up.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from core.network.blaze import BlazeBackbone

LEVELS = 63.5
"""NNCF's 7-bit grid has this many steps up to each kernel's largest weight."""
_DAMPING = 1e-3
_MOST_PLACES = 600
"""How many places in each picture a convolution's inputs are read at."""


@torch.no_grad()
def level_channels(backbone: BlazeBackbone, pictures: Sequence[Tensor]) -> None:
    """Give each stage's output channels like ranges, without changing the backbone's output."""
    encoder = backbone.encoder
    stages, peaks = list(encoder.stages), dict[nn.Module, Tensor]()

    def watch(module: nn.Module, _inputs: object, output: Tensor) -> None:
        peak = output.abs().amax((0, 2, 3))
        peaks[module] = peak.maximum(peaks.get(module, peak))

    _observe(backbone, stages, watch, pictures)
    sides = dict(zip((4, 2, 1), encoder.sides, strict=True))
    joined = {1: (0, 0), 2: (1, 0), 3: (2, 0), 4: (2, len(peaks[stages[3]])), 5: (3, 0)}
    for number, (stage, following) in enumerate(
        zip(stages, [*stages[1:], encoder.top], strict=True)
    ):
        scale = (peaks[stage] / peaks[stage].median()).clamp(min=0.1)
        blocks = list(stage.children()) if number else [stage]
        for block in blocks:
            last = _convolutions(block)[-1]
            last.weight /= scale[:, None, None, None]
            cast(Tensor, last.bias).div_(scale)
        for reader in [*blocks[1:], following]:
            _convolutions(reader)[0].weight *= scale[:, None, None]
        if number in sides:
            _convolutions(sides[number])[0].weight *= scale[:, None, None, None]
        if number in joined:
            level, first = joined[number]
            norm, channels = backbone.norms[level], slice(first, first + len(scale))
            norm.get_buffer("running_mean")[channels] /= scale
            norm.get_buffer("running_var")[channels] /= scale.square()


@torch.no_grad()
def round_weights(backbone: nn.Module, pictures: Sequence[Tensor]) -> None:
    """Put each convolution on the 7-bit grid, changing its outputs as little as can be."""
    patches: dict[nn.Module, list[Tensor]] = {conv: [] for conv in _convolutions(backbone)}
    chance = torch.Generator().manual_seed(0)

    def watch(conv: nn.Conv2d, inputs: tuple[Tensor], _output: object) -> None:
        shape = (conv.kernel_size, conv.dilation, cast(tuple[int, int], conv.padding), conv.stride)
        read = functional.unfold(inputs[0], *shape)[0]
        places = torch.randperm(read.shape[1], generator=chance)[
            : _MOST_PLACES // conv.weight[0, 0].numel() + 100
        ]
        patches[conv].append(read[:, places].unflatten(0, (conv.groups, -1)))

    _observe(backbone, patches, watch, pictures)
    for conv in _convolutions(backbone):
        inputs = torch.cat(patches.pop(conv), 2)
        mean = inputs.mean(2, keepdim=True)
        old = conv.weight.reshape(conv.groups, -1, inputs.shape[1])
        new = compensated_rounding(old, (inputs - mean) @ (inputs - mean).mT)
        cast(Tensor, conv.bias).add_(((old - new) @ mean).flatten())
        conv.weight.copy_(new.reshape(conv.weight.shape))


def compensated_rounding(weights: Tensor, covariance: Tensor) -> Tensor:
    """Round (G, outputs, N) weights, whose inputs have the covariance (G, N, N).

    Columns are rounded in turn, and those still to come make up for each one's error, as in GPTQ
    (Frantar et al., 2023). Each kernel's largest weight stays, since it defines the grid.
    """
    size = covariance.shape[1]
    usual = covariance.diagonal(dim1=1, dim2=2).mean(1)[:, None, None]
    damped = covariance.double() / (usual + 1e-12) + _DAMPING * torch.eye(size)
    spread = torch.linalg.cholesky(torch.linalg.inv(damped), upper=True).float()
    largest = weights.abs().amax(2).clamp(min=1e-12)
    step, rounded = largest / LEVELS, weights.clone()
    for column in range(size):
        wanted, original = rounded[..., column].clone(), weights[..., column]
        on_grid = (wanted / step).round().clamp(-int(LEVELS), int(LEVELS)) * step
        chosen = torch.where(original.abs() == largest, original, on_grid)
        error = (wanted - chosen) / spread[:, None, column, column]
        rounded[..., column:] -= error[..., None] * spread[:, None, column, column:]
        rounded[..., column] = chosen
    return rounded


def _convolutions(module: nn.Module) -> list[nn.Conv2d]:
    return [layer for layer in module.modules() if isinstance(layer, nn.Conv2d)]


def _observe(
    backbone: nn.Module,
    modules: Iterable[nn.Module],
    watch: Callable[..., None],
    pictures: Sequence[Tensor],
) -> None:
    hooks = [module.register_forward_hook(watch) for module in modules]
    for picture in pictures:
        backbone(picture)
    for hook in hooks:
        hook.remove()
