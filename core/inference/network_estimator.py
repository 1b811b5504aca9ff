"""AdaptivePose as an estimator, on whichever device works."""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

from core.inference.devices import resolve
from core.inference.estimator import ModelChoice
from core.inference.people import CALIBRATIONS, find_people
from core.inference.runtime import DeviceError, Runtime
from core.inference.sizing import Placement, candidates, place
from core.poses import Floats, Poses
from core.video.frame import Frame, Picture
lazy from core.inference.cpu import CpuRuntime
lazy from core.inference.graphs import architecture_of, load_graph


class NetworkEstimator:
    """If the GPU fails, at the start or later, it carries on with the CPU and sets ``notice``.

    For scoring: ``flip`` forces the flip test, ``guesses`` keeps weak people and unseen joints, and
    ``zoom`` may be set to scale the input.
    """

    def __init__(
        self, path: Path, choice: ModelChoice, flip: bool = False, guesses: bool = False
    ) -> None:
        self._path, self._choice, self._guesses = path, choice, guesses
        self._flip = flip or choice.quality == "accurate"
        self.zoom = 1.0
        self.notice: str | None = None
        try:
            self._runtime = self._load(resolve(choice.device))
        except DeviceError as error:
            self._fall_back(error)

    @property
    def device(self) -> str:
        """Where it runs."""
        return self._runtime.device

    def estimate(self, frame: Frame) -> Poses:
        """The people in one frame, best first."""
        placement = self._place(frame)
        try:
            return self._people(self._runtime.run(placement.draw(frame)), placement)
        except DeviceError as error:
            self._fall_back(error)
        return self.estimate(frame)

    def estimate_all(self, frames: Iterable[Frame]) -> Iterator[tuple[Frame, Poses]]:
        """The same for many frames, in order."""
        frames = iter(frames)
        waiting: deque[tuple[Frame, Placement]] = deque()

        def pictures() -> Iterator[Picture]:
            for frame in frames:
                placement = self._place(frame)
                waiting.append((frame, placement))
                yield placement.draw(frame)

        try:
            for rows in self._runtime.run_all(pictures()):
                frame, placement = waiting.popleft()
                yield frame, self._people(rows, placement)
            return
        except DeviceError as error:
            self._fall_back(error)
        yield from self.estimate_all(chain((frame for frame, _ in waiting), frames))

    def _place(self, frame: Frame) -> Placement:
        return place(frame.size, self._runtime.architecture, self._choice.quality, self.zoom)

    def _people(self, rows: Floats, placement: Placement) -> Poses:
        calibration = CALIBRATIONS[self._runtime.architecture]
        return find_people(rows, placement, calibration, self._guesses)[: self._choice.max_people]

    def _load(self, device: str) -> Runtime:
        people = self._choice.max_people
        if device == "cpu" or self._path.suffix == ".xml":
            graph = load_graph(self._path)
            return CpuRuntime(graph, candidates(architecture_of(graph), people), self._flip)
        try:
            from core.inference.gpu import GpuRuntime
            from core.network.checkpoints import load_network
        except (ImportError, OSError) as error:
            raise DeviceError(f"PyTorch did not load: {error}") from error
        network = load_network(self._path)
        return GpuRuntime(network, device, candidates(network.architecture, people), self._flip)

    def _fall_back(self, error: DeviceError) -> None:
        self.notice = f"Running on the CPU, because {error}"
        self._runtime = self._load("cpu")
