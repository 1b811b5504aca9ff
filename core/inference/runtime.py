"""What the estimator needs from the CPU and GPU runtimes."""

from collections.abc import Iterable, Iterator
from typing import Protocol

from core.poses import Floats
from core.video.frame import Picture


class DeviceError(Exception):
    """A GPU is missing, broken or out of memory. The CPU may still do the work."""


class Runtime(Protocol):
    """Runs a network and its decoder on pictures whose sides are multiples of 32."""

    architecture: str
    device: str
    """For people to read."""

    def run(self, picture: Picture) -> Floats:
        """A row a candidate: score, center, 7 part points, 17 joints, 17 joint scores."""

    def run_all(self, pictures: Iterable[Picture]) -> Iterator[Floats]:
        """The same for many pictures, in order, reading ahead."""
