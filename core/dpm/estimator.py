"""The deformable part model as an estimator."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from threadpoolctl import ThreadpoolController

from core.dpm.detection import LOWEST_MARGIN, detect
from core.dpm.matching import Matcher
from core.dpm.model import PartModel, find_weights
from core.inference.estimator import WEAKEST_SCORE, ModelChoice
from core.poses import Poses
from core.video.frame import Frame, Size

SEARCHES = {"fast": (480 * 360, 4), "balanced": (640 * 480, 4), "accurate": (1280 * 720, 8)}
"""For each quality: the pixels that a frame is scaled to, and the levels in an octave."""

_MOST_ENLARGEMENT = 2.0
_MOST_WORKERS = 4


class DpmEstimator:
    """Finds upright people's boxes and part centers, on the CPU. It knows nothing of joints."""

    device = "CPU"
    notice = None

    def __init__(self, choice: ModelChoice, weakest: float = WEAKEST_SCORE) -> None:
        self._model = PartModel.load(find_weights(choice.model) or Path(choice.model))
        self._matcher = Matcher(self._model)
        self._pixels, self._levels_per_octave = SEARCHES[choice.quality]
        self._max_people = choice.max_people
        self._floor = max(self._model.margin_at(weakest), LOWEST_MARGIN)
        self._libraries = ThreadpoolController()

    def estimate(self, frame: Frame) -> Poses:
        """The people in one frame, best first."""
        with self._libraries.limit(limits=1, user_api="blas"):
            return self._find(frame)

    def estimate_all(self, frames: Iterable[Frame]) -> Iterator[tuple[Frame, Poses]]:
        """The same for many frames, in order, a frame to a core."""
        workers = min(cv2.getNumThreads(), _MOST_WORKERS)
        ahead: deque[Future[tuple[Frame, Poses]]] = deque()
        with self._libraries.limit(limits=1, user_api="blas"), ThreadPoolExecutor(workers) as pool:
            for frame in frames:
                ahead.append(pool.submit(lambda f: (f, self._find(f)), frame))
                if len(ahead) > workers:
                    yield ahead.popleft().result()
            while ahead:
                yield ahead.popleft().result()

    def _find(self, frame: Frame) -> Poses:
        size = search_size(frame.size, self._pixels)
        found = detect(self._matcher, frame.picture(size), self._levels_per_octave, self._floor)
        found = found[: self._max_people]
        scale = np.divide(frame.size, size, dtype=np.float32)
        return replace(
            found,
            scores=self._model.scores(found.scores),
            boxes=np.minimum(found.boxes * np.tile(scale, 2), frame.size * 2, dtype=np.float32),
            centers=found.centers * scale,
            parts=found.parts * scale,
        )


def search_size(size: Size, pixels: int) -> Size:
    """The size at which a picture is searched: about this many pixels, and at most doubled."""
    scale = min((pixels / (size[0] * size[1])) ** 0.5, _MOST_ENLARGEMENT)
    return max(round(size[0] * scale), 1), max(round(size[1] * scale), 1)
