"""Reading feature maps at chosen places: (x, y) in cells, with cell centers at whole numbers."""

import torch
from torch import Tensor
from torch.nn import functional


def sample(maps: Tensor, points: Tensor, outside: str = "zeros", mode: str = "bilinear") -> Tensor:
    """Read maps (B, C, H, W) at points (B, M, N, 2), giving (B, C, M, N).

    ``outside`` is ``zeros``, as a padded convolution sees it, or ``border``, as a warp does.
    """
    height, width = maps.shape[-2:]
    x, y = points.unbind(-1)
    grid = torch.stack([(2 * x + 1) / width - 1, (2 * y + 1) / height - 1], -1)
    return functional.grid_sample(maps, grid, mode, outside, align_corners=False)


def grid(height: int, width: int, device: torch.device) -> Tensor:
    """(height, width, 2): the position of every cell."""
    rows, columns = torch.meshgrid(
        torch.arange(height, device=device), torch.arange(width, device=device), indexing="ij"
    )
    return torch.stack([columns, rows], -1).float()


def window(radius: int, device: torch.device) -> Tensor:
    """(side * side, 2): the steps from a cell to those around it, row by row."""
    side = 2 * radius + 1
    return grid(side, side, device).flatten(0, 1) - radius


def clamp_to(points: Tensor, maps: Tensor) -> Tensor:
    """Move points that lie outside the maps to their border."""
    height, width = maps.shape[-2:]
    x, y = points.unbind(-1)
    return torch.stack([x.clamp(0, width - 1), y.clamp(0, height - 1)], -1)
