"""The deformable part model as an estimator."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from threadpoolctl import ThreadpoolController

from core.dpm.detection import LOWEST_MARGIN, SEARCHES, detect
from core.dpm.features import Map
from core.dpm.matching import Matcher
from core.dpm.model import PartModel, find_weights
from core.inference.estimator import WEAKEST_SCORE, ModelChoice
from core.poses import Poses
from core.video.frame import Frame

_MOST_WORKERS = 4


class DpmEstimator:
    """Finds upright people's boxes and part centers, on the CPU. It knows nothing of joints."""

    device = "CPU"
    notice = None

    def __init__(self, choice: ModelChoice, weakest: float = WEAKEST_SCORE) -> None:
        self._model = PartModel.load(find_weights(choice.model) or Path(choice.model))
        self._matcher = Matcher(self._model)
        self._search = SEARCHES[choice.quality]
        self._max_people = choice.max_people
        self._floor = max(self._model.margin_at(weakest), LOWEST_MARGIN)
        self._libraries = ThreadpoolController()
        self._workers = min(cv2.getNumThreads(), _MOST_WORKERS)

    def estimate(self, frame: Frame) -> Poses:
        """The people in one frame, best first. The cores share the pyramid's levels."""
        with self._threads() as pool:
            return self._find(frame, pool.map if self._workers > 1 else map)

    def estimate_all(self, frames: Iterable[Frame]) -> Iterator[tuple[Frame, Poses]]:
        """The same for many frames, in order, a frame to a core."""
        ahead: deque[Future[tuple[Frame, Poses]]] = deque()
        with self._threads() as pool:
            for frame in frames:
                ahead.append(pool.submit(lambda f: (f, self._find(f, map)), frame))
                if len(ahead) > self._workers:
                    yield ahead.popleft().result()
            while ahead:
                yield ahead.popleft().result()

    @contextmanager
    def _threads(self) -> Iterator[ThreadPoolExecutor]:
        """The matrix products are small, and BLAS's own threads would only compete with these."""
        with (
            self._libraries.limit(limits=1, user_api="blas"),
            ThreadPoolExecutor(self._workers, "dpm") as pool,
        ):
            yield pool

    def _find(self, frame: Frame, each: Map) -> Poses:
        size = self._search.size(frame.size)
        levels = self._search.levels_per_octave
        found = detect(self._matcher, frame.picture(size), levels, self._floor, each)
        found = found[: self._max_people]
        scale = np.divide(frame.size, size, dtype=np.float32)
        return replace(
            found,
            scores=self._model.scores(found.scores),
            boxes=np.minimum(found.boxes * np.tile(scale, 2), frame.size * 2, dtype=np.float32),
            centers=found.centers * scale,
            parts=found.parts * scale,
        )
