"""The learned numbers of a deformable part model, and its file."""

from dataclasses import dataclass, field, fields, replace
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import load_file, save

from core.dpm.features import CHANNELS
from core.dpm.geometry import PART_COUNT, PART_SIDE, ROOT_SHAPE
from core.errors import UserError
from core.poses import Floats, Ints

SHIPPED = Path(__file__).parents[2] / "assets" / "dpm.safetensors"

LAST_ANCHOR = 2 * np.array(ROOT_SHAPE) - PART_SIDE
"""The furthest row and column at which a part is still inside the root."""

_FORMAT = {"format": "dpm 1"}


@dataclass(frozen=True, eq=False)
class PartModel:
    """A person facing one way; the mirror image is derived. P is 6, or 0 for a root alone."""

    root: Floats
    """(CHANNELS, rows, columns)."""
    parts: Floats
    """(P, CHANNELS, side, side)."""
    springs: Floats
    """(P, 2, 2): along rows and along columns, the cost of a shift and of its square."""
    bias: Floats
    """(1,)."""
    anchors: Ints
    """(P, 2) the row and column at which each part rests, in part cells from the root's corner."""
    box_weights: Floats
    """(4, D): how far each edge of the box lies from the root's, in root cells, from a
    placement's features."""
    calibration: Floats = field(default_factory=lambda: np.array([1, 0], np.float32))
    """(2,) the slope and offset that turn a margin into log odds."""

    @classmethod
    def blank(cls, part_count: int = 0) -> PartModel:
        """A model that scores everything 0."""
        shapes = ((CHANNELS, *ROOT_SHAPE), (part_count, CHANNELS, PART_SIDE, PART_SIDE))
        linear = [np.zeros(shape, np.float32) for shape in (*shapes, (part_count, 2, 2), 1)]
        root, parts, springs, bias = linear
        box_weights = np.zeros((4, sum(array.size for array in linear)), np.float32)
        return cls(root, parts, springs, bias, np.zeros((part_count, 2), np.int32), box_weights)

    @property
    def weights(self) -> Floats:
        """(D,): a placement's margin is the dot product of this and its features."""
        return np.concatenate([a.ravel() for a in (self.root, self.parts, self.springs, self.bias)])

    def with_weights(self, weights: Floats) -> PartModel:
        """The same anchors with other filters, springs and bias."""
        ends = np.cumsum([self.root.size, self.parts.size, self.springs.size])
        root, parts, springs, bias = np.split(weights.astype(np.float32), ends)
        return replace(
            self,
            root=root.reshape(self.root.shape),
            parts=parts.reshape(self.parts.shape),
            springs=springs.reshape(self.springs.shape),
            bias=bias,
        )

    def scores(self, margins: Floats) -> Floats:
        """Margins as scores from 0 to 1."""
        return (1 + np.tanh((self.calibration[0] * margins + self.calibration[1]) / 2)) / 2

    def margin_at(self, score: float) -> float:
        """The margin that gives a score."""
        log_odds = np.log(score / (1 - score)) if score > 0 else -np.inf
        return float((log_odds - self.calibration[1]) / self.calibration[0])

    def save(self, path: Path) -> None:
        """Write the model whole or not at all."""
        partial = path.with_suffix(".partial")
        arrays = {f.name: np.ascontiguousarray(getattr(self, f.name)) for f in fields(self)}
        partial.write_bytes(save(arrays, _FORMAT))
        partial.replace(path)

    @classmethod
    def load(cls, path: Path) -> PartModel:
        """Read a saved model, refusing any other file."""
        refusal = UserError(f"{path} is not a deformable part model, or is damaged")
        if not _holds_model(path):
            raise refusal
        try:
            arrays = load_file(path)
        except (SafetensorError, TypeError) as error:
            raise refusal from error
        if not any(_fits(arrays, cls.blank(count)) for count in (0, PART_COUNT)):
            raise refusal
        return cls(**arrays)


def find_weights(model: str) -> Path | None:
    """The file that ``--model`` means if it means a deformable part model. Reads only a header."""
    if model == "dpm":
        return SHIPPED
    return Path(model) if _holds_model(Path(model)) else None


def _holds_model(path: Path) -> bool:
    try:
        with safe_open(path, "numpy") as file:
            return bool(file.metadata() == _FORMAT)
    except OSError, SafetensorError:
        return False


def _fits(arrays: dict[str, np.ndarray], blank: PartModel) -> bool:
    def layout(named: dict[str, np.ndarray]) -> dict[str, object]:
        return {name: (array.shape, array.dtype) for name, array in named.items()}

    return (
        layout(arrays) == layout(vars(blank))
        and all((np.abs(array) < 1e6).all() for array in arrays.values())
        and arrays["calibration"][0] > 0
        and bool(((arrays["anchors"] >= 0) & (arrays["anchors"] <= LAST_ANCHOR)).all())
    )
