"""Colour jitter, and the faults of cheap cameras."""

import torch
from torch import Tensor
from torch.nn import functional

from core.network.sampling import grid
from core.training.chance import happens, log_uniform, uniform


def spoil(pictures: Tensor, degraded: float) -> Tensor:
    """Vary (B, 3, H, W) pictures of 0 to 255. Each fault has the chance ``degraded``."""
    each, channels = pictures[:, :1, :1, :1], pictures[:, :, :1, :1]
    values = pictures / 255
    if degraded:
        values = torch.where(happens(each, degraded), _blur(values), values)
        values = torch.where(
            happens(each, 3 * degraded) & _patch(values), uniform(channels, 0, 1), values
        )
        # Exchanging red and blue stops the network from leaning on the colour of skin or grass.
        values = torch.where(happens(each, degraded / 2), values.flip(1), values)
    grey = values.mean(1, keepdim=True)
    values = grey + (values - grey) * uniform(each, 0.6, 1.4) * ~happens(each, degraded / 2)
    values = 0.45 + (values - 0.45) * uniform(each, 0.7, 1.25)
    values = (values * uniform(each, 0.65, 1.3) * uniform(channels, 0.9, 1.1)).clamp(0, 1)
    if degraded:
        values = torch.where(happens(each, degraded), values ** log_uniform(each, 0.6, 2.2), values)
        noise = uniform(each, 0, 0.09) * happens(each, 2 * degraded)
        values = values + noise * uniform(grey, -1, 1)
    return 255 * values.clamp(0, 1)


def _blur(values: Tensor) -> Tensor:
    """Smear along a row or a column, as movement does."""
    height, width = values.shape[2:]
    padded = functional.pad(values, (2, 2, 2, 2), mode="replicate")
    across = sum((padded[..., 2:-2, i : i + width] for i in range(5)), values.new_zeros(()))
    down = sum((padded[..., i : i + height, 2:-2] for i in range(5)), values.new_zeros(()))
    return torch.where(happens(values[:, :1, :1, :1], 0.7), across, down) / 5


def _patch(values: Tensor) -> Tensor:
    """(B, 1, H, W): one random rectangle a picture."""
    height, width = values.shape[2:]
    pairs = values[:, :1, :1, :1, None].expand(-1, -1, -1, -1, 2)
    middle, half = uniform(pairs, 0, width), uniform(pairs, 0.03, 0.13) * width
    return ((grid(height, width, values.device) - middle).abs() < half).all(-1)
