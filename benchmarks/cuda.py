"""Our GPU runtime beside the authors' way on the same card, from pixels in memory to joints.

    python -m benchmarks.cuda

The weights are random, which does not change the work. "Apart" is the median distance between the
two ways' joints; for lite it includes the heatmap's refinement, which the authors' way lacks.
"""

import argparse
import statistics
import time
from collections.abc import Callable
from itertools import repeat

import numpy as np
import torch

from benchmarks.baseline import AuthorsWay, joint_distances, seeded_network, seeded_picture
from core.inference.gpu import GpuRuntime

INPUTS = {"blaze": (608, 512), "dla34": (512, 512), "hrnet-w48": (640, 640)}
_WARM_UP = 4


def median_ms(work: Callable[[], object], runs: int, warm_up: int = _WARM_UP) -> float:
    """The median wall-clock time of ``work``."""
    times = []
    for _ in range(warm_up + runs):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times[warm_up:])


def compare(architecture: str, size: tuple[int, int], device: str, runs: int) -> str:
    """One row of the table."""
    network, picture = seeded_network(architecture), seeded_picture(*size)
    theirs = AuthorsWay(network, device)
    ours = GpuRuntime(network, device, max_people=20, flip=False)
    their_ms = median_ms(lambda: theirs.run(picture), runs)
    our_ms = median_ms(lambda: ours.run(picture), runs)
    frames = 4 * runs
    batched_ms = median_ms(lambda: list(ours.run_all(repeat(picture, frames))), 1, 1) / frames
    apart = joint_distances(ours.run(picture), *theirs.run(picture))
    return (
        f"| {architecture} | {size[0]}x{size[1]} | {their_ms:.2f} | {our_ms:.2f} "
        f"| {their_ms / our_ms:.1f}x | {batched_ms:.2f} "
        f"| {np.median(apart):.3f} ({len(apart)} of 20 centers shared) |"
    )


def profile(architecture: str, size: tuple[int, int], device: str) -> str:
    """Where the device spends its time on one frame."""
    ours, picture = (
        GpuRuntime(seeded_network(architecture), device, 20, False),
        seeded_picture(*size),
    )
    ours.run(picture)
    with torch.profiler.profile() as profiler:
        ours.run(picture)
    return str(
        profiler.key_averages().table(
            "self_device_time_total", row_limit=16, max_name_column_width=70
        )
    )


def main() -> None:
    """Print the table."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--models", nargs="+", choices=INPUTS, default=list(INPUTS))
    parser.add_argument("--runs", type=int, default=30)
    parser.add_argument("--profile", choices=INPUTS, help="also list this model's slowest kernels")
    args = parser.parse_args()
    if args.device.startswith("cuda"):
        if not torch.cuda.is_available():
            parser.exit(1, "There is no CUDA device\n")
        print(f"{torch.cuda.get_device_name(args.device)}, torch {torch.__version__}\n")
    print("| Model | Input | Authors' way, ms | Ours, ms | Speed-up | Batched, ms | Apart, px |")
    print("|---|---|---|---|---|---|---|")
    for name in args.models:
        print(compare(name, INPUTS[name], args.device, args.runs), flush=True)
    if args.profile:
        print(profile(args.profile, INPUTS[args.profile], args.device))


if __name__ == "__main__":
    main()
