"""Optimisers whose learning rates are tensors, so that a replayed CUDA graph sees them change."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

from core.network.model import AdaptivePose
from core.training.recipe import Recipe
from core.training.stepper import has_bfloat16


class Muon(torch.optim.Optimizer):
    """Nesterov momentum, made orthogonal and scaled to the size of an Adam step.

    Unlike torch's, it takes convolutions, and treats all weights of one shape in one batch.
    """

    def __init__(self, groups: list[dict[str, Any]], weight_decay: float) -> None:
        super().__init__(groups, {"weight_decay": weight_decay, "momentum": 0.95})

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            alike = defaultdict(list)
            for weight in group["params"]:
                alike[weight.shape].append(weight)
            for weights in alike.values():
                gradients = torch.stack([weight.grad for weight in weights])
                state = self.state[weights[0]]
                if "momentum" not in state:
                    state["momentum"] = torch.zeros_like(gradients)
                momentum = state["momentum"].lerp_(gradients, 1 - group["momentum"])
                steps = orthogonalise(gradients.lerp_(momentum, group["momentum"]).flatten(2))
                size = 0.2 * max(steps.shape[1:]) ** 0.5
                old = torch.stack(weights)
                new = old - group["lr"] * (
                    size * steps.view(old.shape) + group["weight_decay"] * old
                )
                torch._foreach_copy_(weights, list(new))


def orthogonalise(matrices: Tensor) -> Tensor:
    """Bring the singular values of (N, rows, columns) near 1, by five Newton-Schulz steps."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalise(matrices.mT).mT.contiguous()
    x = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)
    x = x.bfloat16() if has_bfloat16(x.device) else x
    for _ in range(5):
        gram = x @ x.mT
        x = torch.baddbmm(
            x, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445
        )
    return x.float()


def rate_group(parameters: Iterable[Tensor], rate: float, **settings: float) -> dict[str, Any]:
    """A parameter group that ``set_rates`` can schedule."""
    weights = list(parameters)
    lr = torch.tensor(rate, device=weights[0].device)
    return {"params": weights, "lr": lr, "full_rate": rate, **settings}


def adam(groups: list[dict[str, Any]]) -> torch.optim.Optimizer:
    """AdamW with no decay but what a group asks for."""
    cuda = groups[0]["lr"].is_cuda
    return torch.optim.AdamW(groups, weight_decay=0, fused=cuda, capturable=cuda)


def set_rates(optimisers: Iterable[torch.optim.Optimizer], factor: float) -> None:
    """Set every group to ``factor`` times its full learning rate."""
    for optimiser in optimisers:
        for group in optimiser.param_groups:
            group["lr"].fill_(group["full_rate"] * factor)


def make_optimisers(network: AdaptivePose, recipe: Recipe) -> list[torch.optim.Optimizer]:
    """The recipe's optimisers, which between them cover every parameter that is not frozen."""
    hidden = _hidden(network) if recipe.optimiser == "muon" else set()
    groups: dict[tuple[bool, float], list[Tensor]] = defaultdict(list)
    for name, weight in network.named_parameters():
        share = recipe.encoder_share if name.startswith("backbone.encoder.") else 1.0
        if weight.requires_grad:
            groups[weight in hidden, share * recipe.learning_rate].append(weight)
    decay = 0.0 if hidden else recipe.weight_decay
    matrices = [rate_group(each, rate) for (inner, rate), each in groups.items() if inner]
    rest = [
        rate_group(each, rate, weight_decay=decay)
        for (inner, rate), each in groups.items()
        if not inner
    ]
    return [Muon(matrices, recipe.weight_decay), adam(rest)] if hidden else [adam(rest)]


def _hidden(module: nn.Module) -> set[Tensor]:
    """The weights between features; not those that read pixels or give an output."""
    outputs = ("predict", "part_perception", "offset_mask")
    return {
        layer.weight
        for name, layer in module.named_modules()
        if isinstance(layer, nn.Conv2d) and layer.weight.shape[1] > 3 and not name.endswith(outputs)
    }
