"""One optimisation step, made as cheap as the device allows."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, distributed

WARM_UP_STEPS = 3
"""Steps run plainly before a graph is recorded, so that compiling and allocating are done."""
MAX_GRADIENT = 10.0


def has_bfloat16(device: torch.device) -> bool:
    """Whether the hardware has it. Emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def mixed_precision(device: torch.device) -> torch.autocast:
    """bfloat16 where the hardware has it."""
    return torch.autocast(device.type, torch.bfloat16, has_bfloat16(device), cache_enabled=False)


class Stepper:
    """Calls ``losses``, which draws its own batch, and steps on their sum.

    With ``replay`` the whole step, data included, is recorded once as a CUDA graph. Under torchrun
    the gradients are averaged over the processes.
    """

    def __init__(
        self,
        losses: Callable[[], Tensor],
        optimisers: Sequence[torch.optim.Optimizer],
        replay: bool,
    ) -> None:
        self._losses, self._optimisers = losses, optimisers
        self._weights = [w for o in optimisers for group in o.param_groups for w in group["params"]]
        self._stream = torch.cuda.Stream() if replay and not distributed.is_initialized() else None
        self._graph: torch.cuda.CUDAGraph | None = None
        self._latest = torch.empty(0)
        self._steps = 0

    def __call__(self) -> Tensor:
        """The step's losses, valid until the next call."""
        self._steps += 1
        if self._stream is None:
            return self._step()
        if self._steps <= WARM_UP_STEPS:
            self._stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(self._stream):
                losses = self._step()
            torch.cuda.current_stream().wait_stream(self._stream)
            return losses
        if self._graph is None:
            self._graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(self._graph, stream=self._stream):
                self._latest = self._step()
        self._graph.replay()
        return self._latest

    def _step(self) -> Tensor:
        for optimiser in self._optimisers:
            optimiser.zero_grad()
        losses = self._losses()
        losses.sum().backward()
        gradients = [weight.grad for weight in self._weights if weight.grad is not None]
        if distributed.is_initialized():
            _average(gradients)
        torch.nn.utils.clip_grad_norm_(self._weights, MAX_GRADIENT)
        for optimiser in self._optimisers:
            optimiser.step()
        return losses.detach()


def _average(gradients: list[Tensor]) -> None:
    flat = torch.cat([gradient.flatten() for gradient in gradients]) / distributed.get_world_size()
    distributed.all_reduce(flat)
    for gradient, mean in zip(gradients, flat.split([g.numel() for g in gradients]), strict=True):
        gradient.copy_(mean.view(gradient.shape))
