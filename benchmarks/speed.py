"""Times us beside the peers: ``python -m benchmarks.speed [track] [memory] [dla]``.

``track`` and ``memory`` time whole processes, from launch to exit, each in a new home folder.
The peer is Ultralytics YOLO26n-pose. It runs in an environment of its own (``--peer PYTHON``) with
ultralytics, lap, openvino and nncf, and a torch that still has ``torch.jit.trace``, such as 2.11.
Unless ``--peer-weights`` are given its weights are random, so its tracker has nobody to follow.
The window is timed by ``benchmarks.window``, and the CUDA runtime alone by ``benchmarks.cuda``.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from benchmarks.processes import apart

_OURS = """
import sys
from app.cli import main
from benchmarks.processes import peak_megabytes
status = main(sys.argv[1:])
print(peak_megabytes())
sys.exit(status)
"""
_PEERS = {
    "YOLO26n-pose as installed": "yolo.pt",
    "YOLO26n-pose, OpenVINO": "float_export_openvino_model",
    "YOLO26n-pose, OpenVINO int8": "int8_export_openvino_model",
}
_PEER_AP = "57.2, as published for all of val2017"

Command = Sequence[str | Path]


def track(args: argparse.Namespace, folder: Path) -> None:
    """A 720p file to a tracked CSV."""
    video, frames = apart(_video, args.video, folder / "720p.mp4", (1280, 720), args.frames)
    commands: dict[str, Command] = {}
    accuracy: dict[str, str] = {}
    for quality in args.qualities:
        name, model = f"Ours, {quality}", [*_model(args), "--quality", quality]
        commands[name] = _ours("track", video, "--output", folder / "ours.csv", *model)
        accuracy[name] = _average_precision(args.annotations, model)
    if args.peer:
        peer = [args.peer, "-m", "benchmarks.speed_peer"]
        _run([*peer, "prepare", video, folder, args.peer_weights, args.device])
        for name, file in _PEERS.items():
            if (saved := folder / file).exists():
                commands[name] = [*peer, "track", saved, video, folder / "peer.csv", args.device]
        print(f"The peer's weights: {args.peer_weights} (a .yaml means random weights)")
    rounds = [{name: _run(line) for name, line in commands.items()} for _ in range(args.rounds)]
    print(f"\n{frames} frames to CSV, the median of {args.rounds} runs in turn\n")
    print("| Tool | Frames/s | CPU ms a frame | Peak MB | AP |\n|---|---|---|---|---|")
    for name in commands:
        runs = [(run[name][0], run[name][1], float(run[name][2].split()[-1])) for run in rounds]
        wall, cpu, memory = map(statistics.median, zip(*runs, strict=True))
        print(
            f"| {name} | {frames / wall:.1f} | {1000 * cpu / frames:.1f} | {memory:.0f} "
            f"| {accuracy.get(name, _PEER_AP)} |"
        )


def memory(args: argparse.Namespace, folder: Path) -> None:
    """The default settings on a 1080p file."""
    video, frames = apart(_video, None, folder / "1080p.mp4", (1920, 1080), args.frames // 3)
    wall, _, said = _run(_ours("track", video, "--output", folder / "1080p.csv", *_model(args)))
    print(f"\n1080p: peak memory {float(said.split()[-1]):.0f} MB, {frames / wall:.1f} frames/s")


def dla(args: argparse.Namespace, _folder: Path) -> None:
    """DLA-34 at 512x512 with random weights, beside the authors' way."""
    print(apart(_compare_dla, args.rounds))


def _compare_dla(runs: int) -> str:
    import numpy as np

    from benchmarks.baseline import AuthorsWay, joint_distances, seeded_network, seeded_picture
    from benchmarks.cuda import median_ms
    from core.inference.conversion import convert
    from core.inference.cpu import CpuRuntime

    network, picture = seeded_network("dla34"), seeded_picture(512, 512)
    theirs = AuthorsWay(network, "cpu")
    ours = CpuRuntime(convert(network), max_people=20, flip=False)
    their_ms = median_ms(lambda: theirs.run(picture), runs, warm_up=1)
    our_ms = median_ms(lambda: ours.run(picture), runs, warm_up=1)
    distances = joint_distances(ours.run(picture), *theirs.run(picture))
    return (
        f"\nDLA-34 at 512x512: the authors' way {their_ms:.0f} ms, ours {our_ms:.0f} ms "
        f"({their_ms / our_ms:.1f}x); joints {np.median(distances):.4f} px apart at the median"
    )


def _video(given: Path | None, path: Path, size: tuple[int, int], frames: int) -> tuple[Path, int]:
    from benchmarks.window_rig import write_demo
    from core.video.sources import open_clip

    path = given or write_demo(path, size, frames)
    return path, len(open_clip(path))


def _model(args: argparse.Namespace) -> list[str]:
    return ["--model", args.model, "--device", args.device]


def _ours(*arguments: str | Path) -> Command:
    return [sys.executable, "-c", _OURS, *arguments]


def _average_precision(annotations: Path | None, model: list[str]) -> str:
    if annotations is None:
        return "needs --annotations"
    wall, _, said = _run(_ours("eval", "--annotations", annotations, *model))
    heading, first_figure = said.splitlines()[:2]
    print(f"eval, {model[-1]}: {heading}, {wall:.1f} s")
    return first_figure.split()[-1]


def _run(command: Command) -> tuple[float, float, str]:
    """Wall-clock seconds, CPU seconds (0 on Windows) and output."""
    with tempfile.TemporaryDirectory() as home:
        environment = {**os.environ, "ADAPTIVEPOSE_HOME": home, "YOLO_CONFIG_DIR": home}
        start, before = time.perf_counter(), os.times()
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
        wall, after = time.perf_counter() - start, os.times()
    if done.returncode:
        sys.exit(done.stderr)
    return wall, sum(after[2:4]) - sum(before[2:4]), done.stdout


def main() -> None:
    """Run the parts that are named, or all."""
    parts = {part.__name__: part for part in (track, memory, dla)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
    parser.add_argument("--peer", metavar="PYTHON", help="the peer environment's interpreter")
    parser.add_argument("--peer-weights", default="yolo26n-pose.yaml", metavar="FILE")
    parser.add_argument("--video", type=Path, help="a 720p file (default: the demo, repeated)")
    parser.add_argument("--frames", type=int, default=900, help="of the repeated demo")
    parser.add_argument("--annotations", type=Path, help="a COCO file, for AP beside each speed")
    parser.add_argument("--model", default="lite")
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cpu")
    parser.add_argument("--qualities", nargs="+", default=["fast", "balanced", "accurate"])
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    if unknown := set(args.parts) - parts.keys():
        parser.error(f"there is no part {unknown.pop()!r}")
    with tempfile.TemporaryDirectory(prefix="adaptivepose-") as folder:
        os.environ["ADAPTIVEPOSE_HOME"] = folder
        for name in args.parts or parts:
            parts[name](args, Path(folder))


if __name__ == "__main__":
    main()
