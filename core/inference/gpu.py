"""The GPU runtime: PyTorch in half precision, replayed as a CUDA graph on NVIDIA's cards."""

import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from itertools import groupby, islice

import numpy as np
import torch
from torch import Tensor, nn

from core.inference.runtime import DeviceError
from core.network.decoding import Decoder
from core.network.folding import fold_batch_norms
from core.network.model import AdaptivePose
from core.poses import Floats
from core.video.frame import Picture

_BATCH = 8
_BATCH_PIXELS = 2_500_000
"""Keeps a batch of the published models within a few GB."""
_RUNS_BEFORE_CAPTURE = 2
"""Spares a capture to pictures whose size keeps changing."""
_KEPT_SHAPES = 3
_LAUNCHING = threading.Lock()
"""A capture must not meet the work of another runtime."""


class GpuRuntime:
    """Takes the network over, and changes it. Any failure of the device is a ``DeviceError``."""

    def __init__(self, network: AdaptivePose, device: str, max_people: int, flip: bool) -> None:
        self.architecture = network.architecture
        self._launchers: dict[tuple[int, ...], _Launcher] = {}
        self._device = torch.device(device)
        with _device_errors(self._device), _LAUNCHING:
            self.device = f"{_name(self._device)} (half precision)"
            self._decoder = Decoder(_in_half_precision(network), max_people, flip).to(self._device)
            self._stream = None
            if self._device.type == "cuda":
                self._stream = torch.cuda.Stream(self._device)
                torch.cuda.synchronize(self._device)

    def run(self, picture: Picture) -> Floats:
        """The candidates in one picture."""
        return self._finish(self._start([picture], 1))[0]

    def run_all(self, pictures: Iterable[Picture]) -> Iterator[Floats]:
        """The same in batches, each gathered while the one before it runs.

        A short batch is run at full size, so that a frame's result does not depend on its place.
        """
        running: Tensor | None = None
        for shape, alike in groupby(pictures, lambda picture: picture.shape):
            size = min(max(_BATCH_PIXELS // (shape[0] * shape[1]), 1), _BATCH)
            while batch := list(islice(alike, size)):
                done = () if running is None else self._finish(running)
                running = self._start(batch, size)
                yield from done
        if running is not None:
            yield from self._finish(running)

    def _start(self, pictures: list[Picture], size: int) -> Tensor:
        """Rows in host memory, which are filled by the time that ``_finish`` returns them."""
        shape = (size, *pictures[0].shape)
        on_stream = torch.cuda.stream(self._stream) if self._stream is not None else nullcontext()
        with _device_errors(self._device), _LAUNCHING, torch.inference_mode(), on_stream:
            self._wait()
            launcher = self._launchers.pop(shape, None)
            launcher = launcher or _Launcher(self._decoder, shape, self._device)
            self._launchers = dict([*self._launchers.items(), (shape, launcher)][-_KEPT_SHAPES:])
            return launcher.start(pictures)

    def _finish(self, rows: Tensor) -> Floats:
        with _device_errors(self._device):
            self._wait()
        return rows.numpy().copy()

    def _wait(self) -> None:
        if self._stream is not None:
            self._stream.synchronize()


class _Launcher:
    """The buffers and the graph for batches of one shape, one batch at a time."""

    def __init__(self, decoder: Decoder, shape: tuple[int, ...], device: torch.device) -> None:
        self._decoder = decoder
        self._cuda = device.type == "cuda"
        self._staged = torch.zeros(shape, dtype=torch.uint8, pin_memory=self._cuda)
        self._input = torch.empty(shape, dtype=torch.uint8, device=device)
        self._output = torch.empty(0)
        self._graph: torch.cuda.CUDAGraph | None = None
        self._runs = 0

    def start(self, pictures: list[Picture]) -> Tensor:
        np.stack(pictures, out=self._staged.numpy()[: len(pictures)])
        self._input.copy_(self._staged, non_blocking=self._cuda)
        if self._cuda and self._runs == _RUNS_BEFORE_CAPTURE:
            self._capture()
        self._runs += 1
        if self._graph is None:
            self._output = self._decode()
        else:
            self._graph.replay()
        # From CUDA, a copy that does not block lands in pinned memory.
        return self._output[: len(pictures)].to("cpu", non_blocking=self._cuda)

    def _capture(self) -> None:
        self._decode()  # The libraries set themselves up once a thread, and not in a capture.
        graph, stream = torch.cuda.CUDAGraph(), torch.cuda.current_stream()
        with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
            self._output = self._decode()
        self._graph = graph

    def _decode(self) -> Tensor:
        return self._decoder(self._input.permute(0, 3, 1, 2)).rows()


def _in_half_precision(network: AdaptivePose) -> AdaptivePose:
    """Dense convolutions in half precision. The second hop, and every position, stay float32."""
    fold_batch_norms(network)
    hop = network.head.second_hop
    for module in network.modules():
        dense = module not in (hop.offset_mask, hop.deform, hop.predict)
        if dense and isinstance(module, nn.Conv2d | nn.ConvTranspose2d):
            module.to(dtype=torch.half, memory_format=torch.channels_last)  # type: ignore[call-overload]
    return network


def _name(device: torch.device) -> str:
    if device.type == "cuda":
        if not torch.backends.cuda.is_built():
            raise DeviceError("this PyTorch was built without CUDA")
        if (device.index or 0) >= torch.cuda.device_count():
            raise DeviceError(f"PyTorch finds no device {device}")
        return f"CUDA, {torch.cuda.get_device_name(device)}"
    if device.type == "mps" and not torch.backends.mps.is_available():
        raise DeviceError("PyTorch finds no device mps")
    return device.type.upper()


@contextmanager
def _device_errors(device: torch.device) -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError as error:
        raise DeviceError(f"{device} ran out of memory") from error
    except RuntimeError as error:
        reason = str(error).partition("\n")[0]
        raise DeviceError(f"{device} failed: {reason}") from error
