"""What the pipeline needs from a model."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Protocol

from core.poses import Poses
from core.video.frame import Frame

QUALITIES = ("fast", "balanced", "accurate")
"""Each has a larger input than the one before, and the last has the flip test."""


@dataclass(frozen=True)
class ModelChoice:
    """The user's choice of model, and how to run it."""

    model: str = "lite"
    """A name that ``models`` lists, or a checkpoint's path."""
    device: str = "auto"
    quality: str = "balanced"
    max_people: int = 20


class Estimator(Protocol):
    """Finds people in frames. One thread at a time may use it."""

    @property
    def device(self) -> str:
        """Where it runs, for people to read, such as "CPU (int8)"."""

    @property
    def notice(self) -> str | None:
        """Something to tell the user, such as why it fell back to the CPU."""

    def estimate(self, frame: Frame) -> Poses:
        """The people in one frame, as soon as possible, best first.

        Scores are calibrated so that ``DEFAULT_THRESHOLD`` suits every model. Weaker people, down
        to ``WEAKEST_SCORE``, are included, because a tracker can use them to carry a track on.
        """

    def estimate_all(self, frames: Iterable[Frame]) -> Iterator[tuple[Frame, Poses]]:
        """The same for many frames, in order, reading ahead for the sake of throughput."""


DEFAULT_THRESHOLD = 0.4
"""The score that somebody needs to start a track."""

WEAKEST_SCORE = 0.1
