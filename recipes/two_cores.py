"""Train ``dino`` on a small CPU.

One core runs frozen DINOv2 in int8 and keeps its features. The other trains the neck and head on
them, drawing each crop about twice. The same command resumes. Needs the ``quantise`` extra.
"""

import argparse
import random
import threading
from collections import deque
from pathlib import Path

import torch
from torch import Tensor

from core.inference.openvino_quietly import ov
from core.network.head import Switches
from core.training.annotations import read_annotations
from core.training.loop import Run
from core.training.recipe import RECIPES
from core.training.start import from_pretrained, from_weights
from core.training.targets import Targets
from recipes.quantise import to_int8

KEPT_CROPS, REUSE = 7000, 2
"""The crops in memory, at 0.6 MB each, and how often one is drawn on average."""
STEPS_PER_UNIT = 16
"""Features are kept as whole numbers of this many steps."""


class CachedRun(Run):
    """A run whose batches are drawn from crops that another thread has already featurised."""

    def start_featurising(self) -> None:
        """Quantise the frozen backbone, and put the kept features in its place."""
        dino, normalise = self.network.get_submodule("backbone.dino"), self.network.normalise
        examples = normalise(torch.cat([Run.draw(self)[0] for _ in range(2)])).contiguous()[:, None]
        graph = ov.convert_model(torch.export.export(dino, (examples[0],)))
        graph.reshape(list(examples[0].shape))
        graph = to_int8(graph, list(examples.numpy()), [])
        settings = {"INFERENCE_NUM_THREADS": 1, "ENABLE_CPU_PINNING": False}
        self._featurise = ov.Core().compile_model(graph, "CPU", settings)
        self._kept: deque[list[Tensor]] = deque(maxlen=KEPT_CROPS)
        self._allowance = threading.Semaphore(0)
        self._features = torch.empty(0)
        dino.forward = lambda _pictures: self._features
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._keep_featurising)
        self._thread.start()

    def stop_featurising(self) -> None:
        """Wait for the other thread to end."""
        self._stop.set()
        self._thread.join()

    def draw(self) -> tuple[Tensor, Targets]:
        while not self._allowance.acquire(timeout=1):
            if not self._thread.is_alive():
                raise RuntimeError("The thread that featurises crops has stopped")
        ages = (int(random.random() ** 1.5 * len(self._kept)) for _ in range(self.batch))
        crops = [self._kept[age] for age in ages]
        features, pixels, *targets = map(torch.stack, zip(*crops, strict=True))
        self._features = features / STEPS_PER_UNIT
        return pixels.float().contiguous(memory_format=torch.channels_last), Targets(*targets)

    def _keep_featurising(self) -> None:
        while not self._stop.is_set():
            pixels, targets = Run.draw(self)
            for number, picture in enumerate(self.network.normalise(pixels).contiguous()):
                features = torch.tensor(self._featurise(picture[None].numpy())[0][0])
                whole = (STEPS_PER_UNIT * features).round().clamp(-127, 127).char()
                wanted = [column[number].clone() for column in targets]
                self._kept.appendleft([whole, pixels[number].round().byte(), *wanted])
            self._allowance.release(REUSE)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--annotations", type=Path, nargs="+", required=True)
    parser.add_argument("--output", type=Path, required=True)
    parser.add_argument("--minutes", type=float, required=True)
    parser.add_argument("--weights", type=Path, help="go on from these, such as the embedded ones")
    args = parser.parse_args()
    torch.set_num_threads(1)
    torch.manual_seed(0)
    if args.weights:
        network = from_weights(args.weights, Switches())
    else:
        network = from_pretrained("dino", Switches(), None)
    pictures = [picture for path in args.annotations for picture in read_annotations(path)]
    run = CachedRun(network, pictures, RECIPES["dino"], args.output, torch.device("cpu"))
    run.start_featurising()
    try:
        run.train(args.minutes, lambda done, so_far: print(f"{done:.0%}", so_far.history[-1]))
    finally:
        run.stop_featurising()


if __name__ == "__main__":
    main()
