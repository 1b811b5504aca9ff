"""Frozen weights that a weights file borrows from the int8 graph beside it.

The CPU and GPU paths then need only one copy of DINOv2 between them. In place of such a weight,
the file holds where its bytes lie in the graph's .bin file, and a scale for each row and column.
"""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

_FIELDS = (":start", ":rows", ":columns")


def lend(
    weights: dict[str, Tensor], whole_numbers: Iterable[Tensor], file: Path
) -> dict[str, Tensor]:
    """What stands for 1x1 convolutions' ``weights``, given their int8 forms in ``file``."""
    contents = file.read_bytes()
    stand_ins: dict[str, Tensor] = {}
    for (key, weight), numbers in zip(weights.items(), whole_numbers, strict=True):
        start = torch.tensor(contents.index(numbers.numpy().tobytes()))
        wanted, given = weight.flatten(1).double(), numbers.flatten(1).double()
        columns = torch.ones(wanted.shape[1]).double()
        for _ in range(8):
            rows = _best_scales(wanted, given * columns)
            columns = _best_scales(wanted.T, given.T * rows)
        if (given * rows[:, None] * columns - wanted).norm() > 0.1 * wanted.norm():
            raise ValueError(f"The graph does not hold {key}")
        values = (start, rows.float(), columns.float())
        stand_ins |= {key + field: value for field, value in zip(_FIELDS, values, strict=True)}
    return stand_ins


def _best_scales(wanted: Tensor, given: Tensor) -> Tensor:
    return (wanted * given).sum(1) / given.square().sum(1).clamp(min=1e-30)


def borrow(tensors: dict[str, Tensor], file: Path) -> dict[str, Tensor]:
    """``tensors`` with each stand-in replaced by its weight. Raises ``ValueError`` if it cannot."""
    tensors = dict(tensors)
    for key in [key.removesuffix(_FIELDS[0]) for key in tensors if key.endswith(_FIELDS[0])]:
        try:
            start, rows, columns = (tensors.pop(key + field) for field in _FIELDS)
            numbers = np.fromfile(file, np.int8, len(rows) * len(columns), offset=int(start))
            weight = torch.from_numpy(numbers.reshape(len(rows), len(columns)))
        except (OSError, KeyError, ValueError) as error:
            raise ValueError(f"it needs the whole of {file.name} beside it") from error
        tensors[key] = (weight * rows[:, None] * columns)[..., None, None]
    return tensors
