"""A training run: its budget, its checkpoint, and resuming from it."""

import math
import pickle
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

import torch
from torch import Tensor, distributed

from core.errors import UserError
from core.network.blaze import BlazeBackbone
from core.network.model import AdaptivePose
from core.network.weights import save_weights
from core.training.annotations import LABELLED, LabelledPicture
from core.training.bank import Bank
from core.training.colour import spoil
from core.training.crops import Cropper, People
from core.training.history import write_history
from core.training.losses import Objective
from core.training.optimisers import make_optimisers, set_rates
from core.training.recipe import Recipe, rate_factor
from core.training.stepper import WARM_UP_STEPS, Stepper, mixed_precision
from core.training.targets import Targets, make_targets

REPORT_EVERY_S = 2.0
SAVE_EVERY_S = 240.0
CHECKPOINT, WEIGHTS = "checkpoint.pt", "model.safetensors"


@dataclass
class Standing:
    """How far a run has come. Loading and compiling do not count as its time."""

    step: int = 0
    crops: int = 0
    seconds: float = 0.0
    history: list[dict[str, float]] = field(default_factory=list)


class Run:
    """Trains ``network`` into ``output``, going on from the checkpoint there if there is one."""

    def __init__(
        self,
        network: AdaptivePose,
        pictures: Sequence[LabelledPicture],
        recipe: Recipe,
        output: Path,
        device: torch.device,
        compiled: bool = False,
    ) -> None:
        if not any((picture.states == LABELLED).any() for picture in pictures):
            raise UserError("The annotations have no labelled joints to train on")
        self.recipe, self.output, self.device = recipe, output, device
        self.rank, self.processes = 0, 1
        if distributed.is_initialized():
            self.rank, self.processes = distributed.get_rank(), distributed.get_world_size()
        output.mkdir(parents=True, exist_ok=True)
        self.network = network.to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
        if isinstance(network.backbone, BlazeBackbone):
            network.backbone.encoder.freeze(recipe.frozen_stages)
        self.optimisers = make_optimisers(self.network, recipe)
        self.standing = self._resume() if (output / CHECKPOINT).exists() else Standing()
        torch.manual_seed(torch.initial_seed() + self.standing.step * self.processes + self.rank)
        self.bank = Bank(pictures, device, output)
        self.batch = max(1, recipe.batch // self.processes)
        objective = Objective(self.network, recipe.losses).to(device)
        self.loss_names = objective.names
        self._crop = Cropper(self.bank, recipe.augmentation, self.batch, recipe.people).__call__
        self._objective: Callable[[Tensor, Targets], Tensor] = objective
        self._prepare = self._spoil_and_aim
        if compiled:
            self._crop = torch.compile(self._crop)
            self._prepare = torch.compile(self._prepare)
        if compiled and device.type != "cpu":  # There, the network gains nothing by it.
            self._objective = torch.compile(self._objective)
        self.step = Stepper(self._losses, self.optimisers, replay=self.bank.device.type == "cuda")

    def train(self, minutes: float | None, report: Callable[[float, Standing], None]) -> None:
        """Run for ``minutes`` in all, or else for the recipe's epochs. Ctrl-C saves first."""
        standing, steps, pending = self.standing, 0, []
        reported = saved = last = time.monotonic()
        try:
            while (progress := self._progress(minutes)) < 1:
                set_rates(self.optimisers, rate_factor(self.recipe.schedule, progress))
                pending.append(self.step().clone())
                if len(pending) % 4 == 0 and self.device.type == "cuda":
                    torch.cuda.synchronize()  # Or the clock would time the queue, not the work.
                steps, now = steps + 1, time.monotonic()
                standing.step += 1
                standing.crops += self.batch * self.processes
                standing.seconds += (now - last) * (steps > WARM_UP_STEPS + 1)
                last = now
                if now - reported > REPORT_EVERY_S:
                    self._record(pending)
                    report(progress, standing)
                    reported = now
                    if now - saved > SAVE_EVERY_S:
                        self._save()
                        saved = now
        except KeyboardInterrupt:
            self._record(pending)
            self._save()
            raise
        self._record(pending)
        self._save()
        report(1.0, standing)

    def draw(self) -> tuple[Tensor, Targets]:
        """A batch of crops, and what the network should give for them."""
        pixels, people = self._crop()
        people = People._make(column.to(self.device) for column in people)
        return self._prepare(pixels.to(self.device), people)

    def _losses(self) -> Tensor:
        pixels, targets = self.draw()
        with mixed_precision(self.device):
            return self._objective(pixels, targets)

    def _spoil_and_aim(self, pixels: Tensor, people: People) -> tuple[Tensor, Targets]:
        settings, stride = self.recipe.augmentation, self.network.head.shape.stride
        return (
            spoil(pixels, settings.degraded).contiguous(memory_format=torch.channels_last),
            make_targets(people, settings.size, stride, self.recipe.near_centers),
        )

    def _progress(self, minutes: float | None) -> float:
        if minutes is None:
            return self.standing.crops / (self.recipe.epochs * len(self.bank))
        progress = self.standing.seconds / (60 * minutes)
        if self.processes == 1:
            return progress
        shared = torch.tensor(progress, device=self.device)
        distributed.broadcast(shared, 0)
        return float(shared)

    def _record(self, pending: list[Tensor]) -> None:
        if not pending:
            return
        losses, standing = torch.stack(pending).mean(0).tolist(), self.standing
        pending.clear()
        if not math.isfinite(sum(losses)):
            raise UserError(
                f"The loss is not a number at step {standing.step}: try a lower --learning-rate"
            )
        counters = {
            "step": standing.step,
            "crops": standing.crops,
            "minutes": standing.seconds / 60,
        }
        standing.history.append(counters | dict(zip(self.loss_names, losses, strict=True)))

    def _identity(self) -> dict[str, object]:
        """What must be the same for a run to go on: all but its budget and batch size."""
        settings = asdict(self.recipe) | asdict(self.network.head.switches)
        del settings["epochs"], settings["batch"]
        return settings | {"model": self.network.architecture}

    def _save(self) -> None:
        if self.rank or not self.standing.history:
            return
        state = {
            "identity": self._identity(),
            "standing": asdict(self.standing),
            "network": self.network.state_dict(),
            "optimisers": [optimiser.state_dict()["state"] for optimiser in self.optimisers],
        }
        partial = self.output / f"{CHECKPOINT}.part"
        torch.save(state, partial)
        partial.replace(self.output / CHECKPOINT)
        save_weights(self.network, self.output / WEIGHTS)
        write_history(self.standing.history, self.output)

    def _resume(self) -> Standing:
        path = self.output / CHECKPOINT
        try:
            state = torch.load(path, self.device, weights_only=True)
            changed = [k for k, value in self._identity().items() if state["identity"][k] != value]
        except (RuntimeError, EOFError, KeyError, TypeError, pickle.UnpicklingError) as error:
            raise UserError(f"{path} is damaged, or is not a training checkpoint") from error
        if changed:
            raise UserError(
                f"{self.output} holds a run with another {', '.join(changed)}: "
                "repeat its settings, or choose another --output"
            )
        self.network.load_state_dict(state["network"])
        for optimiser, saved in zip(self.optimisers, state["optimisers"], strict=True):
            optimiser.load_state_dict(optimiser.state_dict() | {"state": saved})
        return Standing(**state["standing"])
