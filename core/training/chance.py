"""Random tensors shaped like, and on the device of, another."""

import torch
from torch import Tensor


def uniform(like: Tensor, low: Tensor | float, high: Tensor | float) -> Tensor:
    """Evenly spread between the bounds."""
    return low + (high - low) * torch.rand(like.shape, device=like.device)


def log_uniform(like: Tensor, low: Tensor | float, high: Tensor | float) -> Tensor:
    """As likely to double as to halve."""
    spread = uniform(like, 0, 1)
    return low * torch.pow(torch.ones_like(spread) * high / low, spread)


def happens(like: Tensor, chance: float) -> Tensor:
    """True that share of the time."""
    return uniform(like, 0, 1) < chance
