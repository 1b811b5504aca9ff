"""Arrays to text in bulk: an hour of five people is 38 million numbers.

Cells are rows of bytes of one width, padded with zero bytes that ``joined`` drops at the end.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Cells = NDArray[np.uint8]

PIXEL, SCORE, SECOND = 2, 3, 6
"""Decimal places."""

_FORMULA_STARTS = ("=", "+", "-", "@")


@dataclass(frozen=True)
class Dialect:
    """How cells are written. Each cell starts with the separator, which ``lines`` trims."""

    separator: str = ","
    decimal: str = "."
    start: bytes = b""
    """What a file begins with."""

    def numbers(self, values: NDArray[Any], places: int | Sequence[int] = 0) -> Cells:
        """(N, ...) values as N rows of cells, empty for NaN.

        Several ``places`` apply along the last axis.
        """
        if not isinstance(places, int):
            columns = [self._digits(values[..., i], each) for i, each in enumerate(places)]
            return _flat(np.concatenate(columns, axis=-1))
        return _flat(self._digits(values, places))

    def words(self, choices: Sequence[str], indices: NDArray[Any]) -> Cells:
        """One of a few texts for each of (N, ...) indices."""
        cells = np.array([(self.separator + self.quote(text)).encode() for text in choices])
        return _flat(cells.view(np.uint8).reshape(len(choices), -1)[indices])

    def quote(self, text: str) -> str:
        """Text that a spreadsheet shows as it is, and never runs as a formula."""
        if text.startswith(_FORMULA_STARTS):
            text = "'" + text
        if any(special in text for special in ',;"'):
            return '"' + text.replace('"', '""') + '"'
        return text

    def header(self, names: Sequence[str]) -> bytes:
        return (self.separator.join(map(self.quote, names)) + "\n").encode()

    def _digits(self, values: NDArray[Any], places: int) -> Cells:
        known = np.isfinite(values)
        scaled = np.rint(np.where(known, values, 0) * np.float64(10**places))
        largest = int(abs(scaled).max(initial=0))
        rest = abs(scaled).astype(np.min_scalar_type(largest))
        planes = []
        for place in range(max(len(str(largest)), places + 1)):
            if places and place == places:
                planes.append(known * np.uint8(ord(self.decimal)))
            above = rest // 10
            digit = (rest - above * 10).astype(np.uint8) + np.uint8(ord("0"))
            planes.append(digit * (known if place <= places else rest > 0))
            rest = above
        planes.append((scaled < 0) * np.uint8(ord("-")))
        planes.append(np.full(values.shape, ord(self.separator), np.uint8))
        return np.stack(planes[::-1], axis=-1)


PLAIN = Dialect()
SPREADSHEET = Dialect(";", ",", "\ufeff".encode())
TABS = Dialect("\t")


def bare(cells: Cells) -> Cells:
    """Cells without the separator before the first."""
    return cells[:, 1:]


def joined(*pieces: Cells | bytes) -> bytes:
    """For each row, its part of every piece. Bytes are repeated in each."""
    count = next(len(piece) for piece in pieces if not isinstance(piece, bytes))
    columns = [
        np.broadcast_to(np.frombuffer(piece, np.uint8), (count, len(piece)))
        if isinstance(piece, bytes)
        else piece
        for piece in pieces
    ]
    table = np.concatenate(columns, axis=1)
    return table[table > 0].tobytes()


def lines(first: Cells, *others: Cells | bytes) -> bytes:
    """A line of cells for each row."""
    return joined(bare(first), *others, b"\n")


def spread(
    values: NDArray[Any], places: Any, count: int, otherwise: float = np.nan
) -> NDArray[Any]:
    """``count`` rows, with ``values`` at ``places``."""
    rows = np.full((count, *values.shape[1:]), otherwise, np.result_type(values, otherwise))
    rows[places] = values
    return rows


def _flat(cells: Cells) -> Cells:
    return cells.reshape(len(cells), int(np.prod(cells.shape[1:])))
