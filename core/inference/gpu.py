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
"""These warm the libraries up, and spare a capture to pictures whose size keeps changing."""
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

    def run(self, picture: Picture) -> Floats:
        """The candidates in one picture."""
        return self._finish(self._start([picture], 1))[0]

    def run_all(self, pictures: Iterable[Picture]) -> Iterator[Floats]:
        """The same in batches, each gathered while the one before it runs."""
        running: _Launcher | None = None
        for shape, alike in groupby(pictures, lambda picture: picture.shape):
            size = min(max(_BATCH_PIXELS // (shape[0] * shape[1]), 1), _BATCH)
            for batch in _batches(alike, size):
                done = self._finish(running) if running else ()
                running = self._start(batch, size if 2 * len(batch) > size else len(batch))
                yield from done
        if running:
            yield from self._finish(running)

    def _start(self, pictures: list[Picture], size: int) -> "_Launcher":
        shape = (size, *pictures[0].shape)
        with _device_errors(self._device), _LAUNCHING, torch.inference_mode():
            launcher = self._launchers.pop(shape, None)
            launcher = launcher or _Launcher(self._decoder, shape, self._device)
            self._launchers = dict([*self._launchers.items(), (shape, launcher)][-_KEPT_SHAPES:])
            launcher.start(pictures)
        return launcher

    def _finish(self, launcher: "_Launcher") -> Floats:
        with _device_errors(self._device):
            return launcher.finish()


class _Launcher:
    """The buffers and the graph for batches of one shape, one batch at a time."""

    def __init__(self, decoder: Decoder, shape: tuple[int, ...], device: torch.device) -> None:
        self._decoder = decoder
        self._cuda = device.type == "cuda"
        self._stream = torch.cuda.Stream(device) if self._cuda else None
        self._staged = torch.zeros(shape, dtype=torch.uint8, pin_memory=self._cuda)
        self._input = torch.empty(shape, dtype=torch.uint8, device=device)
        self._graph: torch.cuda.CUDAGraph | None = None
        self._runs = self._count = 0
        self._output = self._result = torch.empty(0)

    def start(self, pictures: list[Picture]) -> None:
        self._count = len(pictures)
        if self._stream:
            self._stream.synchronize()  # A batch that was abandoned may still be reading.
        np.stack(pictures, out=self._staged.numpy()[: self._count])
        with torch.cuda.stream(self._stream) if self._stream else nullcontext():
            self._input.copy_(self._staged, non_blocking=self._cuda)
            if self._cuda and self._runs == _RUNS_BEFORE_CAPTURE:
                self._capture()
            if self._graph:
                self._graph.replay()
            else:
                self._output = self._decode()
            self._runs += 1
            # From CUDA, a copy that does not block lands in pinned memory.
            self._result = self._output.to("cpu", non_blocking=self._cuda)

    def finish(self) -> Floats:
        if self._stream:
            self._stream.synchronize()
        return self._result.numpy()[: self._count].copy()

    def _capture(self) -> None:
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, stream=self._stream, capture_error_mode="thread_local"):
            self._output = self._decode()
        self._graph = graph

    def _decode(self) -> Tensor:
        return self._decoder(self._input.permute(0, 3, 1, 2)).rows()


def _batches(pictures: Iterator[Picture], size: int) -> Iterator[list[Picture]]:
    while batch := list(islice(pictures, size)):
        yield batch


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
        raise DeviceError(f"{device} failed: {str(error).partition(chr(10))[0]}") from error
