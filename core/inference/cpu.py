"""The CPU runtime: OpenVINO, one frame on all the cores when live, and a frame a core for files."""

from collections import deque
from collections.abc import Iterable, Iterator
from functools import lru_cache

import cv2
import numpy as np

from core.inference.graphs import architecture_of
from core.inference.openvino_quietly import CORE, ov
from core.poses import Floats
from core.video.frame import Picture

_ANY_SHAPE = (-1, -1, 3)
_KEPT_COMPILATIONS = 4
_MOST_STREAMS = 8
"""More frames at once would wait for the video decoder, and only take memory."""


class CpuRuntime:
    """Compiles the graph for each shape that it meets, which takes a fraction of a second."""

    def __init__(self, graph: ov.Model, max_people: int, flip: bool) -> None:
        self.architecture = architecture_of(graph)
        kinds = {node.get_type_name() for node in graph.get_ops()}
        self.device = "CPU (int8)" if "FakeQuantize" in kinds else "CPU (float32)"
        # OpenVINO compiles DLA's bags for fixed shapes only.
        self._takes_any_shape = not any(kind.startswith("EmbeddingBag") for kind in kinds)
        self._graph, self._max_people, self._flip = graph, max_people, flip
        self._compiled = lru_cache(_KEPT_COMPILATIONS)(self._compile)
        self._live_request = lru_cache(1)(
            lambda shape: self._compiled(shape, 1).create_infer_request()
        )

    def run(self, picture: Picture) -> Floats:
        """The candidates in one picture."""
        request = self._live_request(picture.shape)
        self._start(request, picture)
        return _finish(request)

    def run_all(self, pictures: Iterable[Picture]) -> Iterator[Floats]:
        """The same for many. Those not shaped like the first share one, slower, compilation."""
        streams = min(cv2.getNumThreads(), _MOST_STREAMS)
        running: deque[tuple[tuple[int, ...], ov.InferRequest]] = deque()
        usual = None
        try:
            for picture in pictures:
                usual = usual or picture.shape
                odd = picture.shape != usual and self._takes_any_shape
                shape = _ANY_SHAPE if odd else picture.shape
                # Twice as many requests as streams keep each busy while this thread is away.
                freed, request = running.popleft() if len(running) == 2 * streams else (None, None)
                rows = None if request is None else _finish(request)
                if request is None or freed != shape:
                    request = self._compiled(shape, streams).create_infer_request()
                self._start(request, picture)
                running.append((shape, request))
                if rows is not None:
                    yield rows
            while running:
                yield _finish(running.popleft()[1])
        finally:
            for _, request in running:
                request.wait()

    def _start(self, request: ov.InferRequest, picture: Picture) -> None:
        views = request.get_tensor("views")
        views.shape = ov.Shape([1 + self._flip, *picture.shape])
        views.data[0] = picture
        if self._flip:
            views.data[1] = cv2.flip(picture, 1)
        request.start_async()

    def _compile(self, shape: tuple[int, ...], streams: int) -> ov.CompiledModel:
        graph = self._graph.clone()
        graph.reshape({"views": [1 + self._flip, *shape], "people": [self._max_people]})
        settings = {
            "NUM_STREAMS": streams,
            "INFERENCE_NUM_THREADS": cv2.getNumThreads(),
            "ENABLE_CPU_PINNING": False,
            # Left alone, newer processors would work out positions in 16 bits.
            "INFERENCE_PRECISION_HINT": "f32",
        }
        return CORE.compile_model(graph, "CPU", settings)


def _finish(request: ov.InferRequest) -> Floats:
    request.wait()
    return np.array(request.get_output_tensor().data)
